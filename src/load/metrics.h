/* The metrics of a load result, and the settings that shaped its load. */
#pragma once

#include "load/load.h"
#include "result/metrics.h"

void lp_load_metrics(const struct lp_result *result, const char *name, struct lp_metrics *metrics);
