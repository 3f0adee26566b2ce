#include "load/timeline.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

void lp_timeline_done(struct lp_timeline *timeline)
{
    for (size_t i = 0; i < timeline->count; i++)
        lp_histogram_done(&timeline->items[i].latency);
    free(timeline->items);
    *timeline = (struct lp_timeline){0};
}

static void join_neighbours(struct lp_timeline *timeline)
{
    for (size_t i = 1; i < timeline->count; i++) {
        LP_AUTO(lp_histogram_done) struct lp_histogram latency = timeline->items[i].latency;
        uint64_t errors = timeline->items[i].errors;
        timeline->items[i] = (struct lp_interval){0};
        timeline->items[i / 2].errors += errors;
        lp_histogram_merge(&timeline->items[i / 2].latency, &latency);
    }
    timeline->count = (timeline->count + 1) / 2;
    timeline->length_ns *= 2;
}

void lp_timeline_add(struct lp_timeline *timeline, uint64_t at_ns, uint64_t errors,
                     const struct lp_histogram *latency)
{
    if (!timeline->items)
        timeline->items = lp_alloc_array(LP_TIMELINE_MAX, sizeof *timeline->items);
    while (at_ns / timeline->length_ns >= LP_TIMELINE_MAX)
        join_neighbours(timeline);
    size_t index = (size_t)(at_ns / timeline->length_ns);
    timeline->count = LP_MAX(timeline->count, index + 1);
    timeline->items[index].errors += errors;
    lp_histogram_merge(&timeline->items[index].latency, latency);
}

uint64_t lp_timeline_length_ns(uint64_t duration_ns)
{
    return duration_ns <= 5 * LP_S ? 250 * LP_MS : LP_S;
}
