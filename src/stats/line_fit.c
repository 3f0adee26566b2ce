#include "stats/line_fit.h"

#include <math.h>

/* The means, summed as distances from the first pair so that a constant has exactly its own. */
static size_t find_means(const double *x, const double *y, size_t count, double *mean_x,
                         double *mean_y)
{
    size_t first = 0, used = 0;
    while (first < count && isnan(y[first]))
        first++;
    double sum_x = 0, sum_y = 0;
    for (size_t i = first; i < count; i++) {
        if (isnan(y[i]))
            continue;
        sum_x += x[i] - x[first];
        sum_y += y[i] - y[first];
        used++;
    }
    *mean_x = used > 0 ? x[first] + sum_x / (double)used : NAN;
    *mean_y = used > 0 ? y[first] + sum_y / (double)used : NAN;
    return used;
}

struct lp_line lp_line_fit(const double *x, const double *y, size_t count)
{
    double mean_x, mean_y;
    size_t used = find_means(x, y, count, &mean_x, &mean_y);

    long double xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(y[i]))
            continue;
        long double dx = x[i] - mean_x, dy = y[i] - mean_y;
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
    }
    if (!(xx > 0))
        return (struct lp_line){NAN, NAN, NAN, NAN};

    long double slope = xy / xx, unexplained = fmaxl(yy - slope * xy, 0);
    return (struct lp_line){
        .slope = (double)slope,
        .intercept = (double)(mean_y - slope * mean_x),
        .slope_error = used > 2 ? (double)sqrtl(unexplained / (long double)(used - 2) / xx) : NAN,
        .r = yy > 0 ? fmax(-1, fmin(1, (double)(xy / sqrtl(xx * yy)))) : NAN,
    };
}
