/* What a series of runs did: its levels, and the steps, drifts and changes of noise between
 * them.
 *
 * Levels come from a penalised segmentation:
 *
 * 1. Values become logarithms, if all are positive. The noise comes from the differences between
 *    neighbouring runs, and is itself split where it changes.
 * 2. The series is split where that lowers a Student's t loss by more than a penalty. The loss
 *    of one run is capped below the penalty, so a spike pays for no change.
 * 3. The penalty grows with the logarithm of the number of runs, and with the correlation
 *    between neighbouring residuals. The split is made up to three times, each with the last
 *    one's residuals.
 * 4. Steps in one direction become a drift if a ramp fits about as well and none of them jumps.
 * 5. Each step is placed by the likelihood of the runs around it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* With fewer runs than this, a series shows neither its noise nor a change. */
#define LP_TREND_RUNS_MIN 5
/* A level is confirmed once it has lasted so many runs. */
#define LP_TREND_RUNS_TO_CONFIRM 5

/* Runs from `from` up to but without `to`. The level is flat, unless `drifts`. */
struct lp_level {
    size_t from, to;
    double first, last; /* In the series' own unit. */
    double error;       /* The standard error of either, on the trend's axis. */
    bool drifts;
};

/* A step or a drift. */
struct lp_shift {
    size_t index;            /* The first run at the new level, or of the drift. */
    size_t earliest, latest; /* Of a step: where else it may lie. Of a drift: its first and last. */
    double before, after;
    double low, high; /* The 95% interval of the distance between those, on the trend's axis. */
    bool confirmed;
};

struct lp_noise_change {
    size_t index;
    double before, after; /* Standard deviations on the trend's axis. */
};

struct lp_trend {
    /* The axis is that of logarithms if every value is positive, so that noise and distances are
     * nearly shares of the level. Otherwise it is the values' own. */
    bool logarithmic;
    bool is_exact;     /* Lately it has had no noise, as a count or a size has none. */
    double noise;      /* Of one run lately, as a standard deviation on the axis; NAN if unknown. */
    size_t noise_runs; /* How many runs show that. */
    double correlation; /* Between neighbouring runs' noise. */
    struct lp_level *levels;
    size_t level_count;
    struct lp_shift *steps, *drifts;
    size_t step_count, drift_count;
    struct lp_noise_change *noise_changes;
    size_t noise_change_count;
};

/* There is at least one value, and none is beyond 1e100. Time and memory grow in step with them. */
struct lp_trend lp_trend_find(const double *values, size_t count);
void lp_trend_done(struct lp_trend *trend);
/* From one value to another, on the trend's axis. */
double lp_trend_distance(const struct lp_trend *trend, double from, double to);
