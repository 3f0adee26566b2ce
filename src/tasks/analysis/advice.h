/* What to fix first. The steps, jobs, pools, limits and edges that may hold versions up are taken
 * away one at a time in a replay, and ranked by the turnaround that this saves. */
#pragma once

#include "tasks/analysis/versions.h"

/* Fills `advice` and `advice_versions`. */
void lp_tasks_add_advice(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                         struct lp_tasks *out);
