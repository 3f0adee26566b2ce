/* Cuts a running window into intervals, by reading the shards' counters without disturbing them,
 * and publishes what ended between two readings to the step's subscribers. */
#pragma once

#include "engine/shard.h"
#include "engine/shard_group.h"

struct lp_intervals;

/* The arguments must outlive it. A step with no subscribers is never read. */
struct lp_intervals *lp_intervals_new(const struct lp_step_config *config,
                                      const struct lp_shard_group_config *group,
                                      const struct lp_job_run *runs, const struct lp_shard *shards,
                                      size_t shard_count);
void lp_intervals_freep(struct lp_intervals **intervals);
/* Publishes the intervals that have ended, in a stage whose window opens at `opened_ns`. Gives the
 * time at which the next will end. */
uint64_t lp_intervals_tick(struct lp_intervals *intervals, uint64_t opened_ns, uint64_t now_ns);
/* Once the shards are measured: publishes the last interval, which holds all the rest. */
void lp_intervals_finish(struct lp_intervals *intervals);
