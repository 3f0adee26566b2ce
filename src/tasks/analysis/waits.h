/* When each task became ready, and so how long it waited. A wait begins at the later of the
 * scheduled time and the last finish, at or before the task's start, among its dependencies and
 * earlier attempts. Every other figure of the analysis starts from these. Nothing changes them
 * after lp_task_waits_init(), so any number of threads may read them. */
#pragma once

#include "tasks/analysis/graph.h"
#include "tasks/query.h"

struct lp_task_waits {
    const struct lp_task_set *set;
    const struct lp_task_query *query;
    struct lp_task_graph graph;

    /* For each version. */
    bool *selected_versions; /* Any of its tasks is selected. */
    uint32_t *broken_edges;

    /* For each node. */
    bool *selected; /* Used, and let through by the query's filter. */
    int64_t *ready_ns;
    /* Of a task, the dependency or earlier attempt that finished last before it started; of a
     * junction, the task behind it that finished last. LP_NO_TASK for none. */
    uint32_t *blocker;
};

/* Borrows the set and the query. Fills in the result's `used`, `from_s`, `to_s` and `edges`, and
 * counts in `left_out` the tasks that the selection refuses. */
void lp_task_waits_init(struct lp_task_waits *waits, const struct lp_task_set *set,
                        const struct lp_task_query *query,
                        const struct lp_task_selection *selection, struct lp_tasks *out);
void lp_task_waits_done(struct lp_task_waits *waits);

/* Whether a junction's `blocker` holds for a task that started then: all behind it had finished. */
bool lp_task_junction_was_clear(const struct lp_task_waits *waits, uint32_t junction,
                                int64_t start_ns);

/* Whether it counts in the statistics of waits. */
static inline bool lp_task_has_wait(const struct lp_task_waits *waits, uint32_t task)
{
    return waits->selected[task] && !(waits->set->tasks[task].flags & LP_TASK_UNQUEUED);
}

static inline int64_t lp_task_wait_ns(const struct lp_task_waits *waits, uint32_t task)
{
    return waits->set->tasks[task].start_ns - waits->ready_ns[task];
}

/* For a loop over scattered tasks: starts to fetch what it will need a little later. GCC
 * takes a function that only prefetches for one without effect, and drops it unless inlined first.
 */
static inline __attribute__((always_inline)) void
lp_task_prefetch(const struct lp_task_waits *waits, const uint32_t *tasks, size_t at, size_t count)
{
    const uint32_t task = tasks[LP_MIN(at + 16, count - 1)];
    __builtin_prefetch(&waits->set->tasks[task].scheduled_ns);
    __builtin_prefetch(&waits->set->tasks[task].pool);
    __builtin_prefetch(&waits->ready_ns[task]);
}
