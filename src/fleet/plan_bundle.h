/* A run's plan as agents get it: without the keys that only the coordinator acts on, and with the
 * files that it names. Every single value is a string, exactly as it was written. */
#pragma once

#include "plan/plan.h"
#include "text/json/json.h"

/* The value of {{env.NAME}} travels as a file whose path is this and NAME. */
#define LP_ENV_ATTACHMENT "env:"

/* A zeroed struct is empty. */
struct lp_plan_bundle {
    json_t *plan;
    json_t *settings; /* Those known before any load, for agents to check and prepare for. */
    json_t *files;    /* Base64, by path. */
};

/* Adds a setting of `plan`, and reads the files that the plan names `at_setting`. */
int lp_plan_bundle_add_setting(struct lp_plan_bundle *bundle, const struct lp_plan *plan,
                               const struct lp_node *setting, const struct lp_plan *at_setting,
                               struct lp_error *err);
void lp_plan_bundle_done(struct lp_plan_bundle *bundle);

/* A setting as agents get it: a new object, without the size of the fleet. */
json_t *lp_plan_bundle_encode_setting(const struct lp_plan *plan, const struct lp_node *setting);
/* For an agent: a new document of the bundle's plan at such a setting. Neither is trusted. */
int lp_plan_bundle_apply(json_t *plan, json_t *setting, struct lp_node **out, struct lp_error *err);
