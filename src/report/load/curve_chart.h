/* Latency against its percentile, on an axis that gives each nine the same room. */
#pragma once

#include "report/load/summary.h"
#include "report/view/view.h"

void lp_load_add_curve_chart(struct lp_view *view, const struct lp_subject *subject);
