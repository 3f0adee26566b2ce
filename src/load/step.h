/* One step on this machine: its stages one after another, each a crew (crew.h). */
#pragma once

#include "load/site.h"

struct lp_step_order {
    const struct lp_plan *plan; /* At this step's setting; surveyed and prepared in `site`. */
    struct lp_site *site;
    uint64_t seed;
    struct lp_progress *progress;
    struct lp_progress_event event; /* Says which step this is. */
    struct lp_warnings *warnings;
};

/* Adds rows to `step` if the window opened, even on an error: a fault or a signal leaves a step
 * marked partial with what there was. A signal is no error. After an error the site must not be
 * used for another step. */
int lp_step_run(const struct lp_step_order *order, struct lp_step *step, struct lp_error *err);
