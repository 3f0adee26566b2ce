/* The settings that a plan's `steps` go through: the values of one key, or every pair of two. */
#pragma once

#include "plan/plan.h"

struct lp_step_axis {
    const char *path; /* Borrowed from the plan. */
    const struct lp_key *key;
    struct lp_node *values; /* A list. */
    double *numbers;        /* One a value; NAN where the key is not numeric. */
    bool rising;
};

struct lp_progression {
    struct lp_step_axis axes[LP_AXES_MAX];
    size_t axis_count;
    size_t setting_count; /* At least 1. In a grid the second key varies fastest. */
};

extern const struct lp_key lp_steps_keys[];

/* lp_plan_read(), but a plan that makes sense only with a step's values (a rate, say) gets those of
 * its first. */
int lp_progression_read_plan(const struct lp_node *document, uint32_t usable_cpus,
                             struct lp_plan *out, struct lp_error *err);
/* The plan must outlive the progression. */
int lp_progression_read(const struct lp_plan *plan, struct lp_progression *out,
                        struct lp_error *err);
void lp_progression_done(struct lp_progression *progression);

/* The plan as it is at one setting. */
int lp_progression_plan(const struct lp_progression *progression, const struct lp_plan *plan,
                        size_t setting, struct lp_plan *out, struct lp_error *err);
/* Fill in, for a result, what is varied and what it is at a setting. The caller owns the texts. */
void lp_progression_describe(const struct lp_progression *progression, struct lp_load *load);
void lp_progression_values(const struct lp_progression *progression, size_t setting,
                           struct lp_value *values);
/* Whether a setting asks at least as much as another, so that it cannot hold where that broke:
 * no lower on each rising key, and the same on any other. */
bool lp_progression_is_beyond(const struct lp_progression *progression, size_t setting,
                              size_t other);
