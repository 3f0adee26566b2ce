#include "model/staging.h"

#include <stdlib.h>

void lp_staging_done(struct lp_staging *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        struct lp_staging_record *record = &staging->records[i];
        free(record->id);
        free(record->operation);
        for (size_t j = 0; j < record->depends_on_count; j++)
            free(record->depends_on[j]);
        free(record->depends_on);
    }
    free(staging->records);
    *staging = (struct lp_staging){0};
}
