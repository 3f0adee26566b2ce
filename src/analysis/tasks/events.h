/* Three kinds of trouble that show in a timeline: a pool pinned at a host cap while its queue
 * grows, a sudden loss of capacity, and failures that rise with the number of tasks running. */
#pragma once

#include "analysis/tasks/occupancy.h"

/* The first two, for a timeline by the minute; the worst few of each. */
void lp_find_capacity_events(const struct lp_task_timeline *timeline, const char *pool,
                             struct lp_tasks *out);
/* `pool` is NULL for all together. `searches` is how many timelines are searched, each of which
 * is another chance of a false alarm. */
void lp_find_failures_under_load(const struct lp_task_timeline *timeline, const char *pool,
                                 size_t searches, struct lp_tasks *out);
