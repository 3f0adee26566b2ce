#include "workloads/disk/offsets.h"

#include <stdlib.h>
#include <string.h>

/* Past this the map would take over 32 MiB, and draws seldom meet until late in a long pass. */
#define MOST_MAPPED_BLOCKS (UINT64_C(1) << 28)
#define GOLDEN_RATIO UINT64_C(0x61c8864680b583eb)

/* With room for a bit past the last, which is never set and so ends every search. */
static uint64_t words_for(uint64_t bits)
{
    return bits / 64 + 1;
}

static void clear_map(struct lp_offsets_state *state)
{
    uint64_t words = words_for(state->positions);
    memset(state->taken, 0, (words + words_for(words)) * sizeof *state->taken);
    state->cursors[0] = 0;
}

static void take_fio_style(struct lp_offsets_state *state, const struct lp_job *job)
{
    const struct lp_disk_keys *keys = state->keys;
    state->cuts_requests = !keys->stride.bytes && !keys->align_bytes && !keys->skip_bytes;
    for (uint32_t op = 0; op < job->op_count; op++)
        state->cuts_requests &=
            job->ops[op].amounts.highest == 0 || job->ops[op].amounts.lowest == job->block_bytes;
    uint64_t blocks = state->size_bytes / state->block_bytes;
    if (!state->cuts_requests || state->sequential || state->pattern != LP_OFFSETS_SHUFFLED ||
        blocks > MOST_MAPPED_BLOCKS)
        return;
    uint64_t words = words_for(blocks);
    state->positions = blocks;
    state->taken = lp_alloc_array(words + words_for(words), sizeof *state->taken);
    state->full_words = state->taken + words;
    clear_map(state); /* Its page faults would otherwise be in the latency. */
}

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
    if (keys->offset_style == LP_OFFSET_STYLE_FIO)
        take_fio_style(state, job);
}

void lp_offsets_done(struct lp_offsets_state *state)
{
    free(state->taken);
}

/* The first at or after `block`, which is `positions` if there is none. */
static uint64_t next_free(const struct lp_offsets_state *state, uint64_t block)
{
    uint64_t free_bits = ~state->taken[block / 64] >> block % 64;
    if (free_bits)
        return block + (uint64_t)__builtin_ctzll(free_bits);
    uint64_t word = block / 64 + 1;
    while (!(free_bits = ~state->full_words[word / 64] >> word % 64))
        word += 64 - word % 64;
    word += (uint64_t)__builtin_ctzll(free_bits);
    return word * 64 + (uint64_t)__builtin_ctzll(~state->taken[word]);
}

/* A draw that the pass has had gives way to the next free block, and the request ends before the
 * next that is not free. */
static uint64_t take_from_map(struct lp_offsets_state *state, uint32_t *request_bytes,
                              struct lp_random *random)
{
    if (state->cursors[0] == state->positions) {
        clear_map(state);
        state->passes++;
    }
    uint64_t first = next_free(state, lp_random_below(random, state->positions));
    first = first < state->positions ? first : next_free(state, 0);
    uint64_t end = LP_MIN(first + *request_bytes / state->block_bytes, state->positions);
    uint64_t block = first;
    for (; block < end && !(state->taken[block / 64] >> block % 64 & 1); block++) {
        uint64_t word = block / 64;
        state->taken[word] |= UINT64_C(1) << block % 64;
        if (state->taken[word] == UINT64_MAX)
            state->full_words[word / 64] |= UINT64_C(1) << word % 64;
    }
    state->cursors[0] += block - first;
    *request_bytes = (uint32_t)((block - first) * state->block_bytes);
    return first;
}

/* The same everywhere: all shards and steps agree on which blocks are hot. fio's hash gives some
 * blocks several ranks, and others none. */
static uint64_t position_by_zipf(const struct lp_offsets_state *state, struct lp_random *random)
{
    uint64_t rank = lp_zipf_draw(&state->zipf, random);
    return state->keys->offset_style == LP_OFFSET_STYLE_FIO
               ? rank * GOLDEN_RATIO % state->positions
               : lp_shuffle(rank, state->positions, UINT64_C(0x5bd1e9955bd1e995));
}

static uint64_t next_in_order(struct lp_offsets_state *state, uint32_t op, uint32_t *request_bytes)
{
    uint64_t *cursor = &state->cursors[op];
    uint64_t end = state->size_bytes - state->size_bytes % state->block_bytes;
    if (state->cuts_requests && *cursor < end)
        *request_bytes = (uint32_t)LP_MIN(*request_bytes, end - *cursor);
    if (*cursor + *request_bytes > state->size_bytes) {
        *cursor = 0;
        state->wraps++;
        state->passes++;
    }
    uint64_t offset = *cursor;
    *cursor += *request_bytes + state->skip_bytes;
    return state->backward ? end - offset - *request_bytes : offset;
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

static uint64_t next_in_part(struct lp_offsets_state *state, uint32_t op, uint32_t *request_bytes,
                             struct lp_random *random)
{
    if (state->sequential)
        return next_in_order(state, op, request_bytes);
    if (state->taken)
        return take_from_map(state, request_bytes, random) * state->block_bytes;
    if (state->zones)
        return position_in_zones(state, random) * state->block_bytes;
    if (state->keys->sequence_count)
        return position_in_sequence(state) * state->block_bytes;
    if (state->pattern == LP_OFFSETS_UNIFORM)
        return lp_random_below(random, state->positions) * state->block_bytes;
    if (state->pattern == LP_OFFSETS_ZIPF)
        return position_by_zipf(state, random) * state->block_bytes;

    if (state->cursors[0] == state->positions) {
        state->cursors[0] = 0;
        state->key = lp_random_next(random);
        state->passes++;
    }
    return lp_shuffle(state->cursors[0]++, state->positions, state->key) * state->block_bytes;
}

uint64_t lp_offsets_next_shaped(struct lp_offsets_state *state, uint32_t op,
                                uint32_t *request_bytes, struct lp_random *random)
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
    state->part_bytes += *request_bytes;
    return state->part_start + next_in_part(state, op, request_bytes, random);
}
