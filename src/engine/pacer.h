/* Open-loop pacing. A request is due on schedule however slow the target is, so a stall shows up
 * as latency instead of as fewer samples. The pacer holds no queue and never reads a clock.
 *
 * A job has one schedule: its request k is due when the schedule's count reaches k, and goes to the
 * shard that was dealt slot k mod slots. So shards take turns, each in proportion to its slots, and
 * together they owe exactly the schedule's count. Poisson arrivals advance the count by exponential
 * steps, which makes them follow the same schedule on average. */
#pragma once

#include <stdbool.h>

#include "base/random.h"
#include "engine/schedule.h"

struct lp_pacer {
    struct lp_schedule schedule; /* The whole job's, in batches. */
    uint32_t batch;              /* Requests that fall due together. */
    uint32_t slots;              /* The whole job's. */
    uint32_t shard, shard_count;
    bool poisson;
    double stagger; /* The part of a gap by which an even schedule is put off; below 1. */
    struct lp_random random;

    uint64_t next_ns; /* When the next request is due; LP_NEVER if none is before the end. */
    uint64_t start_ns, end_ns;
    uint64_t round; /* The next request is number round + turn. */
    uint32_t turn;
    uint32_t taken; /* Of its batch. */
    double count;   /* The schedule's, when the next request is due. */
    double given_back;
};

/* Set the first group of members, then start; starting again begins a new schedule. */
void lp_pacer_start(struct lp_pacer *pacer, uint64_t start_ns, uint64_t end_ns);
/* By how long an even, level schedule is put off; 0 for any other. */
uint64_t lp_pacer_stagger_ns(const struct lp_pacer *pacer);
/* Claims the next request, and gives its due time. */
uint64_t lp_pacer_take(struct lp_pacer *pacer);
/* Has all that follows fall due sooner by so many of this shard's requests, which were taken but
 * not used in full. Poisson arrivals stay as they are. */
void lp_pacer_give_back(struct lp_pacer *pacer, double requests);
/* Brings the end forward. */
void lp_pacer_end_at(struct lp_pacer *pacer, uint64_t end_ns);
/* Gives up on all that is due before the end, and says how many that was. */
uint64_t lp_pacer_drop_rest(struct lp_pacer *pacer);
