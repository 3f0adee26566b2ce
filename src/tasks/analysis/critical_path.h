/* The longest chains through a version without a cycle, over the last attempt at each task. */
#pragma once

#include "tasks/analysis/context.h"

/* Fills in the ideal time, the critical path and `chain_slowdown`, and gives each task its slack
 * and its mark. `scratch` has room for every node. False, with nothing filled in, if a chain is
 * longer than 64 bits of nanoseconds. */
bool lp_study_find_critical_path(struct lp_task_study *study, uint32_t version, int64_t *scratch,
                                 struct lp_task_version *out);
