/* Finds failures that rise with the number of tasks running. */
#pragma once

#include "tasks/analysis/timeline.h"

/* `pool` is NULL for all together. `searches` is how many timelines are searched, each of which
 * is another chance of a false alarm. */
void lp_find_failures_under_load(const struct lp_task_timeline *timeline, const char *pool,
                                 size_t searches, struct lp_tasks *out);
