/* From the calls that an experiment has timed so far to its result. */
#pragma once

#include "scale/grow/grow.h"
#include "scale/readers/reading.h"

/* Replaces the result's samples, findings and warnings. `so_far` has the calls, the lines left out
 * and the run's own warnings. */
void lp_grow_find(struct lp_grow *grow, const struct lp_timings_reading *so_far);
