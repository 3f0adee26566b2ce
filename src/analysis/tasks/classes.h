/* The waits of selected tasks, divided into classes: by pool, by hour of day, by any column. */
#pragma once

#include "analysis/tasks/study.h"
#include "base/error.h"

/* Whether `--by` knows this name without a column being read for it. */
bool lp_task_breakdown_is_built_in(const char *by);
/* Those that the query names, or else the usual ones. */
int lp_study_breakdowns(const struct lp_task_study *study, struct lp_tasks *out,
                        struct lp_error *err);
/* Fills in all but the name, from selected tasks. */
void lp_study_describe_class(const struct lp_task_study *study, const uint32_t *tasks, size_t count,
                             struct lp_task_class *out);

/* The keys that have any tasks, in a new array: those with most waits over the first threshold
 * first, then those with the longest mean wait. */
uint32_t *lp_study_rank_classes(const struct lp_task_study *study, const uint32_t *keys,
                                uint32_t key_count, size_t *out_count);
