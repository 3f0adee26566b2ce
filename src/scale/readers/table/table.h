/* Timings in a plain table (CSV, TSV or JSON Lines): operation, parent, scale, seconds. */
#pragma once

#include "scale/readers/reading.h"

int lp_timings_table_read(struct lp_timings_reading *reading, struct lp_error *err);
