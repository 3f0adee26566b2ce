/* What the commands that make load share once they have a plan's document. */
#pragma once

#include "command/outputs.h"
#include "load/load.h"
#include "plan/file.h"
#include "plan/plan.h"
#include "web/monitor.h"

/* --set, --destroy and --dry-run. */
extern const struct lp_flag lp_measure_flags[];

/* All but the document may be left out. */
struct lp_measure {
    struct lp_node *document; /* --set edits it, and then `resolve` does. */
    lp_plan_resolve *resolve;
    const struct lp_warnings *warnings; /* From reading the plan. */
    const char *own_set;                /* A further flag that acts as --set. */
    const char *own_output;             /* A further file that `deliver` writes. */
    struct lp_rounds *rounds;
    struct lp_staged_fleet *staged;
    bool always_saves;
    bool warns_first; /* Prints the warnings before the run too, while they can be acted on. */
    bool percentiles;
    bool hides_progress; /* Except on a terminal. */
    bool judges_nothing; /* So it cannot be inconclusive either. */
    /* Another tool's report in place of our text. The plan must then have one step. */
    void (*write_step)(FILE *out, const struct lp_plan *plan, const struct lp_step *step);
    /* For a command whose output flags are another tool's: in place of those that they would give,
     * and of lp_outputs_deliver(). */
    const struct lp_outputs *outputs;
    int (*deliver)(const struct lp_measure *measure, const struct lp_outputs *outputs,
                   const struct lp_result *result);
};

struct lp_run;

/* The first half of lp_measure(): edits the document, and does lp_run_init() on a zeroed run. */
int lp_measure_check(const struct lp_arguments *arguments, const struct lp_measure *measure,
                     struct lp_run *run, struct lp_error *err);
/* Gives the exit status. */
int lp_measure(const struct lp_arguments *arguments, const struct lp_measure *measure);
