/* Finds where a pool lacked hosts: pinned at a cap while its queue grew, or after a sudden loss. */
#pragma once

#include "tasks/analysis/timeline.h"

/* Adds the worst few of each kind; nothing unless the timeline is by the minute. */
void lp_find_capacity_events(const struct lp_task_timeline *timeline, const char *pool,
                             struct lp_tasks *out);
