/* What follows from the whole tree once each operation is fitted: the order, the descents, the
 * long pole and the sums by name.
 *
 * The search covers operations that grow or have a growing descendant. At each level of the tree
 * it follows the one that is projected to take longest at `--at`. It stops at a parent whose own
 * slope is larger than that child's, if the child takes under a quarter of its time. The long
 * pole can therefore differ from the first least-squares descent.
 *
 * The result is `settled` if the long pole has no open term or alternative, and the interval of
 * no operation beside its path, other than a flat one, reaches above the lower end of its own.
 * Otherwise `rival` names the operation that could overtake it. Without a long pole, it is
 * settled if everything is flat. */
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
