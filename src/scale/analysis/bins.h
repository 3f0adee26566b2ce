/* An operation's samples, grouped by scale: a bin for each scale, or, where there are many, bins
 * of neighbouring scales with about as many samples in each. Linear in the number of samples. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LP_MAX_BINS 20

struct lp_bins {
    const double *scales; /* Of each sample; borrowed. */
    size_t samples;
    double min_scale, max_scale;

    size_t count;
    double scale[LP_MAX_BINS];     /* The median of each; rising. */
    size_t start[LP_MAX_BINS + 1]; /* Where each begins in `work`. */
    uint8_t *bin_of;               /* For each sample. */
    double *work;                  /* One value for each sample, bin by bin. */

    bool sequential; /* The samples went through the scales in order, give or take. */
    bool descending; /* And from the largest to the smallest. */
};

/* There must be at least one sample. */
void lp_bins_init(struct lp_bins *bins, const double *scales, size_t samples);
void lp_bins_done(struct lp_bins *bins);
/* Puts one value for each sample in `work`. Within a bin they keep their order. */
void lp_bins_deal(struct lp_bins *bins, const double *values);

static inline size_t lp_bins_size(const struct lp_bins *bins, size_t bin)
{
    return bins->start[bin + 1] - bins->start[bin];
}
