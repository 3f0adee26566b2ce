/* Gantt charts, and for all pools and each of the worst: the histogram of waits, waits over time,
 * and the waiting and running counts. */
#pragma once

#include "report/view/view.h"
#include "tasks/tasks.h"

void lp_tasks_add_charts(const struct lp_tasks *tasks, struct lp_view *view);
