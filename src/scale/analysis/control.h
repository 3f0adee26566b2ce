/* Controls: no-ops timed beside the real operations, whose changes in time are the machine's drift.
 *
 * Each sample is divided by the neighbouring sample of the control, relative to the control's
 * median. In a file sorted by operation, they are paired by scale. A control from another phase
 * of the run is not used. If the control was steady and dividing only adds noise, the raw times
 * are judged. If only the control moved, the operation is `undecided`.
 *
 * A no-op does not slow down just as real work does, and the drift that is left can hide a
 * quadratic term. So an operation that was timed in turn with a slower linear one is judged once
 * more, divided by that one's misses from its line. If that steadies it and shows a quadratic
 * term of 15% or more, with p under 3%, for which the times as measured leave room, it is
 * quadratic. The interval still allows for the line. */
#pragma once

#include "scale/analysis/analyse.h"

/* An operation's samples of the measure that is being fitted. */
struct lp_scale_series {
    const double *scale, *seconds;
    const uint32_t *order;
    size_t count;
};

struct lp_control {
    struct lp_scale_series series;
    double typical_s;   /* Its median. */
    uint32_t *by_scale; /* Its samples in order of scale, if they came in one block; or NULL. */
};

struct lp_controls {
    struct lp_control *items;
    size_t count;
};

bool lp_control_matches(const char *pattern, const char *name);
bool lp_control_is_named(const struct lp_scale_options *options, const char *name);

/* Borrows the series. Returns false, and adds nothing, if it is too short or too quick to time. */
bool lp_controls_add(struct lp_controls *controls, const struct lp_scale_series *series);
void lp_controls_done(struct lp_controls *controls);

/* A new array of the times as they would be had the machine kept its typical speed: each divided
 * by the control's time beside it. NULL if no control was timed beside this series. */
double *lp_controls_adjust(const struct lp_controls *controls,
                           const struct lp_scale_series *series);
