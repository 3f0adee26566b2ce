/* A load run's charts: by step, over a grid, by percentile and over time. */
#pragma once

#include "load/view/summary.h"
#include "report/view.h"

void lp_load_add_charts(struct lp_view *view, const struct lp_subject *subject);

/* For another chart of percentiles: add its curves, then finish it, which adds it to the view.
 */
void lp_load_add_curve(struct lp_chart *chart, const char *name,
                       const struct lp_histogram *histogram);
void lp_load_finish_curves(struct lp_view *view, struct lp_chart *chart);
