/* A pool as a replay sees it, fitted to the recording. Its hosts are the most tasks that ever ran
 * at once. */
#pragma once

#include "tasks/analysis/context.h"

struct lp_pool_model {
    uint32_t hosts;      /* 0: not queued. */
    int64_t delay_ns;    /* The wait of a task that finds a host free. */
    int64_t handover_ns; /* How long a host is idle between two tasks when there is a queue. */
};

/* As the recording of these tasks, all of one pool, suggests. */
struct lp_pool_model lp_pool_model_of(const struct lp_task_study *study, const uint32_t *tasks,
                                      size_t count);
