/* The charts of a scale result's view: the tree, and each operation's fit and projection. */
#pragma once

#include "scale/view/flat_tree.h"

void lp_scale_add_charts(const struct lp_flat_tree *lineup, struct lp_view *view);
