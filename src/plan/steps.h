/* A plan's progression, as its key `steps` gives it.
 *
 * A setting is a map from the path of each varied key to its value; with no `steps` it is empty.
 * A plan lists its settings: the values of one key, or every pair of values of two. */
#pragma once

#include "plan/plan.h"

#define LP_STEP_AXES_MAX 2

struct lp_step_axis {
    const char *path; /* Borrowed from the plan. */
    const struct lp_key *key;
    struct lp_node *values; /* A list. */
    bool numeric, rising;
    double search; /* Its precision, or 0. The values of a search are its two bounds. */
    uint32_t breaks;
};

struct lp_progression {
    struct lp_step_axis axes[LP_STEP_AXES_MAX];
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

/* For checks before any load: a listed setting, as a new map, and the plan at that setting. */
struct lp_node *lp_progression_setting(const struct lp_progression *progression, size_t index);
int lp_progression_plan(const struct lp_progression *progression, const struct lp_plan *plan,
                        size_t index, struct lp_plan *out, struct lp_error *err);
/* Whether a setting asks at least as much as another, so that it cannot hold where that broke:
 * no lower on each rising key, and the same on any other. */
bool lp_progression_is_beyond(const struct lp_progression *progression, size_t index, size_t other);
bool lp_key_takes_numbers(const struct lp_key *key);
/* A value of the axis, in its unit's base; NAN if the axis is not numeric. */
double lp_step_axis_number(const struct lp_step_axis *axis, const struct lp_node *value);

/* Puts copies of the values into a plan's document. They are checked when that is read. */
int lp_setting_apply(const struct lp_node *setting, struct lp_node *document, struct lp_error *err);
/* The plan as it is at any setting. */
int lp_setting_plan(const struct lp_node *setting, const struct lp_plan *plan, struct lp_plan *out,
                    struct lp_error *err);
