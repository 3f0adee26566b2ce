/* What a gate judges of task graphs: long waits, slowdown, turnaround and each job's run time. */
#pragma once

#include "result/metrics.h"

void lp_tasks_metrics(const struct lp_result *result, const char *name, struct lp_metrics *metrics);
