/* Whether an operation grows, and along which curve.
 *
 * Some of a rise must remain without the first or the last fifth of the levels. If the largest
 * scales came first, where a warm-up looks like growth, the others must show the rise alone.
 *
 * In one ordered sweep without a control, a rise is too modest to count if it is under 50%, or
 * under 70% and as even over the run as drift would be, or a step of under 100%. A quadratic
 * bend that an even drift does not fit still counts. So does a rise in a trace or log where a
 * parent's own time stays within 5%, since drift would lengthen that too. */
#pragma once

#include "scale/analysis/levels.h"
#include "scale/analysis/shape.h"

struct lp_judgement {
    struct lp_bin_summary summary;
    struct lp_curve line;    /* Through all the levels, whatever the verdict. */
    struct lp_shapes shapes; /* What is projected; after a step, fitted to what follows it. */
    double rise, rise_error; /* In log time, from the first level to the last. */
    enum lp_growth growth;
    enum lp_growth_reason reason;

    size_t step;                /* The first level after it; 0 for none. */
    struct lp_curve before;     /* The line up to it. */
    double step_after, step_at; /* The scales on each side. */
};

/* Needs three bins. */
void lp_judgement_make(struct lp_judgement *verdict, struct lp_bins *bins, const double *seconds,
                       double min_rise);
/* For a series that has no control: withholds a verdict that a machine which steadily slows down
 * would give as well. */
void lp_judgement_doubt_sweep(struct lp_judgement *verdict, const struct lp_bins *bins);
/* Given the verdicts on the times as measured and as divided by a control's, leaves in `adjusted`
 * the one that stands. */
void lp_judgement_reconcile(struct lp_judgement *adjusted, const struct lp_judgement *raw,
                            double min_rise);
/* Given the verdicts on the times as measured and as divided by a linear neighbour's misses:
 * whether the second shows a quadratic term that the first leaves room for. If so, that becomes its
 * verdict. */
bool lp_judgement_uncover_square(struct lp_judgement *beside, const struct lp_judgement *raw);
/* False if that would fail for `beside` made of these times, at a small part of the cost. */
bool lp_judgement_may_uncover_square(struct lp_bins *bins, const double *seconds);
