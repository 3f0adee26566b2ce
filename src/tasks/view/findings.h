/* What a tasks result says, in sentences: first what was asked, then waits, events and versions. */
#pragma once

#include "report/view.h"
#include "tasks/tasks.h"

void lp_tasks_add_findings(const struct lp_tasks *tasks, struct lp_view *view);
