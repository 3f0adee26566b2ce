#include "tasks/analysis/readiness.h"

#include <stdlib.h>

/* In `ready_ns`, a junction keeps the last finish behind it, or this until that is known. */
#define UNSETTLED INT64_MAX

struct search {
    struct lp_task_study *study;
    uint32_t *last_asker; /* For each node, the last task to look at it, plus one. */
    uint32_t *stack;
};

struct answer {
    uint32_t blocker;
    int64_t finish_ns;
    bool broken, incomplete;
};

bool lp_study_junction_was_clear(const struct lp_task_study *study, uint32_t junction,
                                 int64_t start_ns)
{
    return study->ready_ns[junction] <= start_ns;
}

static void offer(struct answer *answer, uint32_t task, int64_t finish_ns)
{
    if (finish_ns > answer->finish_ns) {
        answer->blocker = task;
        answer->finish_ns = finish_ns;
    }
}

/* Worked out once, so that a stage of n jobs before one of m costs n + m. */
static void settle_junction(struct lp_task_study *study, uint32_t node)
{
    struct lp_task_graph *graph = &study->graph;
    struct answer answer = {.blocker = LP_NO_TASK, .finish_ns = INT64_MIN};
    for (uint32_t i = 0; i < lp_buckets_size(&graph->needs, node); i++) {
        uint32_t need = lp_buckets_items(&graph->needs, node)[i];
        if (lp_task_graph_is_junction(graph, need)) {
            offer(&answer, study->blocker[need], study->ready_ns[need]);
            graph->incomplete[node] |= graph->incomplete[need];
        } else {
            offer(&answer, need, study->set->tasks[need].finish_ns);
        }
    }
    study->blocker[node] = answer.blocker;
    study->ready_ns[node] = answer.finish_ns;
}

/* True if the need is a junction that has to be looked behind. */
static bool consider(const struct lp_task_study *study, uint32_t need, int64_t start_ns,
                     struct answer *answer)
{
    if (!lp_task_graph_is_junction(&study->graph, need)) {
        uint32_t attempt = lp_task_attempt_by(study->set, need, start_ns);
        if (attempt == LP_NO_TASK)
            answer->broken = true;
        else
            offer(answer, attempt, study->set->tasks[attempt].finish_ns);
        return false;
    }
    answer->incomplete |= study->graph.incomplete[need];
    if (!lp_study_junction_was_clear(study, need, start_ns))
        return true;
    offer(answer, study->blocker[need], study->ready_ns[need]);
    return false;
}

static struct answer ask(const struct search *search, uint32_t node)
{
    const struct lp_task_study *study = search->study;
    const struct lp_buckets *needs = &study->graph.needs;
    const struct lp_task *task = &study->set->tasks[node];
    struct answer answer = {
        .blocker = LP_NO_TASK,
        .finish_ns = INT64_MIN,
        .incomplete = study->graph.incomplete[node],
    };
    uint32_t earlier = lp_task_attempt_by(study->set, task->earlier, task->start_ns);
    if (earlier != LP_NO_TASK)
        offer(&answer, earlier, study->set->tasks[earlier].finish_ns);
    uint32_t depth = 0;
    search->stack[depth++] = node;
    search->last_asker[node] = node + 1;
    while (depth > 0) {
        uint32_t at = search->stack[--depth];
        for (uint32_t i = 0; i < lp_buckets_size(needs, at); i++) {
            uint32_t need = lp_buckets_items(needs, at)[i];
            if (search->last_asker[need] == node + 1)
                continue;
            search->last_asker[need] = node + 1;
            if (consider(study, need, task->start_ns, &answer))
                search->stack[depth++] = need;
        }
    }
    return answer;
}

static void settle_task(const struct search *search, uint32_t node)
{
    struct lp_task_study *study = search->study;
    const struct lp_task *task = &study->set->tasks[node];
    struct answer answer = ask(search, node);
    int64_t ready_ns = LP_MAX(task->scheduled_ns, answer.finish_ns);
    bool unsure = answer.incomplete || answer.broken;
    if (unsure || task->flags & LP_TASK_OWN_READY || study->query->stated_ready)
        ready_ns = LP_MAX(ready_ns, task->ready_ns);
    study->ready_ns[node] = ready_ns;
    study->blocker[node] = answer.blocker;
    study->versions[task->version].broken_edges += answer.broken;
    if (study->selected[node]) {
        study->graph.edges.broken += answer.broken;
        study->graph.edges.uncertain_waits +=
            unsure && task->ready_ns == LP_TASK_NO_TIME && ready_ns < task->start_ns;
    }
}

void lp_study_find_readiness(struct lp_task_study *study)
{
    const struct lp_task_graph *graph = &study->graph;
    const uint32_t count = graph->node_count;
    study->ready_ns = lp_alloc_array(count, sizeof *study->ready_ns);
    study->blocker = lp_alloc_array(count, sizeof *study->blocker);
    for (uint32_t node = 0; node < count; node++) {
        study->ready_ns[node] = UNSETTLED;
        study->blocker[node] = LP_NO_TASK;
    }
    /* One that leads to an unsettled junction, in a cycle or a later version, stays unsettled. */
    for (uint32_t i = 0; i < count; i++)
        if (lp_task_graph_is_junction(graph, study->nodes.items[i]))
            settle_junction(study, study->nodes.items[i]);

    LP_AUTO(lp_freep) uint32_t *last_asker = lp_alloc_array(count, sizeof *last_asker);
    LP_AUTO(lp_freep) uint32_t *stack = lp_resize(NULL, count, sizeof *stack);
    const struct search search = {study, last_asker, stack};
    for (uint32_t node = 0; node < study->set->count; node++) {
        if (lp_task_is_timed(&study->set->tasks[node]))
            settle_task(&search, node);
        else if (!lp_task_graph_is_junction(graph, node))
            study->ready_ns[node] = study->set->tasks[node].start_ns;
    }
}
