/* The coordinator's side of Redis. It remembers all that it has put there, and puts it back after
 * any trouble, so that a Redis that restarted empty costs only time. */
#pragma once

#include "fleet/protocol.h"
#include "fleet/redis.h"

struct lp_post {
    struct lp_redis *redis;
    const char *fleet, *run;
    uint64_t timeout_ns, beat_ns;
    void (*deliver)(struct lp_post *post, const struct lp_entry *news);

    /* All that agents sent before this time has been delivered. */
    uint64_t caught_up_ns;
    /* When the keys were last put back. No silence before that is an agent's fault. */
    uint64_t restored_ns;
    bool call_is_taken; /* Another run is calling the fleet. */

    /* The rest is private. */
    char **orders, **tokens;
    size_t order_count, orders_sent, token_count;
    uint64_t last_number, epoch, beats, beat_due_ns, down_since_ns;
    char *cursor, *call;
    bool intact, holds_call, owes_bell, seats_sent;
};

/* Set the first group of members before any of these. */
void lp_post_done(struct lp_post *post);

/* Sends what is waiting, and delivers the news, waiting up to `wait_ns` for some. Fails only once
 * Redis has been in trouble for the timeout, or refuses for good. */
int lp_post_turn(struct lp_post *post, uint64_t wait_ns, struct lp_error *err);

/* The rest take effect with the next turn. */
/* Calls for the fleet's agents, as soon as no other run does. */
void lp_post_call(struct lp_post *post);
/* Gives the next seat, and ends the call. */
void lp_post_seat(struct lp_post *post, const char *token);
/* Takes the message. A step's order replaces those of the step before. */
void lp_post_order(struct lp_post *post, enum lp_message_type type, json_t *message);

/* At once: orders the end, and removes what need not wait for agents to see that. */
void lp_post_end(struct lp_post *post);
