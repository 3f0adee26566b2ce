/* Where a job's next request goes, within an extent of its file.
 *
 * With `offset_style: fio` a shuffled pass visits each block once with drawn sizes too: a block
 * that was visited gives way to the next free one, and a request is cut before the next that is
 * not free. That takes a bit of memory for each block, up to 32 MiB a shard. */
#pragma once

#include "base/ranks.h"
#include "workloads/disk/keys.h"

struct lp_offsets_state {
    enum lp_offsets pattern;
    bool sequential, backward;
    uint64_t size_bytes, block_bytes, skip_bytes;
    uint64_t positions;  /* Block boundaries at which even the largest request fits. */
    uint64_t cursors[2]; /* For the first operation, and for the writes of a mixed job. */
    uint64_t wraps;      /* Of a sequential job. */
    uint64_t passes;     /* Finished, in order or shuffled. */
    uint64_t key;        /* Of this pass's shuffle. */
    struct lp_zipf zipf;
    const struct lp_zone *zones, *last_zone; /* NULL if there are none. */
    const struct lp_disk_keys *keys;
    bool is_uniform;
    bool cuts_requests; /* To what is left of a pass. */
    /* For fio's shuffle, else NULL: a bit for each block that this pass has had, and then one for
     * each word of those that is full. */
    uint64_t *taken, *full_words;
    /* With strides, size_bytes and positions are those of one part of the extent. */
    uint64_t extent_bytes, part_start, part_bytes;
};

void lp_offsets_init(struct lp_offsets_state *state, const struct lp_job *job, uint64_t size_bytes,
                     struct lp_random *random);
void lp_offsets_done(struct lp_offsets_state *state);
uint64_t lp_offsets_next_shaped(struct lp_offsets_state *state, uint32_t op,
                                uint32_t *request_bytes, struct lp_random *random);

/* From the start of the extent; the request never reaches past its end. With fio's style a drawn
 * size may be cut. */
static inline uint64_t lp_offsets_next(struct lp_offsets_state *state, uint32_t op,
                                       uint32_t *request_bytes, struct lp_random *random)
{
    if (state->is_uniform)
        return lp_random_below(random, state->positions) * state->block_bytes;
    return lp_offsets_next_shaped(state, op, request_bytes, random);
}
