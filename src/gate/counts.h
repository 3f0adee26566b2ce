/* Exact tests on counts of requests, for figures that rest on too few for their bands alone. */
#pragma once

#include "result/metrics.h"

/* Chances below which a difference is shown, and is suspected. In runs of one length, they take
 * eight and five slow requests against none. */
#define LP_COUNTS_SHOWN 0.005
#define LP_COUNTS_SUSPECTED 0.05

/* The chance of so many of `got`'s samples lying beyond `factor` times `want`'s percentile, or its
 * maximum, if it were only that factor slower. 1 without counts. */
double lp_counts_chance_of_slower(const struct lp_metric *got, const struct lp_metric *want,
                                  double factor);
/* The chance of `got`, a share, being so far above `want` if nothing changed. 0 without counts. */
double lp_counts_chance_of_share(const struct lp_metric *got, const struct lp_metric *want);
/* The share of the samples that took longer than `limit`; 0 if they are not known. */
double lp_counts_share_beyond(const struct lp_metric *metric, double limit);
