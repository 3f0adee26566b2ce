/* The one rule for whether a job with a rate kept up with it. */
#pragma once

#include "load/load.h"

/* The share by which the row missed its rate, or 0 if it kept up. */
double lp_row_missed_share(const struct lp_row *row);
