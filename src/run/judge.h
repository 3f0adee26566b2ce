/* Judges a step by its plan's limits, unless its figures say more about longpole than about the
 * target. Such a step is marked as disturbed, and is no evidence either way. */
#pragma once

#include "load/load.h"
#include "plan/plan.h"

/* Leaves a partial step alone. One that was stopped early keeps the limits that it broke. */
void lp_judge_step(const struct lp_plan *plan, struct lp_step *step);
/* After that. `unique` rows are not given out again, so the step that uses the last is shorter than
 * the others, and a later one is empty; only a run of one step may be meant to end like that.
 * `warnings` are those of the steps so far, from this process or from agents. */
void lp_judge_lack_of_data(const struct lp_plan *plan, const struct lp_warnings *warnings,
                           struct lp_step *step);
/* For a sum of intervals, which has only part of a step's figures. */
void lp_judge_slice(const struct lp_plan *plan, struct lp_step *slice);

/* Whether the step was disturbed because longpole could not make so much load. */
bool lp_step_hit_own_limit(const struct lp_step *step);
/* Whether it was disturbed because no `unique` rows were left. No further step can be run. */
bool lp_step_ran_out_of_data(const struct lp_step *step);
/* Whether a result leaves open if its limits hold: a setting has only steps that were paused or
 * starved, or longpole was the limit before any setting was judged. */
bool lp_load_is_inconclusive(const struct lp_load *load);

/* Such a job holds its shard, and makes the others late, on purpose. */
bool lp_step_has_cpu_job(const struct lp_step *step);
