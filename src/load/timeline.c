#include "load/timeline.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

#define SHORT_NS (16 * LP_S)
#define SHORT_MAX 64
#define EXACT_MAX 256
#define SLOTS_ROUNDED 8U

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
    while (at_ns / timeline->length_ns >=
           (timeline->length_ns <= SHORT_NS ? SHORT_MAX : LP_TIMELINE_MAX))
        join_neighbours(timeline);
    size_t index = (size_t)(at_ns / timeline->length_ns);
    for (size_t i = 0; index >= EXACT_MAX && timeline->count <= EXACT_MAX && i < timeline->count;
         i++)
        lp_histogram_round(&timeline->items[i].latency, SLOTS_ROUNDED, 0);
    while (timeline->count <= index)
        (void)LP_APPEND(timeline->items, timeline->count);
    timeline->items[index].errors += errors;
    lp_histogram_merge(&timeline->items[index].latency, latency);
    if (timeline->count > EXACT_MAX)
        lp_histogram_round(&timeline->items[index].latency, SLOTS_ROUNDED, 0);
}

uint64_t lp_timeline_length_ns(uint64_t duration_ns)
{
    return duration_ns <= 5 * LP_S ? 250 * LP_MS : LP_S;
}
