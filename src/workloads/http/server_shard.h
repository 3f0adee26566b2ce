/* One shard of the target: a listener and the connections that it took, on one event loop. A
 * connection has a fixed size whatever its client sends or leaves unread. */
#pragma once

#include "engine/io/io.h"
#include "workloads/http/server_reply.h"

struct lp_responder;

/* Borrows the loop, the replies and the listener. A connection that makes no headway for `idle_ns`
 * is closed; 0 is never. */
struct lp_responder *lp_responder_new(struct lp_io *io, const struct lp_replies *replies,
                                      int listener_fd, uint64_t idle_ns);
/* After the loop has been closed. */
void lp_responder_free(struct lp_responder *responder);

/* Waits for something to do, or for the loop to be woken, and does it. Gives 0 or a negative
 * errno. */
int lp_responder_turn(struct lp_responder *responder);
/* The replies that it has begun. */
uint64_t lp_responder_answered(const struct lp_responder *responder);
