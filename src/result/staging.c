#include "result/staging.h"

#include <stdlib.h>

#include "base/memory.h"

void lp_staging_done(struct lp_staging *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        struct lp_staging_record *record = &staging->records[i];
        free(record->id);
        free(record->operation);
        lp_free_texts(record->depends_on, record->depends_on_count);
    }
    free(staging->records);
    *staging = (struct lp_staging){0};
}
