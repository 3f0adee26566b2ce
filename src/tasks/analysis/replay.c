#include "tasks/analysis/replay.h"

#include <stdlib.h>

#include "tasks/analysis/readiness.h"

/* A task that became ready this soon after a dependency's finish is taken to follow from it. */
#define TRIGGER_NS LP_MINUTE_NS
#define END_OF_TIME_NS (INT64_MAX / 2)

enum happening {
    FINISHED,
    HOST_FREED,
    QUEUED,
    DISPATCH
}; /* In this order at one instant. */

/* Ordered by `major`, `minor`, `tie` and `item`. */
struct entry {
    int64_t major, minor, tie;
    uint32_t item;
};

struct heap {
    struct entry *entries;
    size_t count, capacity;
};

struct queue {
    struct heap waiting;
    uint32_t free_hosts;
};

struct replay {
    const struct lp_task_study *study;
    const struct lp_pool_model *models;
    const int64_t *runs_ns;
    struct lp_task_times times;
    struct lp_buckets dependants;
    uint32_t *unmet;   /* For each node, how many of its dependencies have not finished. */
    int64_t *clear_ns; /* And when the last of the others did. */
    struct heap agenda;
    struct queue *queues;
};

static bool precedes(const struct entry *a, const struct entry *b)
{
    if (a->major != b->major)
        return a->major < b->major;
    if (a->minor != b->minor)
        return a->minor < b->minor;
    return a->tie != b->tie ? a->tie < b->tie : a->item < b->item;
}

static void push(struct heap *heap, struct entry entry)
{
    if (heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 16;
        heap->entries = lp_resize(heap->entries, heap->capacity, sizeof entry);
    }
    size_t at = heap->count++;
    for (; at > 0 && precedes(&entry, &heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
        heap->entries[at] = heap->entries[(at - 1) / 2];
    heap->entries[at] = entry;
}

static struct entry pop(struct heap *heap)
{
    struct entry *entries = heap->entries;
    const struct entry first = entries[0];
    const struct entry last = entries[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && precedes(&entries[child + 1], &entries[child]);
        if (!precedes(&entries[child], &last))
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return first;
}

static int64_t later(int64_t time_ns, int64_t lag_ns)
{
    return lag_ns > END_OF_TIME_NS - LP_MAX(time_ns, 0) ? END_OF_TIME_NS : time_ns + lag_ns;
}

static void plan(struct replay *replay, int64_t at_ns, enum happening what, uint32_t item)
{
    push(&replay->agenda, (struct entry){.major = at_ns, .minor = what, .item = item});
}

/* What the node waited for in place of `need`: an attempt that had finished, or a junction. */
static uint32_t awaited(const struct lp_task_study *study, uint32_t node, uint32_t need)
{
    const struct lp_task_graph *graph = &study->graph;
    const bool through = lp_task_graph_is_junction(graph, node);
    const int64_t by_ns = through ? INT64_MAX - 1 : study->set->tasks[node].start_ns;
    if (lp_task_graph_is_junction(graph, need))
        return lp_study_junction_was_clear(study, need, by_ns) ? need : LP_NO_TASK;
    return need == node ? LP_NO_TASK : lp_task_attempt_by(study->set, need, by_ns);
}

static void find_dependants(struct replay *replay)
{
    const struct lp_task_study *study = replay->study;
    const struct lp_task_graph *graph = &study->graph;
    const size_t room = (size_t)graph->needs.start[graph->node_count] + graph->node_count;
    LP_AUTO(lp_freep) uint32_t *needs = lp_alloc_array(room, sizeof *needs);
    LP_AUTO(lp_freep) uint32_t *nodes = lp_alloc_array(room, sizeof *nodes);
    uint32_t count = 0;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        const uint32_t size = lp_buckets_size(&graph->needs, node);
        for (uint32_t i = 0; i <= size; i++) {
            needs[count] = i < size ? awaited(study, node, lp_buckets_items(&graph->needs, node)[i])
                                    : study->blocker[node];
            nodes[count] = node;
            replay->unmet[node] += needs[count] != LP_NO_TASK;
            count += needs[count] != LP_NO_TASK;
        }
    }
    replay->dependants = lp_buckets_of(needs, count, graph->node_count);
    for (uint32_t i = 0; i < count; i++)
        replay->dependants.items[i] = nodes[replay->dependants.items[i]];
}

static void start(struct replay *replay, uint32_t task, int64_t at_ns)
{
    replay->times.start_ns[task] = at_ns;
    replay->times.finish_ns[task] = later(at_ns, replay->runs_ns[task]);
    plan(replay, replay->times.finish_ns[task], FINISHED, task);
}

static void release(struct replay *replay, uint32_t node)
{
    const struct lp_task_study *study = replay->study;
    const int64_t clear_ns = replay->clear_ns[node];
    if (node >= study->set->count || !lp_task_is_timed(&study->set->tasks[node])) {
        plan(replay, clear_ns, FINISHED, node);
        return;
    }
    const struct lp_task *task = &study->set->tasks[node];
    const uint32_t blocker = study->blocker[node];
    int64_t ready_ns = LP_MAX(study->ready_ns[node], clear_ns);
    if (blocker != LP_NO_TASK) {
        const int64_t blocked_ns = study->set->tasks[blocker].finish_ns;
        const int64_t lag_ns = study->ready_ns[node] - blocked_ns;
        if (lag_ns <= TRIGGER_NS || blocker == task->earlier) {
            ready_ns = later(clear_ns, lag_ns);
            if (task->scheduled_ns >= blocked_ns)
                replay->times.scheduled_ns[node] = later(clear_ns, task->scheduled_ns - blocked_ns);
            ready_ns = LP_MAX(ready_ns, replay->times.scheduled_ns[node]);
        }
    }
    replay->times.ready_ns[node] = ready_ns;
    const struct lp_pool_model *model = &replay->models[task->pool];
    if (model->hosts == 0)
        start(replay, node, later(ready_ns, lp_study_wait_ns(study, node)));
    else
        plan(replay, later(ready_ns, model->delay_ns), QUEUED, node);
}

static void finish(struct replay *replay, uint32_t node, int64_t at_ns)
{
    const struct lp_task_set *set = replay->study->set;
    if (node < set->count && lp_task_is_timed(&set->tasks[node])) {
        const uint32_t pool = set->tasks[node].pool;
        if (replay->models[pool].hosts > 0)
            plan(replay, later(at_ns, replay->models[pool].handover_ns), HOST_FREED, pool);
    }
    for (uint32_t i = 0; i < lp_buckets_size(&replay->dependants, node); i++) {
        uint32_t next = lp_buckets_items(&replay->dependants, node)[i];
        replay->clear_ns[next] = LP_MAX(replay->clear_ns[next], at_ns);
        if (--replay->unmet[next] == 0)
            release(replay, next);
    }
}

static void happen(struct replay *replay, struct entry entry)
{
    const int64_t now_ns = entry.major;
    if (entry.minor == FINISHED) {
        finish(replay, entry.item, now_ns);
    } else if (entry.minor == HOST_FREED) {
        replay->queues[entry.item].free_hosts++;
        plan(replay, now_ns, DISPATCH, entry.item);
    } else if (entry.minor == QUEUED) {
        const struct lp_task *task = &replay->study->set->tasks[entry.item];
        /* Those that became ready together go in the order in which they really started. */
        push(&replay->queues[task->pool].waiting,
             (struct entry){-(int64_t)task->priority, now_ns, task->start_ns, entry.item});
        plan(replay, now_ns, DISPATCH, task->pool);
    } else {
        struct queue *queue = &replay->queues[entry.item];
        for (; queue->free_hosts > 0 && queue->waiting.count > 0; queue->free_hosts--)
            start(replay, pop(&queue->waiting).item, now_ns);
    }
}

struct lp_task_times lp_task_times_recorded(const struct lp_task_study *study)
{
    const uint32_t count = study->set->count;
    int64_t *all = lp_alloc_array(4 * (size_t)count, sizeof *all);
    struct lp_task_times times = {all, all + count, all + 2 * (size_t)count,
                                  all + 3 * (size_t)count};
    for (uint32_t i = 0; i < count; i++) {
        times.scheduled_ns[i] = study->set->tasks[i].scheduled_ns;
        times.ready_ns[i] = study->ready_ns[i];
        times.start_ns[i] = study->set->tasks[i].start_ns;
        times.finish_ns[i] = study->set->tasks[i].finish_ns;
    }
    return times;
}

struct lp_task_times lp_task_times_replayed(const struct lp_task_study *study,
                                            const struct lp_pool_model *models,
                                            const int64_t *runs_ns)
{
    const uint32_t nodes = study->graph.node_count;
    const uint32_t pools = study->set->pools.count;
    /* Tasks that take no time and wait for each other are never released, and stay as recorded. */
    struct replay replay = {
        .study = study,
        .models = models,
        .runs_ns = runs_ns,
        .times = lp_task_times_recorded(study),
        .unmet = lp_alloc_array(nodes, sizeof *replay.unmet),
        .clear_ns = lp_alloc_array(nodes, sizeof *replay.clear_ns),
        .queues = lp_alloc_array(pools, sizeof *replay.queues),
    };
    find_dependants(&replay);
    for (uint32_t pool = 0; pool < pools; pool++)
        replay.queues[pool].free_hosts = models[pool].hosts;
    for (uint32_t node = 0; node < nodes; node++) {
        replay.clear_ns[node] = -END_OF_TIME_NS;
        if (replay.unmet[node] == 0)
            release(&replay, node);
    }
    while (replay.agenda.count > 0)
        happen(&replay, pop(&replay.agenda));

    for (uint32_t pool = 0; pool < pools; pool++)
        free(replay.queues[pool].waiting.entries);
    free(replay.queues);
    free(replay.agenda.entries);
    free(replay.clear_ns);
    free(replay.unmet);
    lp_buckets_done(&replay.dependants);
    return replay.times;
}

void lp_task_times_done(struct lp_task_times *times)
{
    free(times->scheduled_ns);
    *times = (struct lp_task_times){0};
}
