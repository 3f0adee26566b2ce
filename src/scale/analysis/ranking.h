/* What follows from the whole tree once each operation is fitted. */
#pragma once

#include "scale/scale.h"

/* Largest slope first; among those within 0.1% of it, the smaller doubling scale. */
void lp_ranking_sort(struct lp_scale_operation *operations, size_t count);

/* These need a sorted tree. */
void lp_ranking_find_descents(struct lp_scale *scale);
void lp_ranking_find_long_pole(struct lp_scale *scale);
void lp_ranking_roll_up(struct lp_scale *scale);
/* Among thousands of operations, drops the points and traces of those that no report would draw.
 * Needs the long pole. */
void lp_ranking_thin(struct lp_scale *scale);
