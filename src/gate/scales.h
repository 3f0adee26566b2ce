/* Brings the two sides' times of an operation to one scale.
 *
 * `time_s` is the median time at the largest scale that both sides have. If they share none in
 * the upper half of their common range, it is interpolated at the end of that range. If that
 * time is within three times the fail band, but a quarter of the smaller scales in a row (at
 * least two) are beyond it, the time is judged there instead.
 *
 * A baseline without `time_s` gives the time on its line if the growth is `linear`. Without a
 * `doubling_scale`, that is a lower bound, which a run can pass but not fail. */
#pragma once

#include "result/metrics.h"

/* The largest scale that every run on both sides reached; NAN if one of them began above it. A side
 * without times sets no bound. `got` has some. */
double lp_scales_largest_shared(const struct lp_metric *got, const struct lp_metric *want);
/* A copy that borrows all but its `runs`, with the values at that scale. */
struct lp_metric lp_scales_metric_at(const struct lp_metric *metric, double scale);
/* `largest`, unless `got` is far beyond the fail band only over a stretch of smaller scales: then
 * one of those. Both sides have times. */
double lp_scales_to_judge(const struct lp_metric *got, const struct lp_metric *want, double largest,
                          double band);
/* What a baseline's line gives as the time at a scale: a lower bound if its fixed cost is not
 * known, and NAN without a line. It has no name. */
struct lp_metric lp_scales_time_on_line(const struct lp_metric_job *job, double scale);
