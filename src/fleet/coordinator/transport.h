/* The coordinator's side of Redis. It remembers all that it has put there, and puts it back after
 * any error, so that a Redis that restarted empty costs only time. */
#pragma once

#include "fleet/protocol.h"
#include "fleet/redis.h"

struct lp_coordinator_transport {
    struct lp_redis *redis;
    const char *fleet, *run;
    uint64_t timeout_ns, beat_ns;
    void (*deliver)(struct lp_coordinator_transport *transport, const struct lp_entry *event);

    /* All that agents sent before this time has been delivered. */
    uint64_t caught_up_ns;
    /* When the keys were last put back. No silence before that is an agent's fault. */
    uint64_t restored_ns;
    /* The longest time that this process left the agents without a sign of life, and its last. */
    uint64_t absence_ns, polled_ns;
    bool fleet_is_taken; /* Another run is inviting the fleet. */

    /* The rest is private. */
    char **commands, **tokens, **seats;
    size_t command_count, commands_sent, token_count;
    uint64_t last_number, epoch, beats, beat_due_ns, down_since_ns;
    char *cursor, *invitation;
    char *plan;
    size_t part_bytes;
    bool plan_sent;
    bool intact, holds_invitation, owes_wakeup, indexes_sent;
};

/* Set the first group of members before any of these. */
void lp_coordinator_transport_done(struct lp_coordinator_transport *transport);

/* Sends what is waiting, and delivers the events, waiting up to `wait_ns` for some. Fails only once
 * Redis has been failing for the timeout, or refuses access. */
int lp_coordinator_transport_poll(struct lp_coordinator_transport *transport, uint64_t wait_ns,
                                  struct lp_error *err);

/* The rest take effect with the next poll. */
/* Invites the fleet's agents, as soon as no other run does. */
void lp_coordinator_transport_invite(struct lp_coordinator_transport *transport);
/* Gives the agent the next index, with these keys after it, and withdraws the invitation. */
void lp_coordinator_transport_add_agent(struct lp_coordinator_transport *transport,
                                        const char *token, const char *keys);
/* Takes the text, and stores it as a stream of parts of that size, ahead of any later command. */
void lp_coordinator_transport_store_plan(struct lp_coordinator_transport *transport, char *sealed,
                                         size_t part_bytes);
/* Takes the message. A step's command replaces those of the step before. */
void lp_coordinator_transport_send(struct lp_coordinator_transport *transport,
                                   enum lp_message_type type, json_t *message);

/* At once: sends the `end` command, and removes what need not wait for agents to see that. */
void lp_coordinator_transport_end(struct lp_coordinator_transport *transport);
