/* What the readers of other tools' benchmarks share. Each benchmark is a job, and each thing that
 * it measured is a metric whose name tells its unit and its direction. */
#pragma once

#include "base/slice.h"
#include "result/metrics.h"

/* No figure is larger; it keeps the squares of figures finite. */
#define LP_BENCHMARK_VALUE_MAX 1e100

/* A tool's unit as a metric of ours. */
struct lp_measure_name {
    char text[200];
    double factor; /* From the tool's unit to the metric's. */
};

/* "ns/op" is time_s, "ops/ms" ops_per_second, "MB/s" bytes_per_second, "B/op" allocated_bytes and
 * "allocs/op" allocations. `what` takes the place of "time" and the like, and may be empty. */
struct lp_measure_name lp_benchmark_measure(struct lp_slice what, struct lp_slice unit);

/* Adds one repeat. NAN, and what is beyond the limit, is passed over. */
void lp_benchmark_add(const struct lp_metrics_reading *reading, const char *job, const char *name,
                      double value);
/* For a tool that gives only a figure and its standard error. */
void lp_benchmark_add_estimate(const struct lp_metrics_reading *reading, const char *job,
                               const char *name, double value, double error);
/* The benchmark failed, so none of its figures will count, whenever they are added. */
void lp_benchmark_fail(const struct lp_metrics_reading *reading, const char *job);
/* Ends every reading. Fails if the file held no benchmark at all. */
int lp_benchmark_finish(const struct lp_metrics_reading *reading, struct lp_error *err);
