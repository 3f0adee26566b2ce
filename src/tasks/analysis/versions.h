/* Each version that has a selected task, analysed whole and ranked by slowdown. */
#pragma once

#include "result/result.h"
#include "tasks/analysis/context.h"

/* Fills in the result's versions and reruns, and warns of cycles. */
void lp_study_versions(struct lp_task_study *study, struct lp_tasks *out,
                       struct lp_warnings *warnings);
