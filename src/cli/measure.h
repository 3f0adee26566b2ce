/* What `run`, `disk` and `http` share once they have a plan's document. */
#pragma once

#include "cli/outputs.h"

/* --set and --dry-run. */
extern const struct lp_flag lp_measure_flags[];

struct lp_measure {
    struct lp_node *document; /* --set edits it. */
    const char
        *plan_path; /* NULL if flags made the plan. With a file, the result is always saved. */
    const struct lp_warnings *warnings; /* From reading the plan; may be NULL. */
    bool percentiles;
};

/* Gives the exit status. */
int lp_measure(const struct lp_arguments *arguments, const struct lp_measure *measure);
