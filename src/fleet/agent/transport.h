/* An agent's connection to one run: a thread that sends its events and heartbeats and fetches
 * commands, so that a slow or absent Redis never delays the load. Events are kept, and sent again
 * whenever Redis may have lost them. A halt, the end, or too long a silence stops the agent's work
 * as a signal would. All functions are for the agent's main thread. */
#pragma once

#include "base/buffer.h"
#include "fleet/agent/agent.h"
#include "fleet/protocol.h"
#include "fleet/redis.h"

/* What a coordinator's invitation says of its run. */
struct lp_invitation {
    const char *run;
    uint64_t timeout_ns, beat_ns;
};

enum lp_agent_transport_state {
    LP_TRANSPORT_UP,
    LP_TRANSPORT_HALTED,     /* The step is to be cut short, and reported. */
    LP_TRANSPORT_ENDED,      /* The run is over. */
    LP_TRANSPORT_NOT_NEEDED, /* It goes on without this agent. */
    LP_TRANSPORT_ORPHANED,   /* The coordinator has been silent for too long. */
};

struct lp_agent_transport;

/* Borrows all three until it is closed, and says hello. */
int lp_agent_transport_open(const struct lp_agent *agent, struct lp_redis *redis,
                            const struct lp_invitation *invitation, struct lp_agent_transport **out,
                            struct lp_error *err);
/* Sends what is left, if Redis takes it at once. Gives the last state, and for an orphan the cause.
 */
enum lp_agent_transport_state lp_agent_transport_close(struct lp_agent_transport *transport,
                                                       struct lp_error *err);

/* Takes the message. */
void lp_agent_transport_send(struct lp_agent_transport *transport, enum lp_message_type type,
                             json_t *message);
/* The same with a binary part, which it takes too. */
void lp_agent_transport_send_packed(struct lp_agent_transport *transport, enum lp_message_type type,
                                    json_t *message, struct lp_buffer packed);
/* Drops the events so far: the coordinator has shown that it got them. */
void lp_agent_transport_forget(struct lp_agent_transport *transport);
/* Between steps no load is out and the coordinator may be saving, so the timeout is longer. */
void lp_agent_transport_set_idle(struct lp_agent_transport *transport, bool idle);

/* Waits for the next plan, step or go, as a new string. NULL after a signal or the run's end, and
 * after a halt unless the transport is idle. */
char *lp_agent_transport_await_command(struct lp_agent_transport *transport);
enum lp_agent_transport_state lp_agent_transport_state(struct lp_agent_transport *transport);
/* The agent's index in the fleet, which is known once a command has come. */
uint32_t lp_agent_transport_index(struct lp_agent_transport *transport);
/* The content of a command, as a new object; NULL if it was not encrypted for this agent. */
json_t *lp_agent_transport_unseal(struct lp_agent_transport *transport,
                                  const struct lp_message *command);
struct lp_offset lp_agent_transport_offset(struct lp_agent_transport *transport);
