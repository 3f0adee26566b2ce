#include "tasks/analysis/dispatch.h"

#include <stdlib.h>

#include "base/heap.h"
#include "tasks/analysis/event_queue.h"

/* How many waiting tasks are looked at to fill a gap. */
#define BACKFILL_DEPTH 127

/* A task passes these in order, and keeps what it got until it has finished. */
enum stage {
    LIMIT,
    POOL,
    STAGE_COUNT
};

/* What the record shows of a task in one queue. */
struct lp_replay_turn {
    int64_t served_ns;
    int64_t yield_ns; /* Tasks that came up to this much later were served before it. */
    /* For this long it was first in line and there was room, with fewer than `spare` hosts over. */
    int64_t held_ns;
    uint32_t spare;
    bool keeps_place; /* It would have fitted into a gap ahead of a wider task, and did not go. */
    bool overtook;    /* It was served before a wider task that had come first. */
};

struct waiter {
    int64_t rank_ns, served_ns;
    int64_t held_ns; /* So far. */
    uint32_t item, slots;
};

static bool goes_first(const struct waiter *a, const struct waiter *b)
{
    if (a->rank_ns != b->rank_ns)
        return a->rank_ns < b->rank_ns;
    return a->served_ns != b->served_ns ? a->served_ns < b->served_ns : a->item < b->item;
}

LP_HEAP(waiters, struct waiter, goes_first)

/* Of a pool or a limit. */
struct queue {
    uint32_t size, free; /* A size of 0 means any number, so that nobody queues. */
    struct waiter *waiters;
    size_t count, capacity;
    bool backfills;
    bool holding; /* The first waiter has been held since `since_ns`. */
    int64_t since_ns;
    bool is_due; /* It is to be served at `due_ns`. Once is enough, however many arrive then. */
    int64_t due_ns;
};

/* At one instant, in this order. Each but the first is followed by that of the next stage. An
 * event's subject is an item; for SERVE, a queue. */
enum event_kind {
    FINISH,
    ARRIVE,
    SERVE = ARRIVE + STAGE_COUNT
};

/* A time that others wait for: an item's finish or, in a second set of these, when `early` items no
 * longer wait for it. The lists hold numbers from 1. */
struct moment {
    int64_t at_ns; /* Until it is known, the latest among the needs that have been seen. */
    uint32_t seen, first_waiting, next;
    bool known;
};

struct simulation {
    struct lp_replay *replay;
    const struct lp_replay_change *change;
    bool learning; /* Nobody is served before the recorded time, and the turns note what it took. */
    struct queue *queues; /* Of each pool, then of each limit. */
    uint32_t pool_count, queue_count;
    struct lp_replay_event_queue events;
    struct moment *moments;
    uint32_t to_resume; /* A list of moments. */
};

static void simulation_done(struct simulation *simulation)
{
    for (uint32_t i = 0; i < simulation->queue_count; i++)
        free(simulation->queues[i].waiters);
    free(simulation->queues);
    lp_replay_event_queue_done(&simulation->events);
    free(simulation->moments);
}

static struct simulation simulation_of(struct lp_replay *replay,
                                       const struct lp_replay_change *change)
{
    const struct lp_task_set *set = replay->waits->set;
    struct simulation simulation = {.replay = replay,
                                    .change = change,
                                    .pool_count = set->pools.count,
                                    .queue_count = set->pools.count + set->limit_keys.count};
    simulation.queues = lp_alloc_array(simulation.queue_count, sizeof *simulation.queues);
    for (uint32_t i = 0; i < simulation.queue_count; i++) {
        const uint32_t limit = i - set->pools.count;
        struct queue *queue = &simulation.queues[i];
        if (i >= set->pools.count)
            queue->size = change->lifted && change->lifted[limit] ? 0 : replay->limit_sizes[limit];
        else if (change->no_waits && change->no_waits[i])
            queue->size = 0;
        else if (change->hosts && change->hosts[i])
            queue->size = change->hosts[i];
        else if (replay->pools[i].full)
            queue->size = replay->pools[i].hosts;
        queue->free = queue->size;
    }
    return simulation;
}

/* NULL if the item does not queue at that stage. */
static struct queue *queue_of(const struct simulation *simulation, uint32_t number,
                              enum stage stage)
{
    const struct lp_replay_item *item = &simulation->replay->items[number];
    if (item->slots == 0 || (stage == LIMIT && item->limit == LP_NO_NAME))
        return NULL;
    struct queue *queue =
        &simulation->queues[stage == LIMIT ? simulation->pool_count + item->limit : item->pool];
    return queue->size > 0 ? queue : NULL;
}

static uint32_t slots_of(const struct simulation *simulation, uint32_t number, enum stage stage)
{
    return stage == LIMIT ? 1
                          : LP_MIN(simulation->replay->items[number].slots,
                                   queue_of(simulation, number, POOL)->size);
}

static struct lp_replay_turn *turn_of(const struct simulation *simulation, uint32_t number,
                                      enum stage stage)
{
    return &simulation->replay->turns[(size_t)stage * simulation->replay->count + number];
}

static void add_event(struct simulation *simulation, int64_t at_ns, uint32_t kind, uint32_t subject)
{
    lp_replay_event_queue_add(&simulation->events, (struct lp_replay_event){at_ns, kind, subject});
}

/* The parts of a recorded wait that are not queueing. */
struct lags {
    int64_t arrival_ns;  /* From being ready to joining the queue. */
    int64_t delay_ns;    /* From being ready to the start, at least. */
    int64_t handover_ns; /* From being served to the start, after queueing. */
};

/* A task that queued keeps its hand-over, and one that did not keeps its whole wait. */
static struct lags lags_of(const struct simulation *simulation, const struct lp_replay_item *item)
{
    const struct lp_replay *replay = simulation->replay;
    if (simulation->change->no_waits && simulation->change->no_waits[item->pool])
        return (struct lags){0};
    const bool has_size = simulation->queues[item->pool].size > 0;
    const int64_t free_ns =
        has_size ? LP_MAX(item->host_free_ns, item->limit_free_ns) : item->limit_free_ns;
    const int64_t ready_ns = item->recorded.ready_ns, wait_ns = lp_replay_wait_ns(item);
    const int64_t arrival_ns = LP_MAX(lp_replay_wanted_by(replay, item), ready_ns);
    const int64_t idle_ns = LP_MAX(item->recorded.start_ns - LP_MAX(free_ns, ready_ns), 0);
    if (free_ns > arrival_ns)
        return (struct lags){arrival_ns - ready_ns, lp_replay_least_delay_ns(replay, item),
                             idle_ns};
    const int64_t handover_ns = LP_MIN(replay->pools[item->pool].handover_ns, idle_ns);
    return (struct lags){wait_ns - handover_ns, wait_ns, handover_ns};
}

/* Following the edges. */

static void make_known(struct simulation *simulation, uint32_t number, int64_t at_ns)
{
    struct moment *moment = &simulation->moments[number];
    moment->at_ns = at_ns;
    moment->known = true;
    while (moment->first_waiting > 0) {
        const uint32_t waiting = moment->first_waiting;
        struct moment *waiter = &simulation->moments[waiting - 1];
        moment->first_waiting = waiter->next;
        waiter->at_ns = LP_MAX(waiter->at_ns, at_ns);
        waiter->seen++;
        waiter->next = simulation->to_resume;
        simulation->to_resume = waiting;
    }
}

/* The item has passed the stages before this one at that time. */
static void go_on(struct simulation *simulation, uint32_t number, uint32_t stage, int64_t now_ns)
{
    for (; stage < STAGE_COUNT; stage++) {
        if (queue_of(simulation, number, stage)) {
            add_event(simulation, now_ns, ARRIVE + stage, number);
            return;
        }
    }
    const struct lp_replay_change *change = simulation->change;
    const struct lp_replay_item *item = &simulation->replay->items[number];
    struct lp_replay_times *times = &simulation->replay->times[number];
    const struct lags lags = lags_of(simulation, item);
    times->start_ns = lp_replay_later(times->ready_ns, lags.delay_ns);
    if (now_ns > lp_replay_later(times->ready_ns, lags.arrival_ns))
        times->start_ns = LP_MAX(times->start_ns, lp_replay_later(now_ns, lags.handover_ns));
    times->finish_ns = lp_replay_later(times->start_ns, change->runs_ns ? change->runs_ns[number]
                                                                        : lp_replay_run_ns(item));
    if (queue_of(simulation, number, LIMIT) || queue_of(simulation, number, POOL))
        add_event(simulation, times->finish_ns, FINISH, number);
    make_known(simulation, number, times->finish_ns);
    if (change->early && !change->passed[number])
        make_known(simulation, simulation->replay->count + number, times->finish_ns);
}

static void release(struct simulation *simulation, uint32_t number, int64_t cleared_ns)
{
    const struct lp_replay_item *item = &simulation->replay->items[number];
    const struct lp_replay_times *recorded = &item->recorded;
    struct lp_replay_times *times = &simulation->replay->times[number];
    times->scheduled_ns = recorded->scheduled_ns;
    times->ready_ns = LP_MAX(recorded->ready_ns, cleared_ns);
    if (item->follows) {
        if (recorded->scheduled_ns >= item->cleared_ns)
            times->scheduled_ns =
                lp_replay_later(cleared_ns, recorded->scheduled_ns - item->cleared_ns);
        const int64_t lag_ns = LP_MAX(recorded->ready_ns - item->cleared_ns, 0);
        times->ready_ns = LP_MAX(lp_replay_later(cleared_ns, lag_ns), times->scheduled_ns);
    }
    if (simulation->change->early && simulation->change->passed[number])
        make_known(simulation, simulation->replay->count + number, times->ready_ns);
    go_on(simulation, number, LIMIT,
          lp_replay_later(times->ready_ns, lags_of(simulation, item).arrival_ns));
}

/* Goes through the moment's needs until one is not known yet, which then resumes it. */
static void resume(struct simulation *simulation, uint32_t own)
{
    const struct lp_replay *replay = simulation->replay;
    const bool is_second = own >= replay->count;
    const uint32_t number = is_second ? own - replay->count : own;
    const struct lp_replay_item *item = &replay->items[number];
    const bool early =
        item->junction ? is_second : simulation->change->early && simulation->change->early[number];
    struct moment *moment = &simulation->moments[own];
    if (moment->seen == 0)
        moment->at_ns = LP_REPLAY_ALWAYS_NS;
    for (; moment->seen < item->need_count; moment->seen++) {
        struct moment *need = &simulation->moments[replay->needs[item->first_need + moment->seen] +
                                                   (early ? replay->count : 0)];
        if (!need->known) {
            moment->next = need->first_waiting;
            need->first_waiting = own + 1;
            return;
        }
        moment->at_ns = LP_MAX(moment->at_ns, need->at_ns);
    }
    if (item->junction)
        make_known(simulation, own,
                   item->need_count > 0 ? moment->at_ns : item->recorded.finish_ns);
    else
        release(simulation, number, moment->at_ns);
}

/* Serving the queues. */

/* Before anything changes in it. */
static void end_hold(struct queue *queue, int64_t now_ns)
{
    if (queue->holding)
        queue->waiters->held_ns += now_ns - queue->since_ns;
    queue->holding = false;
}

static void serve_at(struct simulation *simulation, struct queue *queue, enum stage stage,
                     int64_t at_ns)
{
    if (queue->count == 0 || queue->free == 0 || (queue->is_due && queue->due_ns == at_ns))
        return;
    queue->is_due = true;
    queue->due_ns = at_ns;
    add_event(simulation, at_ns, SERVE + stage, (uint32_t)(queue - simulation->queues));
}

static void arrive(struct simulation *simulation, uint32_t number, enum stage stage, int64_t now_ns)
{
    struct queue *queue = queue_of(simulation, number, stage);
    const struct lp_replay_turn *turn = turn_of(simulation, number, stage);
    end_hold(queue, now_ns);
    if (queue->count == queue->capacity) {
        queue->capacity = 2 * queue->capacity + 4;
        queue->waiters = lp_resize(queue->waiters, queue->capacity, sizeof *queue->waiters);
    }
    waiters_push(queue->waiters, &queue->count,
                 (struct waiter){lp_replay_later(now_ns, turn->yield_ns), turn->served_ns, 0,
                                 number, slots_of(simulation, number, stage)});
    queue->backfills |= turn->overtook;
    serve_at(simulation, queue, stage, now_ns);
}

static void finish(struct simulation *simulation, uint32_t number, int64_t now_ns)
{
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        struct queue *queue = queue_of(simulation, number, stage);
        if (!queue)
            continue;
        queue->free += slots_of(simulation, number, stage);
        serve_at(simulation, queue, stage, now_ns);
    }
}

/* Until when the first waiter, for which there is room, leaves it unused. */
static int64_t held_until(const struct simulation *simulation, const struct queue *queue,
                          enum stage stage, int64_t now_ns)
{
    const struct waiter *first = queue->waiters;
    struct lp_replay_turn *turn = turn_of(simulation, first->item, stage);
    const uint32_t spare = queue->free - first->slots;
    if (!simulation->learning)
        return spare >= turn->spare ? now_ns
                                    : lp_replay_later(now_ns, turn->held_ns - first->held_ns);
    turn->held_ns = first->held_ns;
    if (now_ns < turn->served_ns)
        turn->spare = LP_MAX(turn->spare, spare + 1);
    return turn->served_ns;
}

/* Brings the best waiter that fits, and that fills gaps, to the front. False if there is none. */
static bool backfill(const struct simulation *simulation, struct queue *queue)
{
    size_t best = 0;
    for (size_t i = 1; i < LP_MIN(queue->count, BACKFILL_DEPTH); i++) {
        const struct waiter *waiter = &queue->waiters[i];
        if (waiter->slots > queue->free)
            continue;
        struct lp_replay_turn *turn = turn_of(simulation, waiter->item, POOL);
        turn->keeps_place |= simulation->learning;
        if (!turn->keeps_place && (best == 0 || goes_first(waiter, &queue->waiters[best])))
            best = i;
    }
    if (best == 0)
        return false;
    struct waiter chosen = queue->waiters[best];
    chosen.rank_ns = INT64_MIN;
    waiters_push(queue->waiters, &best, chosen);
    return true;
}

static void serve(struct simulation *simulation, struct queue *queue, enum stage stage,
                  int64_t now_ns)
{
    queue->is_due = false;
    end_hold(queue, now_ns);
    while (queue->count > 0 && queue->free > 0) {
        if (queue->waiters->slots <= queue->free) {
            const int64_t until_ns = held_until(simulation, queue, stage, now_ns);
            if (until_ns > now_ns) {
                queue->holding = true;
                queue->since_ns = now_ns;
                serve_at(simulation, queue, stage, until_ns);
                return;
            }
        } else if (!queue->backfills || !backfill(simulation, queue)) {
            return;
        }
        const struct waiter served = waiters_pop(queue->waiters, &queue->count);
        queue->free -= served.slots;
        go_on(simulation, served.item, stage + 1, now_ns);
    }
}

static void simulate(struct simulation *simulation)
{
    const struct lp_replay *replay = simulation->replay;
    const size_t count = (size_t)replay->count * (simulation->change->early ? 2 : 1);
    simulation->moments = lp_alloc_array(count, sizeof *simulation->moments);
    for (uint32_t i = 0; i < replay->count; i++) {
        resume(simulation, i);
        if (simulation->change->early && replay->items[i].junction)
            resume(simulation, replay->count + i);
    }
    struct lp_replay_event event = {0};
    while (simulation->to_resume > 0 || lp_replay_event_queue_take(&simulation->events, &event)) {
        if (simulation->to_resume > 0) {
            const uint32_t moment = simulation->to_resume - 1;
            simulation->to_resume = simulation->moments[moment].next;
            resume(simulation, moment);
            continue;
        }
        if (event.kind == FINISH)
            finish(simulation, event.subject, event.at_ns);
        else if (event.kind < SERVE)
            arrive(simulation, event.subject, event.kind - ARRIVE, event.at_ns);
        else
            serve(simulation, &simulation->queues[event.subject], event.kind - SERVE, event.at_ns);
    }
}

/* Learning from the record. */

/* `arrivals_ns` are those at this stage, and become those at the next. */
static void learn_order(struct simulation *simulation, enum stage stage, int64_t *arrivals_ns)
{
    const struct lp_replay *replay = simulation->replay;
    LP_AUTO(lp_freep) int64_t *served_ns = lp_alloc_array(replay->count, sizeof *served_ns);
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(replay->count, sizeof *order);
    size_t count = 0;
    for (uint32_t i = 0; i < replay->count; i++) {
        const struct lp_replay_item *item = &replay->items[i];
        if (!queue_of(simulation, i, stage))
            continue;
        served_ns[count] =
            LP_MAX(arrivals_ns[i], stage == LIMIT ? item->limit_free_ns : item->host_free_ns);
        order[count++] = i;
    }
    lp_sort_times(served_ns, order, count);
    /* For each queue, the last to arrive among those served so far, numbered from 1. */
    LP_AUTO(lp_freep) uint32_t *lasts = lp_alloc_array(simulation->queue_count, sizeof *lasts);
    for (size_t i = 0; i < count; i++) {
        const uint32_t number = order[i];
        uint32_t *last = &lasts[queue_of(simulation, number, stage) - simulation->queues];
        if (*last == 0 || arrivals_ns[number] >= arrivals_ns[*last - 1])
            *last = number + 1;
        *turn_of(simulation, number, stage) = (struct lp_replay_turn){
            .served_ns = served_ns[i], .yield_ns = arrivals_ns[*last - 1] - arrivals_ns[number]};
        turn_of(simulation, *last - 1, stage)->overtook |=
            slots_of(simulation, *last - 1, stage) < slots_of(simulation, number, stage);
    }
    for (size_t i = 0; i < count; i++)
        arrivals_ns[order[i]] = served_ns[i];
}

/* A task's lags depend on whether its pool has a size, so this is done again when that changes. */
static void learn(const struct simulation *changed)
{
    struct lp_replay *replay = changed->replay;
    bool queues = false, known = replay->turns != NULL;
    for (uint32_t i = 0; i < changed->queue_count; i++)
        queues |= changed->queues[i].size > 0;
    LP_AUTO(lp_freep) uint32_t *hosts = lp_alloc_array(changed->pool_count, sizeof *hosts);
    for (uint32_t i = 0; i < changed->pool_count; i++) {
        struct lp_replay_pool *pool = &replay->pools[i];
        hosts[i] = changed->queues[i].size > 0 ? LP_MAX(pool->hosts, 1) : 0;
        known &= pool->learnt_with_size == (hosts[i] > 0);
        if (queues)
            pool->learnt_with_size = hosts[i] > 0;
    }
    if (known || !queues)
        return;
    if (!replay->turns)
        replay->turns = lp_alloc_array((size_t)STAGE_COUNT * replay->count, sizeof *replay->turns);
    const struct lp_replay_change none = {.hosts = hosts};
    LP_AUTO(simulation_done) struct simulation simulation = simulation_of(replay, &none);
    simulation.learning = true;
    LP_AUTO(lp_freep) int64_t *arrivals_ns = lp_alloc_array(replay->count, sizeof *arrivals_ns);
    for (uint32_t i = 0; i < replay->count; i++) {
        const struct lp_replay_item *item = &replay->items[i];
        if (!item->junction)
            arrivals_ns[i] = item->recorded.ready_ns + lags_of(&simulation, item).arrival_ns;
    }
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        learn_order(&simulation, stage, arrivals_ns);
    simulate(&simulation);
}

void lp_replay_dispatch(struct lp_replay *replay, const struct lp_replay_change *change)
{
    LP_AUTO(simulation_done) struct simulation simulation = simulation_of(replay, change);
    learn(&simulation);
    simulate(&simulation);
}
