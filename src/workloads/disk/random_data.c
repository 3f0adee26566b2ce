#include "workloads/disk/random_data.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "workloads/disk/verify.h"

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

static void scramble(void *buffer, size_t size, struct lp_random *random)
{
    uint64_t *words = buffer;
    struct lp_random own = {lp_random_next(random)}; /* Which the stores cannot alias. */
    for (size_t i = 0; i < size / sizeof *words; i += LP_SECTOR_BYTES / sizeof *words)
        words[i] = lp_random_next(&own);
}

/* Of each sector, at its start. */
static size_t random_bytes(const struct lp_data *data)
{
    return (size_t)lround((1 - data->zeros) * LP_SECTOR_BYTES / sizeof(two_words)) *
           sizeof(two_words);
}

void lp_data_fill(const struct lp_data *data, void *buffer, size_t size, struct lp_random *random)
{
    unsigned char *bytes = buffer;
    if (data->pattern_size) {
        for (size_t at = 0; at < size; at++)
            bytes[at] = data->pattern[at % data->pattern_size];
        return;
    }
    lp_random_data_fill(buffer, size, random);
    size_t kept = random_bytes(data);
    for (size_t at = kept; kept < LP_SECTOR_BYTES && at < size; at += LP_SECTOR_BYTES)
        memset(bytes + at, 0, LP_MIN(LP_SECTOR_BYTES - kept, size - at));
}

void lp_data_renew(const struct lp_data *data, void *buffer, size_t size, struct lp_random *random)
{
    if (data->pattern_size || data->is_stamped ||
        (data->duplicates > 0 && lp_random_fraction(random) < data->duplicates))
        return;
    if (data->zeros == 0) {
        (data->is_scrambled ? scramble : lp_random_data_renew)(buffer, size, random);
        return;
    }
    size_t kept = random_bytes(data);
    for (size_t at = 0; at < size; at += LP_SECTOR_BYTES)
        lp_random_data_renew((char *)buffer + at, LP_MIN(kept, size - at), random);
}
