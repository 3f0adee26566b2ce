/* Replays the recorded work twice, as it was and with a change. The second replay's figures are
 * given only if the first reproduces the record. */
#pragma once

#include "base/error.h"
#include "tasks/analysis/replay.h"

/* The replay is of all versions. A change that touches no task is an error. */
int lp_tasks_add_what_if(struct lp_replay *replay, const struct lp_task_scenario *scenario,
                         struct lp_tasks *out, struct lp_error *err);
