/* Whether an operation grows, and along which curve. */
#pragma once

#include "scale/analysis/levels.h"

struct lp_judgement {
    struct lp_bin_summary summary;
    struct lp_curve curves[LP_GROWTH_COUNT]; /* Indexed by shape, from LP_GROWTH_LOG. */
    enum lp_growth growth;
    enum lp_growth_reason reason;
    enum lp_growth curve; /* The one to project along; LP_GROWTH_FLAT for a level. */
    uint32_t plausible;
};

/* Needs three bins. */
void lp_judgement_make(struct lp_judgement *verdict, struct lp_bins *bins, const double *seconds,
                       double min_rise);
/* Given the verdicts on the times as measured and as divided by a control's, leaves in `adjusted`
 * the one that stands. */
void lp_judgement_reconcile(struct lp_judgement *adjusted, const struct lp_judgement *raw,
                            double min_rise);
