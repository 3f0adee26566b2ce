/* The metrics of a scaling analysis: how each operation grows. */
#pragma once

#include "result/metrics.h"

void lp_scale_metrics(const struct lp_result *result, const char *name, struct lp_metrics *metrics);
