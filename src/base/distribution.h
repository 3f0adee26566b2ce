/* A quantity that is either fixed or drawn anew for each use. In a document it is a single value,
 * or one of {uniform: [LOW, HIGH]}, {exponential: MEAN}, {normal: [MEAN, DEVIATION]} and
 * {weighted: {VALUE: WEIGHT, ...}}. A zeroed struct is the fixed value 0. */
#pragma once

#include "base/node.h"
#include "base/random.h"
#include "base/units.h"

#define LP_DISTRIBUTION_VALUES 64

enum lp_shape {
    LP_SHAPE_FIXED,
    LP_SHAPE_UNIFORM,
    LP_SHAPE_EXPONENTIAL,
    LP_SHAPE_NORMAL,
    LP_SHAPE_WEIGHTED,
};

struct lp_distribution {
    enum lp_shape shape;
    uint32_t count;
    uint64_t values[LP_DISTRIBUTION_VALUES]; /* In the unit's base, in the order above. */
    double weights[LP_DISTRIBUTION_VALUES];
    double total_weight;
    uint64_t lowest, highest; /* No draw falls outside. */
    uint64_t grain;           /* Every draw is a multiple of it. */
};

/* Values must lie in [min, max], and draws are kept there. Drawn sizes are whole 4 KiB blocks, or
 * sectors if a given value is not. Messages start with the location, then `name` unless NULL. */
int lp_distribution_read(const struct lp_node *node, const char *name, enum lp_unit unit,
                         uint64_t min, uint64_t max, struct lp_distribution *out,
                         struct lp_error *err);
struct lp_node *lp_distribution_write(const struct lp_distribution *distribution, enum lp_unit unit,
                                      const char *location);

/* Of the distribution as it was given, before draws are kept in range. */
double lp_distribution_mean(const struct lp_distribution *distribution);

uint64_t lp_distribution_draw_varying(const struct lp_distribution *distribution,
                                      struct lp_random *random);

static inline uint64_t lp_distribution_draw(const struct lp_distribution *distribution,
                                            struct lp_random *random)
{
    return distribution->shape == LP_SHAPE_FIXED
               ? distribution->values[0]
               : lp_distribution_draw_varying(distribution, random);
}
