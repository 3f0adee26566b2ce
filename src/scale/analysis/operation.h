/* Everything that can be said of one operation from its own samples. */
#pragma once

#include "scale/analysis/control.h"

#include "scale/scale.h"

/* The least for a least-squares line, which any two points would fit perfectly, and for a verdict.
 */
#define LP_FIT_SAMPLES 3
#define LP_VERDICT_SAMPLES 5
#define LP_VERDICT_SCALES 3

/* Fills in an operation that came from lp_scale_operation_unknown() and has `control` set. Its
 * own slope is left unknown unless the samples give it. */
void lp_operation_analyse(struct lp_scale_operation *operation,
                          const struct lp_timed_operation *timed,
                          const struct lp_scale_series *series, const struct lp_controls *controls,
                          const struct lp_scale_options *options);
