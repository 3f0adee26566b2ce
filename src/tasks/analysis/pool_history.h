/* Each pool, and all of them together, over time: the timeline, its peak and its events. */
#pragma once

#include "tasks/analysis/context.h"

/* Fills in `events`, and each pool's moments and peak. `places` is from lp_study_rank_pools(). */
void lp_study_pool_histories(const struct lp_task_study *study, const uint32_t *places,
                             struct lp_tasks *out);
