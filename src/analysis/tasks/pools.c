#include "analysis/tasks/pools.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/tasks/capacity.h"
#include "analysis/tasks/classes.h"
#include "analysis/tasks/failures.h"

#define MAX_DRAWN_POOLS 100 /* The rest get no timeline. */
#define MAX_MOMENTS 4100    /* Two weeks by five minutes. */
#define FINE_POOLS 12       /* The worst get that many; the others fewer. */
#define FEWER_MOMENTS 300

/* A bin holds the waits above its lower edge and up to the next, as thresholds do. */
static const int64_t bin_edges_s[] = {0,    1,     2,     5,     10,    20,    30,
                                      60,   120,   300,   600,   1200,  1800,  3600,
                                      7200, 14400, 28800, 57600, 86400, 172800};

static size_t bin_of(int64_t wait_ns)
{
    size_t bin = 0;
    for (size_t step = 16; step > 0; step /= 2)
        if (bin + step < LP_COUNT(bin_edges_s))
            bin += step * (wait_ns > bin_edges_s[bin + step] * LP_SECOND_NS);
    return bin;
}

static void count_bins(const struct lp_task_study *study, const uint32_t *tasks, size_t count,
                       struct lp_task_pool *pool)
{
    for (size_t i = 0; i < count; i++) {
        const struct lp_task *task = &study->set->tasks[tasks[i]];
        lp_study_look_ahead(study, tasks, i, count);
        if (task->flags & LP_TASK_UNQUEUED)
            continue;
        size_t naive = bin_of(task->start_ns - task->scheduled_ns);
        pool->bins[bin_of(lp_study_wait_ns(study, tasks[i]))].tasks++;
        pool->bins[naive].naive_tasks++;
        pool->bin_count = LP_MAX(pool->bin_count, naive + 1);
    }
}

static void describe(const struct lp_task_study *study, const uint32_t *tasks, size_t count,
                     const char *name, struct lp_task_pool *pool)
{
    pool->all.name = lp_strdup(name);
    pool->never_started_max_s = pool->interval_s = pool->peak_running = NAN;
    lp_study_describe_class(study, tasks, count, &pool->all);
    pool->bins = lp_alloc_array(LP_COUNT(bin_edges_s), sizeof *pool->bins);
}

static void add_bins(struct lp_task_pool *sum, const struct lp_task_pool *part)
{
    sum->bin_count = LP_MAX(sum->bin_count, part->bin_count);
    for (size_t i = 0; i < part->bin_count; i++) {
        sum->bins[i].tasks += part->bins[i].tasks;
        sum->bins[i].naive_tasks += part->bins[i].naive_tasks;
    }
}

static void set_bin_edges(struct lp_task_pool *pool)
{
    for (size_t i = 0; i < pool->bin_count; i++) {
        pool->bins[i].from_s = (double)bin_edges_s[i];
        pool->bins[i].to_s =
            i + 1 < LP_COUNT(bin_edges_s) ? (double)bin_edges_s[i + 1] : pool->all.naive_wait.max;
    }
}

/* Drops what lies outside the time that the selected tasks cover. */
static void clip(struct lp_task_timeline *timeline, const struct lp_tasks *out)
{
    const double interval_s = lp_task_seconds(timeline->interval_ns);
    size_t kept = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        double at_s = (double)timeline->slots[i].number * interval_s;
        if (at_s + interval_s > out->from_s && at_s <= out->to_s)
            timeline->slots[kept++] = timeline->slots[i];
    }
    timeline->count = kept;
}

static void add_moments(const struct lp_task_timeline *timeline, int64_t interval_ns, size_t limit,
                        const struct lp_tasks *out, struct lp_task_pool *pool)
{
    LP_AUTO(lp_task_timeline_done) struct lp_task_timeline coarse = {0};
    do {
        lp_task_timeline_done(&coarse);
        coarse = lp_task_timeline_coarsen(timeline, interval_ns);
        clip(&coarse, out);
        interval_ns = lp_task_timeline_longer_interval(coarse.interval_ns);
    } while (coarse.count > limit);
    pool->interval_s = lp_task_seconds(coarse.interval_ns);
    pool->moments = lp_alloc_array(coarse.count, sizeof *pool->moments);
    for (size_t i = 0; i < coarse.count; i++) {
        const struct lp_task_slot *slot = &coarse.slots[i];
        pool->moments[pool->moment_count++] = (struct lp_pool_moment){
            .at_s = (double)slot->number * pool->interval_s,
            .mean_wait_s =
                slot->waits > 0 ? round(slot->wait_sum_s / slot->waits * 1e6) / 1e6 : NAN,
            .max_wait_s = slot->waits > 0 ? slot->max_wait_s : NAN,
            .waiting = round(slot->waiting * 1e3) / 1e3,
            .running = round(slot->running * 1e3) / 1e3,
        };
    }
}

static struct lp_task_timeline timeline_of(const struct lp_task_study *study, const uint32_t *tasks,
                                           size_t count)
{
    LP_AUTO(lp_occupancy_done) struct lp_occupancy occupancy;
    lp_occupancy_init(&occupancy, study, tasks, count);
    return lp_task_timeline_of(&occupancy, study);
}

struct lp_buckets lp_study_pool_tasks(const struct lp_task_study *study)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = lp_task_is_timed(&set->tasks[i]) ? set->tasks[i].pool : LP_NO_NAME;
    return lp_buckets_of(keys, set->count, set->pools.count);
}

static void count_never_started(const struct lp_task *task, struct lp_task_pool *pool)
{
    pool->never_started++;
    pool->never_started_max_s =
        fmax(pool->never_started_max_s, lp_task_seconds(task->finish_ns - task->scheduled_ns));
}

static void add_never_started(const struct lp_task_set *set,
                              const struct lp_task_selection *selection, const uint32_t *places,
                              struct lp_tasks *out)
{
    for (const struct lp_task *task = set->tasks; task < set->tasks + set->count; task++) {
        if (!(task->flags & LP_TASK_ABANDONED) || lp_task_selection_refusal(selection, task))
            continue;
        count_never_started(task, &out->overall);
        if (places[task->pool] < LP_MAX_POOLS)
            count_never_started(task, &out->pools[places[task->pool]]);
    }
}

uint32_t *lp_study_rank_pools(const struct lp_task_study *study, struct lp_tasks *out)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = study->selected[i] ? set->tasks[i].pool : LP_NO_NAME;
    size_t count = 0;
    LP_AUTO(lp_freep)
    uint32_t *ranked = lp_study_rank_classes(study, keys, set->pools.count, &count);
    uint32_t *places = lp_alloc_array(set->pools.count, sizeof *places);
    memset(places, 0xff, set->pools.count * sizeof *places);
    for (uint32_t i = 0; i < count; i++)
        places[ranked[i]] = LP_MIN(i, LP_MAX_POOLS);
    out->pool_total = count;
    out->pool_count = LP_MIN(count, LP_MAX_POOLS);
    out->pools = lp_alloc_array(out->pool_count, sizeof *out->pools);
    return places;
}

/* By their pool's place. */
static struct lp_buckets tasks_by_place(const struct lp_task_study *study, const uint32_t *places,
                                        bool only_selected)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = study->selected[i] || !only_selected ? places[set->tasks[i].pool] : LP_NO_NAME;
    return lp_buckets_of(keys, set->count, LP_MAX_POOLS + 1);
}

static void add_waits(const struct lp_task_study *study, const uint32_t *places,
                      struct lp_tasks *out)
{
    LP_AUTO(lp_buckets_done)
    struct lp_buckets tasks = tasks_by_place(study, places, true);
    describe(study, tasks.items, out->used, "all", &out->overall);
    for (uint32_t key = 0; key < study->set->pools.count; key++) {
        const uint32_t place = places[key];
        if (place >= LP_MAX_POOLS)
            continue;
        struct lp_task_pool *pool = &out->pools[place];
        const uint32_t *own = lp_buckets_items(&tasks, place);
        const size_t count = lp_buckets_size(&tasks, place);
        describe(study, own, count, lp_task_name_in(&study->set->pools, key), pool);
        count_bins(study, own, count, pool);
        set_bin_edges(pool);
        add_bins(&out->overall, pool);
    }
    count_bins(study, lp_buckets_items(&tasks, LP_MAX_POOLS), lp_buckets_size(&tasks, LP_MAX_POOLS),
               &out->overall);
    set_bin_edges(&out->overall);
}

static void follow_pool(const struct lp_task_study *study, struct lp_task_timeline *timeline,
                        uint32_t place, struct lp_tasks *out)
{
    struct lp_task_pool *pool = &out->pools[place];
    if (place < MAX_DRAWN_POOLS)
        add_moments(timeline, study->query->interval_ns,
                    place < FINE_POOLS ? MAX_MOMENTS : FEWER_MOMENTS, out, pool);
    clip(timeline, out);
    for (size_t i = 0; i < timeline->count; i++)
        pool->peak_running = fmax(pool->peak_running, timeline->slots[i].peak_running);
    lp_find_capacity_events(timeline, pool->all.name, out);
    lp_find_failures_under_load(timeline, pool->all.name, out->pool_count, out);
}

static void add_timelines(const struct lp_task_study *study, const uint32_t *places,
                          struct lp_tasks *out)
{
    LP_AUTO(lp_buckets_done) struct lp_buckets tasks = tasks_by_place(study, places, false);
    /* The drawn pools are summed, and the many others followed as one. */
    const uint32_t rest = tasks.start[MAX_DRAWN_POOLS];
    LP_AUTO(lp_task_timeline_done)
    struct lp_task_timeline all =
        timeline_of(study, tasks.items + rest, tasks.start[LP_MAX_POOLS + 1] - rest);
    for (uint32_t place = 0; place < out->pool_count; place++) {
        LP_AUTO(lp_task_timeline_done)
        struct lp_task_timeline timeline =
            timeline_of(study, lp_buckets_items(&tasks, place), lp_buckets_size(&tasks, place));
        if (place < MAX_DRAWN_POOLS)
            lp_task_timeline_add(&all, &timeline);
        follow_pool(study, &timeline, place, out);
    }
    add_moments(&all, study->query->interval_ns, MAX_MOMENTS, out, &out->overall);
    clip(&all, out);
    if (out->pool_total > 1)
        lp_find_failures_under_load(&all, NULL, 1, out);
    else
        out->overall.peak_running = out->pools[0].peak_running;
}

void lp_study_pools(const struct lp_task_study *study, const struct lp_task_selection *selection,
                    const uint32_t *places, struct lp_tasks *out)
{
    add_waits(study, places, out);
    add_timelines(study, places, out);
    add_never_started(study->set, selection, places, out);
}

void lp_study_add_held_up(const struct lp_task_study *study, const uint32_t *places,
                          struct lp_tasks *out)
{
    for (uint32_t key = 0; key < study->set->pools.count; key++) {
        if (places[key] != LP_NO_NAME)
            out->overall.held_up_s += study->held_up_s[key];
        if (places[key] < LP_MAX_POOLS)
            out->pools[places[key]].held_up_s = study->held_up_s[key];
    }
}
