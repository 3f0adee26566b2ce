/* A flow's slots, and the lists that hold them. A slot is a place for one request at a time,
 * such as a buffer or a connection; it is always in exactly one list, or paused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lp_request {
    struct lp_request *next, *previous;
    uint64_t due_ns;
    uint64_t sent_ns; /* Until it is sent: since when the slot has been free, or queued. */
    uint32_t slot;
    uint32_t op;     /* An index in the job's operations. */
    uint64_t amount; /* Drawn from the operation's amounts. */
    uint32_t name;   /* An index in the job's named requests; in a session, the step. */
    /* How many requests the workload sent in its name and has yet to end, if over 1. */
    uint32_t replies;
    bool measured;      /* It, or its session, was due inside the window. */
    bool sent_late;     /* It, or its session's first step, was sent after the window. */
    uint64_t began_ns;  /* When its session was due. */
    uint64_t waited_ns; /* How long the steps of its session have waited to be sent. */
};

/* Oldest first. It points into itself, so it cannot be moved. */
struct lp_request_list {
    struct lp_request head;
    uint32_t count;
};

static inline void lp_request_list_init(struct lp_request_list *list)
{
    *list = (struct lp_request_list){.head = {.next = &list->head, .previous = &list->head}};
}

static inline struct lp_request *lp_request_list_first(const struct lp_request_list *list)
{
    return list->head.next;
}

static inline void lp_request_list_add(struct lp_request_list *list, struct lp_request *request)
{
    request->next = &list->head;
    request->previous = list->head.previous;
    list->head.previous->next = request;
    list->head.previous = request;
    list->count++;
}

static inline void lp_request_list_remove(struct lp_request_list *list, struct lp_request *request)
{
    request->previous->next = request->next;
    request->next->previous = request->previous;
    list->count--;
}
