/* Latency against its percentile, on an axis that gives each nine the same room. */
#pragma once

#include "load/view/summary.h"
#include "report/view/view.h"

void lp_load_add_curve_chart(struct lp_view *view, const struct lp_subject *subject);

/* For another chart of the kind: add its curves, then give it its axes and hand it to the view. */
void lp_load_add_curve(struct lp_chart *chart, const char *name,
                       const struct lp_histogram *histogram);
void lp_load_finish_curves(struct lp_view *view, struct lp_chart *chart);
