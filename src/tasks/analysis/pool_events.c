#include "tasks/analysis/pool_events.h"

#include <math.h>
#include <stdlib.h>

#include "stats/median.h"
#include "stats/student.h"
#include "tasks/analysis/clusters.h"
#include "tasks/analysis/pools.h"
#include "tasks/analysis/timeline.h"

/* Finds where a pool lacked hosts: pinned at a cap while its queue grew, or after a sudden loss. */

#define MAX_EVENTS 10 /* Of one kind in one pool. */

#define CAP_MINUTES 15
#define CAP_BAND 0.95 /* Each minute's peak is at least this part of the cap. */
#define CAP_BUSY 0.8  /* And its mean this part. */
#define CAP_GROWTH 5
#define CAP_STARTS 3

#define LOSS_MINUTES 3 /* Of the level before, and of the level after. */
#define LOSS_LONGEST_FALL 5
#define LOSS_PART 0.3
#define LOSS_TASKS 4
#define LOSS_DEVIATIONS 3 /* Of a count of events that come by chance. */
#define LOSS_SLOWER 4 /* A queue hardly moves if it would take this many usual waits to clear. */

struct events {
    struct lp_task_event *items;
    size_t count;
};

static int by_longest_queue(const void *left, const void *right)
{
    const struct lp_task_event *a = left;
    const struct lp_task_event *b = right;
    if (a->queue_peak != b->queue_peak)
        return a->queue_peak > b->queue_peak ? -1 : 1;
    return (a->from_s > b->from_s) - (a->from_s < b->from_s);
}

static void keep_worst(struct events *events, const char *pool, struct lp_tasks *out)
{
    if (events->count > 1)
        qsort(events->items, events->count, sizeof *events->items, by_longest_queue);
    for (size_t i = 0; i < LP_MIN(events->count, MAX_EVENTS); i++) {
        events->items[i].pool = lp_strdup(pool);
        *LP_APPEND(out->events, out->event_count) = events->items[i];
    }
    free(events->items);
}

/* The slot so many minutes after another; an empty one where nothing happened. */
static struct lp_task_slot slot_near(const struct lp_task_timeline *timeline, size_t index,
                                     int minutes)
{
    const int64_t number = timeline->slots[index].number + minutes;
    while (index > 0 && timeline->slots[index].number > number)
        index--;
    while (index + 1 < timeline->count && timeline->slots[index].number < number)
        index++;
    return timeline->slots[index].number == number ? timeline->slots[index]
                                                   : (struct lp_task_slot){.number = number};
}

static bool is_saturated(const struct lp_task_slot *slot)
{
    return slot->waiting >= 1 && slot->peak_running > 0 &&
           slot->running >= CAP_BUSY * slot->peak_running;
}

/* Where the level span that begins at `first` ends, and its highest count. */
static size_t end_of_plateau(const struct lp_task_timeline *timeline, size_t first,
                             uint32_t *out_cap)
{
    const struct lp_task_slot *slots = timeline->slots;
    uint32_t low = slots[first].peak_running;
    size_t end = first + 1;
    for (*out_cap = low; end < timeline->count; end++) {
        uint32_t high = LP_MAX(*out_cap, slots[end].peak_running);
        low = LP_MIN(low, slots[end].peak_running);
        if (slots[end].number != slots[end - 1].number + 1 || !is_saturated(&slots[end]) ||
            low < CAP_BAND * high)
            break;
        *out_cap = high;
    }
    return end;
}

static void add_cap_event(const struct lp_task_timeline *timeline, size_t first, size_t end,
                          uint32_t cap, struct events *events)
{
    struct lp_task_event event =
        lp_task_timeline_event(LP_EVENT_HOST_CAP, timeline, first, end - 1);
    event.running = cap;
    event.queue_from = event.queue_peak = timeline->slots[first].waiting;
    for (int back = 1; back <= CAP_MINUTES; back++) {
        const struct lp_task_slot before = slot_near(timeline, first, -back);
        if (before.peak_running * (1 - LOSS_PART) > cap)
            return; /* It has just had many more hosts: this is a loss, not a cap. */
        event.queue_from = fmin(event.queue_from, before.waiting);
    }
    uint64_t starts = 0;
    for (size_t i = first; i < end; i++) {
        event.queue_peak = fmax(event.queue_peak, timeline->slots[i].waiting);
        starts += i > first ? timeline->slots[i].started : 0;
    }
    if (starts >= CAP_STARTS && event.queue_peak - event.queue_from >= fmax(CAP_GROWTH, cap / 4.0))
        *LP_APPEND(events->items, events->count) = event;
}

static void find_caps(const struct lp_task_timeline *timeline, const char *pool,
                      struct lp_tasks *out)
{
    struct events events = {0};
    for (size_t first = 0; first < timeline->count;) {
        uint32_t cap = 0;
        size_t end = is_saturated(&timeline->slots[first]) ? end_of_plateau(timeline, first, &cap)
                                                           : first + 1;
        if (end - first >= CAP_MINUTES)
            add_cap_event(timeline, first, end, cap, &events);
        first = end - first >= CAP_MINUTES ? end : first + 1;
    }
    keep_worst(&events, pool, out);
}

/* The median of the minutes' mean waits. */
static double usual_wait_s(const struct lp_task_timeline *timeline)
{
    LP_AUTO(lp_freep) double *waits_s = lp_alloc_array(timeline->count, sizeof *waits_s);
    size_t count = 0;
    for (size_t i = 0; i < timeline->count; i++)
        if (timeline->slots[i].waits > 0)
            waits_s[count++] = timeline->slots[i].wait_sum_s / timeline->slots[i].waits;
    return count > 0 ? lp_select_rank(waits_s, count, (count - 1) / 2) : INFINITY;
}

/* Whether the count fell after slot `last`, within `fall` minutes, and stayed down under a queue
 * that the freed hosts would have served: one that was there all along, or that hardly moves. */
static bool is_capacity_loss(const struct lp_task_timeline *timeline, size_t last, int fall,
                             double usual_s, struct lp_task_event *event)
{
    const double backlog = timeline->slots[last].waiting;
    double before = INFINITY;
    double after = 0;
    double queue = 0;
    double least_queue = backlog;
    double starts = 0;
    for (int i = 0; i < LOSS_MINUTES; i++) {
        const struct lp_task_slot later = slot_near(timeline, last, 1 + fall + i);
        if (later.waiting < 1)
            return false;
        before = fmin(before, slot_near(timeline, last, -i).running);
        after = fmax(after, later.running);
        queue = fmax(queue, later.waiting);
        least_queue = fmin(least_queue, later.waiting);
        starts += later.started;
    }
    const double lost = before - after;
    /* The hosts that are left may take a few minutes to fill, so the queue can come later. */
    const bool abrupt = slot_near(timeline, last, 2).running <= (1 - LOSS_PART) * before;
    const bool stalled =
        abrupt && queue >= lost / 4 && queue * 60 * LOSS_MINUTES > LOSS_SLOWER * usual_s * starts;
    if (lost < LOSS_PART * before || lost < LOSS_TASKS || lost < 2 * sqrt(before) ||
        !(stalled || least_queue >= lost / 2))
        return false;
    *event = lp_task_timeline_event(LP_EVENT_CAPACITY_LOSS, timeline, last, last);
    event->from_s = event->to_s;
    event->to_s += 60.0 * fall;
    event->running = before;
    event->running_after = after;
    event->queue_from = backlog;
    event->queue_peak = queue;
    return true;
}

/* The starts in a minute in which there is a queue. */
static double usual_starts(const struct lp_task_timeline *timeline)
{
    double starts = 0;
    double minutes = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        starts += timeline->slots[i].waiting >= 1 ? timeline->slots[i].started : 0;
        minutes += timeline->slots[i].waiting >= 1;
    }
    return starts / fmax(minutes, 1);
}

/* A few tasks often end together by chance. So a small fall counts only if it lasts, under a queue,
 * until more starts are missing than chance explains. */
static bool is_beyond_chance(const struct lp_task_timeline *timeline, size_t last, int fall,
                             double starts_a_minute, const struct lp_task_event *event)
{
    if (event->running - event->running_after >= LOSS_DEVIATIONS * sqrt(event->running))
        return true;
    double expected = 0;
    double seen = 0;
    int64_t minute = timeline->slots[last].number + fall + 1;
    for (size_t i = last; i < timeline->count; i++) {
        const struct lp_task_slot *slot = &timeline->slots[i];
        if (slot->number < minute)
            continue;
        if (slot->number > minute++ || slot->waiting < 1 ||
            slot->running > (1 - LOSS_PART) * event->running)
            break;
        expected += starts_a_minute;
        seen += slot->started;
        if (expected - seen > LOSS_DEVIATIONS * sqrt(expected))
            return true;
    }
    return false;
}

static void find_losses(const struct lp_task_timeline *timeline, const char *pool,
                        struct lp_tasks *out)
{
    const double usual_s = usual_wait_s(timeline);
    const double starts_a_minute = usual_starts(timeline);
    struct events events = {0};
    for (size_t i = 0; i + 1 < timeline->count; i++) {
        /* A fall is dated by its first minute. */
        const double level = timeline->slots[i].running;
        if (level < LOSS_TASKS || timeline->slots[i + 1].running > level * CAP_BAND)
            continue;
        struct lp_task_event event;
        for (int fall = 1; fall <= LOSS_LONGEST_FALL; fall++) {
            if (is_capacity_loss(timeline, i, fall, usual_s, &event) &&
                is_beyond_chance(timeline, i, fall, starts_a_minute, &event)) {
                *LP_APPEND(events.items, events.count) = event;
                i += (size_t)fall + LOSS_MINUTES;
                break;
            }
        }
    }
    keep_worst(&events, pool, out);
}

/* Adds the worst few of each kind; nothing unless the timeline is by the minute. */
static void find_capacity_events(const struct lp_task_timeline *timeline, const char *pool,
                                 struct lp_tasks *out)
{
    if (timeline->interval_ns != LP_MINUTE_NS)
        return;
    find_caps(timeline, pool, out);
    find_losses(timeline, pool, out);
}

/* Finds failures that rise with the number of tasks running. */

#define LOAD_SPLITS 20
#define LOAD_SLOTS 4 /* On each side of a split. */
#define LOAD_FAILURES 10
#define LOAD_RATIO 1.5
#define LOAD_RISE 0.01
#define LOAD_P_VALUE 0.001

/* The chance of so large a rise from the first `split` clusters to the rest; 1 for a small one. */
static double split_p_value(const struct lp_cluster *clusters, size_t count, size_t split,
                            double *out_t, struct lp_task_event *event)
{
    struct lp_cluster_mean below = lp_cluster_mean_of(clusters, split);
    struct lp_cluster_mean above = lp_cluster_mean_of(clusters + split, count - split);
    if (above.mean * above.count < LOAD_FAILURES || above.mean < LOAD_RATIO * below.mean ||
        above.mean < below.mean + LOAD_RISE)
        return 1;
    /* Slots that happen to agree cannot be surer than independent tasks would be. */
    const double share =
        (below.mean * below.count + above.mean * above.count) / (below.count + above.count);
    below.variance = fmax(below.variance, share * (1 - share) / below.count);
    above.variance = fmax(above.variance, share * (1 - share) / above.count);
    event->failure_share_below = below.mean;
    event->failure_share_above = above.mean;
    *out_t = (above.mean - below.mean) / sqrt(below.variance + above.variance);
    return lp_student_cdf(-*out_t, lp_cluster_freedom(below, above));
}

/* `pool` is NULL for all together. `searches` is how many timelines are searched, each of which
 * is another chance of a false alarm. */
static void find_failures_under_load(const struct lp_task_timeline *timeline, const char *pool,
                                     size_t searches, struct lp_tasks *out)
{
    LP_AUTO(lp_task_timeline_done)
    struct lp_task_timeline coarse = lp_task_timeline_coarsen(timeline, 5 * LP_MINUTE_NS);
    LP_AUTO(lp_freep) int64_t *loads = lp_alloc_array(coarse.count, sizeof *loads);
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(coarse.count, sizeof *order);
    size_t count = 0;
    for (uint32_t i = 0; i < coarse.count; i++) {
        loads[count] = llround(coarse.slots[i].running);
        order[count] = i;
        count += coarse.slots[i].started > 0;
    }
    lp_sort_times(loads, order, count);
    LP_AUTO(lp_freep) struct lp_cluster *clusters = lp_alloc_array(count, sizeof *clusters);
    for (size_t i = 0; i < count; i++)
        clusters[i] =
            (struct lp_cluster){coarse.slots[order[i]].failed, coarse.slots[order[i]].started};

    struct lp_task_event best = {0};
    double best_t = 0;
    for (size_t i = 1; i < LOAD_SPLITS; i++) {
        size_t split = LP_MAX(count * i / LOAD_SPLITS, LOAD_SLOTS);
        while (split < count && loads[split] == loads[split - 1])
            split++;
        if (split + LOAD_SLOTS > count)
            break;
        struct lp_task_event event =
            lp_task_timeline_event(LP_EVENT_FAILURES_UNDER_LOAD, &coarse, 0, coarse.count - 1);
        double t = 0;
        event.p_value =
            split_p_value(clusters, count, split, &t, &event) * LOAD_SPLITS * (double)searches;
        event.running = (double)loads[split];
        if (event.p_value < LOAD_P_VALUE && t > best_t) {
            best = event;
            best_t = t;
        }
    }
    if (best_t == 0)
        return;
    best.pool = lp_strdup(pool);
    *LP_APPEND(out->events, out->event_count) = best;
}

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

static struct lp_task_timeline timeline_of(const struct lp_task_waits *waits, const uint32_t *tasks,
                                           size_t count)
{
    LP_AUTO(lp_occupancy_done) struct lp_occupancy occupancy;
    lp_occupancy_init(&occupancy, waits, tasks, count);
    return lp_task_timeline_of(&occupancy, waits);
}

static void add_pool_timeline(const struct lp_task_waits *waits, struct lp_task_timeline *timeline,
                              uint32_t rank, struct lp_tasks *out)
{
    struct lp_task_pool *pool = &out->pools[rank];
    if (rank < MAX_DRAWN_POOLS)
        add_moments(timeline, waits->query->interval_ns,
                    rank < FINE_POOLS ? MAX_MOMENTS : FEWER_MOMENTS, out, pool);
    clip(timeline, out);
    for (size_t i = 0; i < timeline->count; i++)
        pool->peak_running = fmax(pool->peak_running, timeline->slots[i].peak_running);
    find_capacity_events(timeline, pool->all.name, out);
    find_failures_under_load(timeline, pool->all.name, out->pool_count, out);
}

void lp_tasks_add_timelines(const struct lp_task_waits *waits, const uint32_t *ranks,
                            struct lp_tasks *out)
{
    LP_AUTO(lp_buckets_done)
    struct lp_buckets tasks = lp_tasks_by_pool_rank(waits, ranks);
    /* The drawn pools are summed, and the many others are counted as one. */
    const uint32_t rest = tasks.start[MAX_DRAWN_POOLS];
    LP_AUTO(lp_task_timeline_done)
    struct lp_task_timeline all =
        timeline_of(waits, tasks.items + rest, tasks.start[LP_MAX_POOLS + 1] - rest);
    for (uint32_t rank = 0; rank < out->pool_count; rank++) {
        LP_AUTO(lp_task_timeline_done)
        struct lp_task_timeline timeline =
            timeline_of(waits, lp_buckets_items(&tasks, rank), lp_buckets_size(&tasks, rank));
        if (rank < MAX_DRAWN_POOLS)
            lp_task_timeline_add(&all, &timeline);
        add_pool_timeline(waits, &timeline, rank, out);
    }
    add_moments(&all, waits->query->interval_ns, MAX_MOMENTS, out, &out->overall);
    clip(&all, out);
    if (out->pool_total > 1)
        find_failures_under_load(&all, NULL, 1, out);
    else
        out->overall.peak_running = out->pools[0].peak_running;
}
