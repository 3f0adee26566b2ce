/* Turns a table's rows into samples of operations in a tree.
 *
 * A parent is an operation's name or a path, "a/b". Where a name is in several places, the order of
 * the rows says which is meant: parents just before their children, or just after. */
#pragma once

#include "scale/readers/table/rows.h"

/* Uses the rows up, and counts each as used or left out. A cycle of parents is an error. */
int lp_rows_place(struct lp_rows *rows, struct lp_timings_reading *reading, struct lp_error *err);
