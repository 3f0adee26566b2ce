/* The running count of routers that a log of Neutron's L3 agent implies: those that it has named
 * and not yet deleted. A zeroed struct has seen none. */
#pragma once

#include "scale/readers/log/pairing.h"

struct lp_log_routers {
    struct lp_interner ids;
    bool *deleted;
    size_t id_count;
    uint64_t alive;
    uint64_t *at_call; /* The count as each call of the log began. */
    size_t call_count;
};

void lp_log_routers_done(struct lp_log_routers *routers);
/* For every event, once it is paired. Renames a router's update that is its delete. */
void lp_log_routers_note(struct lp_log_routers *routers, const struct lp_log_pairing *pairing,
                         const struct lp_log_event *event, uint32_t call);
/* Gives the count to the top-level calls as their scale, unless there is a better source. */
void lp_log_routers_apply(const struct lp_log_routers *routers,
                          const struct lp_log_pairing *pairing);
