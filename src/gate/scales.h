/* Brings the two sides' times of an operation to one scale. */
#pragma once

#include "result/metrics.h"

/* The largest scale that every run on both sides reached; NAN if one of them began above it. A side
 * without times sets no bound. `got` has some. */
double lp_scales_largest_shared(const struct lp_metric *got, const struct lp_metric *want);
/* A copy that borrows all but its `runs`, with the values at that scale. */
struct lp_metric lp_scales_metric_at(const struct lp_metric *metric, double scale);
/* What a baseline's line, where it holds one, gives as the time at a scale; or NAN. */
double lp_scales_time_on_line(const struct lp_metric_job *job, double scale);
