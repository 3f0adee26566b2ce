#include "tasks/analysis/event_queue.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/memory.h"

/* So many events are not worth another round of buckets. */
#define FEW 12

static inline bool is_sooner(const struct lp_replay_event *a, const struct lp_replay_event *b)
{
    if (a->at_ns != b->at_ns)
        return a->at_ns < b->at_ns;
    return a->kind != b->kind ? a->kind < b->kind : a->subject < b->subject;
}

LP_HEAP(events, struct lp_replay_event, is_sooner)

void lp_replay_event_queue_done(struct lp_replay_event_queue *queue)
{
    free(queue->heap.items);
    for (size_t i = 0; i < LP_COUNT(queue->buckets); i++)
        free(queue->buckets[i].items);
    *queue = (struct lp_replay_event_queue){0};
}

/* In the order of the times, but unsigned. */
static inline uint64_t key_of(struct lp_replay_event event)
{
    return (uint64_t)event.at_ns ^ UINT64_C(1) << 63;
}

static inline void make_room(struct lp_replay_event_list *list)
{
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->items = lp_resize(list->items, list->capacity, sizeof *list->items);
    }
}

static inline void add(struct lp_replay_event_queue *queue, struct lp_replay_event event)
{
    if (key_of(event) <= queue->horizon) {
        make_room(&queue->heap);
        events_push(queue->heap.items, &queue->heap.count, event);
        return;
    }
    const int bit = 63 - __builtin_clzll(key_of(event) ^ queue->horizon);
    struct lp_replay_event_list *bucket = &queue->buckets[bit];
    make_room(bucket);
    bucket->items[bucket->count++] = event;
    queue->used |= UINT64_C(1) << bit;
}

void lp_replay_event_queue_add(struct lp_replay_event_queue *queue, struct lp_replay_event event)
{
    add(queue, event);
}

/* Moves the horizon to an event of the lowest bucket, whose events then all belong further down. */
static void advance(struct lp_replay_event_queue *queue)
{
    struct lp_replay_event_list *bucket = &queue->buckets[__builtin_ctzll(queue->used)];
    const size_t count = LP_MOVE(bucket->count);
    queue->used &= queue->used - 1;
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = LP_MIN(least, key_of(bucket->items[i]));
        most = LP_MAX(most, key_of(bucket->items[i]));
    }
    queue->horizon = count <= FEW ? most : least;
    for (size_t i = 0; i < count; i++)
        add(queue, bucket->items[i]);
}

bool lp_replay_event_queue_take(struct lp_replay_event_queue *queue, struct lp_replay_event *out)
{
    if (queue->heap.count == 0 && queue->used)
        advance(queue);
    if (queue->heap.count == 0)
        return false;
    *out = events_pop(queue->heap.items, &queue->heap.count);
    return true;
}
