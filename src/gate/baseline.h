/* What a gate judges against. It owns all that it points to, and a zeroed one is empty. */
#pragma once

#include "gate/bands.h"
#include "result/metrics.h"

#define LP_BASELINE_VERSION 1

struct lp_baseline {
    char *origin; /* In words. May be NULL, as may the reason. */
    char *reason;
    struct lp_metrics metrics; /* A metric has runs only where its spread was recorded. */
    struct lp_bands bands;
    size_t unknown_keys; /* Under `jobs` in its file: those that name no metric. */
};

void lp_baseline_done(struct lp_baseline *baseline);

/* Makes a baseline of finalized runs, which it takes: the metrics that were reported, sorted by
 * name. Of the optional ones it keeps those that `replaced` has, whose bands it inherits. */
struct lp_baseline lp_baseline_make(struct lp_metrics *runs, const struct lp_baseline *replaced);
