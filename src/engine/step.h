/* One step on this machine: its stages one after another, each run by a shard group. */
#pragma once

#include "engine/interval_stream.h"
#include "engine/resources.h"

/* How an agent starts its stages together with the fleet. Calls come on the step's thread. */
struct lp_step_hooks {
    /* The part of a gap by which even schedules start late, so that agents take turns. */
    double stagger;
    uint32_t agent_index, agent_count; /* Among the agents that run this step. */
    uint64_t step_id; /* The same on all of them, and in no other step of any run. */
    /* The shards of a stage are ready: waits for the time at which they are to begin, on the
     * monotonic clock. LP_NEVER cancels the step. */
    uint64_t (*await_start)(struct lp_step_hooks *hooks);
    /* When the first of them began. */
    void (*note_start)(struct lp_step_hooks *hooks, uint64_t began_ns);
};

struct lp_step_config {
    const struct lp_plan *plan; /* At this step's setting; `resources` are prepared for it. */
    struct lp_resources *resources;
    uint64_t seed;
    struct lp_progress *progress;
    struct lp_progress_event event; /* Says which step this is. */
    struct lp_warnings *warnings;
    struct lp_step_hooks *hooks;                /* NULL outside a fleet. */
    struct lp_interval_subscriber *subscribers; /* May be NULL. */
    uint64_t interval_ns;
};

/* Adds rows to `step` if the window opened, even on an error: a fault or a signal leaves a step
 * marked partial with what there was. A signal is no error. After an error the resources must not
 * be used for another step. */
int lp_step_run(const struct lp_step_config *config, struct lp_step *step, struct lp_error *err);
/* Tells the step's progress listener where `now_ns` stands against a window. */
void lp_step_show_progress(const struct lp_step_config *config, uint64_t start_ns, uint64_t stop_ns,
                           uint64_t now_ns);
