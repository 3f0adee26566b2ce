/* What the steps of the analysis learn about each task and version, and hand on to the next. */
#pragma once

#include "tasks/analysis/graph.h"
#include "tasks/query.h"

#define LP_SECOND_NS INT64_C(1000000000)
#define LP_MINUTE_NS (60 * LP_SECOND_NS)

enum lp_task_mark {
    LP_MARK_CRITICAL = 1 << 0, /* On its version's critical path. */
    LP_MARK_CHAINED = 1 << 1,  /* On the chain that ended its version. */
};

struct lp_version_study {
    bool selected;   /* Any of its tasks is. */
    uint32_t *cycle; /* Nodes, or NULL. */
    uint32_t cycle_count;
    uint32_t broken_edges;
    uint32_t main_pool; /* The one that did most of its work. */
    int64_t first_ns;   /* When its first task was scheduled. */
    double slowdown;
};

struct lp_task_study {
    const struct lp_task_set *set;
    const struct lp_task_query *query;
    struct lp_task_graph graph;
    /* Each version's nodes; unless it has a cycle, each comes after all that it depends on. */
    struct lp_buckets nodes;
    struct lp_version_study *versions;
    double *held_up_s; /* For each pool. */

    /* For each node. */
    bool *selected; /* Used, and picked by the filter. */
    uint8_t *marks;
    int64_t *ready_ns;
    /* Of a task, the dependency or earlier attempt that finished last before it started; of a
     * junction, the task behind it that finished last. LP_NO_TASK for none. */
    uint32_t *blocker;
    int64_t *slack_ns; /* LP_TASK_NO_TIME where it has none. */
};

static inline double lp_task_seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

static inline bool lp_task_is_timed(const struct lp_task *task)
{
    return (task->flags & (LP_TASK_USED | LP_TASK_UNTIMED)) == LP_TASK_USED;
}

/* Whether it counts in the statistics of waits. */
static inline bool lp_study_has_wait(const struct lp_task_study *study, uint32_t task)
{
    return study->selected[task] && !(study->set->tasks[task].flags & LP_TASK_UNQUEUED);
}

static inline int64_t lp_study_wait_ns(const struct lp_task_study *study, uint32_t task)
{
    return study->set->tasks[task].start_ns - study->ready_ns[task];
}

/* For a loop over scattered tasks: starts to fetch what it will need a little later. GCC
 * takes a function that only prefetches for one without effect, and drops it unless inlined first.
 */
static inline __attribute__((always_inline)) void
lp_study_look_ahead(const struct lp_task_study *study, const uint32_t *tasks, size_t at,
                    size_t count)
{
    const uint32_t task = tasks[LP_MIN(at + 16, count - 1)];
    __builtin_prefetch(&study->set->tasks[task].scheduled_ns);
    __builtin_prefetch(&study->set->tasks[task].pool);
    __builtin_prefetch(&study->ready_ns[task]);
}

/* A pool or version for which the input has no name is called this. */
static inline const char *lp_task_name_in(const struct lp_interner *names, uint32_t number)
{
    const char *name = lp_interner_text(names, number);
    return *name ? name : "(none)";
}
