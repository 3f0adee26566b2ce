/* Picks among a job's named requests by their weights. The mix is kept by counting, not by chance:
 * each name comes up at even gaps, so any run of picks has every name's share to within about one.
 * One mix for each flow. */
#pragma once

#include "plan/job.h"

struct lp_mix {
    struct lp_mix_turn *turns; /* A heap. */
    size_t count;
};

/* The seed places each name's first turn, so that shards do not all begin with the same ones. */
void lp_mix_init(struct lp_mix *mix, const struct lp_job *job, uint64_t seed);
void lp_mix_done(struct lp_mix *mix);
/* An index in the job's requests, of which there must be some. */
uint32_t lp_mix_pick(struct lp_mix *mix);
