#pragma once

/* What is left of a time after its parts. Less than a billionth of it is the sums' rounding. */
static inline double lp_remainder_s(double whole_s, double parts_s)
{
    return whole_s - parts_s > 1e-9 * whole_s ? whole_s - parts_s : 0;
}
