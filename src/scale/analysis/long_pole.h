/* What follows from the whole tree once each operation is fitted: the order, the descents, the
 * long pole and the sums by name. */
#pragma once

#include "scale/scale.h"

/* Largest slope first; among those within 0.1% of it, the smaller doubling scale. */
void lp_scale_sort_operations(struct lp_scale_operation *operations, size_t count);

/* These need a sorted tree. */
void lp_scale_find_descents(struct lp_scale *scale);
void lp_scale_find_long_pole(struct lp_scale *scale); /* And its rival, if it is not settled. */
void lp_scale_sum_by_name(struct lp_scale *scale);
/* Among thousands of operations, drops the points and traces of those that no report would draw.
 * Needs the long pole. */
void lp_scale_drop_undrawn_points(struct lp_scale *scale);
