#include "load/view/knee.h"

#include <math.h>

size_t lp_knee(const double *throughputs, size_t count)
{
    double peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = fmax(peak, throughputs[i]);
    for (size_t i = 0; i < count; i++)
        if (peak > 0 && throughputs[i] >= LP_KNEE_SHARE * peak)
            return i;
    return count;
}
