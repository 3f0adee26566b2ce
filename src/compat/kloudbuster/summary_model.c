#include "compat/kloudbuster/summary_model.h"

#include <stdlib.h>

const double lp_kb_percentiles[LP_KB_PERCENTILE_COUNT] = {50, 75, 90, 99, 99.9, 99.99, 99.999};

void lp_kb_summary_done(struct lp_kb_summary *summary)
{
    for (size_t i = 0; i < summary->count; i++)
        free(summary->lines[i].name);
    free(summary->lines);
    free(summary->time);
    free(summary->version);
    *summary = (struct lp_kb_summary){0};
}
