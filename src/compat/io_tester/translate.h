/* Gives the keys of an io_tester job list the meaning that io_tester gives them, in our terms.
 * A value that is simply wrong is left for plan/plan.h to refuse. */
#pragma once

#include "plan/file.h"

lp_plan_resolve lp_io_tester_resolve;

/* Sets a key in each job that it applies to and that lacks it. */
void lp_io_tester_default(struct lp_node *document, const char *key, const char *text,
                          const char *location);
