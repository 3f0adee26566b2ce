#include "workloads/disk/offsets.h"

#include <math.h>

#include "workloads/disk/keys.h"

/* Maps [0, count) onto itself with no table: mix within the next power of two, by steps that can
 * each be undone, until the value falls inside. */
static uint64_t shuffle(uint64_t value, uint64_t count, uint64_t key)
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

/* Exact for any exponent, in constant time and memory, by Hörmann and Derflinger's
 * rejection-inversion: draw from the continuous curve, and keep the part of each rank's strip
 * whose area is that rank's weight. Ranks start at 1. */
static uint64_t zipf_rank(const struct lp_offsets_state *state, struct lp_random *random)
{
    for (;;) {
        double area =
            state->area_low + lp_random_fraction(random) * (state->area_high - state->area_low);
        double rank =
            fmin(fmax(round(where_area_is(area, state->exponent)), 1), (double)state->positions);
        if (area >= area_to(rank + 0.5, state->exponent) - pow(rank, -state->exponent))
            return (uint64_t)rank;
    }
}

void lp_offsets_init(struct lp_offsets_state *state, const struct lp_job *job, uint64_t size_bytes,
                     struct lp_random *random)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    uint64_t block_bytes = keys->align_bytes ? keys->align_bytes : job->block_bytes;
    *state = (struct lp_offsets_state){
        .pattern = keys->offsets,
        .sequential = !lp_job_is(job, LP_TYPES_RANDOM),
        .backward = keys->backward,
        .skip_bytes = keys->skip_bytes,
        .size_bytes = size_bytes,
        .block_bytes = block_bytes,
        .positions = (size_bytes - lp_job_largest_request(job)) / block_bytes + 1,
        .key = lp_random_next(random),
        .exponent = keys->zipf_exponent,
    };
    state->area_low = area_to(1.5, state->exponent) - 1;
    state->area_high = area_to((double)state->positions + 0.5, state->exponent);
}

uint64_t lp_offsets_next_shaped(struct lp_offsets_state *state, uint32_t op, uint64_t request_bytes,
                                struct lp_random *random)
{
    if (state->sequential) {
        uint64_t *cursor = &state->cursors[op];
        if (*cursor + request_bytes > state->size_bytes) {
            *cursor = 0;
            state->wraps++;
            state->passes++;
        }
        uint64_t offset = *cursor;
        *cursor += request_bytes + state->skip_bytes;
        uint64_t end = state->size_bytes - state->size_bytes % state->block_bytes;
        return state->backward ? end - offset - request_bytes : offset;
    }
    /* The same key everywhere: all shards and steps agree on which blocks are hot. */
    if (state->pattern == LP_OFFSETS_ZIPF)
        return shuffle(zipf_rank(state, random) - 1, state->positions,
                       UINT64_C(0x5bd1e9955bd1e995)) *
               state->block_bytes;

    if (state->cursors[0] == state->positions) {
        state->cursors[0] = 0;
        state->key = lp_random_next(random);
        state->passes++;
    }
    return shuffle(state->cursors[0]++, state->positions, state->key) * state->block_bytes;
}
