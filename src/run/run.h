/* Carries out a plan: checks every listed setting first and prepares once, then runs, judges and
 * saves each step that the step iterator chooses. */
#pragma once

#include "engine/resources.h"
#include "plan/steps.h"
#include "run/checkpoint.h"
#include "run/fleet.h"
#include "run/interactive.h"
#include "run/prober.h"
#include "web/monitor.h"

struct lp_run {
    struct lp_plan plan;
    struct lp_progression progression;
    struct lp_resources resources; /* With a fleet, they are checked but never prepared. */
    struct lp_fleet_run fleet;
    struct lp_rounds *rounds; /* May be set for a fleet, after lp_run_init(). */
    bool unreachable; /* lp_run_init() failed because a cloud did not answer; the plan may be right.
                       */
    struct lp_monitor *monitor;       /* May be set before it is carried out. */
    struct lp_prober *prober;         /* While the steps run. */
    struct lp_warnings step_warnings; /* What the steps reported as they ran. */
    char
        *staging_id; /* Where a resumed run keeps the earlier id: that of its fleet and journals. */
    struct lp_probe_records earlier_probes; /* Of the run that this one resumes. */
    struct lp_checkpoint *checkpoint;       /* While it is carried out; may be NULL. */
    uint64_t load_end_ns;                   /* Of the latest step, by the clock of its rows. */
    double planned_load_ns;                 /* Of all listed steps. */
    struct lp_result result;
};

/* Reads the plan and finds whatever would stop any of its steps. Changes nothing on the machine.
 * Call lp_run_done() on the zeroed run afterwards, whether or not this succeeds. */
int lp_run_init(struct lp_run *run, const struct lp_node *document, const char *command,
                struct lp_error *err);
void lp_run_done(struct lp_run *run);

/* The resolved plan, with what the run would create in comments: itself a plan file. */
void lp_run_describe(const struct lp_run *run, FILE *out);

/* Fails only if the plan turns out not to be runnable here, before any load. Any other trouble is
 * told by the result's status. The checkpoint, if there is one, is kept current; the caller saves
 * the final result. */
int lp_run_execute(struct lp_run *run, struct lp_progress *progress,
                   struct lp_checkpoint *checkpoint, struct lp_error *err);
