/* Which tasks a filter picks. Patterns are matched once for each name, not for each task. */
#pragma once

#include "base/error.h"
#include "tasks/analysis/context.h"

struct lp_task_selection {
    const struct lp_task_filter *filter;
    bool *pools, *versions, *excluded_groups; /* By name; NULL where the filter has no patterns. */
};

/* A pattern for pools or versions that matches none is an error. Release it even then. */
int lp_task_selection_init(struct lp_task_selection *selection, const struct lp_task_set *set,
                           const struct lp_task_filter *filter, struct lp_error *err);
void lp_task_selection_done(struct lp_task_selection *selection);
/* Why the task is not picked, as a key of `left_out`; NULL if it is. */
const char *lp_task_selection_refusal(const struct lp_task_selection *selection,
                                      const struct lp_task *task);

/* Marks in `matches` the names that a pattern matches. If there are none, the error names `what`
 * and the nearest name. */
int lp_task_match_names(const struct lp_interner *names, const char *pattern, const char *what,
                        bool *matches, struct lp_error *err);
