/* --resume: carries the finished steps of an earlier run of the same plan into a new one. */
#pragma once

#include "run/run.h"

/* Reads the result of a run. */
int lp_resume_read(const char *path, struct lp_result *out, struct lp_error *err);
/* Before lp_run_init(). Moves the plan's first_n beyond the numbers that the earlier run used. */
void lp_resume_skip_numbers(const struct lp_result *earlier, struct lp_node *document);
/* After lp_run_init(). Takes the steps out of `earlier`, except those that were cut short, paused
 * or starved; and its probes' records and its warnings. */
int lp_run_resume(struct lp_run *run, struct lp_result *earlier, struct lp_error *err);
