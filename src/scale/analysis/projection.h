/* The figures that follow from a verdict: its curve, the robust line, and the time at any scale
 * with an interval over every curve that is still plausible. */
#pragma once

#include "scale/analysis/verdict.h"

/* Sets the operation's verdict, curve, robust figures, projection to `at` and trace. Its range of
 * scales must be set already. */
void lp_projection_fill(struct lp_scale_operation *operation, const struct lp_judgement *verdict,
                        double at);
/* A parent takes at least as long as a child that it waits for, and the child, with less noise
 * around it, may show what the parent cannot. Raises the parent's projection to the child's. */
void lp_projection_include(struct lp_scale_operation *parent,
                           const struct lp_scale_operation *child);
