/* The waits of a class of tasks, such as a pool or an hour of the day, and which class is worst. */
#pragma once

#include "tasks/analysis/context.h"

/* Fills in all but the name, from selected tasks. */
void lp_study_describe_class(const struct lp_task_study *study, const uint32_t *tasks, size_t count,
                             struct lp_task_class *out);

/* The keys that have any tasks, in a new array: those with most waits over the first threshold
 * first, then those with the longest mean wait. */
uint32_t *lp_study_rank_classes(const struct lp_task_study *study, const uint32_t *keys,
                                uint32_t key_count, size_t *out_count);
