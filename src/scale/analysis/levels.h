/* From an operation's samples to the few robust levels that curves are fitted to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "scale/analysis/curve.h"

/* An operation's samples, grouped by scale: a bin for each scale, or, where there are many, bins
 * of neighbouring scales with about as many samples in each. Linear in the number of samples. */

struct lp_bins {
    const double *scales; /* Of each sample; borrowed. */
    size_t samples;
    double min_scale, max_scale;

    size_t count;
    double scale[LP_MAX_BINS];     /* The median of each; rising. */
    size_t start[LP_MAX_BINS + 1]; /* Where each begins in `work`. */
    uint8_t *bin_of;               /* For each sample. */
    double *work;                  /* One value for each sample, bin by bin. */
    size_t *
        picked; /* The samples that levels are found from, bin by bin: all, unless they are many. */
    size_t picked_start[LP_MAX_BINS + 1];

    bool sequential; /* The samples went through the scales roughly in order. */
    bool descending; /* And from the largest to the smallest. */
    bool one_sweep;  /* And only once. */
};

/* There must be at least one sample. */
void lp_bins_init(struct lp_bins *bins, const double *scales, size_t samples);
void lp_bins_done(struct lp_bins *bins);

/* From bins of samples to the few points that curves are fitted to: a robust level for each bin,
 * with its variance. Outlying samples are clipped or rejected, and a whole bin that is part of a
 * warm-up or a stall is set aside. */

struct lp_bin_summary {
    struct lp_scale_point points[LP_MAX_BINS]; /* One for each bin. */
    struct lp_levels levels;                   /* Those that were not set aside. */
    /* Added to every time before its logarithm is taken. It is 0 unless some time is. */
    double offset_s;
};

/* Fills in the points as measured, and nothing else. `seconds` has a value for each sample. */
void lp_bin_summary_describe(struct lp_bin_summary *summary, struct lp_bins *bins,
                             const double *seconds);
/* Fills in everything, from the picked samples. Needs three bins. */
void lp_bin_summary_make(struct lp_bin_summary *summary, struct lp_bins *bins,
                         const double *seconds);

/* Where a run comes back to the same scales, as in several sweeps, it shows its own drift: the
 * change from the earlier samples of a scale to its later ones. */

/* The rise in log time, from the first bin to the last, that this drift alone would make. 0 where
 * the scales were not revisited, or both ends were measured at about the same time. `offset_s` is
 * added to each time. Overwrites bins->work. */
double lp_bins_drift(struct lp_bins *bins, const double *seconds, double offset_s);
