/* From bins of samples to the few points that curves are fitted to: a robust level for each bin,
 * with its variance. Stray samples are outvoted, and a whole bin that a warm-up or a stall has
 * spoilt is set aside. */
#pragma once

#include "scale/analysis/curve.h"

struct lp_digest {
    struct lp_scale_point points[LP_MAX_BINS]; /* One for each bin. */
    struct lp_levels levels;                   /* Those that were not set aside. */
    /* Added to every time before its logarithm is taken. It is 0 unless some time is. */
    double offset_s;
};

/* Fills in the points as measured, and nothing else. `seconds` has a value for each sample. */
void lp_digest_describe(struct lp_digest *digest, struct lp_bins *bins, const double *seconds);
/* Fills in everything. Needs three bins. */
void lp_digest_make(struct lp_digest *digest, struct lp_bins *bins, const double *seconds);
