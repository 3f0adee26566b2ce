/* A load run's charts over time, from the intervals of its rows. */
#pragma once

#include "load/view/summary.h"
#include "report/view.h"

/* Throughput, p99 and errors of all jobs, as three strips on one axis. That is the clock, unless
 * some row does not say when it ran. Adds nothing if no job has two intervals. */
void lp_load_add_timeline(struct lp_view *view, const struct lp_summary *summary);

/* One operation's p50, p99 and maximum, and its errors if it had any, against the time measured,
 * which two runs can share. */
void lp_load_add_time_charts(struct lp_view *view, const struct lp_subject *subject);
