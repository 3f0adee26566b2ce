/* Throughput and latency against the one key that a run varies. */
#pragma once

#include "load/view/summary.h"
#include "report/view/view.h"

void lp_load_add_step_charts(struct lp_view *view, const struct lp_subject *subject);
