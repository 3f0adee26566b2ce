/* The sentences at the top of a scale result's view. */
#pragma once

#include "scale/view/flat_tree.h"

void lp_scale_add_findings(const struct lp_flat_tree *lineup, struct lp_view *view);
