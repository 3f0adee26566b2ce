/* Polls a plan's liveness probes while the load runs, each on a thread of its own, so that one
 * that hangs holds up neither the others nor the load. */
#pragma once

#include "load/load.h"
#include "plan/plan.h"

struct lp_prober;

/* Is told of each attempt, on the probe's thread. `breach` is NULL after a success. */
typedef void lp_probe_listener(void *context, const char *probe, const char *breach);

/* Tries each probe once, which tells one that never worked from one that the load broke, then
 * starts polling. Borrows the plan. A name that does not resolve is -EINVAL. */
int lp_prober_start(const struct lp_plan *plan, lp_probe_listener *listener, void *context,
                    struct lp_prober **out, struct lp_error *err);
/* Replaces `records` with what has been seen so far. */
void lp_prober_read(struct lp_prober *prober, struct lp_probe_records *records);
/* Waits for attempts under way, since the last may be the one that hangs; then reads, and
 * releases the prober. */
void lp_prober_stop(struct lp_prober *prober, struct lp_probe_records *records);
