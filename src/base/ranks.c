#include "base/ranks.h"

#include <math.h>

/* Mixes within the next power of two, by steps that can each be undone, until the value falls
 * inside. */
uint64_t lp_shuffle(uint64_t value, uint64_t count, uint64_t key)
{
    int bits = 64 - __builtin_clzll((count - 1) | 1);
    uint64_t mask = UINT64_MAX >> (64 - bits);
    do {
        for (int round = 0; round < 3; round++) {
            value = (value + (key >> (8 * round))) * UINT64_C(0x9e3779b97f4a7c15) & mask;
            value ^= value >> (bits + 1) / 2;
        }
    } while (value >= count);
    return value;
}

/* The integral of x to the power of -exponent, from 1, and its inverse. */
static double area_to(double x, double exponent)
{
    return exponent == 1 ? log(x) : expm1((1 - exponent) * log(x)) / (1 - exponent);
}

static double where_area_is(double area, double exponent)
{
    return exponent == 1 ? exp(area) : exp(log1p(area * (1 - exponent)) / (1 - exponent));
}

struct lp_zipf lp_zipf_of(uint64_t count, double exponent)
{
    return (struct lp_zipf){count, exponent, area_to(1.5, exponent) - 1,
                            area_to((double)count + 0.5, exponent)};
}

/* Exact for any exponent, in constant time and memory, by Hörmann and Derflinger's
 * rejection-inversion: draw from the continuous curve, and keep the part of each rank's strip
 * whose area is that rank's weight. Ranks start at 1. */
uint64_t lp_zipf_draw(const struct lp_zipf *zipf, struct lp_random *random)
{
    for (;;) {
        double area =
            zipf->area_low + lp_random_fraction(random) * (zipf->area_high - zipf->area_low);
        double rank =
            fmin(fmax(round(where_area_is(area, zipf->exponent)), 1), (double)zipf->count);
        if (area >= area_to(rank + 0.5, zipf->exponent) - pow(rank, -zipf->exponent))
            return (uint64_t)rank - 1;
    }
}
