/* --resume: carries the finished steps of an earlier run of the same plan into a new one. */
#pragma once

#include "run/run.h"

/* After lp_run_init(). Takes the steps of the result at `path`, except those that were cut short,
 * paused or starved; and its probes' records and its warnings. */
int lp_run_resume(struct lp_run *run, const char *path, struct lp_error *err);
