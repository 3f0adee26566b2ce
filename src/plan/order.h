/* When each job of a plan starts, from `after` and `start_after`.
 *
 * Jobs are cut into stages wherever all the later ones wait for all the earlier ones. A stage has
 * its own preparation, warm-up and window. Inside a stage, a job starts at a time that is known
 * beforehand, or else `waits` until the jobs that it names have ended. */
#pragma once

#include "base/error.h"

struct lp_plan;

/* Sets the plan's stage_count, and each job's stage, start_ns, waits and predecessors. */
int lp_plan_order_jobs(struct lp_plan *plan, struct lp_error *err);
/* How long one step makes load, with its warm-ups, if nothing ends a job sooner. */
double lp_plan_step_time_ns(const struct lp_plan *plan);
