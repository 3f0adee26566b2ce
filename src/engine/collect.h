/* Turns the counters of shards that have been measured into a step's rows. */
#pragma once

#include "engine/shard.h"
#include "engine/shard_group.h"

/* Adds the window, and the rows of the group's jobs, to `step`. `before` was read as the shards
 * waited for the window. */
void lp_collect_step(const struct lp_shard_group_config *group, const struct lp_job_run *runs,
                     const struct lp_shard *shards, size_t shard_count,
                     struct lp_machine_use before, struct lp_step *step,
                     struct lp_warnings *warnings);
/* Why the shard's measurement is incomplete; 0 if it is not. */
int lp_collect_error(const struct lp_shard *shard, struct lp_error *err);
