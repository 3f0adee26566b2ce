/* Exact tests on counts of requests, for figures that rest on too few for their bands alone.
 *
 * A percentile with fewer than ten samples beyond it, on either side, can be moved by one
 * request. If it is beyond a band, the gate counts the requests that took longer than the
 * baseline's percentile plus that band, and those longer than its maximum plus the band.
 * Fisher's exact test compares each count with the baseline's. Its chance decides:
 *
 * - Below 0.5%, the bands give the verdict.
 * - Below 5%, `inconclusive` takes the place of `fail`. So it does below 20%, if three or more
 *   requests took ten times the baseline's maximum.
 * - Otherwise a tail is `unmeasured`, and a median is `inconclusive` in place of `fail`.
 *
 * A status's share fails only if the same test gives a chance below 0.5%. A baseline that does
 * not state its samples is taken to have as many as the run. If it does not state its maximum,
 * the percentile stands for that, and the count can make a metric inconclusive but cannot fail
 * it. */
#pragma once

#include "result/metrics.h"

/* Chances below which a difference is shown, suspected and possible. In runs of one length, they
 * take eight, five and three slow requests against none. */
#define LP_COUNTS_SHOWN 0.005
#define LP_COUNTS_SUSPECTED 0.05
#define LP_COUNTS_POSSIBLE 0.2

/* The chance of so many of `got`'s samples lying beyond `factor` times `want`'s percentile, or its
 * maximum, if it were only that factor slower. 1 without counts. */
double lp_counts_chance_of_slower(const struct lp_metric *got, const struct lp_metric *want,
                                  double factor);
/* Whether more samples lie beyond `factor` times `want`'s maximum than `chance` explains. Where the
 * maximum is not known the percentile stands for it, so this can only raise a doubt. */
bool lp_counts_has_outliers(const struct lp_metric *got, const struct lp_metric *want,
                            double factor, double chance);
/* The chance of `got`, a share, being so far above `want` if nothing changed. 0 without counts. */
double lp_counts_chance_of_share(const struct lp_metric *got, const struct lp_metric *want);
/* The share of the samples that took longer than `limit`; 0 if they are not known. */
double lp_counts_share_beyond(const struct lp_metric *metric, double limit);
