/* What a gate knows of a metric from its name: which way is bad, and how far is too far. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "model/scale/scale.h"

enum lp_metric_unit {
    LP_METRIC_RATE,
    LP_METRIC_MS,
    LP_METRIC_SECONDS,
    LP_METRIC_SHARE,
    LP_METRIC_NUMBER,
    LP_METRIC_GROWTH, /* A class, held as lp_growth_rank(). */
};

/* A regression above `warn` warns and one above `fail` fails. Both are NAN for a metric that is
 * switched off. */
struct lp_band {
    double warn, fail;
};

struct lp_metric_rule {
    const char *pattern; /* Of the names that it covers, for fnmatch(). */
    struct lp_band band;
    enum lp_metric_unit unit;
    bool higher_is_better;
    bool absolute; /* Zero is a good value, so a regression is a difference and not a ratio. */
    bool tail;     /* Too noisy for doubt about it to stop a build. */
    bool per_op;   /* The name starts with an operation and "_". */
};

/* NULL for a name that is no metric's. */
const struct lp_metric_rule *lp_metric_rule(const char *name);
/* Whether it is one of the four that every baseline may be expected to have: the IOPS and the
 * p99.9 of reads and of writes. */
bool lp_metric_is_basic(const char *name);

/* Roughly the power of the scale by which the time grows; NAN for undecided. */
double lp_growth_rank(enum lp_growth growth);
/* The class's name; NULL for what is no class's rank. */
const char *lp_growth_rank_name(double rank);

struct lp_band_choice {
    char *pattern; /* "METRIC" or "JOB:METRIC"; either part may hold wildcards. */
    struct lp_band band;
};

/* Bands in place of the rules' own. Where several match, the last wins. */
struct lp_bands {
    struct lp_band_choice *items;
    size_t count;
};

void lp_bands_done(struct lp_bands *bands);
/* Replaces a choice with the same pattern. */
void lp_bands_add(struct lp_bands *bands, const char *pattern, struct lp_band band);
/* Adds "PATTERN=WARN,FAIL" or "PATTERN=off". */
int lp_bands_parse(struct lp_bands *bands, const char *text, struct lp_error *err);
/* A job's pattern also covers each of its steps. */
bool lp_band_choice_matches(const struct lp_band_choice *choice, const char *job, const char *name);
struct lp_band lp_bands_find(const struct lp_bands *bands, const char *job, const char *name);

/* What stands between a job and its step in "reads @ parallelism=16". */
#define LP_METRIC_STEP_MARK " @ "
