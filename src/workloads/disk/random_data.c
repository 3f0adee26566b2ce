#include "workloads/disk/random_data.h"

typedef uint64_t two_words __attribute__((vector_size(16), aligned(8), may_alias));

void lp_random_data_fill(void *buffer, size_t size, struct lp_random *random)
{
    uint64_t *words = buffer;
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = lp_random_next(random);
}

void lp_random_data_renew(void *buffer, size_t size, struct lp_random *random)
{
    const two_words key = {lp_random_next(random), lp_random_next(random)};
    two_words *words = buffer;
#pragma GCC unroll 8
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] += key;
}
