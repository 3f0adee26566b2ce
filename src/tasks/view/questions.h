/* The answers to --what-if and --compare. */
#pragma once

#include "report/view/view.h"
#include "tasks/tasks.h"

/* A finding and a table for each. */
void lp_tasks_add_answers(const struct lp_tasks *tasks, struct lp_view *view);
