/* The tasks one by one: a row for those that matter most, and a Gantt bar for as many as a report
 * can hold. */
#pragma once

#include "tasks/analysis/context.h"

/* After the versions. `pool_places` is what lp_study_rank_pools() gave. */
void lp_study_rows(const struct lp_task_study *study, const uint32_t *pool_places,
                   struct lp_tasks *out);
