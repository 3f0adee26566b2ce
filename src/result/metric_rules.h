/* What a gate knows of a metric from its name: which way is bad, and how far is too far. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum lp_metric_unit {
    LP_METRIC_RATE,
    LP_METRIC_MS,
    LP_METRIC_SECONDS,
    LP_METRIC_SHARE,
    LP_METRIC_NUMBER,
    LP_METRIC_BYTES,
    LP_METRIC_GROWTH, /* A class, held as lp_growth_rank(). */
};

/* A regression above `warn` warns and one above `fail` fails. Both are NAN for a metric that is
 * switched off. */
struct lp_band {
    double warn, fail;
};

struct lp_metric_rule {
    const char *pattern; /* Of the names that it covers, for fnmatch(). */
    struct lp_band band;
    enum lp_metric_unit unit;
    bool higher_is_better;
    bool absolute;   /* Zero is a good value, so a regression is a difference and not a ratio. */
    bool tail;       /* Too noisy for doubt about it to stop a build. */
    bool either_way; /* A change in either direction is a regression. */
    bool expected;   /* A baseline that lacks it leaves something unchecked, which is reported. */
    bool per_op;     /* The name starts with an operation and "_". */
    bool from_zero;  /* Zero is a true figure, and any rise from it fails. */
    bool assumed;    /* Nothing in the name says which way is better. */
};

/* Never NULL. Other tools' benchmarks and tables may call a metric anything, so for a name that is
 * not known its words decide: "Time (ms)", "throughput", "hits (higher is better)". */
const struct lp_metric_rule *lp_metric_rule(const char *name);
/* Whether it is one of the names that longpole itself gives. */
bool lp_metric_is_known(const char *name);
/* Whether it is one of the four that even a baseline written by hand may be expected to have: the
 * IOPS and the p99.9 of reads and of writes. */
bool lp_metric_is_basic(const char *name);
/* Whether it is the share of one status among the successes: "http_status_302". */
bool lp_metric_is_status(const char *name);

/* What stands between a job and one of its requests or phases in "shop / order". */
#define LP_METRIC_PART_MARK " / "

/* What stands between a job and its step in "reads @ parallelism=16". */
#define LP_METRIC_STEP_MARK " @ "
