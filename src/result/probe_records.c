#include "result/probe_records.h"

#include <stdlib.h>

void lp_probe_records_done(struct lp_probe_records *records)
{
    for (size_t i = 0; i < records->count; i++) {
        free(records->items[i].name);
        free(records->items[i].first_breach);
    }
    free(records->items);
    *records = (struct lp_probe_records){0};
}

const struct lp_probe_record *lp_probe_records_breached(const struct lp_probe_records *records)
{
    for (size_t i = 0; i < records->count; i++)
        if (records->items[i].breaches > 0)
            return &records->items[i];
    return NULL;
}
