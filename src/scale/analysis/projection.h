/* The figures that follow from a verdict: its curve, the robust line, and the time at any scale
 * with an interval over every curve that is still plausible.
 *
 * `projected_s` follows the chosen curve, or after a step the curve of what follows it. For
 * `flat` and `undecided` it is the constant level, or the line if that rises by `--min-rise`
 * with p under 5%. Its interval spans the 95% intervals of every curve within a likelihood ratio
 * of 6.8 of the best, or of 20 if even the best fits badly. For `flat`, those are the level and
 * the line. A parent is never projected below a growing child, a fall is not extended beyond the
 * data, and no time is negative. */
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
