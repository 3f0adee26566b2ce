/* A seeded generator (SplitMix64) for offsets, gaps and data. Not for secrets. */
#pragma once

#include <stdint.h>

struct lp_random {
    uint64_t state;
};

static inline uint64_t lp_random_next(struct lp_random *random)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* A seed for the numbered part (a job, a shard) of whatever `seed` belongs to. */
static inline uint64_t lp_random_derive(uint64_t seed, uint64_t part)
{
    struct lp_random random = {seed};
    random.state = lp_random_next(&random) + part;
    return lp_random_next(&random);
}

/* Uniform in [0, bound), without a division. */
static inline uint64_t lp_random_below(struct lp_random *random, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)lp_random_next(random) * bound) >> 64);
}

/* Uniform in [0, 1). */
static inline double lp_random_fraction(struct lp_random *random)
{
    return (double)(lp_random_next(random) >> 11) * 0x1p-53;
}
