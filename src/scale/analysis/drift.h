/* Where a run comes back to the same scales, as in several sweeps, it shows its own drift: the
 * change from the earlier samples of a scale to its later ones. */
#pragma once

#include "scale/analysis/bins.h"

/* The rise in log time, from the first bin to the last, that this drift alone would make. 0 where
 * the scales were not revisited, or both ends were measured at about the same time. `offset_s` is
 * added to each time. Overwrites bins->work. */
double lp_revisits_drift(struct lp_bins *bins, const double *seconds, double offset_s);
