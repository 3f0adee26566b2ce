/* Turns the tallies of shards that have been measured into a step's rows. */
#pragma once

#include "engine/shard.h"
#include "engine/shard_group.h"

/* Adds the window, and the rows of the task's jobs, to `step`. `before` was read as the shards
 * waited for the window. */
void lp_gather(const struct lp_shard_group_config *task, const struct lp_shard *shards,
               size_t shard_count, struct lp_machine_use before, struct lp_step *step,
               struct lp_warnings *warnings);
/* What the job was to send of one operation, a second; NAN in a closed loop. */
double lp_gather_asked_rate(const struct lp_job *job, const char *op);
/* Why the shard's measurement is incomplete; 0 if it is not. */
int lp_gather_trouble(const struct lp_shard *shard, struct lp_error *err);
