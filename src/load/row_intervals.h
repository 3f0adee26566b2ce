/* How a row's intervals stand to the row. */
#pragma once

#include "load/load.h"

/* Whether it has intervals, and they hold all its samples and errors, so can stand in for it. */
bool lp_row_has_intervals(const struct lp_row *row);
