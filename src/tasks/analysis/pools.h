/* The distribution of waits in each pool, and in the classes of a breakdown (--by). */
#pragma once

#include "base/error.h"
#include "tasks/analysis/waits.h"
#include "tasks/query.h"

#define LP_MAX_POOLS 1000

/* Gives the result its pools, named, and returns, in a new array, each pool's rank among them:
 * LP_MAX_POOLS if there is no room for it, and LP_NO_NAME if it has no selected task. */
uint32_t *lp_tasks_rank_pools(const struct lp_task_waits *waits, struct lp_tasks *out);
/* Fills in the waits of `overall` and `pools`. */
void lp_tasks_add_pool_waits(const struct lp_task_waits *waits,
                             const struct lp_task_selection *selection, const uint32_t *ranks,
                             struct lp_tasks *out);
/* Tasks by their pool's rank, selected or not. */
struct lp_buckets lp_tasks_by_pool_rank(const struct lp_task_waits *waits, const uint32_t *ranks);
/* How long each pool held versions up, from `held_up_s` of the versions' chains. */
void lp_tasks_add_held_up(const struct lp_task_waits *waits, const double *held_up_s,
                          const uint32_t *ranks, struct lp_tasks *out);

/* The waits of selected tasks, divided into classes: by pool, by hour of day, by any column. */

/* Whether `--by` knows this name without a column being read for it. */
bool lp_task_breakdown_is_built_in(const char *by);
/* Those that the query names, or else the usual ones. */
int lp_tasks_add_breakdowns(const struct lp_task_waits *waits, struct lp_tasks *out,
                            struct lp_error *err);
