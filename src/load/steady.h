/* Whether a row's rate kept to one level. A disk whose cache fills, or a server that starts to
 * throttle, has two rates, and their mean is one at which it never ran. */
#pragma once

#include "load/load.h"

struct lp_rate_change {
    double before_per_s, after_per_s;
    double at_s; /* From the opening of the job's window, to the nearest interval. */
};

/* True if the row's intervals fall into an earlier and a later part whose rates are at least 1.5
 * times apart, and further apart than their own scatter explains. */
bool lp_steady_find_change(const struct lp_row *row, struct lp_rate_change *out);
