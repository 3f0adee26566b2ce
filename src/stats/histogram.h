/* A latency distribution at rest: HdrHistogram's slots (lowest value 1, three significant digits),
 * of which only the used ones are kept, and the exact count, minimum, maximum and sum beside them.
 * A zeroed struct is an empty histogram. The hot path records into an lp_recorder instead. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Just over 78 hours. A larger value goes into the last slot and is marked as a lower bound. */
#define LP_HISTOGRAM_HIGHEST_NS ((UINT64_C(1) << 48) - 1)
#define LP_HISTOGRAM_SLOTS (39U * 1024)

/* Without padding, since the bins are most of a large result's memory. */
struct __attribute__((packed, aligned(4))) lp_bin {
    uint32_t slot;
    uint64_t count;
};

struct lp_histogram {
    unsigned __int128 sum_ns;
    struct lp_bin *bins; /* By rising slot. */
    size_t bin_count;
    uint64_t count; /* The sum of the bins' counts. */
    uint64_t min_ns, max_ns;
    /* The smallest sample that is only a lower bound (a request given up on); 0 if none is.
     * Every percentile from there up is "at least". */
    uint64_t at_least_ns;
};

static inline uint32_t lp_histogram_slot(uint64_t value_ns)
{
    if (value_ns > LP_HISTOGRAM_HIGHEST_NS)
        value_ns = LP_HISTOGRAM_HIGHEST_NS;
    uint32_t shift = 53 - (uint32_t)__builtin_clzll(value_ns | 2047);
    return shift * 1024 + (uint32_t)(value_ns >> shift);
}

/* The smallest and the largest value of a slot. */
uint64_t lp_histogram_slot_low(uint32_t slot);
uint64_t lp_histogram_slot_high(uint32_t slot);

/* Frees the bins and leaves an empty histogram. */
void lp_histogram_done(struct lp_histogram *histogram);
/* Adds samples of one value. Quick for rising values, linear otherwise. */
void lp_histogram_add(struct lp_histogram *histogram, uint64_t value_ns, uint64_t count);
/* Adds `other`, losing nothing. */
void lp_histogram_merge(struct lp_histogram *histogram, const struct lp_histogram *other);
/* The same for rising bins alone; the totals are the caller's. */
void lp_histogram_merge_bins(struct lp_histogram *histogram, const struct lp_bin *theirs,
                             size_t count);
/* Moves each sample to the middle of its run of slots, a power of two: by up to 0.4% for runs of
 * eight. The first and the last bin stay, as do the totals, and no sample enters, leaves or crosses
 * `exact_slot`, which may be 0. */
void lp_histogram_round(struct lp_histogram *histogram, uint32_t run, uint32_t exact_slot);
/* Removes an earlier snapshot of the same recorder. The extremes and the sum of what remains are
 * known only to the slot. */
void lp_histogram_subtract(struct lp_histogram *histogram, const struct lp_histogram *earlier);
/* Sets count, extremes and sum from the bins alone, as HdrHistogram does. */
void lp_histogram_estimate_totals(struct lp_histogram *histogram);

/* A part whose extremes are known only to the slot, with a maximum no higher than the whole's. It
 * borrows the part's bins. */
struct lp_histogram lp_histogram_within(const struct lp_histogram *part,
                                        const struct lp_histogram *whole);

/* NAN when empty. */
double lp_histogram_mean(const struct lp_histogram *histogram);
/* The high end of the slot that holds the rank, as in the Java reference, but never above the
 * maximum. 0 when empty. */
uint64_t lp_histogram_percentile(const struct lp_histogram *histogram, double percent);
/* Whether the true percentile may be higher, because requests were given up on at or below it. */
bool lp_histogram_is_at_least(const struct lp_histogram *histogram, double percent);
/* How many samples rank above the percentile. */
uint64_t lp_histogram_beyond(const struct lp_histogram *histogram, double percent);
/* A percentile with fewer samples beyond it than this is mostly chance. */
#define LP_HISTOGRAM_ENOUGH_BEYOND 10

/* The percentiles that results carry, rising: {99.9, "p99.9", "p99_9"}. */
struct lp_percentile {
    double percent;
    const char *name;
    const char *field;
};
#define LP_PERCENTILE_COUNT 6
extern const struct lp_percentile lp_percentiles[LP_PERCENTILE_COUNT];
