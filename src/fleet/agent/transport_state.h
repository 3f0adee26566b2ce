/* What the two sides of a link share: link.c is the main thread's, and courier.c its own. */
#pragma once

#include <pthread.h>

#include "fleet/agent/outbox.h"
#include "fleet/agent/transport.h"

struct lp_link {
    const struct lp_agent *agent;
    const struct lp_summons *summons;
    struct lp_redis *redis; /* The courier's. */
    char *token;            /* Tells this process from another of the same name. */
    pthread_t thread;
    int courier_fd, main_fd; /* Each wakes that thread. */

    pthread_mutex_t lock; /* For all that follows. */
    enum lp_link_state state;
    struct lp_error trouble;
    struct lp_outbox outbox;
    char **orders;
    size_t order_count;
    bool listening; /* The main thread waits for an order, so it will have no news. */
    bool resting, closing;
    bool seated;
    uint32_t seat;
    struct lp_offset offset;
};

/* The thread. */
void *lp_link_courier(void *link_pointer);
/* Takes the message, and gives it as a new string that says who it is from. */
char *lp_link_sign(const struct lp_link *link, json_t *message);
/* Waits until the eventfd is written to, a signal comes, or the time is up. */
void lp_link_doze(int fd, uint64_t wait_ns);
