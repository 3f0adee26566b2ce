/* Each version that has a selected task, analysed whole and ranked by slowdown: its critical path,
 * the slack of its tasks, and what its turnaround was spent on. */
#pragma once

#include "result/result.h"
#include "tasks/analysis/waits.h"

enum lp_task_mark {
    LP_MARK_CRITICAL = 1 << 0, /* On its version's critical path. */
    LP_MARK_CHAINED = 1 << 1,  /* On the chain that ended its version. */
};

struct lp_version_summary {
    uint32_t main_pool; /* The one that did most of its work. */
    int64_t first_ns;   /* When its first task was scheduled. */
    double slowdown, turnaround_s;
};

/* What was found of every task, version and pool, whether or not the result has room to list it. */
struct lp_task_chains {
    uint8_t *marks;                      /* For each node. */
    int64_t *slack_ns;                   /* For each node; LP_TASK_NO_TIME where it has none. */
    struct lp_version_summary *versions; /* Zeroed for those that are not selected. */
    double *held_up_s; /* For each pool: its waits on the chains that ended versions. */
};

/* Fills in the result's versions, slowdown and reruns, and warns of cycles. */
struct lp_task_chains lp_tasks_add_versions(const struct lp_task_waits *waits, struct lp_tasks *out,
                                            struct lp_warnings *warnings);
void lp_task_chains_done(struct lp_task_chains *chains);
