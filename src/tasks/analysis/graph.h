/* Who depends on whom. A node is a record of the set, under the same number, or one more for
 * each generator that stands for all it generated. Edges lead to the last attempt at a task.
 * Nodes that are not used tasks are junctions: they take no time, and edges pass through them.
 *
 * An id is looked for in the task's own version first. An edge to another version delays the
 * task but is on no critical path. These edges are implied:
 *
 * 1. A generated task depends on its generator.
 * 2. A task that depends on a generator depends on everything that it generated, through up to
 *    16 generations, if all of that had finished by the task's start.
 * 3. The tasks of a single-host task group form a chain, by `task_group_order` or else by start,
 *    where the times agree.
 * 4. A GitLab job depends on the previous stage, and a Buildkite job on what stands before a
 *    wait step.
 * 5. A GitHub run depends on the run before it in its workflow's concurrency group, if its jobs
 *    were created before that one ended and started after.
 *
 * Where the second or third kind would form a cycle, that version's reruns get neither. A
 * version that still has a cycle keeps its waits and turnaround but has no ideal time. It is
 * listed last, and a warning names the cycle (for the first ten such versions). */
#pragma once

#include "tasks/analysis/sort.h"
#include "tasks/set.h"

/* Each node depends on the next, and the last on the first. */
struct lp_task_cycle {
    uint32_t *nodes; /* NULL if there is no cycle. */
    uint32_t count;
};

struct lp_task_graph {
    const struct lp_task_set *set;
    uint32_t node_count;
    struct lp_buckets needs; /* For each node, what it depends on, without repeats. */
    uint32_t *generators;    /* Of the nodes past the set's own. */
    bool *incomplete;        /* It depends on something whose finish is not known. */
    uint32_t *missing;       /* For each version, its edges to ids that the input lacks. */
    struct lp_task_edges edges;
    /* Each version's nodes; unless it has a cycle, each comes after all that it depends on. */
    struct lp_buckets nodes;
    struct lp_task_cycle *cycles; /* For each version, the first that was found. */
};

/* Borrows the set. With `implied`, generated tasks and one-host groups get the edges that they
 * lack. */
void lp_task_graph_init(struct lp_task_graph *graph, const struct lp_task_set *set, bool implied);
void lp_task_graph_done(struct lp_task_graph *graph);

/* A node's own record, or its generator's. */
static inline const struct lp_task *lp_task_graph_record(const struct lp_task_graph *graph,
                                                         uint32_t node)
{
    uint32_t count = graph->set->count;
    return &graph->set->tasks[node < count ? node : graph->generators[node - count]];
}

static inline bool lp_task_graph_is_junction(const struct lp_task_graph *graph, uint32_t node)
{
    return node >= graph->set->count || !(graph->set->tasks[node].flags & LP_TASK_USED);
}

/* The last attempt at a used task that had finished by then, or LP_NO_TASK. */
uint32_t lp_task_attempt_by(const struct lp_task_set *set, uint32_t task, int64_t by_ns);
