/* Values by their rank, without a copy. Each of these reorders the values, none of which may be
 * NAN. The first two take linear time. */
#pragma once

#include <stddef.h>

/* The value of this rank, from 0. It is left in its place, with none larger before it and none
 * smaller after. */
double lp_select_rank(double *values, size_t count, size_t rank);
/* Of an even number it is the mean of the middle two; of none, NAN. */
double lp_median(double *values, size_t count);
/* Rising. */
void lp_sort_values(double *values, size_t count);
