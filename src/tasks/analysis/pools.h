/* Each pool, and all of them together: their order, their waits and a histogram of those. */
#pragma once

#include "tasks/analysis/selection.h"

#define LP_MAX_POOLS 1000

/* Gives the result its pools, named, and returns, in a new array, each pool's place among them:
 * LP_MAX_POOLS if there is no room for it, and LP_NO_NAME if it has no selected task. */
uint32_t *lp_study_rank_pools(const struct lp_task_study *study, struct lp_tasks *out);
/* Fills in the waits of `overall` and `pools`. */
void lp_study_pools(const struct lp_task_study *study, const struct lp_task_selection *selection,
                    const uint32_t *places, struct lp_tasks *out);
/* Tasks by their pool's place. */
struct lp_buckets lp_study_tasks_by_place(const struct lp_task_study *study, const uint32_t *places,
                                          bool only_selected);
/* The tasks with times in each pool, selected or not. */
struct lp_buckets lp_study_pool_tasks(const struct lp_task_study *study);
/* How long each pool held versions up, once both they and the pools have been studied. */
void lp_study_add_held_up(const struct lp_task_study *study, const uint32_t *places,
                          struct lp_tasks *out);
