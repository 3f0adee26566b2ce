/* Each pool, and all of them together: waits, their histogram, the timeline and its events. */
#pragma once

#include "analysis/tasks/selection.h"

/* Fills in `overall`, `pools` and `events`. Gives, in a new array, each pool's place in `pools`,
 * or -1. */
int32_t *lp_study_pools(const struct lp_task_study *study,
                        const struct lp_task_selection *selection, struct lp_tasks *out);
/* The tasks with times in each pool, selected or not. */
struct lp_buckets lp_study_pool_tasks(const struct lp_task_study *study);
