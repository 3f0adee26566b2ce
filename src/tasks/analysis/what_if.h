/* Replays the recorded work twice, as it was and with a change. The first replay's distance from
 * the recording says how far to trust the second. */
#pragma once

#include "base/error.h"
#include "tasks/analysis/waits.h"

/* A change that touches no task with times is an error. */
int lp_tasks_add_what_if(const struct lp_task_waits *waits, const struct lp_task_scenario *scenario,
                         struct lp_tasks *out, struct lp_error *err);
