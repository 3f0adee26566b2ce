#pragma once

#include "report/view.h"
#include "scale/scale.h"

/* Adds the findings, charts and table of the operations that have a Universal Scalability Law. For
 * a result that fits nothing but throughput, that is its whole view. */
void lp_scale_view_throughput(const struct lp_scale *scale, struct lp_view *view);
