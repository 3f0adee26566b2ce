#include "stage/recorder.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

static double elapsed_s(const struct lp_recorder *recorder)
{
    return lp_seconds(lp_now_ns() - recorder->origin_ns);
}

static uint64_t next_of_kind(const struct lp_staging *staging, const char *operation)
{
    for (size_t i = staging->count; i-- > 0;)
        if (strcmp(staging->records[i].operation, operation) == 0)
            return staging->records[i].scale + 1;
    return 1;
}

/* Teardown waits for the measuring to end, which is no record. */
static double earliest_s(const struct lp_recorder *recorder, double now_s)
{
    if (!recorder->teardown)
        return 0;
    for (size_t i = recorder->staging.count; i-- > 0;)
        if (!recorder->staging.records[i].teardown)
            return i + 1 < recorder->staging.count ? recorder->staging.records[i + 1].start_s
                                                   : now_s;
    return 0;
}

size_t lp_recorder_begin(struct lp_recorder *recorder, const char *id, const char *operation,
                         uint64_t scale)
{
    double now_s = elapsed_s(recorder);
    const struct lp_staging_record record = {
        .id = lp_strdup(id),
        .operation = lp_strdup(operation),
        .scale = scale ? scale : next_of_kind(&recorder->staging, operation),
        .ready_s = earliest_s(recorder, now_s),
        .start_s = now_s,
        .finish_s = NAN,
        .teardown = recorder->teardown,
    };
    *LP_APPEND(recorder->staging.records, recorder->staging.count) = record;
    return recorder->staging.count - 1;
}

void lp_recorder_depend(struct lp_recorder *recorder, size_t index, size_t before)
{
    struct lp_staging_record *record = &recorder->staging.records[index];
    const struct lp_staging_record *earlier = &recorder->staging.records[before];
    *LP_APPEND(record->depends_on, record->depends_on_count) = lp_strdup(earlier->id);
    record->ready_s = fmax(record->ready_s, earlier->finish_s);
}

void lp_recorder_finish(struct lp_recorder *recorder, size_t index, bool failed)
{
    recorder->staging.records[index].finish_s = elapsed_s(recorder);
    recorder->staging.records[index].failed = failed;
}

struct lp_staging lp_recorder_take(struct lp_recorder *recorder)
{
    for (size_t i = 0; i < recorder->staging.count; i++)
        if (isnan(recorder->staging.records[i].finish_s))
            lp_recorder_finish(recorder, i, true);
    return LP_MOVE(recorder->staging);
}
