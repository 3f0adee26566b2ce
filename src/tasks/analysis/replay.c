#include "tasks/analysis/replay.h"

#include <math.h>
#include <stdlib.h>

#include "base/heap.h"
#include "stats/median.h"
#include "tasks/analysis/dispatch.h"

/* A task that became ready this soon after a dependency's finish is taken to follow from it. */
#define TRIGGER_NS LP_MINUTE_NS
/* A pool was full if queueing explains this part of its waits, and one task queued for this part of
 * the mean run time. Less happens by chance among hosts that are made on demand. */
#define FULL_PART_OF_WAITS 0.2
#define FULL_PART_OF_RUN 0.05
/* A suspected limit is real if this many tasks each started this soon after it had room. */
#define LIMIT_WITNESSES 2
#define LIMIT_HANDOVER_NS (30 * LP_SECOND_NS)
#define FIT_ROUNDS 24

/* The hosts of a pool, or the places under a limit, by when each is next free. */

struct lot {
    int64_t free_ns;
    uint64_t count;
};

static bool is_sooner(const struct lot *a, const struct lot *b)
{
    return a->free_ns < b->free_ns;
}

LP_HEAP(lots, struct lot, is_sooner)

struct hosts {
    uint64_t size; /* 0: there is no limit, and nothing is kept. */
    struct lot *busy;
    size_t busy_count, busy_capacity;
    struct lot *idle; /* Rising, from `first_idle`. */
    size_t first_idle, idle_end;
};

static void give_back(struct hosts *hosts, uint64_t count, int64_t free_ns)
{
    if (hosts->size == 0 || count == 0)
        return;
    if (hosts->busy_count == hosts->busy_capacity) {
        hosts->busy_capacity = 2 * hosts->busy_capacity + 4;
        hosts->busy = lp_resize(hosts->busy, hosts->busy_capacity, sizeof *hosts->busy);
    }
    lots_push(hosts->busy, &hosts->busy_count, (struct lot){free_ns, LP_MIN(count, hosts->size)});
}

/* Of those free by then, the last to become so, which leaves the others to tasks that are further
 * on in the order but ready sooner. Failing that, the first to be free. */
static struct lot *best_lot(struct hosts *hosts, int64_t by_ns)
{
    if (hosts->first_idle == hosts->idle_end)
        hosts->first_idle = hosts->idle_end = 0;
    while (hosts->busy_count > 0 && hosts->busy->free_ns <= by_ns) {
        if (hosts->idle_end > 0 && is_sooner(hosts->busy, &hosts->idle[hosts->idle_end - 1]))
            return hosts->busy;
        const struct lot freed = lots_pop(hosts->busy, &hosts->busy_count);
        *LP_APPEND(hosts->idle, hosts->idle_end) = freed;
    }
    if (hosts->idle_end == 0)
        return hosts->busy;
    if (hosts->idle[hosts->idle_end - 1].free_ns <= by_ns)
        return &hosts->idle[hosts->idle_end - 1];
    struct lot *first = &hosts->idle[hosts->first_idle];
    return hosts->busy_count > 0 && is_sooner(hosts->busy, first) ? hosts->busy : first;
}

/* Gives the time from which all that were taken are free. */
static int64_t take(struct hosts *hosts, uint64_t count, int64_t by_ns)
{
    int64_t free_ns = LP_REPLAY_ALWAYS_NS;
    for (count = LP_MIN(count, hosts->size); count > 0;) {
        struct lot *lot = best_lot(hosts, by_ns);
        const uint64_t taken = LP_MIN(count, lot->count);
        free_ns = LP_MAX(free_ns, lot->free_ns);
        count -= taken;
        if ((lot->count -= taken) > 0)
            break;
        if (lot == hosts->busy)
            lots_pop(hosts->busy, &hosts->busy_count);
        else if (lot == &hosts->idle[hosts->first_idle])
            hosts->first_idle++;
        else
            hosts->idle_end--;
    }
    return free_ns;
}

/* Those of each pool, then of each limit, then one without a size for tasks that have no limit. */
struct resources {
    struct hosts *all;
    size_t pool_count, count;
};

static struct resources resources_new(const struct lp_task_set *set)
{
    const size_t count = (size_t)set->pools.count + set->limit_keys.count + 1;
    return (struct resources){lp_alloc_array(count, sizeof(struct hosts)), set->pools.count, count};
}

static void resources_done(struct resources *resources)
{
    for (size_t i = 0; i < resources->count; i++) {
        free(resources->all[i].busy);
        free(resources->all[i].idle);
    }
    free(resources->all);
}

static struct hosts *limit_of(const struct resources *resources, uint32_t limit)
{
    return &resources
                ->all[limit == LP_NO_NAME ? resources->count - 1 : resources->pool_count + limit];
}

static void set_size(struct hosts *hosts, uint32_t size)
{
    hosts->size = size;
    give_back(hosts, size, LP_REPLAY_ALWAYS_NS);
}

/* Building the items. */

/* What the node waited for in place of `need`: an attempt that had finished, or a junction. */
static uint32_t awaited(const struct lp_task_waits *waits, uint32_t node, uint32_t need)
{
    const struct lp_task_graph *graph = &waits->graph;
    const bool any_time =
        lp_task_graph_is_junction(graph, node) || waits->set->tasks[node].flags & LP_TASK_UNTIMED;
    const int64_t by_ns = any_time ? INT64_MAX - 1 : waits->set->tasks[node].start_ns;
    if (lp_task_graph_is_junction(graph, need))
        return lp_task_junction_was_clear(waits, need, by_ns) ? need : LP_NO_TASK;
    return need == node ? LP_NO_TASK : lp_task_attempt_by(waits->set, need, by_ns);
}

static struct lp_replay_item item_of(const struct lp_task_waits *waits, uint32_t node,
                                     uint32_t version)
{
    const struct lp_task *task = lp_task_graph_record(&waits->graph, node);
    struct lp_replay_item item = {
        .node = node, .version = version, .pool = task->pool, .limit = LP_NO_NAME};
    if (lp_task_graph_is_junction(&waits->graph, node)) {
        const int64_t at_ns =
            LP_MIN(LP_MAX(waits->ready_ns[node], LP_REPLAY_ALWAYS_NS), LP_REPLAY_END_NS);
        item.recorded = (struct lp_replay_times){at_ns, at_ns, at_ns, at_ns};
        item.junction = true;
        return item;
    }
    const struct lp_task_detail detail = lp_task_set_detail(waits->set, node);
    item.recorded = (struct lp_replay_times){task->scheduled_ns, waits->ready_ns[node],
                                             task->start_ns, task->finish_ns};
    item.untimed = task->flags & LP_TASK_UNTIMED;
    if (task->finish_ns > task->start_ns) {
        item.limit = detail.limit;
        item.slots = detail.slots;
    }
    return item;
}

/* Version by version, each after its needs. */
static void add_items(struct lp_replay *replay, const bool *chosen)
{
    const struct lp_task_waits *waits = replay->waits;
    const struct lp_buckets *nodes = &waits->graph.nodes;
    size_t room = 0;
    for (uint32_t version = 0; version < waits->set->versions.count; version++) {
        if (chosen && !chosen[version])
            continue;
        *LP_APPEND(replay->versions, replay->version_count) =
            (struct lp_replay_version){.number = version, .recorded_s = NAN};
        room += lp_buckets_size(nodes, version);
    }
    replay->items = lp_alloc_array(room, sizeof *replay->items);
    for (uint32_t i = 0; i < replay->version_count; i++) {
        const uint32_t version = replay->versions[i].number;
        for (uint32_t j = 0; j < lp_buckets_size(nodes, version); j++)
            replay->items[replay->count++] = item_of(waits, lp_buckets_items(nodes, version)[j], i);
    }
}

/* Finds each item's needs among those before it. */
static void link_items(struct lp_replay *replay)
{
    const struct lp_task_waits *waits = replay->waits;
    const struct lp_buckets *needs = &waits->graph.needs;
    LP_AUTO(lp_freep) uint32_t *places = lp_alloc_array(waits->graph.node_count, sizeof *places);
    uint32_t count = 0;
    for (uint32_t i = 0; i < replay->count; i++) {
        struct lp_replay_item *item = &replay->items[i];
        const uint32_t size = lp_buckets_size(needs, item->node);
        item->first_need = count;
        for (uint32_t j = 0; j <= size; j++) {
            const uint32_t need =
                j < size ? awaited(waits, item->node, lp_buckets_items(needs, item->node)[j])
                         : waits->blocker[item->node];
            if (need != LP_NO_TASK && places[need] > 0)
                *LP_APPEND(replay->needs, count) = places[need] - 1;
        }
        item->need_count = count - item->first_need;
        places[item->node] = i + 1;
    }
}

static void sort_items(struct lp_replay *replay)
{
    LP_AUTO(lp_freep) int64_t *starts_ns = lp_alloc_array(replay->count, sizeof *starts_ns);
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(replay->count, sizeof *order);
    for (uint32_t i = 0; i < replay->count; i++) {
        starts_ns[i] = replay->items[i].recorded.start_ns;
        order[i] = i;
    }
    lp_sort_times(starts_ns, order, replay->count);
    LP_AUTO(lp_freep) struct lp_replay_item *unsorted = replay->items;
    replay->items = lp_alloc_array(replay->count, sizeof *replay->items);
    for (uint32_t i = 0; i < replay->count; i++)
        replay->items[i] = unsorted[order[i]];
    link_items(replay);
}

static void find_blocker(const struct lp_replay *replay, struct lp_replay_item *item)
{
    item->cleared_ns = LP_REPLAY_ALWAYS_NS;
    item->blocker = LP_NO_TASK;
    for (uint32_t i = 0; i < item->need_count; i++) {
        const uint32_t number = replay->needs[item->first_need + i];
        const struct lp_replay_item *need = &replay->items[number];
        if (need->recorded.finish_ns > item->cleared_ns) {
            item->cleared_ns = need->recorded.finish_ns;
            item->blocker = need->junction ? need->blocker : number;
        }
    }
}

/* A schedule for tasks that have only run times. */

/* Leaves in `turnarounds_s` how long each version then takes. */
static void schedule_untimed(struct lp_replay *replay, bool within_sizes)
{
    LP_AUTO(resources_done) struct resources resources = resources_new(replay->waits->set);
    for (size_t i = 0; within_sizes && i < resources.pool_count; i++)
        set_size(&resources.all[i], replay->pools[i].hosts);
    memset(replay->turnarounds_s, 0, replay->version_count * sizeof *replay->turnarounds_s);
    for (struct lp_replay_item *item = replay->items; item < replay->items + replay->count;
         item++) {
        find_blocker(replay, item);
        const int64_t at_ns = item->cleared_ns, run_ns = lp_replay_run_ns(item);
        if (item->junction && item->need_count > 0)
            item->recorded = (struct lp_replay_times){at_ns, at_ns, at_ns, at_ns};
        if (!item->untimed)
            continue;
        const struct lp_replay_version *version = &replay->versions[item->version];
        struct hosts *hosts = &resources.all[item->pool];
        const int64_t ready_ns = LP_MAX(version->origin_ns, at_ns);
        const int64_t wanted_ns = lp_replay_later(ready_ns, version->overhead_ns);
        const int64_t free_ns = take(hosts, item->slots, wanted_ns);
        const int64_t start_ns = LP_MIN(LP_MAX(wanted_ns, free_ns), LP_REPLAY_END_NS - run_ns);
        item->recorded =
            (struct lp_replay_times){LP_MIN(version->origin_ns, start_ns),
                                     LP_MIN(ready_ns, start_ns), start_ns, start_ns + run_ns};
        give_back(hosts, item->slots, start_ns + run_ns);
        replay->turnarounds_s[item->version] =
            fmax(replay->turnarounds_s[item->version],
                 lp_task_seconds(start_ns + run_ns - version->origin_ns));
    }
}

/* Finds the longest overhead with which each version takes no more than its stated time. */
static void fit_overheads(struct lp_replay *replay)
{
    for (int round = 0; round < FIT_ROUNDS; round++) {
        for (int undo = 0; undo < 2; undo++) {
            for (uint32_t i = 0; i < replay->version_count; i++) {
                struct lp_replay_version *version = &replay->versions[i];
                if (isnan(version->recorded_s))
                    continue;
                const int64_t step_ns = (int64_t)(version->recorded_s * 1e9) >> (round + 1);
                if (!undo)
                    version->overhead_ns += step_ns;
                else if (replay->turnarounds_s[i] > version->recorded_s)
                    version->overhead_ns -= step_ns;
            }
            if (!undo)
                schedule_untimed(replay, true);
        }
    }
}

static void give_starts(struct lp_replay *replay)
{
    const struct lp_task_set *set = replay->waits->set;
    LP_AUTO(lp_freep) int64_t *stated_ns = lp_alloc_array(set->versions.count, sizeof *stated_ns);
    for (size_t i = 0; i < set->makespan_count; i++)
        stated_ns[set->makespans[i].version] =
            LP_MIN(set->makespans[i].makespan_ns, LP_REPLAY_END_NS);
    /* The versions did not share their hosts, so they are set far apart. */
    for (uint32_t i = 0; i < replay->version_count; i++) {
        struct lp_replay_version *version = &replay->versions[i];
        version->origin_ns = LP_REPLAY_END_NS / 2 / replay->version_count * i;
        if (stated_ns[version->number] > 0)
            version->recorded_s = lp_task_seconds(stated_ns[version->number]);
    }
    link_items(replay);
    schedule_untimed(replay, false);
    sort_items(replay);
    if (set->makespan_count > 0)
        fit_overheads(replay);
    schedule_untimed(replay, true);
}

/* Fitting pools and limits to the record. */

static uint64_t in_use_with(struct hosts *hosts, uint64_t count, const struct lp_replay_item *item)
{
    /* Here `size` counts those in use, and one more. */
    hosts->size += hosts->size == 0;
    while (hosts->busy_count > 0 && hosts->busy->free_ns <= item->recorded.start_ns)
        hosts->size -= lots_pop(hosts->busy, &hosts->busy_count).count;
    hosts->size += count;
    give_back(hosts, count, item->recorded.finish_ns);
    return LP_MIN(hosts->size - 1, INT32_MAX);
}

static void find_sizes(struct lp_replay *replay)
{
    const struct lp_task_set *set = replay->waits->set;
    LP_AUTO(resources_done) struct resources resources = resources_new(set);
    for (struct lp_replay_item *item = replay->items; item < replay->items + replay->count;
         item++) {
        if (item->junction)
            continue;
        struct lp_replay_pool *pool = &replay->pools[item->pool];
        if (pool->full) /* Its size is stated. */
            item->slots = LP_MIN(item->slots, pool->hosts);
        const uint64_t used = in_use_with(&resources.all[item->pool], item->slots, item);
        pool->hosts = (uint32_t)LP_MAX(pool->hosts, LP_MAX(used, 1));
        pool->counts_cores |= item->slots > 1;
        if (item->limit == LP_NO_NAME)
            continue;
        const uint64_t held = in_use_with(limit_of(&resources, item->limit), 1, item);
        replay->limit_sizes[item->limit] = (uint32_t)LP_MAX(replay->limit_sizes[item->limit], held);
    }
    for (uint32_t i = 0; i < set->limit_keys.count; i++) {
        const uint32_t stated = set->limits[i].size;
        if (stated > 0)
            replay->limit_sizes[i] = replay->limit_sizes[i] > stated ? 0 : stated;
    }
}

static void find_free_times(struct lp_replay *replay)
{
    LP_AUTO(resources_done) struct resources resources = resources_new(replay->waits->set);
    for (size_t i = 0; i < resources.pool_count; i++)
        set_size(&resources.all[i], replay->pools[i].hosts);
    for (uint32_t i = 0; i < replay->waits->set->limit_keys.count; i++)
        set_size(limit_of(&resources, i), replay->limit_sizes[i]);
    for (struct lp_replay_item *item = replay->items; item < replay->items + replay->count;
         item++) {
        const int64_t by_ns = lp_replay_wanted_by(replay, item);
        item->host_free_ns = take(&resources.all[item->pool], item->slots, by_ns);
        item->limit_free_ns = take(limit_of(&resources, item->limit), 1, by_ns);
        give_back(&resources.all[item->pool], item->slots, item->recorded.finish_ns);
        give_back(limit_of(&resources, item->limit), 1, item->recorded.finish_ns);
    }
}

/* Keeps a suspected limit only if all that queued behind it started as soon as it had room, and
 * left hosts of their pool idle even then. A sample does not show which hosts were idle. */
static void judge_suspected_limits(struct lp_replay *replay, bool whole)
{
    const struct lp_task_set *set = replay->waits->set;
    LP_AUTO(resources_done) struct resources resources = resources_new(set);
    LP_AUTO(lp_freep)
    uint32_t *witnesses = lp_alloc_array(set->limit_keys.count, sizeof *witnesses);
    for (const struct lp_replay_item *item = replay->items; item < replay->items + replay->count;
         item++) {
        const uint64_t used = in_use_with(&resources.all[item->pool], item->slots, item);
        if (lp_replay_limited_ns(item) == 0 || !set->limits[item->limit].suspected)
            continue;
        witnesses[item->limit]++;
        if (used >= replay->pools[item->pool].hosts ||
            item->recorded.start_ns - item->limit_free_ns > LIMIT_HANDOVER_NS)
            replay->limit_sizes[item->limit] = 0;
    }
    for (uint32_t i = 0; i < set->limit_keys.count; i++)
        if (set->limits[i].suspected && (!whole || witnesses[i] < LIMIT_WITNESSES))
            replay->limit_sizes[i] = 0;
}

static void find_usual_lags(struct lp_replay *replay, const uint32_t *items, size_t count,
                            struct lp_replay_pool *pool)
{
    /* Delays fill it from the front, and hand-overs from the back. */
    LP_AUTO(lp_freep) double *lags_ns = lp_alloc_array(count, sizeof *lags_ns);
    size_t delays = 0, handovers = 0;
    for (size_t i = 0; i < count; i++) {
        const struct lp_replay_item *item = &replay->items[items[i]];
        const int64_t free_ns = LP_MAX(item->host_free_ns, item->limit_free_ns);
        if (free_ns <= item->recorded.ready_ns)
            lags_ns[delays++] = (double)lp_replay_wait_ns(item);
        else
            lags_ns[count - ++handovers] = (double)LP_MAX(item->recorded.start_ns - free_ns, 0);
    }
    const double most_ns = (double)(LP_REPLAY_END_NS >> 1);
    if (delays > 0)
        pool->delay_ns = (int64_t)fmin(lp_select_rank(lags_ns, delays, (delays - 1) / 2), most_ns);
    if (handovers > 0)
        pool->handover_ns = (int64_t)fmin(
            lp_select_rank(lags_ns + delays, handovers, (handovers - 1) / 2), most_ns);
}

static void explain_waits(const struct lp_replay *replay, const uint32_t *items, size_t count,
                          struct lp_replay_pool *pool)
{
    double work_s = 0, longest_s = 0;
    for (size_t i = 0; i < count; i++) {
        const struct lp_replay_item *item = &replay->items[items[i]];
        const int64_t allowed_ns = LP_MAX(item->recorded.ready_ns, item->limit_free_ns);
        const double queued_s =
            lp_task_seconds(LP_MAX(item->host_free_ns, allowed_ns) - allowed_ns);
        pool->wait_s += lp_task_seconds(lp_replay_wait_ns(item));
        pool->limited_s += lp_task_seconds(lp_replay_limited_ns(item));
        pool->queued_s += queued_s;
        longest_s = fmax(longest_s, queued_s);
        work_s += lp_task_seconds(lp_replay_run_ns(item));
    }
    pool->full |= pool->queued_s > FULL_PART_OF_WAITS * (pool->wait_s - pool->limited_s) &&
                  longest_s * (double)count > FULL_PART_OF_RUN * work_s;
}

static void fit_pools(struct lp_replay *replay, bool whole)
{
    const uint32_t pool_count = replay->waits->set->pools.count;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(replay->count, sizeof *keys);
    for (uint32_t i = 0; i < replay->count; i++)
        keys[i] = replay->items[i].junction ? LP_NO_NAME : replay->items[i].pool;
    LP_AUTO(lp_buckets_done)
    struct lp_buckets tasks = lp_buckets_of(keys, replay->count, pool_count);
    find_sizes(replay);
    if (replay->waits->set->limit_keys.count > 0) {
        find_free_times(replay);
        judge_suspected_limits(replay, whole);
    }
    for (uint32_t i = 0; !whole && i < pool_count; i++)
        if (!replay->pools[i].full)
            replay->pools[i].hosts = 0;
    find_free_times(replay);
    for (uint32_t i = 0; i < pool_count; i++)
        find_usual_lags(replay, lp_buckets_items(&tasks, i), lp_buckets_size(&tasks, i),
                        &replay->pools[i]);
    find_free_times(replay);
    for (uint32_t i = 0; i < pool_count; i++)
        explain_waits(replay, lp_buckets_items(&tasks, i), lp_buckets_size(&tasks, i),
                      &replay->pools[i]);
}

static void find_turnarounds(struct lp_replay *replay)
{
    LP_AUTO(lp_freep) int64_t *from_ns = lp_resize(NULL, replay->count, sizeof *from_ns);
    LP_AUTO(lp_freep) int64_t *to_ns = lp_resize(NULL, replay->count, sizeof *to_ns);
    for (uint32_t version = 0; version < replay->version_count; version++) {
        size_t count = 0;
        for (uint32_t i = 0; i < lp_buckets_size(&replay->members, version); i++) {
            const struct lp_replay_times *times =
                &replay->times[lp_buckets_items(&replay->members, version)[i]];
            count = lp_activity_add(from_ns, to_ns, count, times->scheduled_ns, times->finish_ns);
        }
        count = lp_activity_merge(from_ns, to_ns, count);
        replay->turnarounds_s[version] =
            lp_task_seconds(lp_activity_within(from_ns, to_ns, count, INT64_MIN, INT64_MAX));
    }
}

static void note_record(struct lp_replay *replay)
{
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(replay->count, sizeof *keys);
    for (uint32_t i = 0; i < replay->count; i++) {
        struct lp_replay_item *item = &replay->items[i];
        find_blocker(replay, item);
        item->follows = item->blocker != LP_NO_TASK &&
                        (item->recorded.ready_ns - item->cleared_ns <= TRIGGER_NS ||
                         replay->items[item->blocker].node == lp_replay_task(replay, i)->earlier);
        replay->times[i] = item->recorded;
        keys[i] = item->junction ? LP_NO_NAME : item->version;
    }
    replay->members = lp_buckets_of(keys, replay->count, replay->version_count);
    find_turnarounds(replay);
    for (uint32_t i = 0; i < replay->version_count; i++)
        if (lp_buckets_size(&replay->members, i) > 0 &&
            !replay->items[*lp_buckets_items(&replay->members, i)].untimed)
            replay->versions[i].recorded_s = replay->turnarounds_s[i];
}

void lp_replay_init(struct lp_replay *replay, const struct lp_task_waits *waits, const bool *chosen)
{
    const struct lp_task_set *set = waits->set;
    *replay = (struct lp_replay){
        .waits = waits,
        .pools = lp_alloc_array(set->pools.count, sizeof *replay->pools),
        .limit_sizes = lp_alloc_array(set->limit_keys.count, sizeof *replay->limit_sizes),
    };
    for (size_t i = 0; i < set->machine_count; i++)
        replay->pools[set->machines[i].pool] = (struct lp_replay_pool){
            .hosts = set->machines[i].cores, .full = true, .counts_cores = true};
    add_items(replay, chosen);
    replay->turnarounds_s = lp_alloc_array(replay->version_count, sizeof *replay->turnarounds_s);
    bool untimed = false;
    for (uint32_t i = 0; i < replay->count; i++)
        untimed |= replay->items[i].untimed;
    if (untimed)
        give_starts(replay);
    sort_items(replay);
    replay->times = lp_alloc_array(replay->count, sizeof *replay->times);
    note_record(replay);
    fit_pools(replay, !chosen);
}

void lp_replay_done(struct lp_replay *replay)
{
    free(replay->items);
    free(replay->needs);
    free(replay->pools);
    free(replay->limit_sizes);
    free(replay->versions);
    free(replay->turns);
    free(replay->times);
    free(replay->turnarounds_s);
    lp_buckets_done(&replay->members);
    *replay = (struct lp_replay){0};
}

int64_t *lp_replay_runs(const struct lp_replay *replay)
{
    int64_t *runs_ns = lp_resize(NULL, replay->count, sizeof *runs_ns);
    for (uint32_t i = 0; i < replay->count; i++)
        runs_ns[i] = lp_replay_run_ns(&replay->items[i]);
    return runs_ns;
}

void lp_replay_run(struct lp_replay *replay, const struct lp_replay_change *change)
{
    lp_replay_dispatch(replay, change);
    find_turnarounds(replay);
}
