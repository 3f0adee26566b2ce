/* A simulation's events, soonest first; at one instant by kind, and then by subject. A zeroed
 * struct is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lp_replay_event {
    int64_t at_ns;
    uint32_t kind, subject;
};

struct lp_replay_event_list {
    struct lp_replay_event *items;
    size_t count, capacity;
};

/* Most tasks may be due at once, and a heap of them all would take most of a replay's time. So, as
 * in a radix heap, those that are later than `horizon` wait unsorted, in the bucket of the highest
 * bit in which they differ from it. */
struct lp_replay_event_queue {
    struct lp_replay_event_list heap, buckets[64];
    uint64_t horizon;
    uint64_t used; /* A bit for each bucket that has events. */
};

void lp_replay_event_queue_done(struct lp_replay_event_queue *queue);
void lp_replay_event_queue_add(struct lp_replay_event_queue *queue, struct lp_replay_event event);
/* False if there is none. */
bool lp_replay_event_queue_take(struct lp_replay_event_queue *queue, struct lp_replay_event *out);
