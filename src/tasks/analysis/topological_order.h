/* Puts each version's nodes in an order that respects its edges, or finds a cycle. It keeps its
 * own stack, so a chain may be any length. */
#pragma once

#include "tasks/analysis/context.h"

/* Fills in `nodes` and each version's `cycle`. */
void lp_study_order_nodes(struct lp_task_study *study);
