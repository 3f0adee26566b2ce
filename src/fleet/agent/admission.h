/* Where a stranger's plans become this agent's. Jobs get the agent's own storage and target, files
 * come only from the parcel, and the site is fenced (engine/workload.h). A zeroed struct is empty.
 */
#pragma once

#include "engine/resources.h"
#include "fleet/agent/agent.h"
#include "text/json/cursor.h"

struct lp_admission {
    struct lp_node **documents;
    size_t count;
    struct lp_agent_restrictions restrictions;
    struct lp_resources resources;
};

/* Reads the body of a plan order and surveys every plan in it. Changes nothing on the machine. The
 * struct must not move afterwards. */
int lp_admission_clear(struct lp_admission *admission, const struct lp_agent *agent,
                       struct lp_cursor body, struct lp_warnings *warnings, struct lp_error *err);
int lp_admission_plan(const struct lp_admission *admission, size_t index, struct lp_plan *out,
                      struct lp_error *err);
/* Removes all that the site made. */
void lp_admission_done(struct lp_admission *admission);
