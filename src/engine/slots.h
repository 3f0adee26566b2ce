/* A flow's slots, and the lines that they stand in. A slot is a place for one request at a time,
 * such as a buffer or a connection; it is always in exactly one line, or resting. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lp_request {
    struct lp_request *next, *previous;
    uint64_t due_ns;
    uint64_t sent_ns; /* Until it is sent: since when the slot has been free, or queued. */
    uint32_t slot;
    uint32_t op;     /* Which of the flow's tallies it counts in. */
    uint64_t amount; /* Bytes; for a cpu job, nanoseconds. */
};

/* Oldest first. It points into itself, so it cannot be moved. */
struct lp_request_list {
    struct lp_request head;
    uint32_t count;
};

static inline void lp_request_list_init(struct lp_request_list *line)
{
    *line = (struct lp_request_list){.head = {.next = &line->head, .previous = &line->head}};
}

static inline struct lp_request *lp_request_list_first(const struct lp_request_list *line)
{
    return line->head.next;
}

static inline void lp_request_list_add(struct lp_request_list *line, struct lp_request *request)
{
    request->next = &line->head;
    request->previous = line->head.previous;
    line->head.previous->next = request;
    line->head.previous = request;
    line->count++;
}

static inline void lp_request_list_remove(struct lp_request_list *line, struct lp_request *request)
{
    request->previous->next = request->next;
    request->next->previous = request->previous;
    line->count--;
}

/* Slots that pause until their `sent_ns`: a heap with the soonest at 0, in the caller's memory. */
struct lp_resting {
    struct lp_request **heap;
    uint32_t count;
};

void lp_resting_add(struct lp_resting *resting, struct lp_request *request);
struct lp_request *lp_resting_take(struct lp_resting *resting);
