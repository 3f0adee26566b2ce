/* Controls: no-ops timed beside the real operations, whose changes in time are the machine's drift.
 */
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
