#include "tasks/analysis/what_if.h"

#include <math.h>
#include <stdlib.h>

#include "base/heap.h"
#include "stats/median.h"
#include "tasks/analysis/pools.h"
#include "tasks/analysis/sort.h"
#include "tasks/analysis/timeline.h"
#include "tasks/analysis/waits.h"
#include "tasks/query.h"

/* A pool as a replay sees it, fitted to the recording. Its hosts are the most tasks that ever ran
 * at once. */

struct pool_model {
    uint32_t hosts;      /* 0: not queued. */
    int64_t delay_ns;    /* The wait of a task that finds a host free. */
    int64_t handover_ns; /* How long a host is idle between two tasks when there is a queue. */
};

#define NEARLY_FULL 0.8

/* The median wait of the tasks that became ready while there were hosts to spare. */
static int64_t usual_delay_ns(const struct lp_task_waits *waits, const uint32_t *tasks,
                              size_t count, const struct lp_occupancy *occupancy, uint32_t hosts)
{
    LP_AUTO(lp_freep) int64_t *ready_ns = lp_alloc_array(count, sizeof *ready_ns);
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        ready_ns[i] = waits->ready_ns[tasks[i]];
        order[i] = tasks[i];
    }
    lp_sort_times(ready_ns, order, count);
    LP_AUTO(lp_freep) double *waits_ns = lp_alloc_array(count, sizeof *waits_ns);
    size_t found = 0;
    size_t next = 0;
    int64_t least_ns = INT64_MAX;
    for (struct lp_occupancy_step step = {0}; lp_occupancy_next(occupancy, &step);) {
        for (; next < step.readied; next++) {
            least_ns = LP_MIN(least_ns, lp_task_wait_ns(waits, order[next]));
            if (step.waiting + step.running <= hosts)
                waits_ns[found++] = (double)lp_task_wait_ns(waits, order[next]);
        }
    }
    return found > 0 ? (int64_t)lp_select_rank(waits_ns, found, (found - 1) / 2) : least_ns;
}

/* As the recording of these tasks, all of one pool, suggests. */
static struct pool_model fit_pool_model(const struct lp_task_waits *waits, const uint32_t *tasks,
                                        size_t count)
{
    LP_AUTO(lp_occupancy_done) struct lp_occupancy occupancy;
    lp_occupancy_init(&occupancy, waits, tasks, count);
    struct pool_model model = {.hosts = 1};
    for (struct lp_occupancy_step step = {0}; lp_occupancy_next(&occupancy, &step);)
        model.hosts = LP_MAX(model.hosts, (uint32_t)step.running);
    model.delay_ns = count > 0 ? usual_delay_ns(waits, tasks, count, &occupancy, model.hosts) : 0;

    /* Hosts that stood idle in a nearly full pool, while enough tasks were overdue to fill it. */
    double idle_ns = 0;
    size_t handovers = 0;
    size_t overdue = 0;
    for (struct lp_occupancy_step step = {0}, last = {0}; lp_occupancy_next(&occupancy, &step);
         last = step) {
        while (overdue < step.readied &&
               occupancy.ready_ns[overdue] < step.from_ns - model.delay_ns)
            overdue++;
        size_t idle = model.hosts - step.running;
        if (overdue < step.started + LP_MAX(idle, 1) ||
            (idle > 1 && (double)step.running < NEARLY_FULL * model.hosts))
            continue;
        idle_ns += (double)idle * (double)(step.to_ns - step.from_ns);
        handovers += step.finished - last.finished;
    }
    model.handover_ns = handovers > 0 ? (int64_t)(idle_ns / (double)handovers) : 0;
    return model;
}

/* The replay simulates the recorded work. A queued pool has a fixed number of hosts and serves the
 * highest priority first, then whatever has been ready longest. In any other pool a task waits as
 * long as it did. A task is released when its dependencies have finished, but not before it was
 * scheduled, unless it was scheduled because one of them had just finished. */

/* For each task that has times. */
struct task_times {
    int64_t *scheduled_ns, *ready_ns, *start_ns, *finish_ns;
};

/* A task that became ready this soon after a dependency's finish is taken to follow from it. */
#define TRIGGER_NS LP_MINUTE_NS
#define END_OF_TIME_NS (INT64_MAX / 2)

enum event_kind {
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
    const struct lp_task_waits *waits;
    const struct pool_model *models;
    const int64_t *runs_ns;
    struct task_times times;
    struct lp_buckets dependants;
    uint32_t *unmet;   /* For each node, how many of its dependencies have not finished. */
    int64_t *clear_ns; /* And when the last of the others did. */
    struct heap events;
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

LP_HEAP(entries, struct entry, precedes)

static void push(struct heap *heap, struct entry entry)
{
    if (heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 16;
        heap->entries = lp_resize(heap->entries, heap->capacity, sizeof entry);
    }
    entries_push(heap->entries, &heap->count, entry);
}

static struct entry pop(struct heap *heap)
{
    return entries_pop(heap->entries, &heap->count);
}

static int64_t later(int64_t time_ns, int64_t lag_ns)
{
    return lag_ns > END_OF_TIME_NS - LP_MAX(time_ns, 0) ? END_OF_TIME_NS : time_ns + lag_ns;
}

static void schedule(struct replay *replay, int64_t at_ns, enum event_kind what, uint32_t item)
{
    push(&replay->events, (struct entry){.major = at_ns, .minor = what, .item = item});
}

/* What the node waited for in place of `need`: an attempt that had finished, or a junction. */
static uint32_t awaited(const struct lp_task_waits *waits, uint32_t node, uint32_t need)
{
    const struct lp_task_graph *graph = &waits->graph;
    const bool through = lp_task_graph_is_junction(graph, node);
    const int64_t by_ns = through ? INT64_MAX - 1 : waits->set->tasks[node].start_ns;
    if (lp_task_graph_is_junction(graph, need))
        return lp_task_junction_was_clear(waits, need, by_ns) ? need : LP_NO_TASK;
    return need == node ? LP_NO_TASK : lp_task_attempt_by(waits->set, need, by_ns);
}

static void find_dependants(struct replay *replay)
{
    const struct lp_task_waits *waits = replay->waits;
    const struct lp_task_graph *graph = &waits->graph;
    const size_t room = (size_t)graph->needs.start[graph->node_count] + graph->node_count;
    LP_AUTO(lp_freep) uint32_t *needs = lp_alloc_array(room, sizeof *needs);
    LP_AUTO(lp_freep) uint32_t *nodes = lp_alloc_array(room, sizeof *nodes);
    uint32_t count = 0;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        const uint32_t size = lp_buckets_size(&graph->needs, node);
        for (uint32_t i = 0; i <= size; i++) {
            needs[count] = i < size ? awaited(waits, node, lp_buckets_items(&graph->needs, node)[i])
                                    : waits->blocker[node];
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
    schedule(replay, replay->times.finish_ns[task], FINISHED, task);
}

static void release(struct replay *replay, uint32_t node)
{
    const struct lp_task_waits *waits = replay->waits;
    const int64_t clear_ns = replay->clear_ns[node];
    if (node >= waits->set->count || !lp_task_is_timed(&waits->set->tasks[node])) {
        schedule(replay, clear_ns, FINISHED, node);
        return;
    }
    const struct lp_task *task = &waits->set->tasks[node];
    const uint32_t blocker = waits->blocker[node];
    int64_t ready_ns = LP_MAX(waits->ready_ns[node], clear_ns);
    if (blocker != LP_NO_TASK) {
        const int64_t blocked_ns = waits->set->tasks[blocker].finish_ns;
        const int64_t lag_ns = waits->ready_ns[node] - blocked_ns;
        if (lag_ns <= TRIGGER_NS || blocker == task->earlier) {
            ready_ns = later(clear_ns, lag_ns);
            if (task->scheduled_ns >= blocked_ns)
                replay->times.scheduled_ns[node] = later(clear_ns, task->scheduled_ns - blocked_ns);
            ready_ns = LP_MAX(ready_ns, replay->times.scheduled_ns[node]);
        }
    }
    replay->times.ready_ns[node] = ready_ns;
    const struct pool_model *model = &replay->models[task->pool];
    if (model->hosts == 0)
        start(replay, node, later(ready_ns, lp_task_wait_ns(waits, node)));
    else
        schedule(replay, later(ready_ns, model->delay_ns), QUEUED, node);
}

static void finish(struct replay *replay, uint32_t node, int64_t at_ns)
{
    const struct lp_task_set *set = replay->waits->set;
    if (node < set->count && lp_task_is_timed(&set->tasks[node])) {
        const uint32_t pool = set->tasks[node].pool;
        if (replay->models[pool].hosts > 0)
            schedule(replay, later(at_ns, replay->models[pool].handover_ns), HOST_FREED, pool);
    }
    for (uint32_t i = 0; i < lp_buckets_size(&replay->dependants, node); i++) {
        uint32_t next = lp_buckets_items(&replay->dependants, node)[i];
        replay->clear_ns[next] = LP_MAX(replay->clear_ns[next], at_ns);
        if (--replay->unmet[next] == 0)
            release(replay, next);
    }
}

static void handle_event(struct replay *replay, struct entry entry)
{
    const int64_t now_ns = entry.major;
    if (entry.minor == FINISHED) {
        finish(replay, entry.item, now_ns);
    } else if (entry.minor == HOST_FREED) {
        replay->queues[entry.item].free_hosts++;
        schedule(replay, now_ns, DISPATCH, entry.item);
    } else if (entry.minor == QUEUED) {
        const struct lp_task *task = &replay->waits->set->tasks[entry.item];
        /* Those that became ready together go in the order in which they really started. */
        push(&replay->queues[task->pool].waiting,
             (struct entry){-(int64_t)task->priority, now_ns, task->start_ns, entry.item});
        schedule(replay, now_ns, DISPATCH, task->pool);
    } else {
        struct queue *queue = &replay->queues[entry.item];
        for (; queue->free_hosts > 0 && queue->waiting.count > 0; queue->free_hosts--)
            start(replay, pop(&queue->waiting).item, now_ns);
    }
}

static struct task_times recorded_times(const struct lp_task_waits *waits)
{
    const uint32_t count = waits->set->count;
    int64_t *all = lp_alloc_array(4 * (size_t)count, sizeof *all);
    struct task_times times = {all, all + count, all + 2 * (size_t)count, all + 3 * (size_t)count};
    for (uint32_t i = 0; i < count; i++) {
        times.scheduled_ns[i] = waits->set->tasks[i].scheduled_ns;
        times.ready_ns[i] = waits->ready_ns[i];
        times.start_ns[i] = waits->set->tasks[i].start_ns;
        times.finish_ns[i] = waits->set->tasks[i].finish_ns;
    }
    return times;
}

/* `models` has one for each pool, and `runs_ns` a run time for each task. */
static struct task_times replayed_times(const struct lp_task_waits *waits,
                                        const struct pool_model *models, const int64_t *runs_ns)
{
    const uint32_t nodes = waits->graph.node_count;
    const uint32_t pools = waits->set->pools.count;
    /* Tasks that take no time and wait for each other are never released, and stay as recorded. */
    struct replay replay = {
        .waits = waits,
        .models = models,
        .runs_ns = runs_ns,
        .times = recorded_times(waits),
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
    while (replay.events.count > 0)
        handle_event(&replay, pop(&replay.events));

    for (uint32_t pool = 0; pool < pools; pool++)
        free(replay.queues[pool].waiting.entries);
    free(replay.queues);
    free(replay.events.entries);
    free(replay.clear_ns);
    free(replay.unmet);
    lp_buckets_done(&replay.dependants);
    return replay.times;
}

static void task_times_done(struct task_times *times)
{
    free(times->scheduled_ns);
    *times = (struct task_times){0};
}

#define LONGEST_RUN_NS 1e18

struct trial {
    const struct lp_task_waits *waits;
    struct lp_buckets pool_tasks;
    struct pool_model *recorded, *changed; /* For each pool; those not touched have no hosts. */
    int64_t *recorded_runs_ns, *changed_runs_ns;
    bool *touched; /* For each task. */
};

static void trial_done(struct trial *trial)
{
    lp_buckets_done(&trial->pool_tasks);
    free(trial->recorded);
    free(trial->changed);
    free(trial->recorded_runs_ns);
    free(trial->changed_runs_ns);
    free(trial->touched);
}

static void touch(struct trial *trial, uint32_t task)
{
    const uint32_t pool = trial->waits->set->tasks[task].pool;
    trial->touched[task] = true;
    if (trial->recorded[pool].hosts == 0)
        trial->recorded[pool] = trial->changed[pool] =
            fit_pool_model(trial->waits, lp_buckets_items(&trial->pool_tasks, pool),
                           lp_buckets_size(&trial->pool_tasks, pool));
}

static int change_hosts(struct trial *trial, const struct lp_task_change *change,
                        struct lp_error *err)
{
    const struct lp_interner *pools = &trial->waits->set->pools;
    LP_AUTO(lp_freep) bool *matches = lp_alloc_array(pools->count, sizeof *matches);
    int rc = lp_task_match_names(pools, change->pattern, "pool", matches, err);
    for (uint32_t pool = 0; rc == 0 && pool < pools->count; pool++) {
        if (!matches[pool] || lp_buckets_size(&trial->pool_tasks, pool) == 0)
            continue;
        for (uint32_t i = 0; i < lp_buckets_size(&trial->pool_tasks, pool); i++)
            touch(trial, lp_buckets_items(&trial->pool_tasks, pool)[i]);
        double hosts = round(change->factor * trial->changed[pool].hosts + change->amount);
        if (hosts < 1)
            return lp_error_invalid(err, "that leaves %s with none of its %u hosts",
                                    lp_task_name_in(pools, pool), trial->changed[pool].hosts);
        trial->changed[pool].hosts = (uint32_t)fmin(hosts, INT32_MAX);
    }
    return rc;
}

/* A task is picked by its name or by its id. */
static int change_runs(struct trial *trial, const struct lp_task_change *change,
                       struct lp_error *err)
{
    const struct lp_task_set *set = trial->waits->set;
    LP_AUTO(lp_freep) bool *names = lp_alloc_array(set->labels.count, sizeof *names);
    LP_AUTO(lp_freep) bool *ids = lp_alloc_array(set->ids.count, sizeof *ids);
    struct lp_error no_id;
    int by_name = lp_task_match_names(&set->labels, change->pattern, "task", names, err);
    int by_id = lp_task_match_names(&set->ids, change->pattern, "task", ids, &no_id);
    if (by_name < 0 && by_id < 0) {
        if (set->count > 0 && set->tasks[0].name == LP_NO_NAME)
            *err = no_id;
        return by_name;
    }
    for (uint32_t i = 0; i < set->count; i++) {
        const struct lp_task *task = &set->tasks[i];
        if (!lp_task_is_timed(task) ||
            !(ids[task->id] || (task->name != LP_NO_NAME && names[task->name])))
            continue;
        touch(trial, i);
        double run_ns = change->factor * (double)trial->changed_runs_ns[i] + change->amount * 1e9;
        trial->changed_runs_ns[i] = llround(fmin(fmax(run_ns, 0), LONGEST_RUN_NS));
    }
    return 0;
}

static bool is_measured(const struct trial *trial, uint32_t task)
{
    return lp_task_has_wait(trial->waits, task) &&
           trial->recorded[trial->waits->set->tasks[task].pool].hosts > 0;
}

/* Of the selected versions that have a task in a replayed pool. */
static double mean_turnaround_s(const struct trial *trial, const struct task_times *times)
{
    const struct lp_task_waits *waits = trial->waits;
    LP_AUTO(lp_freep) int64_t *from_ns = lp_resize(NULL, waits->set->count, sizeof *from_ns);
    LP_AUTO(lp_freep) int64_t *to_ns = lp_resize(NULL, waits->set->count, sizeof *to_ns);
    double sum_s = 0;
    double versions = 0;
    for (uint32_t version = 0; version < waits->set->versions.count; version++) {
        size_t count = 0;
        bool replayed = false;
        for (uint32_t i = 0; i < lp_buckets_size(&waits->graph.nodes, version); i++) {
            const uint32_t node = lp_buckets_items(&waits->graph.nodes, version)[i];
            if (node >= waits->set->count || !lp_task_is_timed(&waits->set->tasks[node]))
                continue;
            replayed |= trial->recorded[waits->set->tasks[node].pool].hosts > 0;
            from_ns[count] = times->scheduled_ns[node];
            to_ns[count++] = times->finish_ns[node];
        }
        if (!replayed || !waits->selected_versions[version])
            continue;
        count = lp_activity_merge(from_ns, to_ns, count);
        sum_s += lp_task_seconds(lp_activity_within(from_ns, to_ns, count, INT64_MIN, INT64_MAX));
        versions++;
    }
    return versions > 0 ? sum_s / versions : NAN;
}

/* Releases the times. `out_error_s` gets their waits' mean distance from the recorded ones. */
static struct lp_replay_figures figures_of(const struct trial *trial, struct task_times times,
                                           double *out_error_s)
{
    const struct lp_task_waits *waits = trial->waits;
    LP_AUTO(lp_freep) double *waits_s = lp_alloc_array(waits->set->count, sizeof *waits_s);
    size_t count = 0;
    double over = 0;
    double error_s = 0;
    for (uint32_t i = 0; i < waits->set->count; i++) {
        if (!is_measured(trial, i))
            continue;
        const int64_t wait_ns = times.start_ns[i] - times.ready_ns[i];
        waits_s[count++] = lp_task_seconds(wait_ns);
        over += wait_ns > waits->query->thresholds_ns[0];
        error_s += fabs(lp_task_seconds(wait_ns - lp_task_wait_ns(waits, i)));
    }
    if (out_error_s)
        *out_error_s = count > 0 ? error_s / (double)count : NAN;
    const struct lp_task_spread spread = lp_task_spread_of(waits_s, count);
    const struct lp_replay_figures figures = {
        .mean_wait_s = spread.mean,
        .p90_wait_s = spread.p90,
        .max_wait_s = spread.max,
        .share_over = count > 0 ? over / (double)count : NAN,
        .mean_turnaround_s = mean_turnaround_s(trial, &times),
    };
    task_times_done(&times);
    return figures;
}

static void describe(const struct trial *trial, struct lp_what_if *out)
{
    const struct lp_task_set *set = trial->waits->set;
    for (uint32_t i = 0; i < set->count; i++)
        out->tasks += trial->touched[i];
    size_t pools = 0;
    uint32_t last = 0;
    for (uint32_t pool = 0; pool < set->pools.count; pool++) {
        if (trial->recorded[pool].hosts == 0)
            continue;
        out->recorded_hosts += trial->recorded[pool].hosts;
        out->hosts += trial->changed[pool].hosts;
        pools++;
        last = pool;
    }
    out->pool = pools == 1 ? lp_strdup(lp_task_name_in(&set->pools, last)) : NULL;
}

int lp_tasks_add_what_if(const struct lp_task_waits *waits, const struct lp_task_scenario *scenario,
                         struct lp_tasks *out, struct lp_error *err)
{
    const struct lp_task_set *set = waits->set;
    LP_AUTO(trial_done)
    struct trial trial = {
        .waits = waits,
        .pool_tasks = lp_tasks_by_pool(waits),
        .recorded = lp_alloc_array(set->pools.count, sizeof *trial.recorded),
        .changed = lp_alloc_array(set->pools.count, sizeof *trial.changed),
        .recorded_runs_ns = lp_alloc_array(set->count, sizeof(int64_t)),
        .changed_runs_ns = lp_alloc_array(set->count, sizeof(int64_t)),
        .touched = lp_alloc_array(set->count, sizeof *trial.touched),
    };
    for (uint32_t i = 0; i < set->count; i++)
        if (lp_task_is_timed(&set->tasks[i]))
            trial.recorded_runs_ns[i] = trial.changed_runs_ns[i] =
                set->tasks[i].finish_ns - set->tasks[i].start_ns;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < scenario->change_count; i++) {
        const struct lp_task_change *change = &scenario->changes[i];
        rc = change->kind == LP_CHANGE_HOSTS ? change_hosts(&trial, change, err)
                                             : change_runs(&trial, change, err);
    }
    if (rc == 0 && !memchr(trial.touched, true, set->count))
        rc = lp_error_invalid(err, "it touches no task whose start and finish are recorded");
    if (rc < 0)
        return lp_error_wrap(err, rc, "--what-if %s", scenario->text);

    struct lp_what_if *what_if = LP_APPEND(out->what_ifs, out->what_if_count);
    what_if->change = lp_strdup(scenario->text);
    describe(&trial, what_if);
    what_if->recorded = figures_of(&trial, recorded_times(waits), NULL);
    what_if->unchanged = figures_of(
        &trial, replayed_times(waits, trial.recorded, trial.recorded_runs_ns), &what_if->error_s);
    what_if->changed =
        figures_of(&trial, replayed_times(waits, trial.changed, trial.changed_runs_ns), NULL);
    const double mean_s = what_if->recorded.mean_wait_s;
    what_if->error_share = mean_s > 0 ? what_if->error_s / mean_s : NAN;
    return 0;
}
