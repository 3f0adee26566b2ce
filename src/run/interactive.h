/* For a user who decides when the steps run, and how often, while the fleet stays staged. */
#pragma once

#include "run/fleet.h"

enum lp_round_word {
    LP_ROUND_WAIT,
    LP_ROUND_GO,
    LP_ROUND_STOP,
};

struct lp_rounds {
    /* Called after staging, and after each pass through the steps with what that pass found. */
    void (*pause)(struct lp_rounds *rounds, const struct lp_result *result,
                  struct lp_progress *progress);
    /* Then called until it says other than LP_ROUND_WAIT. It must not block. */
    enum lp_round_word (*ask)(struct lp_rounds *rounds);
};

/* Keeps the agents in touch until the word comes. Gives 1 to go on, with the last pass's steps
 * dropped from the result; 0 to stop; or an error. */
int lp_rounds_await(struct lp_rounds *rounds, struct lp_fleet_run *fleet, struct lp_result *result,
                    struct lp_error *err);
