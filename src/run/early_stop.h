/* Ends a step, as a signal would, once some limit has been broken for the plan's
 * `stop_after_broken` without a break. The time is judged in fifths, each by itself. */
#pragma once

#include "run/interval_sum.h"

struct lp_early_stop {
    struct lp_interval_subscriber subscriber;
    /* The rest is private. */
    const struct lp_plan *plan;
    struct lp_interval_sum slice; /* Since the last judgement. */
    bool *heard;                  /* By agent: whether it has an interval in the slice. */
    uint32_t heard_count, event_count;
    double broken_s;
    bool has_stopped;
};

/* The plan must outlive it. */
void lp_early_stop_init(struct lp_early_stop *stop, const struct lp_plan *plan,
                        struct lp_interval_subscriber *next);
void lp_early_stop_done(struct lp_early_stop *stop);
/* After the step. If that was stopped, withdraws the signal, and gives it the limits that broke. */
void lp_early_stop_finish(struct lp_early_stop *stop, struct lp_step *step);
