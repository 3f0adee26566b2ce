#include "providers/staging_timer.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

static double elapsed_s(const struct lp_staging_timer *timer)
{
    return lp_seconds(lp_now_ns() - timer->origin_ns);
}

static uint64_t next_of_kind(const struct lp_staging *staging, const char *operation)
{
    for (size_t i = staging->count; i-- > 0;)
        if (strcmp(staging->records[i].operation, operation) == 0)
            return staging->records[i].scale + 1;
    return 1;
}

/* Teardown could not start before the measuring ended, and the measuring has no record. */
static double earliest_s(const struct lp_staging_timer *timer, double now_s)
{
    if (!timer->teardown)
        return 0;
    for (size_t i = timer->staging.count; i-- > 0;)
        if (!timer->staging.records[i].teardown)
            return i + 1 < timer->staging.count ? timer->staging.records[i + 1].start_s : now_s;
    return 0;
}

size_t lp_staging_timer_begin(struct lp_staging_timer *timer, const char *id, const char *operation,
                              uint64_t scale)
{
    double now_s = elapsed_s(timer);
    const struct lp_staging_record record = {
        .id = lp_strdup(id),
        .operation = lp_strdup(operation),
        .scale = scale ? scale : next_of_kind(&timer->staging, operation),
        .ready_s = earliest_s(timer, now_s),
        .start_s = now_s,
        .finish_s = NAN,
        .teardown = timer->teardown,
    };
    *LP_APPEND(timer->staging.records, timer->staging.count) = record;
    return timer->staging.count - 1;
}

size_t lp_staging_timer_add(struct lp_staging_timer *timer, const char *id, const char *operation,
                            uint64_t scale, uint64_t start_ns, uint64_t finish_ns)
{
    size_t index = lp_staging_timer_begin(timer, id, operation, scale);
    struct lp_staging_record *record = &timer->staging.records[index];
    record->start_s = lp_seconds(start_ns - timer->origin_ns);
    record->finish_s = lp_seconds(LP_MAX(finish_ns, start_ns) - timer->origin_ns);
    record->ready_s = fmin(record->ready_s, record->start_s);
    return index;
}

void lp_staging_timer_depend(struct lp_staging_timer *timer, size_t index, size_t before)
{
    struct lp_staging_record *record = &timer->staging.records[index];
    const struct lp_staging_record *earlier = &timer->staging.records[before];
    *LP_APPEND(record->depends_on, record->depends_on_count) = lp_strdup(earlier->id);
    record->ready_s = fmax(record->ready_s, earlier->finish_s);
}

void lp_staging_timer_finish(struct lp_staging_timer *timer, size_t index, bool failed)
{
    timer->staging.records[index].finish_s = elapsed_s(timer);
    timer->staging.records[index].failed = failed;
}

struct lp_staging lp_staging_timer_take(struct lp_staging_timer *timer)
{
    for (size_t i = 0; i < timer->staging.count; i++)
        if (isnan(timer->staging.records[i].finish_s))
            lp_staging_timer_finish(timer, i, true);
    return LP_MOVE(timer->staging);
}
