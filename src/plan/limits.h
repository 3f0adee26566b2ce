/* What a job must keep to for a step to hold. */
#pragma once

#include "base/keys.h"
#include "stats/histogram.h"

struct lp_op;

/* A latency or rate of 0 is no limit, and so is a share of 100%. */
struct lp_limits {
    double errors, shortfall;
    uint64_t percentile_ns[LP_PERCENTILE_COUNT];
    uint64_t mean_ns, max_ns;
    double per_second;
    uint64_t p75_ns, p99_999_ns; /* Which results do not list. */
    uint64_t unanswered;
    bool counts_unanswered;  /* There, 0 is a limit. */
    const struct lp_op *ops; /* The job's; its follow-ups do not count towards per_second. */
    uint32_t op_count;
};

extern const struct lp_key lp_limit_keys[];

/* Sets one limit. "p99.9" is p99_9, and the value "none" lifts the limit. */
int lp_limits_set(struct lp_limits *limits, const char *name, const struct lp_node *value,
                  struct lp_error *err);
