/* The figures that follow from a verdict: its curve, the robust line, and the time at any scale
 * with an interval over every curve that is still plausible. */
#pragma once

#include "analysis/scale/verdict.h"

/* Sets the operation's verdict, curve, robust figures, projection to `at` and trace. Its range of
 * scales must be set already. */
void lp_projection_fill(struct lp_scale_operation *operation, const struct lp_judgement *verdict,
                        double at);
