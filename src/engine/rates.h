/* The rates of a row and its sub-rows, asked for and achieved.
 *
 * What is achieved is the successes that ended inside the window, over its length. But a window
 * may open on an idle target, and nothing can end until the first requests have been answered.
 * So successes that ended after it count too, as far as the target kept up and no further than
 * that first wait explains.
 *
 * Exactly, the rate is all the successes over the window plus the growth of the backlog, but no
 * more than those inside the window over its length less the time that a steady target needs to
 * get going. That time is the shorter of the mean waits at the window's two ends, so a stall
 * earns nothing. Each phase's rate is found in the same way. */
#pragma once

#include "engine/breakdown.h"

/* How a job's load was offered, over all its shards. */
struct lp_offer {
    double length_s; /* See lp_flow_offered_ns(). */
    bool is_open_loop, had_warmup;
};

/* For a row that has its counts, sources and sub-rows. The bytes follow the successes. */
void lp_rates_find(const struct lp_breakdown *breakdown, uint32_t op, const struct lp_offer *offer,
                   struct lp_row *row);
