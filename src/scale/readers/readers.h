/* The JSON formats of timings: for each, a sniff of a file's start and a reader. The table in
 * timings_file.c lists them, and docs/input.md says what each takes from a file. */
#pragma once

#include "scale/readers/reading.h"

/* OpenTelemetry's spans: one export request, or one a line. */
bool lp_otlp_sniff(struct lp_slice head, const struct lp_timings_options *options);
int lp_otlp_read(struct lp_timings_reading *reading, struct lp_error *err);

/* The output of `osprofiler trace show --json`. */
bool lp_osprofiler_sniff(struct lp_slice head, const struct lp_timings_options *options);
int lp_osprofiler_read(struct lp_timings_reading *reading, struct lp_error *err);

/* The output of `rally task results` or of `rally task report --json`. */
bool lp_rally_sniff(struct lp_slice head, const struct lp_timings_options *options);
int lp_rally_read(struct lp_timings_reading *reading, struct lp_error *err);

/* Google Benchmark's --benchmark_format=json. */
bool lp_benchmark_sniff(struct lp_slice head, const struct lp_timings_options *options);
int lp_benchmark_read(struct lp_timings_reading *reading, struct lp_error *err);

/* Our own results: a progression's steps, staging records, and the samples of `grow`. */
bool lp_own_timings_sniff(struct lp_slice head, const struct lp_timings_options *options);
int lp_own_timings_read(struct lp_timings_reading *reading, struct lp_error *err);
