#include "providers/staging_timer.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

static double elapsed_s(const struct lp_logbook *logbook)
{
    return lp_seconds(lp_now_ns() - logbook->origin_ns);
}

static uint64_t next_of_kind(const struct lp_staging *staging, const char *operation)
{
    for (size_t i = staging->count; i-- > 0;)
        if (strcmp(staging->records[i].operation, operation) == 0)
            return staging->records[i].scale + 1;
    return 1;
}

/* Teardown waits for the measuring to end, which is no record. */
static double earliest_s(const struct lp_logbook *logbook, double now_s)
{
    if (!logbook->teardown)
        return 0;
    for (size_t i = logbook->staging.count; i-- > 0;)
        if (!logbook->staging.records[i].teardown)
            return i + 1 < logbook->staging.count ? logbook->staging.records[i + 1].start_s : now_s;
    return 0;
}

size_t lp_logbook_begin(struct lp_logbook *logbook, const char *id, const char *operation,
                        uint64_t scale)
{
    double now_s = elapsed_s(logbook);
    const struct lp_staging_record record = {
        .id = lp_strdup(id),
        .operation = lp_strdup(operation),
        .scale = scale ? scale : next_of_kind(&logbook->staging, operation),
        .ready_s = earliest_s(logbook, now_s),
        .start_s = now_s,
        .finish_s = NAN,
        .teardown = logbook->teardown,
    };
    *LP_APPEND(logbook->staging.records, logbook->staging.count) = record;
    return logbook->staging.count - 1;
}

void lp_logbook_depend(struct lp_logbook *logbook, size_t index, size_t before)
{
    struct lp_staging_record *record = &logbook->staging.records[index];
    const struct lp_staging_record *earlier = &logbook->staging.records[before];
    *LP_APPEND(record->depends_on, record->depends_on_count) = lp_strdup(earlier->id);
    record->ready_s = fmax(record->ready_s, earlier->finish_s);
}

void lp_logbook_finish(struct lp_logbook *logbook, size_t index, bool failed)
{
    logbook->staging.records[index].finish_s = elapsed_s(logbook);
    logbook->staging.records[index].failed = failed;
}

struct lp_staging lp_logbook_take(struct lp_logbook *logbook)
{
    for (size_t i = 0; i < logbook->staging.count; i++)
        if (isnan(logbook->staging.records[i].finish_s))
            lp_logbook_finish(logbook, i, true);
    return LP_MOVE(logbook->staging);
}
