/* What a job must keep to for a step to hold. */
#pragma once

#include "base/keys.h"
#include "stats/histogram.h"

struct lp_op;
struct lp_part_limits;

/* A latency or rate of 0 is no limit, and so is a share of 100%. */
struct lp_limits {
    double errors, shortfall, backlog;
    double reordered, duplicates;
    uint64_t percentile_ns[LP_PERCENTILE_COUNT];
    uint64_t mean_ns, max_ns;
    double per_second;
    uint64_t p75_ns, p99_999_ns; /* Which results do not list. */
    uint64_t unanswered;
    bool counts_unanswered;  /* There, 0 is a limit. */
    const struct lp_op *ops; /* The job's; its follow-ups do not count towards per_second. */
    uint32_t op_count;
    /* Borrowed: an entry of the plan that limits this latency by name, so that it must be measured.
     * A part does not inherit it. */
    const struct lp_node *named_latency;
    /* One for each of the job's operations, requests and phases, and for its sessions. The job
     * owns them, and a part has none itself. */
    struct lp_part_limits *parts;
    uint32_t part_count;
};

enum lp_limit_scope {
    LP_LIMIT_OP,
    LP_LIMIT_REQUEST,
    LP_LIMIT_PHASE,
    LP_LIMIT_SESSION,
};

/* What JOB.NAME.LIMIT sets. An operation starts with the job's limits, less `per_second`, which is
 * for the operations together. Any other part starts with those that have a default. */
struct lp_part_limits {
    const char *name;
    enum lp_limit_scope scope;
    struct lp_limits limits;
};

extern const struct lp_key lp_limit_keys[];

/* Once the job's own limits are set. The name is borrowed. */
void lp_limits_add_part(struct lp_limits *limits, enum lp_limit_scope scope, const char *name);
/* NULL if the job has no such part. */
const struct lp_limits *lp_limits_of_part(const struct lp_limits *limits, enum lp_limit_scope scope,
                                          const char *name);
/* Sets one limit. "p99.9" is p99_9, and the value "none" lifts the limit. */
int lp_limits_set(struct lp_limits *limits, const char *name, const struct lp_node *value,
                  struct lp_error *err);
