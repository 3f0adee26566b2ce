/* The plans of a run as agents get them: one document for each different setting, without what only
 * the coordinator acts on, and with the files that they name. A zeroed struct is empty. */
#pragma once

#include "plan/plan.h"
#include "text/json/json.h"

struct lp_plan_bundle {
    json_t *plans; /* A list. Every single value is a string, exactly as it was written. */
    json_t *files; /* Base64, by path. */
};

/* Reads the files, and gives the plan's place in the list. Neighbours that are equal share one. */
int lp_plan_bundle_add(struct lp_plan_bundle *bundle, const struct lp_plan *plan, size_t *index,
                       struct lp_error *err);
void lp_plan_bundle_done(struct lp_plan_bundle *bundle);
