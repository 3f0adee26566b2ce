/* The tables of a scale result's view, and its records. */
#pragma once

#include "scale/view/flat_tree.h"

void lp_scale_add_tables(const struct lp_flat_tree *lineup, struct lp_view *view);
