/* An agent's line to one run: a thread that sends its news and heartbeats and fetches orders, so
 * that a slow or absent Redis never holds up the load. News is kept, and sent again whenever Redis
 * may have lost it. A halt, the end, or too long a silence stops the agent's work as a signal
 * would. All calls are for the agent's main thread. */
#pragma once

#include "fleet/agent/agent.h"
#include "fleet/protocol.h"
#include "fleet/redis.h"

/* What a coordinator's call says of its run. */
struct lp_summons {
    const char *run;
    uint64_t timeout_ns, beat_ns;
};

enum lp_link_state {
    LP_LINK_UP,
    LP_LINK_HALTED,   /* The step is to be cut short, and reported. */
    LP_LINK_ENDED,    /* The run is over. */
    LP_LINK_UNWANTED, /* It goes on without this agent. */
    LP_LINK_ORPHANED,
};

struct lp_link;

/* Borrows all three until it is closed, and says hello. */
int lp_link_open(const struct lp_agent *agent, struct lp_redis *redis,
                 const struct lp_summons *summons, struct lp_link **out, struct lp_error *err);
/* Sends what is left, if Redis takes it at once. Gives the last state, and for an orphan the cause.
 */
enum lp_link_state lp_link_close(struct lp_link *link, struct lp_error *err);

/* Takes the message. */
void lp_link_send(struct lp_link *link, enum lp_message_type type, json_t *message);
/* Drops the news so far: the coordinator has shown that it got it. */
void lp_link_forget(struct lp_link *link);
/* Between steps no load is out and the coordinator may be saving, so silence is borne longer. */
void lp_link_set_resting(struct lp_link *link, bool resting);

/* Waits for the next plan, step or go, as a new string. NULL after a signal or the run's end, and
 * after a halt unless the link is resting. */
char *lp_link_await_order(struct lp_link *link);
enum lp_link_state lp_link_state(struct lp_link *link);
/* Known once an order has come. */
uint32_t lp_link_seat(struct lp_link *link);
struct lp_offset lp_link_offset(struct lp_link *link);
