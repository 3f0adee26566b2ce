/* Latency, and errors if there were any, over time: every step's intervals, laid end to end. */
#pragma once

#include "load/view/summary.h"
#include "report/view/view.h"

void lp_load_add_time_charts(struct lp_view *view, const struct lp_subject *subject);
