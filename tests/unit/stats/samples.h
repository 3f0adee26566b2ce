/* Seeded latencies, and equality of histograms. */
#pragma once

#include "base/memory.h"
#include "base/random.h"
#include "stats/histogram.h"
#include "unit.h"

/* Every magnitude from nanoseconds to days is as likely as the next. */
static inline uint64_t any_latency(struct lp_random *random)
{
    uint64_t bits = 1 + lp_random_below(random, 48);
    return lp_random_next(random) >> (64 - bits);
}

static inline struct lp_histogram any_histogram(struct lp_random *random, uint64_t count)
{
    struct lp_histogram histogram = {0};
    for (uint64_t i = 0; i < count; i++)
        lp_histogram_add(&histogram, any_latency(random), 1);
    return histogram;
}

static inline void assert_same_bins(const struct lp_histogram *a, const struct lp_histogram *b)
{
    assert_int_equal(a->count, b->count);
    assert_int_equal(a->bin_count, b->bin_count);
    for (size_t i = 0; i < LP_MIN(a->bin_count, b->bin_count); i++) {
        assert_int_equal(a->bins[i].slot, b->bins[i].slot);
        assert_int_equal(a->bins[i].count, b->bins[i].count);
    }
}

static inline void assert_same_histogram(const struct lp_histogram *a, const struct lp_histogram *b)
{
    assert_same_bins(a, b);
    assert_int_equal(a->min_ns, b->min_ns);
    assert_int_equal(a->max_ns, b->max_ns);
    assert_int_equal(a->at_least_ns, b->at_least_ns);
    assert_true(a->sum_ns == b->sum_ns);
}
