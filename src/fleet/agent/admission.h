/* Checks a plan from Redis against this agent's --allow and --storage, and prepares for it. Jobs
 * get the agent's own storage and target, and files come only from the plan bundle. */
#pragma once

#include "engine/resources.h"
#include "fleet/agent/agent.h"
#include "text/json/json.h"

/* Set the first three lines of members, and zero the rest. It must not move once it has admitted a
 * plan. */
struct lp_admission {
    const struct lp_agent *agent;
    uint32_t index, agents; /* The agent's place in the run's largest fleet. */
    json_t *bundle;         /* The `plan` command; NULL until it has come. */
    json_t *settings;       /* Those that `resources` are prepared for. */
    struct lp_ranges allowed;
    struct lp_agent_restrictions restrictions;
    struct lp_resources resources;
};

/* Checks the bundle's plan at each of its settings, and prepares only if all pass. Only once. Gives
 * -EINTR on a signal. */
int lp_admission_admit_plan(struct lp_admission *admission, json_t *bundle, struct lp_error *err);
/* Gives the plan at a step's setting, even with -EINTR. A setting that the bundle did not list gets
 * the same checks now, and is prepared for in place of those before it, unless it lies between the
 * two bounds of a search. */
int lp_admission_admit_step(struct lp_admission *admission, json_t *setting, struct lp_plan *out,
                            struct lp_error *err);
/* Removes all that was prepared. */
void lp_admission_done(struct lp_admission *admission);
