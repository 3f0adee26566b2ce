/* The histogram that a hot loop writes: every slot laid out, so recording is a few instructions
 * with no allocation or lock. One thread writes; any other may take snapshots meanwhile. */
#pragma once

#include "stats/histogram.h"

struct lp_recorder {
    uint64_t *counts;
    uint64_t min_ns, max_ns;
    uint64_t at_least_ns;
    unsigned __int128 sum_ns;
};

/* For a counter with one writer and readers on other threads: plain moves, no locked bus. */
#define LP_PUBLISH(counter, value) __atomic_store_n(&(counter), (value), __ATOMIC_RELAXED)
#define LP_OBSERVE(counter) __atomic_load_n(&(counter), __ATOMIC_RELAXED)

void lp_recorder_init(struct lp_recorder *recorder);
void lp_recorder_done(struct lp_recorder *recorder);

static inline void lp_recorder_add(struct lp_recorder *recorder, uint64_t value_ns)
{
    uint64_t *count = &recorder->counts[lp_histogram_slot(value_ns)];
    LP_PUBLISH(*count, *count + 1);
    recorder->sum_ns += value_ns;
    if (__builtin_expect(value_ns < recorder->min_ns, 0))
        LP_PUBLISH(recorder->min_ns, value_ns);
    if (__builtin_expect(value_ns > recorder->max_ns, 0))
        LP_PUBLISH(recorder->max_ns, value_ns);
}

/* Records a request that was given up on at this age: its true latency is unknown and higher. */
void lp_recorder_add_at_least(struct lp_recorder *recorder, uint64_t age_ns);

/* Adds what was recorded to `histogram`, exactly. The writer must have stopped. */
void lp_recorder_collect(const struct lp_recorder *recorder, struct lp_histogram *histogram);
/* The same while the writer runs: counts never go back, and totals are known to the slot. */
void lp_recorder_snapshot(const struct lp_recorder *recorder, struct lp_histogram *histogram);
