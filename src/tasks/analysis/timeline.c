#include "tasks/analysis/timeline.h"

#include <math.h>
#include <stdlib.h>

void lp_occupancy_init(struct lp_occupancy *occupancy, const struct lp_task_waits *waits,
                       const uint32_t *tasks, size_t count)
{
    *occupancy = (struct lp_occupancy){
        .ready_ns = lp_resize(NULL, count, sizeof(int64_t)),
        .start_ns = lp_resize(NULL, count, sizeof(int64_t)),
        .finish_ns = lp_resize(NULL, count, sizeof(int64_t)),
        .starters = lp_resize(NULL, count, sizeof(uint32_t)),
    };
    for (size_t i = 0; i < count; i++) {
        const struct lp_task *task = &waits->set->tasks[tasks[i]];
        lp_task_prefetch(waits, tasks, i, count);
        if (!lp_task_is_timed(task))
            continue;
        occupancy->ready_ns[occupancy->count] = waits->ready_ns[tasks[i]];
        occupancy->start_ns[occupancy->count] = task->start_ns;
        occupancy->finish_ns[occupancy->count] = task->finish_ns;
        occupancy->starters[occupancy->count++] = tasks[i];
    }
    lp_sort_times(occupancy->ready_ns, NULL, occupancy->count);
    lp_sort_times(occupancy->start_ns, occupancy->starters, occupancy->count);
    lp_sort_times(occupancy->finish_ns, NULL, occupancy->count);
}

void lp_occupancy_done(struct lp_occupancy *occupancy)
{
    free(occupancy->ready_ns);
    free(occupancy->start_ns);
    free(occupancy->finish_ns);
    free(occupancy->starters);
    *occupancy = (struct lp_occupancy){0};
}

static inline int64_t next_change_ns(const struct lp_occupancy *occupancy,
                                     const struct lp_occupancy_step *step)
{
    int64_t at_ns = occupancy->finish_ns[step->finished];
    if (step->started < occupancy->count)
        at_ns = LP_MIN(at_ns, occupancy->start_ns[step->started]);
    if (step->readied < occupancy->count)
        at_ns = LP_MIN(at_ns, occupancy->ready_ns[step->readied]);
    return at_ns;
}

static inline size_t count_by(const int64_t *times_ns, size_t from, size_t count, int64_t by_ns)
{
    while (from < count && times_ns[from] <= by_ns)
        from++;
    return from;
}

bool lp_occupancy_next(const struct lp_occupancy *occupancy, struct lp_occupancy_step *step)
{
    const size_t count = occupancy->count;
    if (step->finished == count)
        return false;
    step->from_ns = step->readied > 0 ? step->to_ns : next_change_ns(occupancy, step);
    step->readied = count_by(occupancy->ready_ns, step->readied, count, step->from_ns);
    step->started = count_by(occupancy->start_ns, step->started, count, step->from_ns);
    step->finished = count_by(occupancy->finish_ns, step->finished, count, step->from_ns);
    step->waiting = step->readied - step->started;
    step->running = step->started - step->finished;
    step->to_ns = step->finished < count ? next_change_ns(occupancy, step) : step->from_ns;
    return true;
}

#define LEAST_SLOTS 4096
#define SLOTS_PER_TASK 60
#define MOST_SLOTS 250000

static int64_t floor_divide(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

static struct lp_task_slot *slot_numbered(struct lp_task_timeline *timeline, int64_t number)
{
    if (timeline->count == 0 || timeline->slots[timeline->count - 1].number != number)
        LP_APPEND(timeline->slots, timeline->count)->number = number;
    return &timeline->slots[timeline->count - 1];
}

static inline struct lp_task_slot *slot_at(struct lp_task_timeline *timeline, int64_t at_ns)
{
    struct lp_task_slot *last = timeline->count > 0 ? &timeline->slots[timeline->count - 1] : NULL;
    if (last && at_ns - last->number * timeline->interval_ns < timeline->interval_ns)
        return last;
    return slot_numbered(timeline, floor_divide(at_ns, timeline->interval_ns));
}

static void add_start(struct lp_task_slot *slot, const struct lp_task_waits *waits, uint32_t task)
{
    slot->started++;
    slot->failed += !!(waits->set->tasks[task].flags & LP_TASK_FAILED);
    if (!lp_task_has_wait(waits, task))
        return;
    double wait_s = lp_task_seconds(lp_task_wait_ns(waits, task));
    slot->waits++;
    slot->wait_sum_s += wait_s;
    slot->max_wait_s = LP_MAX(slot->max_wait_s, wait_s);
}

/* False if it takes more slots than the limit. */
static bool fill(struct lp_task_timeline *timeline, const struct lp_occupancy *occupancy,
                 const struct lp_task_waits *waits, size_t limit)
{
    const double per_ns = 1 / (double)timeline->interval_ns;
    size_t started = 0;
    for (struct lp_occupancy_step step = {0}; lp_occupancy_next(occupancy, &step);) {
        for (; started < step.started; started++) {
            lp_task_prefetch(waits, occupancy->starters, started, occupancy->count);
            add_start(slot_at(timeline, step.from_ns), waits, occupancy->starters[started]);
        }
        for (int64_t at_ns = step.from_ns; step.waiting + step.running > 0 && at_ns < step.to_ns;) {
            struct lp_task_slot *slot = slot_at(timeline, at_ns);
            int64_t end_ns = LP_MIN(step.to_ns, (slot->number + 1) * timeline->interval_ns);
            double part = (double)(end_ns - at_ns) * per_ns;
            slot->waiting += part * (double)step.waiting;
            slot->running += part * (double)step.running;
            slot->peak_running = LP_MAX(slot->peak_running, (uint32_t)step.running);
            at_ns = end_ns;
            if (timeline->count > limit)
                return false;
        }
    }
    return true;
}

int64_t lp_task_timeline_longer_interval(int64_t interval_ns)
{
    static const int64_t minutes[] = {5, 15, 60, 360, 1440, 10080};
    for (size_t i = 0; i < LP_COUNT(minutes); i++)
        if (minutes[i] * LP_MINUTE_NS > interval_ns)
            return minutes[i] * LP_MINUTE_NS;
    return 4 * interval_ns;
}

struct lp_task_timeline lp_task_timeline_of(const struct lp_occupancy *occupancy,
                                            const struct lp_task_waits *waits)
{
    const size_t limit = LP_MIN(LEAST_SLOTS + SLOTS_PER_TASK * occupancy->count, MOST_SLOTS);
    struct lp_task_timeline timeline = {.interval_ns = LP_MINUTE_NS};
    while (!fill(&timeline, occupancy, waits, limit)) {
        timeline.count = 0;
        timeline.interval_ns = lp_task_timeline_longer_interval(timeline.interval_ns);
    }
    return timeline;
}

/* `weight` is the part of the slot's time that the other covers. */
static void add_slot(struct lp_task_slot *slot, const struct lp_task_slot *part, double weight)
{
    slot->waiting += part->waiting * weight;
    slot->running += part->running * weight;
    slot->peak_running = LP_MAX(slot->peak_running, part->peak_running);
    slot->started += part->started;
    slot->failed += part->failed;
    slot->waits += part->waits;
    slot->wait_sum_s += part->wait_sum_s;
    slot->max_wait_s = LP_MAX(slot->max_wait_s, part->max_wait_s);
}

struct lp_task_timeline lp_task_timeline_coarsen(const struct lp_task_timeline *timeline,
                                                 int64_t interval_ns)
{
    const int64_t factor = (interval_ns + timeline->interval_ns - 1) / timeline->interval_ns;
    struct lp_task_timeline coarse = {.interval_ns = factor * timeline->interval_ns};
    for (size_t i = 0; i < timeline->count; i++) {
        const struct lp_task_slot *part = &timeline->slots[i];
        add_slot(slot_numbered(&coarse, floor_divide(part->number, factor)), part,
                 1 / (double)factor);
    }
    return coarse;
}

void lp_task_timeline_add(struct lp_task_timeline *sum, const struct lp_task_timeline *other)
{
    const int64_t interval_ns = LP_MAX(sum->interval_ns, other->interval_ns);
    LP_AUTO(lp_task_timeline_done)
    struct lp_task_timeline a = lp_task_timeline_coarsen(sum, interval_ns);
    LP_AUTO(lp_task_timeline_done)
    struct lp_task_timeline b = lp_task_timeline_coarsen(other, interval_ns);
    sum->interval_ns = interval_ns;
    sum->count = 0;
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        bool from_a = j == b.count || (i < a.count && a.slots[i].number <= b.slots[j].number);
        const struct lp_task_slot *part = from_a ? &a.slots[i++] : &b.slots[j++];
        add_slot(slot_numbered(sum, part->number), part, 1);
    }
}

void lp_task_timeline_done(struct lp_task_timeline *timeline)
{
    free(timeline->slots);
    *timeline = (struct lp_task_timeline){0};
}

struct lp_task_event lp_task_timeline_event(enum lp_task_event_kind kind,
                                            const struct lp_task_timeline *timeline, size_t first,
                                            size_t last)
{
    const double interval_s = lp_task_seconds(timeline->interval_ns);
    return (struct lp_task_event){
        .kind = kind,
        .from_s = (double)timeline->slots[first].number * interval_s,
        .to_s = (double)(timeline->slots[last].number + 1) * interval_s,
        .running_after = NAN,
        .queue_from = NAN,
        .queue_peak = NAN,
        .failure_share_below = NAN,
        .failure_share_above = NAN,
        .p_value = NAN,
    };
}
