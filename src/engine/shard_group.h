/* A crew is the shards of one window: it starts them, opens the window for all at once, watches
 * them, and gathers their tallies. */
#pragma once

#include "engine/scheduler/fair_queue.h"
#include "engine/step.h"

struct lp_crew_job {
    const struct lp_job *job;      /* What runs. */
    const struct lp_job *declared; /* The plan's own, which was prepared for; usually the same. */
    struct lp_terms terms;
};

struct lp_crew_task {
    const struct lp_crew_job *jobs;
    size_t job_count;
    uint64_t warmup_ns;
};

/* Adds its window and rows to `step`, as lp_step_run() describes. */
int lp_crew_run(const struct lp_step_order *order, const struct lp_crew_task *task,
                struct lp_step *step, struct lp_error *err);
