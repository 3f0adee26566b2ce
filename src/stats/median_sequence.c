#include "stats/median_sequence.h"

#include <math.h>

#include "stats/median.h"

static bool is_too_lopsided(size_t below, size_t count, double doubt)
{
    const double k = (double)below;
    const double n = (double)count;
    return lgamma(k + 0.5) + lgamma(n - k + 0.5) - lgamma(n + 1) - log(M_PI) + n * M_LN2 >=
           -log(doubt);
}

bool lp_median_sequence_interval(double *values, size_t count, double doubt, double *out_low,
                                 double *out_high)
{
    size_t outside = 0;
    while (2 * outside < count && is_too_lopsided(outside, count, doubt))
        outside++;
    if (outside == 0)
        return false;
    lp_sort_values(values, count);
    *out_low = values[outside - 1];
    *out_high = values[count - outside];
    return true;
}
