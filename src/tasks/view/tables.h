/* The tables of a tasks result. The terminal gets the head of each ranking, and the rest is detail.
 */
#pragma once

#include "report/view/view.h"
#include "tasks/tasks.h"

void lp_tasks_add_tables(const struct lp_tasks *tasks, struct lp_view *view);
