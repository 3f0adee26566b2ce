/* The metrics of a load result, and the settings that shaped its load. */
#pragma once

#include "load/load.h"
#include "result/metrics.h"

void lp_extract_load(const struct lp_load *load, struct lp_metrics *metrics);
void lp_extract_workload(const struct lp_load *load, struct lp_metrics *metrics);
