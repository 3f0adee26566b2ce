/* How long a version took, and what that time went on. From the task that finished last, each
 * task's blocker leads back along the chain that really ended the version. Its runs and waits do
 * not overlap, so they and the rest divide the turnaround exactly. */
#pragma once

#include "tasks/analysis/context.h"

/* For a version whose used tasks all have times. Also adds to each pool's `held_up_s`. */
void lp_study_divide_turnaround(struct lp_task_study *study, uint32_t version,
                                struct lp_task_version *out);
