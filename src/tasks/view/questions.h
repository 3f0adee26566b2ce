/* The answers to --what-if and --compare. */
#pragma once

#include "tasks/tasks.h"
#include "report/view/view.h"

/* A finding and a table for each. */
void lp_tasks_add_answers(const struct lp_tasks *tasks, struct lp_view *view);
