#include "workloads/disk/offsets.h"

void lp_offsets_init(struct lp_offsets_state *state, const struct lp_job *job, uint64_t size_bytes,
                     struct lp_random *random)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    uint64_t block_bytes = keys->align_bytes ? keys->align_bytes : job->block_bytes;
    uint64_t extent_bytes = size_bytes;
    if (keys->stride.bytes)
        size_bytes = LP_MIN(size_bytes, keys->stride.range_bytes ? keys->stride.range_bytes
                                                                 : keys->stride.bytes);
    *state = (struct lp_offsets_state){
        .pattern = keys->offsets,
        .sequential = !lp_job_is(job, LP_TYPES_RANDOM),
        .backward = keys->backward,
        .skip_bytes = keys->skip_bytes,
        .size_bytes = size_bytes,
        .block_bytes = block_bytes,
        .positions = (size_bytes - lp_job_largest_request(job)) / block_bytes + 1,
        .key = lp_random_next(random),
        .keys = keys,
        .is_uniform = lp_job_is(job, LP_TYPES_RANDOM) && keys->offsets == LP_OFFSETS_UNIFORM &&
                      !keys->zone_count && !keys->sequence_count && !keys->stride.bytes,
        .extent_bytes = extent_bytes,
    };
    if (keys->zone_count) {
        state->zones = keys->zones;
        state->last_zone = &keys->zones[keys->zone_count - 1];
    }
    if (state->pattern == LP_OFFSETS_ZIPF)
        state->zipf = lp_zipf_of(state->positions, keys->zipf_exponent);
}

static uint64_t position_in_zones(const struct lp_offsets_state *state, struct lp_random *random)
{
    double draw = lp_random_fraction(random);
    const struct lp_zone *zone = state->zones;
    while (zone < state->last_zone && draw >= zone->requests_end)
        zone++;
    double start = zone > state->zones ? zone[-1].data_end : 0;
    double at = start + lp_random_fraction(random) * (zone->data_end - start);
    return LP_MIN((uint64_t)(at * (double)state->positions), state->positions - 1);
}

static uint64_t position_in_sequence(struct lp_offsets_state *state)
{
    const struct lp_disk_keys *keys = state->keys;
    uint64_t step = state->cursors[0] % keys->sequence_count;
    uint64_t round_start = keys->sequence_advances ? state->cursors[0] - step : 0;
    state->cursors[0]++;
    return (round_start + keys->sequence[step]) % state->positions;
}

static uint64_t next_in_part(struct lp_offsets_state *state, uint32_t op, uint64_t request_bytes,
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
    if (state->zones)
        return position_in_zones(state, random) * state->block_bytes;
    if (state->keys->sequence_count)
        return position_in_sequence(state) * state->block_bytes;
    if (state->pattern == LP_OFFSETS_UNIFORM)
        return lp_random_below(random, state->positions) * state->block_bytes;
    /* The same key everywhere: all shards and steps agree on which blocks are hot. */
    if (state->pattern == LP_OFFSETS_ZIPF)
        return lp_shuffle(lp_zipf_draw(&state->zipf, random), state->positions,
                          UINT64_C(0x5bd1e9955bd1e995)) *
               state->block_bytes;

    if (state->cursors[0] == state->positions) {
        state->cursors[0] = 0;
        state->key = lp_random_next(random);
        state->passes++;
    }
    return lp_shuffle(state->cursors[0]++, state->positions, state->key) * state->block_bytes;
}

uint64_t lp_offsets_next_shaped(struct lp_offsets_state *state, uint32_t op, uint64_t request_bytes,
                                struct lp_random *random)
{
    const struct lp_disk_keys *keys = state->keys;
    if (keys->stride.bytes && state->part_bytes >= keys->stride.bytes) {
        state->part_start += state->size_bytes + keys->stride.skip_bytes;
        if (state->part_start + state->size_bytes > state->extent_bytes) {
            state->part_start = 0;
            state->wraps += state->sequential;
            state->passes++;
        }
        state->part_bytes = state->cursors[0] = state->cursors[1] = 0;
        state->key = lp_random_next(random);
    }
    state->part_bytes += request_bytes;
    return state->part_start + next_in_part(state, op, request_bytes, random);
}
