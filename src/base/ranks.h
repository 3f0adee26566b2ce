/* Orders in which to visit the numbers below a count, with no table. */
#pragma once

#include "base/random.h"

/* Maps [0, count) onto itself; each key gives another order. */
uint64_t lp_shuffle(uint64_t value, uint64_t count, uint64_t key);

struct lp_zipf {
    uint64_t count;
    double exponent, area_low, area_high;
};

struct lp_zipf lp_zipf_of(uint64_t count, double exponent);
/* Gives k in [0, count) with a chance in proportion to (k + 1) to the power of -exponent. */
uint64_t lp_zipf_draw(const struct lp_zipf *zipf, struct lp_random *random);
