/* Throughput and p99 as heat maps over the two keys that a run varies. */
#pragma once

#include "load/view/summary.h"
#include "report/view/view.h"

void lp_load_add_grid_charts(struct lp_view *view, const struct lp_subject *subject);
