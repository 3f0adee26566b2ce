/* Which curve a series follows, which others its data allow, and where it has a step.
 *
 * A slower curve is an alternative if its likelihood ratio is within 6.8, or within 20 for a
 * line. If the scales came in order, a line counts whenever the interval allows for it. A chosen
 * line has an alternative only if that makes the data 2.5 times likelier. */
#pragma once

#include "scale/analysis/curve.h"

/* Curves are numbered by their lp_growth, and the sums of two terms come after those. */
enum {
    LP_SUM_LOG_LINEAR = LP_GROWTH_POWER + 1,
    LP_SUM_LINEAR_NLOGN,
    LP_SUM_LINEAR_QUADRATIC,
    LP_SUM_NLOGN_QUADRATIC,
    LP_SUM_LINEAR_CUBIC,
    LP_SUM_QUADRATIC_CUBIC,
    LP_CURVE_COUNT,
};

struct lp_shapes {
    struct lp_curve curves[LP_CURVE_COUNT];
    unsigned chosen;    /* LP_GROWTH_FLAT for a level. */
    uint32_t plausible; /* A bit for each curve that the data allow, and one for a level. */
    unsigned next;      /* The sum that adds a higher term to the chosen curve; or 0. */
};

/* Chooses among the classes. `least` is the least rise in log time that counts as growth. */
void lp_shapes_choose_class(struct lp_shapes *shapes, const struct lp_levels *levels, double least);
/* For a series that grows: chooses again, among the sums and the powers too. */
void lp_shapes_refine(struct lp_shapes *shapes, const struct lp_levels *levels, double least);
/* One of the curves that lp_shapes_refine() would add. False if the levels are too few for it. */
bool lp_shapes_fit_alone(struct lp_curve *curve, unsigned index, const struct lp_levels *levels);

/* Whether the data hardly favour the chosen curve over this one, which grows differently. */
bool lp_shapes_could_be(const struct lp_shapes *shapes, unsigned index,
                        const struct lp_levels *levels);

/* The first level after a step or a cliff; 0 if a smooth curve will do. The step is a rise in log
 * time of at least `least`, beyond what the levels before it lead to. */
size_t lp_shapes_find_step(const struct lp_shapes *shapes, const struct lp_levels *levels,
                           double least);
