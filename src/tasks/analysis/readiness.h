/* When each task began to wait: the later of its scheduled time and the last finish, at or before
 * its start, among its dependencies and earlier attempts. */
#pragma once

#include "tasks/analysis/context.h"

/* Fills in `ready_ns` and `blocker`, and counts broken edges and uncertain waits. */
void lp_study_find_readiness(struct lp_task_study *study);
/* Whether a junction's `blocker` holds for a task that started then: all behind it had finished. */
bool lp_study_junction_was_clear(const struct lp_task_study *study, uint32_t junction,
                                 int64_t start_ns);
