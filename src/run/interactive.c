#include "run/interactive.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "fleet/coordinator/state.h"
#include "load/load.h"

#define TURN_NS (100 * LP_MS)

static void drop_steps(struct lp_load *load)
{
    for (size_t i = 0; i < load->step_count; i++)
        lp_step_done(&load->steps[i]);
    free(load->steps);
    load->steps = NULL;
    load->step_count = load->skipped = 0;
}

int lp_rounds_await(struct lp_rounds *rounds, struct lp_fleet_run *fleet, struct lp_result *result,
                    struct lp_error *err)
{
    if (lp_interrupt_signal())
        return -EINTR;
    rounds->pause(rounds, result, fleet->stage.progress);
    enum lp_round_word word = LP_ROUND_WAIT;
    while ((word = rounds->ask(rounds)) == LP_ROUND_WAIT) {
        int rc = lp_coordinator_turn(fleet->coordinator, TURN_NS, err);
        if (rc < 0 || lp_interrupt_signal())
            return lp_interrupt_signal() ? -EINTR : rc;
    }
    if (word == LP_ROUND_GO)
        drop_steps(lp_load_of(result));
    else if (lp_load_of(result)->step_count == 0)
        return lp_error_set(err, -ECANCELED, "it was ended before anything was measured");
    return word == LP_ROUND_GO;
}
