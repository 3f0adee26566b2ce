/* The tasks one by one: a row for those that matter most, and a Gantt bar for as many as a report
 * can hold. */
#pragma once

#include "tasks/analysis/versions.h"

/* `pool_ranks` is what lp_tasks_rank_pools() gave. */
void lp_tasks_add_rows(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                       const uint32_t *pool_ranks, struct lp_tasks *out);
