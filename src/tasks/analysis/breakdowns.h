/* The waits of selected tasks, divided into classes: by pool, by hour of day, by any column. */
#pragma once

#include "base/error.h"
#include "tasks/analysis/context.h"

/* Whether `--by` knows this name without a column being read for it. */
bool lp_task_breakdown_is_built_in(const char *by);
/* Those that the query names, or else the usual ones. */
int lp_study_breakdowns(const struct lp_task_study *study, struct lp_tasks *out,
                        struct lp_error *err);
