/* The median, in linear time and without a copy. */
#pragma once

#include <stddef.h>

/* Reorders the values, none of which may be NAN. Of an even number it is the mean of the middle
 * two; of none, NAN. */
double lp_median(double *values, size_t count);
