/* One step on this machine: its stages one after another, each a crew (crew.h). */
#pragma once

#include "engine/resources.h"

/* How a fleet steers a step, and hears of it while it runs. Calls come on the step's thread. */
struct lp_step_hooks {
    /* The part of a gap by which even schedules start late, so that agents take turns. */
    double stagger;
    uint64_t interval_ns;
    /* The shards of a stage are ready: waits for the time at which they are to begin, on the
     * monotonic clock. LP_NEVER calls the step off. */
    uint64_t (*await_start)(struct lp_step_hooks *hooks);
    /* When the first of them did. */
    void (*note_start)(struct lp_step_hooks *hooks, uint64_t began_ns);
    /* Rows of what ended in the interval that holds `at_ns`, counted from the window's opening. */
    void (*take_interval)(struct lp_step_hooks *hooks, uint64_t at_ns, const struct lp_step *lap);
};

struct lp_step_config {
    const struct lp_plan *plan; /* At this step's setting; surveyed and prepared in `site`. */
    struct lp_resources *resources;
    uint64_t seed;
    struct lp_progress *progress;
    struct lp_progress_event event; /* Says which step this is. */
    struct lp_warnings *warnings;
    struct lp_step_hooks *hooks; /* NULL outside a fleet. */
};

/* Adds rows to `step` if the window opened, even on an error: a fault or a signal leaves a step
 * marked partial with what there was. A signal is no error. After an error the site must not be
 * used for another step. */
int lp_step_run(const struct lp_step_config *order, struct lp_step *step, struct lp_error *err);
