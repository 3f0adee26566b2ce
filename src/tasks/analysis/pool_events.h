/* Each pool, and all of them together, over time: the timeline, its peak and its events. */
#pragma once

#include "tasks/analysis/waits.h"

/* Fills in `events`, and each pool's moments and peak. `ranks` is from lp_tasks_rank_pools(). */
void lp_tasks_add_timelines(const struct lp_task_waits *waits, const uint32_t *ranks,
                            struct lp_tasks *out);
