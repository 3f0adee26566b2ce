/* From recorded tasks to findings. Every task helps to correct waits and to find critical paths;
 * the query's filter picks those that the statistics are about. */
#pragma once

#include "base/error.h"
#include "result/result.h"
#include "tasks/query.h"
#include "tasks/set.h"

/* Fills in the result's kind, tasks and warnings; it borrows nothing from the set, which loses its
 * links and so can be analysed only once. A query that
 * names something which the set lacks is an error, and so is having no task to analyse. The result
 * is the caller's to release even then. */
int lp_tasks_analyse(struct lp_task_set *set, const struct lp_task_query *query,
                     struct lp_result *result, struct lp_error *err);
