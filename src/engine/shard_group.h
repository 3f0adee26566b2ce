/* A crew is the shards of one window: it starts them, opens the window for all at once, watches
 * them, and gathers their tallies. */
#pragma once

#include "engine/scheduler/fair_queue.h"
#include "engine/step.h"

struct lp_shard_group_job {
    const struct lp_job *job;      /* What runs. */
    const struct lp_job *declared; /* The plan's own, which was prepared for; usually the same. */
    struct lp_scheduler_parameters terms;
};

struct lp_shard_group_config {
    const struct lp_shard_group_job *jobs;
    size_t job_count;
    uint64_t warmup_ns;
};

/* Adds its window and rows to `step`, as lp_step_run() describes. */
int lp_shard_group_run(const struct lp_step_config *order, const struct lp_shard_group_config *task,
                       struct lp_step *step, struct lp_error *err);
