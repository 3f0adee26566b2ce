/* A shard group is the shards of one window. It starts them, opens the window for all at once,
 * watches them, and collects their counters. */
#pragma once

#include "engine/scheduler/fair_queue.h"
#include "engine/step.h"

struct lp_shard_group_job {
    const struct lp_job *job;      /* What runs. */
    const struct lp_job *declared; /* The plan's own, which was prepared for; usually the same. */
    struct lp_scheduler_parameters parameters;
};

struct lp_shard_group_config {
    const struct lp_shard_group_job *jobs;
    size_t job_count;
    uint64_t warmup_ns;
};

/* Adds its window and rows to `step`, as lp_step_run() describes. */
int lp_shard_group_run(const struct lp_step_config *step_config,
                       const struct lp_shard_group_config *config, struct lp_step *step,
                       struct lp_error *err);
