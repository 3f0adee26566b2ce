/* One step of a plan in the two forms that io_tester has printed: shard by shard, and job by job
 * within each. The step must come from this process, since a saved one lacks the detail. */
#pragma once

#include "load/load.h"
#include "plan/plan.h"

/* One YAML document between "---" and "...". What was not measured is null. */
void lp_io_tester_write_yaml(FILE *out, const struct lp_plan *plan, const struct lp_step *step);
/* The text of io_tester's manual. What was not measured is "-". */
void lp_io_tester_write_text(FILE *out, const struct lp_plan *plan, const struct lp_step *step);
