/* Runs the recorded work again on paper. A queued pool has a fixed number of hosts and serves the
 * highest priority first, then whatever has been ready longest. In any other pool a task waits as
 * long as it did. A task is released when its dependencies have finished, but not before it was
 * scheduled, unless it was scheduled because one of them had just finished. */
#pragma once

#include "tasks/analysis/pool_model.h"

/* For each task that has times. */
struct lp_task_times {
    int64_t *scheduled_ns, *ready_ns, *start_ns, *finish_ns;
};

struct lp_task_times lp_task_times_recorded(const struct lp_task_study *study);
/* `models` has one for each pool, and `runs_ns` a run time for each task. */
struct lp_task_times lp_task_times_replayed(const struct lp_task_study *study,
                                            const struct lp_pool_model *models,
                                            const int64_t *runs_ns);
void lp_task_times_done(struct lp_task_times *times);
