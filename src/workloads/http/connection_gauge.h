/* How many connections a flow has open, averaged over the window. A count at one instant would
 * miss a server that dropped half of them for most of the run, and blame one that renews them. */
#pragma once

#include "engine/flow.h"

struct lp_connection_gauge {
    uint32_t open;
    uint64_t opened; /* Inside the window. */
    uint64_t changed_ns;
    double open_ns; /* Summed over the connections, up to changed_ns. */
};

/* Before the flow starts its window is all zeros, and nothing falls inside. */
void lp_connection_gauge_open(struct lp_connection_gauge *census, const struct lp_window *window,
                              uint64_t now_ns);
void lp_connection_gauge_close(struct lp_connection_gauge *census, const struct lp_window *window,
                               uint64_t now_ns);
/* Once the window has closed. */
double lp_connection_gauge_mean(const struct lp_connection_gauge *census,
                                const struct lp_window *window);
