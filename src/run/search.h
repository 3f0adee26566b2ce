/* Finds the highest value of one key that holds the limits. It doubles the value from the lower
 * bound until a limit breaks, and then halves the gap, by ratio. A value counts as broken only when
 * it has broken twice, and the answer only when it has held twice; a third run settles a tie.
 *
 * It keeps no state. All follows from the steps so far, which are in the order of their values. */
#pragma once

#include "load/load.h"
#include "plan/steps.h"

struct lp_search_step {
    double value;
    uint32_t repeat; /* From 1. */
    size_t position; /* Where it belongs among the steps. */
};

/* False once the search is over. Every value is run at least `repeats` times. */
bool lp_search_next(const struct lp_step_axis *axis, uint32_t repeats, const struct lp_load *so_far,
                    struct lp_search_step *out);
/* Fills in the load's `search`, if that is over. */
void lp_search_conclude(const struct lp_step_axis *axis, uint32_t repeats, struct lp_load *load);
