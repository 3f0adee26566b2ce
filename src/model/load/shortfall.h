/* The one rule for whether a job with a rate kept up with it. */
#pragma once

#include <math.h>

#include "model/load/load.h"

#define LP_MISSED_SHORTFALL 0.01

/* The row's shortfall if it missed its rate, and otherwise 0. */
static inline double lp_row_missed_share(const struct lp_row *row)
{
    /* One request that was due at the last moment may be sent just after it. */
    bool missed = row->due - row->sent_in_window > 1 && lp_row_shortfall(row) > LP_MISSED_SHORTFALL;
    return missed && !isnan(row->rate) ? lp_row_shortfall(row) : 0;
}
