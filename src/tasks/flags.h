/* The flags of `longpole tasks`, and the query that they make. */
#pragma once

#include "command/arguments.h"
#include "tasks/query.h"

extern const struct lp_flag lp_tasks_flags[];

/* Adds to a default query, which then borrows from the arguments. */
int lp_tasks_flags_read(const struct lp_arguments *arguments, struct lp_task_query *query,
                        struct lp_error *err);
