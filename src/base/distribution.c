#include "base/distribution.h"

#include <math.h>
#include <string.h>

/* The tails are cut where one draw in ten million would land beyond: buffers need a bound. */
#define EXPONENTIAL_REACH 16
#define NORMAL_REACH 5.5

static const char *const shape_names[] = {
    [LP_SHAPE_UNIFORM] = "uniform",
    [LP_SHAPE_EXPONENTIAL] = "exponential",
    [LP_SHAPE_NORMAL] = "normal",
    [LP_SHAPE_WEIGHTED] = "weighted",
};

struct reading {
    const char *name; /* Or NULL. */
    enum lp_unit unit;
    uint64_t min, max;
    struct lp_distribution result;
};

/* Begins the message with the location and the name. */
static int blame(const struct reading *reading, const char *location, int rc, struct lp_error *err)
{
    if (reading->name)
        lp_error_prefix(err, "%s", reading->name);
    return lp_error_wrap(err, rc, "%s", location);
}

static int add_value(struct reading *reading, const char *text, const char *location, uint64_t min,
                     struct lp_error *err)
{
    uint64_t value = 0;
    int rc = text ? lp_units_parse_integer(text, reading->unit, &value, err)
                  : lp_error_invalid(err, "expected a single value");
    if (rc == 0 && (value < min || value > reading->max))
        rc = lp_error_invalid(
            err, "%s is %s, %s", text, value < min ? "below the minimum" : "above the maximum",
            lp_units_exact_integer(value < min ? min : reading->max, reading->unit).text);
    if (rc < 0)
        return blame(reading, location, rc, err);
    reading->result.values[reading->result.count++] = value;
    return 0;
}

static int read_pair(struct reading *reading, const struct lp_node *list, struct lp_error *err)
{
    bool uniform = reading->result.shape == LP_SHAPE_UNIFORM;
    if (list->kind != LP_NODE_LIST || list->count != 2)
        return blame(reading, list->location,
                     lp_error_invalid(err, "%s takes %s", list->key,
                                      uniform ? "[LOW, HIGH]" : "[MEAN, DEVIATION]"),
                     err);
    int rc = add_value(reading, list->items[0]->text, list->items[0]->location, reading->min, err);
    if (rc == 0)
        rc = add_value(reading, list->items[1]->text, list->items[1]->location,
                       uniform ? reading->result.values[0] : 0, err);
    return rc;
}

/* 4k and 4096 are one value, which a resolved plan can list only once. */
static void weigh_last(struct lp_distribution *distribution, double weight)
{
    uint32_t last = distribution->count - 1, first = 0;
    while (distribution->values[first] != distribution->values[last])
        first++;
    if (first < last)
        distribution->values[--distribution->count] = 0;
    distribution->weights[first] += weight;
    distribution->total_weight += weight;
}

static int read_weights(struct reading *reading, const struct lp_node *map, struct lp_error *err)
{
    struct lp_distribution *result = &reading->result;
    if (map->kind != LP_NODE_MAP || map->count == 0 || map->count > LP_DISTRIBUTION_VALUES)
        return blame(reading, map->location,
                     lp_error_invalid(err, "weighted takes {VALUE: WEIGHT, ...}, up to %d of them",
                                      LP_DISTRIBUTION_VALUES),
                     err);
    for (size_t i = 0; i < map->count; i++) {
        const struct lp_node *entry = map->items[i];
        int rc = add_value(reading, entry->key, entry->key_location, reading->min, err);
        if (rc < 0)
            return rc;
        double weight = 0;
        if (!entry->text || lp_units_parse(entry->text, LP_UNIT_FRACTION, &weight, err) < 0)
            return blame(reading, entry->location,
                         lp_error_invalid(err, "the weight of %s is not a number", entry->key),
                         err);
        weigh_last(result, weight);
    }
    if (result->total_weight == 0)
        return blame(reading, map->location, lp_error_invalid(err, "every weight is 0"), err);
    return 0;
}

static int read_shape(struct reading *reading, const struct lp_node *node, struct lp_error *err)
{
    if (node->text)
        return add_value(reading, node->text, node->location, reading->min, err);
    const struct lp_node *inner =
        node->kind == LP_NODE_MAP && node->count == 1 ? node->items[0] : NULL;
    for (enum lp_shape shape = LP_SHAPE_UNIFORM; inner && shape <= LP_SHAPE_WEIGHTED; shape++) {
        if (strcmp(inner->key, shape_names[shape]) != 0)
            continue;
        reading->result.shape = shape;
        if (shape == LP_SHAPE_EXPONENTIAL)
            return add_value(reading, inner->text, inner->location, reading->min, err);
        return shape == LP_SHAPE_WEIGHTED ? read_weights(reading, inner, err)
                                          : read_pair(reading, inner, err);
    }
    return blame(
        reading, node->location,
        lp_error_invalid(err, "expected a value, {uniform: [LOW, HIGH]}, {exponential: MEAN}, "
                              "{normal: [MEAN, DEVIATION]} or {weighted: {VALUE: WEIGHT, ...}}"),
        err);
}

static void find_bounds(struct reading *reading)
{
    struct lp_distribution *result = &reading->result;
    uint64_t bits = 0;
    result->lowest = UINT64_MAX;
    for (uint32_t i = 0; i < result->count; i++) {
        bits |= result->values[i];
        result->lowest = LP_MIN(result->lowest, result->values[i]);
        result->highest = LP_MAX(result->highest, result->values[i]);
    }
    result->grain = reading->unit != LP_UNIT_BYTES ? 1
                    : bits % 4096 == 0             ? 4096
                    : bits % 512 == 0              ? 512
                                                   : 1;
    if (result->shape != LP_SHAPE_EXPONENTIAL && result->shape != LP_SHAPE_NORMAL)
        return;

    double mean = (double)result->values[0];
    double reach = result->shape == LP_SHAPE_NORMAL
                       ? mean + NORMAL_REACH * (double)result->values[1]
                       : mean * EXPONENTIAL_REACH;
    result->lowest = (reading->min + result->grain - 1) / result->grain * result->grain;
    result->highest = (uint64_t)fmin(reach, (double)reading->max) / result->grain * result->grain;
}

int lp_distribution_read(const struct lp_node *node, const char *name, enum lp_unit unit,
                         uint64_t min, uint64_t max, struct lp_distribution *out,
                         struct lp_error *err)
{
    struct reading reading = {.name = name, .unit = unit, .min = min, .max = max};
    int rc = read_shape(&reading, node, err);
    if (rc < 0)
        return rc;
    find_bounds(&reading);
    *out = reading.result;
    return 0;
}

struct lp_node *lp_distribution_write(const struct lp_distribution *distribution, enum lp_unit unit,
                                      const char *location)
{
    enum lp_shape shape = distribution->shape;
    struct lp_node *inner = NULL;
    if (shape == LP_SHAPE_FIXED || shape == LP_SHAPE_EXPONENTIAL)
        inner =
            lp_node_scalar(lp_units_exact_integer(distribution->values[0], unit).text, location);
    else
        inner = lp_node_new(shape == LP_SHAPE_WEIGHTED ? LP_NODE_MAP : LP_NODE_LIST, location);
    for (uint32_t i = 0; !inner->text && i < distribution->count; i++) {
        const struct lp_label value = lp_units_exact_integer(distribution->values[i], unit);
        const struct lp_label weight = lp_units_exact(distribution->weights[i], LP_UNIT_COUNT);
        if (shape == LP_SHAPE_WEIGHTED)
            lp_node_put(inner, value.text, lp_node_scalar(weight.text, location));
        else
            lp_node_append(inner, lp_node_scalar(value.text, location));
    }
    if (shape == LP_SHAPE_FIXED)
        return inner;
    struct lp_node *map = lp_node_new(LP_NODE_MAP, location);
    lp_node_put(map, shape_names[shape], inner);
    return map;
}

static uint64_t draw_weighted(const struct lp_distribution *distribution, struct lp_random *random)
{
    double left = lp_random_fraction(random) * distribution->total_weight;
    uint32_t i = 0;
    while (i + 1 < distribution->count && (left -= distribution->weights[i]) >= 0)
        i++;
    return distribution->values[i];
}

uint64_t lp_distribution_draw_varying(const struct lp_distribution *distribution,
                                      struct lp_random *random)
{
    uint64_t grain = distribution->grain;
    if (distribution->shape == LP_SHAPE_WEIGHTED)
        return draw_weighted(distribution, random);
    if (distribution->shape == LP_SHAPE_UNIFORM)
        return distribution->lowest +
               grain * lp_random_below(random,
                                       (distribution->highest - distribution->lowest) / grain + 1);

    double mean = (double)distribution->values[0];
    double exponential = -log(1 - lp_random_fraction(random));
    double value = mean * exponential;
    if (distribution->shape == LP_SHAPE_NORMAL) /* Box and Muller's transform. */
        value = mean + (double)distribution->values[1] * sqrt(2 * exponential) *
                           cos(2 * M_PI * lp_random_fraction(random));
    value = round(value / (double)grain) * (double)grain;
    return (uint64_t)fmin(fmax(value, (double)distribution->lowest), (double)distribution->highest);
}

double lp_distribution_mean(const struct lp_distribution *distribution)
{
    const uint64_t *values = distribution->values;
    if (distribution->shape == LP_SHAPE_UNIFORM)
        return ((double)values[0] + (double)values[1]) / 2;
    if (distribution->shape != LP_SHAPE_WEIGHTED)
        return (double)values[0];
    double sum = 0;
    for (uint32_t i = 0; i < distribution->count; i++)
        sum += (double)values[i] * distribution->weights[i];
    return sum / distribution->total_weight;
}
