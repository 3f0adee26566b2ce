#include "tasks/analysis/pool_history.h"

#include <math.h>

#include "tasks/analysis/capacity.h"
#include "tasks/analysis/failures.h"
#include "tasks/analysis/pools.h"

#define MAX_DRAWN_POOLS 100 /* The rest get no timeline. */
#define MAX_MOMENTS 4100    /* Two weeks by five minutes. */
#define FINE_POOLS 12       /* The worst get that many; the others fewer. */
#define FEWER_MOMENTS 300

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

void lp_study_pool_histories(const struct lp_task_study *study, const uint32_t *places,
                             struct lp_tasks *out)
{
    LP_AUTO(lp_buckets_done)
    struct lp_buckets tasks = lp_study_tasks_by_place(study, places, false);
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
