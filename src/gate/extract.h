/* The metrics of one of our results, of whatever kind. */
#pragma once

#include "result/metrics.h"

/* Fills zeroed metrics with a value for each repeat. `name` is what messages call the result.
 * Fails only for a gate's own result. */
int lp_extract(const struct lp_result *result, const char *name, struct lp_metrics *metrics,
               struct lp_error *err);

/* Its parts, in extract_load.c and extract_workload.c. */
void lp_extract_load(const struct lp_load *load, struct lp_metrics *metrics);
void lp_extract_workload(const struct lp_load *load, struct lp_metrics *metrics);

/* The job that holds the metrics of a progression as a whole. */
#define LP_EXTRACT_STEPS_JOB "steps"
