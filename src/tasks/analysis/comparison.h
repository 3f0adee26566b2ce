/* Whether two periods or pools differ in slowdown and in waits, with a 95% interval for each.
 * Tasks of one version share their luck, and so do versions that queued at the same time. The
 * interval is worked out with each as the unit of evidence, and the wider is given. */
#pragma once

#include "base/error.h"
#include "tasks/analysis/context.h"

/* After the versions. A side without tasks is an error. */
int lp_study_compare(const struct lp_task_study *study, const struct lp_task_sides *sides,
                     struct lp_tasks *out, struct lp_error *err);
