/* Judges runs against a baseline, or one arm of a comparison against the other. */
#pragma once

#include "gate/bands.h"
#include "gate/gate.h"
#include "result/metrics.h"

struct lp_judge_options {
    const struct lp_bands *bands;
    bool strict;
    bool paired; /* Run i of each side ran beside run i of the other. */
    /* `want` is the other arm of a comparison and not a baseline: its optional metrics are passed
     * over, its breach counts too, and only most runs breaking their limits is a failure. */
    bool arms;
};

/* Fills the kind, status, error and gate of a result, and adds to its warnings. Both sides are
 * finalized. */
void lp_judge(const struct lp_metrics *got, const struct lp_metrics *want,
              const struct lp_judge_options *options, struct lp_result *result);
/* Sets the whole gate's verdict from its metrics', as lp_judge() does last. */
void lp_judge_conclude(struct lp_gate *gate);
