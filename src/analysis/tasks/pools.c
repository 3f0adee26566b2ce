#include "analysis/tasks/pools.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/tasks/classes.h"
#include "analysis/tasks/events.h"

#define MAX_POOLS 1000
#define MAX_DRAWN_POOLS 100
#define MAX_MOMENTS 4100 /* Two weeks by five minutes. */
#define FINE_POOLS 12    /* The worst get that many; the others fewer. */
#define FEWER_MOMENTS 300

/* A bin holds the waits above its lower edge and up to the next, as thresholds do. */
static const int64_t bin_edges_s[] = {0,    1,     2,     5,     10,    20,    30,
                                      60,   120,   300,   600,   1200,  1800,  3600,
                                      7200, 14400, 28800, 57600, 86400, 172800};

static size_t bin_of(int64_t wait_ns)
{
    size_t bin = 0;
    for (size_t step = 16; step > 0; step /= 2)
        if (bin + step < LP_COUNT(bin_edges_s) && wait_ns > bin_edges_s[bin + step] * LP_SECOND_NS)
            bin += step;
    return bin;
}

static void add_bins(const struct lp_task_study *study, const uint32_t *tasks, size_t count,
                     struct lp_task_pool *pool)
{
    pool->bins = lp_alloc_array(LP_COUNT(bin_edges_s), sizeof *pool->bins);
    for (size_t i = 0; i < count; i++) {
        const struct lp_task *task = &study->set->tasks[tasks[i]];
        if (task->flags & LP_TASK_UNQUEUED)
            continue;
        size_t naive = bin_of(task->start_ns - task->scheduled_ns);
        pool->bins[bin_of(lp_study_wait_ns(study, tasks[i]))].tasks++;
        pool->bins[naive].naive_tasks++;
        pool->bin_count = LP_MAX(pool->bin_count, naive + 1);
    }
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
            .mean_wait_s = slot->waits > 0 ? slot->wait_sum_s / slot->waits : NAN,
            .max_wait_s = slot->waits > 0 ? slot->max_wait_s : NAN,
            .waiting = round(slot->waiting * 1e3) / 1e3,
            .running = round(slot->running * 1e3) / 1e3,
        };
    }
}

/* Gives the clipped timeline by the minute. With a limit of 0 the pool gets no moments. */
static struct lp_task_timeline follow(const struct lp_task_study *study, const uint32_t *tasks,
                                      size_t count, size_t limit, const struct lp_tasks *out,
                                      struct lp_task_pool *pool)
{
    LP_AUTO(lp_occupancy_done) struct lp_occupancy occupancy;
    lp_occupancy_init(&occupancy, study, tasks, count);
    struct lp_task_timeline timeline = lp_task_timeline_of(&occupancy, study);
    pool->interval_s = NAN;
    if (limit > 0)
        add_moments(&timeline, study->query->interval_ns, limit, out, pool);
    clip(&timeline, out);
    for (size_t i = 0; i < timeline.count; i++)
        pool->peak_running = LP_MAX(pool->peak_running, timeline.slots[i].peak_running);
    return timeline;
}

struct lp_buckets lp_study_pool_tasks(const struct lp_task_study *study)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = lp_task_is_timed(&set->tasks[i]) ? set->tasks[i].pool : LP_NO_NAME;
    return lp_buckets_of(keys, set->count, set->pools.count);
}

/* True if failures rise with the load on all pools together. */
static bool add_overall(const struct lp_task_study *study, const int32_t *places,
                        struct lp_tasks *out)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *tasks = lp_alloc_array(set->count, sizeof *tasks);
    size_t count = 0;
    for (uint32_t i = 0; i < set->count; i++)
        if (study->marks[i] & LP_MARK_SELECTED)
            tasks[count++] = i;
    out->overall.all.name = lp_strdup("all");
    lp_study_describe_class(study, tasks, count, &out->overall.all);
    add_bins(study, tasks, count, &out->overall);
    for (uint32_t i = 0; i < set->pools.count; i++)
        out->overall.held_up_s += places[i] >= 0 ? study->held_up_s[i] : 0;

    count = 0;
    for (uint32_t i = 0; i < set->count; i++)
        if (places[set->tasks[i].pool] >= 0)
            tasks[count++] = i;
    LP_AUTO(lp_task_timeline_done)
    struct lp_task_timeline timeline = follow(study, tasks, count, MAX_MOMENTS, out, &out->overall);
    return out->pool_total > 1 && lp_find_failures_under_load(&timeline, NULL, 1, out);
}

static void count_never_started(const struct lp_task *task, struct lp_task_pool *pool)
{
    pool->never_started++;
    pool->never_started_max_s =
        fmax(pool->never_started_max_s, lp_task_seconds(task->finish_ns - task->scheduled_ns));
}

static void add_never_started(const struct lp_task_set *set,
                              const struct lp_task_selection *selection, const int32_t *places,
                              struct lp_tasks *out)
{
    out->overall.never_started_max_s = NAN;
    for (size_t i = 0; i < out->pool_count; i++)
        out->pools[i].never_started_max_s = NAN;
    for (const struct lp_task *task = set->tasks; task < set->tasks + set->count; task++) {
        if (!(task->flags & LP_TASK_ABANDONED) || lp_task_selection_refusal(selection, task))
            continue;
        count_never_started(task, &out->overall);
        if (places[task->pool] >= 0)
            count_never_started(task, &out->pools[places[task->pool]]);
    }
}

int32_t *lp_study_pools(const struct lp_task_study *study,
                        const struct lp_task_selection *selection, struct lp_tasks *out)
{
    const struct lp_task_set *set = study->set;
    LP_AUTO(lp_freep) uint32_t *keys = lp_alloc_array(set->count, sizeof *keys);
    for (uint32_t i = 0; i < set->count; i++)
        keys[i] = study->marks[i] & LP_MARK_SELECTED ? set->tasks[i].pool : LP_NO_NAME;
    size_t count = 0;
    LP_AUTO(lp_freep)
    uint32_t *ranked = lp_study_rank_classes(study, keys, set->pools.count, &count);
    int32_t *places = lp_alloc_array(set->pools.count, sizeof *places);
    memset(places, 0xff, set->pools.count * sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[ranked[i]] = (int32_t)i;
    out->pool_total = count;
    const bool all_fail = add_overall(study, places, out);
    for (size_t i = MAX_POOLS; i < count; i++)
        places[ranked[i]] = -1;

    LP_AUTO(lp_buckets_done)
    struct lp_buckets selected = lp_buckets_of(keys, set->count, set->pools.count);
    LP_AUTO(lp_buckets_done) struct lp_buckets timed = lp_study_pool_tasks(study);
    for (size_t i = 0; i < LP_MIN(count, MAX_POOLS); i++) {
        const uint32_t key = ranked[i];
        struct lp_task_pool *pool = LP_APPEND(out->pools, out->pool_count);
        pool->all.name = lp_strdup(lp_task_name_in(&set->pools, key));
        pool->held_up_s = study->held_up_s[key];
        const uint32_t *tasks = lp_buckets_items(&selected, key);
        lp_study_describe_class(study, tasks, lp_buckets_size(&selected, key), &pool->all);
        add_bins(study, tasks, lp_buckets_size(&selected, key), pool);
        size_t limit = i < FINE_POOLS ? MAX_MOMENTS : FEWER_MOMENTS;
        LP_AUTO(lp_task_timeline_done)
        struct lp_task_timeline timeline =
            follow(study, lp_buckets_items(&timed, key), lp_buckets_size(&timed, key),
                   i < MAX_DRAWN_POOLS ? limit : 0, out, pool);
        lp_find_capacity_events(&timeline, pool->all.name, out);
        if (!all_fail)
            lp_find_failures_under_load(&timeline, pool->all.name, count, out);
    }
    add_never_started(set, selection, places, out);
    return places;
}
