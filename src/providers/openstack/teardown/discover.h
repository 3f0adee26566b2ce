/* Finds what a run has in its clouds: all that carries its id, and all that its journal names. */
#pragma once

#include "providers/task_graph.h"

struct lp_os_found {
    struct lp_os_cloud *cloud;
    enum lp_os_kind kind;
    json_t *object;
};

struct lp_os_sweep {
    struct lp_os_found *items; /* In the order of their kinds. */
    size_t count;
};

/* Runs its listings on the graph; if some fail, `out` has what the others found. A kind that goes
 * with what holds it is left out, except the interfaces that join the run's routers to the run's
 * networks. It is one record, whose scale is the number found. */
int lp_os_sweep(struct lp_os_graph *graph, struct lp_os_sweep *out, struct lp_error *err);
void lp_os_sweep_done(struct lp_os_sweep *sweep);
/* Whether the journal has something that was asked for with no answer, and has not shown up. */
bool lp_os_sweep_misses_some(const struct lp_os_sweep *sweep, const struct lp_journal *journal);
/* For people: its name, else its address or id. */
const char *lp_os_found_name(const struct lp_os_found *found);
