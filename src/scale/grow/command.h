/* What `longpole grow` shares with `longpole compare`. */
#pragma once

#include "command/arguments.h"
#include "scale/grow/plan.h"

/* Applies --set, and then the flag `own_set` unless that is NULL, to the document; reads it into a
 * zeroed plan; and checks that this machine can run it. */
int lp_grow_plan_resolve(const struct lp_arguments *arguments, const char *own_set,
                         struct lp_node *document, struct lp_grow_plan *plan, struct lp_error *err);
/* Prints the plan and what it would do. */
void lp_grow_plan_describe(const struct lp_grow_plan *plan);
