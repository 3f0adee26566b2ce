#include "tasks/analysis/waits.h"

#include <math.h>
#include <stdlib.h>

/* In `ready_ns`, a junction keeps the last finish behind it, or this until that is known. */
#define UNRESOLVED INT64_MAX

struct search {
    struct lp_task_waits *waits;
    uint32_t *visited_by; /* For each node, the last task to look at it, plus one. */
    uint32_t *stack;
};

struct answer {
    uint32_t blocker;
    int64_t finish_ns;
    bool broken, incomplete;
};

bool lp_task_junction_was_clear(const struct lp_task_waits *waits, uint32_t junction,
                                int64_t start_ns)
{
    return waits->ready_ns[junction] <= start_ns;
}

static void offer(struct answer *answer, uint32_t task, int64_t finish_ns)
{
    if (finish_ns > answer->finish_ns) {
        answer->blocker = task;
        answer->finish_ns = finish_ns;
    }
}

/* Worked out once, so that a stage of n jobs before one of m costs n + m. */
static void resolve_junction(struct lp_task_waits *waits, uint32_t node)
{
    struct lp_task_graph *graph = &waits->graph;
    struct answer answer = {.blocker = LP_NO_TASK, .finish_ns = INT64_MIN};
    for (uint32_t i = 0; i < lp_buckets_size(&graph->needs, node); i++) {
        uint32_t need = lp_buckets_items(&graph->needs, node)[i];
        if (lp_task_graph_is_junction(graph, need)) {
            offer(&answer, waits->blocker[need], waits->ready_ns[need]);
            graph->incomplete[node] |= graph->incomplete[need];
        } else {
            offer(&answer, need, waits->set->tasks[need].finish_ns);
        }
    }
    waits->blocker[node] = answer.blocker;
    waits->ready_ns[node] = answer.finish_ns;
}

/* True if the need is a junction that has to be looked behind. */
static bool consider(const struct lp_task_waits *waits, uint32_t need, int64_t start_ns,
                     struct answer *answer)
{
    if (!lp_task_graph_is_junction(&waits->graph, need)) {
        uint32_t attempt = lp_task_attempt_by(waits->set, need, start_ns);
        if (attempt == LP_NO_TASK)
            answer->broken = true;
        else
            offer(answer, attempt, waits->set->tasks[attempt].finish_ns);
        return false;
    }
    answer->incomplete |= waits->graph.incomplete[need];
    if (!lp_task_junction_was_clear(waits, need, start_ns))
        return true;
    offer(answer, waits->blocker[need], waits->ready_ns[need]);
    return false;
}

static struct answer find_blocker(const struct search *search, uint32_t node)
{
    const struct lp_task_waits *waits = search->waits;
    const struct lp_buckets *needs = &waits->graph.needs;
    const struct lp_task *task = &waits->set->tasks[node];
    struct answer answer = {
        .blocker = LP_NO_TASK,
        .finish_ns = INT64_MIN,
        .incomplete = waits->graph.incomplete[node],
    };
    uint32_t earlier = lp_task_attempt_by(waits->set, task->earlier, task->start_ns);
    if (earlier != LP_NO_TASK)
        offer(&answer, earlier, waits->set->tasks[earlier].finish_ns);
    uint32_t depth = 0;
    search->stack[depth++] = node;
    search->visited_by[node] = node + 1;
    while (depth > 0) {
        uint32_t at = search->stack[--depth];
        for (uint32_t i = 0; i < lp_buckets_size(needs, at); i++) {
            uint32_t need = lp_buckets_items(needs, at)[i];
            if (search->visited_by[need] == node + 1)
                continue;
            search->visited_by[need] = node + 1;
            if (consider(waits, need, task->start_ns, &answer))
                search->stack[depth++] = need;
        }
    }
    return answer;
}

static void resolve_task(const struct search *search, uint32_t node)
{
    struct lp_task_waits *waits = search->waits;
    const struct lp_task *task = &waits->set->tasks[node];
    struct answer answer = find_blocker(search, node);
    int64_t ready_ns = LP_MAX(task->scheduled_ns, answer.finish_ns);
    const int64_t stated_ns = lp_task_set_ready_ns(waits->set, node);
    bool unsure = answer.incomplete || answer.broken;
    if (unsure || task->flags & LP_TASK_OWN_READY || waits->query->stated_ready)
        ready_ns = LP_MAX(ready_ns, stated_ns);
    waits->ready_ns[node] = ready_ns;
    waits->blocker[node] = answer.blocker;
    waits->broken_edges[task->version] += answer.broken;
    if (waits->selected[node]) {
        waits->graph.edges.broken += answer.broken;
        waits->graph.edges.uncertain_waits +=
            unsure && stated_ns == LP_TASK_NO_TIME && ready_ns < task->start_ns;
    }
}

static void find_ready_times(struct lp_task_waits *waits)
{
    const struct lp_task_graph *graph = &waits->graph;
    const uint32_t count = graph->node_count;
    waits->ready_ns = lp_alloc_array(count, sizeof *waits->ready_ns);
    waits->blocker = lp_alloc_array(count, sizeof *waits->blocker);
    for (uint32_t node = 0; node < count; node++) {
        waits->ready_ns[node] = UNRESOLVED;
        waits->blocker[node] = LP_NO_TASK;
    }
    /* One that leads to an unresolved junction, in a cycle or a later version, stays unresolved. */
    for (uint32_t i = 0; i < count; i++)
        if (lp_task_graph_is_junction(graph, waits->graph.nodes.items[i]))
            resolve_junction(waits, waits->graph.nodes.items[i]);

    LP_AUTO(lp_freep) uint32_t *visited_by = lp_alloc_array(count, sizeof *visited_by);
    LP_AUTO(lp_freep) uint32_t *stack = lp_resize(NULL, count, sizeof *stack);
    const struct search search = {waits, visited_by, stack};
    for (uint32_t node = 0; node < waits->set->count; node++) {
        if (lp_task_is_timed(&waits->set->tasks[node]))
            resolve_task(&search, node);
        else if (!lp_task_graph_is_junction(graph, node))
            waits->ready_ns[node] = waits->set->tasks[node].start_ns;
    }
}

static void select_tasks(struct lp_task_waits *waits, const struct lp_task_selection *selection,
                         struct lp_tasks *out)
{
    const struct lp_task_set *set = waits->set;
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = INT64_MIN;
    waits->selected = lp_alloc_array(waits->graph.node_count, sizeof *waits->selected);
    waits->selected_versions = lp_alloc_array(set->versions.count, sizeof(bool));
    for (uint32_t i = 0; i < set->count; i++) {
        const struct lp_task *task = &set->tasks[i];
        if (!(task->flags & LP_TASK_USED))
            continue;
        const char *refusal = lp_task_selection_refusal(selection, task);
        if (refusal) {
            lp_reasons_count(&out->left_out, refusal, NULL, 0);
            continue;
        }
        out->used++;
        waits->selected[i] = true;
        waits->selected_versions[task->version] = true;
        if (lp_task_is_timed(task)) {
            first_ns = LP_MIN(first_ns, task->scheduled_ns);
            last_ns = LP_MAX(last_ns, task->finish_ns);
        }
    }
    out->from_s = first_ns <= last_ns ? lp_task_seconds(first_ns) : NAN;
    out->to_s = first_ns <= last_ns ? lp_task_seconds(last_ns) : NAN;
}

void lp_task_waits_init(struct lp_task_waits *waits, const struct lp_task_set *set,
                        const struct lp_task_query *query,
                        const struct lp_task_selection *selection, struct lp_tasks *out)
{
    *waits = (struct lp_task_waits){
        .set = set,
        .query = query,
        .broken_edges = lp_alloc_array(set->versions.count, sizeof *waits->broken_edges),
    };
    lp_task_graph_init(&waits->graph, set, !query->no_implied_edges);
    select_tasks(waits, selection, out);
    find_ready_times(waits);
    out->edges = waits->graph.edges;
}

void lp_task_waits_done(struct lp_task_waits *waits)
{
    lp_task_graph_done(&waits->graph);
    free(waits->selected_versions);
    free(waits->broken_edges);
    free(waits->selected);
    free(waits->ready_ns);
    free(waits->blocker);
}
