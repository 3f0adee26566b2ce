/* How far a row's figures varied within one run, from its intervals. A machine's disturbances last
 * long and come back, so a whole run is taken to vary as much as an eighth of it does. */
#pragma once

#include "load/timeline.h"

struct lp_noise {
    /* Standard deviations of the logarithm; 0 where there are too few intervals to tell. */
    double rate;
    double percentiles[LP_PERCENTILE_COUNT]; /* As lp_percentiles. */
};

/* Of the intervals that lie wholly between two times from the opening of the window. */
struct lp_noise lp_noise_between(const struct lp_timeline *timeline, double from_s, double to_s);
