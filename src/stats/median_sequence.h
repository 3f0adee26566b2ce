/* An interval for a median that may be looked at after every new value: the chance that it ever
 * misses is no more than `doubt`, however the values are distributed.
 *
 * Were the median m, each value would fall on either side of m like a fair coin. The likelihood of
 * those sides under a coin of unknown bias (Jeffreys's prior), over that under a fair one, is a
 * martingale, and so by Ville's inequality reaches 1/doubt with a chance of at most `doubt`. The
 * interval is every m for which it has not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False while there are too few values for any interval. It sorts them. */
bool lp_median_sequence_interval(double *values, size_t count, double doubt, double *out_low,
                                 double *out_high);
