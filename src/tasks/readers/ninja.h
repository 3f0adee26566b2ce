/* Ninja's log of the commands that it ran, and its graph, held until all files are read.
 *
 * A ninja command that starts as soon as another frees a place was waiting for the place. One
 * that leaves a place idle for over 20 ms, and every later one, is taken to need all that had
 * ended by its start. */
#pragma once

#include "base/error.h"
#include "tasks/set.h"

/* A zeroed struct holds nothing. */
struct lp_ninja {
    struct lp_interner nodes;       /* Files by their paths, and the rules between them. */
    struct lp_ninja_entry *entries; /* As logged, and then by build. */
    struct lp_ninja_edge *edges;
    uint32_t entry_count, edge_count, build_count, graph_count;
};

/* Adds each build to the set as a version. */
int lp_ninja_finish(struct lp_ninja *ninja, struct lp_task_set *set, struct lp_error *err);
void lp_ninja_done(struct lp_ninja *ninja);
