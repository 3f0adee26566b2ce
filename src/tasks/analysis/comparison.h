/* Whether two periods or pools differ in turnaround, slowdown, waits and run times, with a 95%
 * interval for each, and which jobs changed.
 *
 * Tasks of one version are not independent, and neither are versions that queued at the same
 * time. The interval is worked out with each as the unit of evidence, and the wider is given. It
 * is Welch's, once with versions as the observations, and once with ten equal periods of each
 * side (if there are 30 observations in five of them).
 *
 * A job is listed if its Welch interval, widened for the number of jobs, excludes zero, or if
 * most versions of one side have it and the other side lacks it. */
#pragma once

#include "base/error.h"
#include "tasks/analysis/versions.h"

/* A side without tasks is an error. */
int lp_tasks_add_comparison(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                            const struct lp_task_sides *sides, struct lp_tasks *out,
                            struct lp_error *err);
