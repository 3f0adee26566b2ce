/* fio's criteria for a steady state: over the last so many samples, either none is far from their
 * mean, or the line fitted to them is nearly level. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define LP_STEADY_SAMPLES_MAX 86400

enum lp_steady_metric {
    LP_STEADY_IOPS,
    LP_STEADY_BYTES,   /* A second. */
    LP_STEADY_LATENCY, /* The mean, in nanoseconds. */
    LP_STEADY_METRICS,
};

struct lp_steady_criterion {
    enum lp_steady_metric metric;
    bool by_slope;    /* The change in a second, in place of the largest distance from the mean. */
    bool is_relative; /* The limit is a share of the mean. */
    double limit;
};

/* METRIC:LIMIT, as in iops:2%, bw_slope:1MiB or lat:50us. */
int lp_steady_criterion_parse(const char *text, struct lp_steady_criterion *out,
                              struct lp_error *err);

struct lp_steady_sample {
    double values[LP_STEADY_METRICS];
};

struct lp_steady_finding {
    struct lp_steady_sample means;
    double deviation, slope;
    double criterion; /* The one of those that is judged, as the limit is given. */
    bool is_steady;
};

/* Of at least two samples, oldest first and `interval_s` apart. */
struct lp_steady_finding lp_steady_judge(const struct lp_steady_criterion *criterion,
                                         const struct lp_steady_sample *samples, size_t count,
                                         double interval_s);
