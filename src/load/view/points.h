/* A setting's figures as points of a chart, with their tone and the words shown on hovering. The
 * caller places them. */
#pragma once

#include "load/view/summary.h"
#include "report/view/chart.h"

/* What the points of broken settings mean to this job. Static text. */
const char *lp_load_broken_means(const struct lp_subject *subject);
/* The figure is both `y` and `shade`. */
struct lp_point lp_load_throughput_point(const struct lp_subject *subject, size_t setting);
struct lp_point lp_load_latency_point(const struct lp_subject *subject, size_t setting,
                                      double percent);
