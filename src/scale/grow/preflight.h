/* Finds what would stop a grow plan on this machine, before anything is run. */
#pragma once

#include "scale/grow/plan.h"

/* Checks the built-in operations, and that each program exists. It adds the folders of system
 * programs to PATH, where an ordinary user's lacks them. */
int lp_grow_preflight(const struct lp_grow_plan *plan, struct lp_error *err);
