/* What a job must keep to for a step to hold. */
#pragma once

#include "base/keys.h"
#include "load/load.h"

/* A latency or rate of 0 is no limit, and so is a share of 100%. */
struct lp_limits {
    double errors, shortfall;
    uint64_t percentile_ns[LP_PERCENTILE_COUNT];
    uint64_t mean_ns, max_ns;
    double per_second;
    uint64_t p75_ns, p99_999_ns; /* Which results do not list. */
    uint64_t unanswered;
    bool counts_unanswered; /* There, 0 is a limit. */
};

extern const struct lp_key lp_limit_keys[];

/* How many of a row's failures were answers, with an HTTP status of 400 or more. */
uint64_t lp_row_error_statuses(const struct lp_row *row);

/* Sets one limit. "p99.9" is p99_9, and the value "none" lifts the limit. */
int lp_limits_set(struct lp_limits *limits, const char *name, const struct lp_node *value,
                  struct lp_error *err);
/* Adds to the step's broken_limits each limit that the row breaks. */
void lp_limits_judge(const struct lp_limits *limits, const struct lp_row *row,
                     struct lp_step *step);
/* Whether per_second is all that the repeats broke: a limit that more load may yet meet. */
bool lp_limits_only_too_slow(const struct lp_step *repeats, size_t count);
