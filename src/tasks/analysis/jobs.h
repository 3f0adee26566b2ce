/* Run times by job: the tasks that share a name over all versions. */
#pragma once

#include "tasks/analysis/waits.h"
#include "tasks/tasks.h"

/* Fills `jobs`, and nothing else. */
void lp_tasks_add_jobs(const struct lp_task_waits *waits, struct lp_tasks *out);
