#include "scale/operation_json.h"

#include <math.h>

#include "result/fields.h"
#include "scale/timings.h"

// clang-format off
#define FIELD(name, kind, member) \
    {name, LP_JSON_FIELD_##kind, .offset = offsetof(struct lp_scale_operation, member)}
// clang-format on

static const struct lp_json_field figures[] = {
    FIELD("candidate", BOOL, candidate),
    FIELD("control", BOOL, control),
    FIELD("controlled", BOOL, controlled),
    FIELD("sequential", BOOL, sequential),
    FIELD("min_scale", DOUBLE, min_scale),
    FIELD("max_scale", DOUBLE, max_scale),
    FIELD("slope_s", DOUBLE, slope_s),
    FIELD("slope_error_s", DOUBLE, slope_error_s),
    FIELD("intercept_s", DOUBLE, intercept_s),
    FIELD("r", DOUBLE, r),
    FIELD("r2", DOUBLE, r2),
    FIELD("doubling_scale", DOUBLE, doubling_scale),
    FIELD("own_slope_s", DOUBLE, own_slope_s),
    FIELD("calls", DOUBLE, calls),
    FIELD("calls_slope", DOUBLE, calls_slope),
    FIELD("cpu_slope_s", DOUBLE, cpu_slope_s),
    FIELD("projected_s", DOUBLE, projected_s.value),
    FIELD("projected_low_s", DOUBLE, projected_s.low),
    FIELD("projected_high_s", DOUBLE, projected_s.high),
    FIELD("beyond", DOUBLE, beyond),
    FIELD("curve_base_s", DOUBLE, curve_base_s),
    FIELD("curve_factor_s", DOUBLE, curve_factor_s),
    FIELD("robust_slope_s", DOUBLE, robust_slope_s.value),
    FIELD("robust_slope_low_s", DOUBLE, robust_slope_s.low),
    FIELD("robust_slope_high_s", DOUBLE, robust_slope_s.high),
    FIELD("relative_slope", DOUBLE, relative_slope.value),
    FIELD("relative_slope_low", DOUBLE, relative_slope.low),
    FIELD("relative_slope_high", DOUBLE, relative_slope.high),
    FIELD("rise", DOUBLE, rise.value),
    FIELD("rise_low", DOUBLE, rise.low),
    FIELD("rise_high", DOUBLE, rise.high),
    {0},
};

static json_t *points_json(const struct lp_scale_operation *operation)
{
    json_t *list = json_array();
    for (size_t i = 0; i < operation->point_count; i++) {
        const struct lp_scale_point *point = &operation->points[i];
        json_t *object = json_object();
        lp_json_put(object, "scale", lp_json_double(point->scale));
        lp_json_put(object, "samples", lp_json_integer(point->samples));
        lp_json_put(object, "median_s", lp_json_double(point->median_s));
        lp_json_put(object, "min_s", lp_json_double(point->min_s));
        lp_json_put(object, "max_s", lp_json_double(point->max_s));
        lp_json_put(object, "judged_s", lp_json_double(point->judged_s));
        if (point->set_aside)
            lp_json_put(object, "set_aside", json_true());
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *trace_json(const struct lp_scale_operation *operation)
{
    json_t *list = json_array();
    for (size_t i = 0; i < operation->trace_count; i++) {
        const struct lp_scale_trace *step = &operation->trace[i];
        json_t *object = json_object();
        lp_json_put(object, "scale", lp_json_double(step->scale));
        lp_json_put(object, "time_s", lp_json_double(step->seconds.value));
        lp_json_put(object, "low_s", lp_json_double(step->seconds.low));
        lp_json_put(object, "high_s", lp_json_double(step->seconds.high));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *operation_json(const struct lp_scale_operation *operation)
{
    json_t *object = json_object(), *plausible = json_array();
    for (unsigned growth = 0; growth < LP_GROWTH_COUNT; growth++)
        if (operation->plausible & (1U << growth))
            json_array_append_new(plausible, lp_json_string(lp_growth_names[growth]));

    lp_json_put(object, "name", lp_json_string(operation->name));
    lp_json_put(object, "samples", lp_json_integer(operation->samples));
    lp_json_put(object, "growth", lp_json_string(lp_growth_names[operation->growth]));
    lp_json_put(object, "reason", lp_json_string(lp_growth_reason_names[operation->reason]));
    lp_json_put(object, "plausible", plausible);
    lp_json_put(
        object, "curve",
        lp_json_string(isnan(operation->curve_base_s) ? NULL : lp_growth_names[operation->curve]));
    lp_json_fields_write(object, figures, operation);
    lp_json_put(object, "points", points_json(operation));
    lp_json_put(object, "trace", trace_json(operation));
    lp_json_put(object, "children",
                lp_scale_operations_json(operation->children, operation->child_count));
    return object;
}

json_t *lp_scale_operations_json(const struct lp_scale_operation *operations, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, operation_json(&operations[i]));
    return list;
}

static double time_at(struct lp_cursor object, const char *key)
{
    return lp_cursor_double_or_nan(lp_cursor_field(object, key));
}

static void read_points(struct lp_cursor list, struct lp_scale_operation *operation)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        *LP_APPEND(operation->points, operation->point_count) = (struct lp_scale_point){
            .scale = lp_cursor_double(lp_cursor_field(at, "scale")),
            .samples = lp_cursor_integer(lp_cursor_field(at, "samples"), INT64_MAX),
            .median_s = time_at(at, "median_s"),
            .min_s = time_at(at, "min_s"),
            .max_s = time_at(at, "max_s"),
            .judged_s = time_at(at, "judged_s"),
            .set_aside = lp_cursor_bool_or_false(lp_cursor_field(at, "set_aside")),
        };
    }
}

static void read_trace(struct lp_cursor list, struct lp_scale_operation *operation)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        *LP_APPEND(operation->trace, operation->trace_count) = (struct lp_scale_trace){
            lp_cursor_double(lp_cursor_field(at, "scale")),
            {time_at(at, "time_s"), time_at(at, "low_s"), time_at(at, "high_s")},
        };
    }
}

static void read_verdict(struct lp_cursor at, struct lp_scale_operation *operation)
{
    struct lp_cursor reason = lp_cursor_field(at, "reason"), curve = lp_cursor_field(at, "curve");
    struct lp_cursor plausible = lp_cursor_field(at, "plausible");
    operation->growth =
        (enum lp_growth)lp_cursor_choice(lp_cursor_field(at, "growth"), lp_growth_names);
    if (lp_cursor_has(reason))
        operation->reason = (enum lp_growth_reason)lp_cursor_choice(reason, lp_growth_reason_names);
    else if (operation->growth != LP_GROWTH_UNDECIDED)
        operation->reason =
            lp_growth_grows(operation->growth) ? LP_REASON_GROWS : LP_REASON_NO_RISE;
    else
        operation->reason = LP_REASON_NOISE;
    if (lp_cursor_has(curve))
        operation->curve = (enum lp_growth)lp_cursor_choice(curve, lp_growth_names);
    for (size_t i = 0; i < lp_json_field_length(plausible); i++)
        operation->plausible |= 1U
                                << lp_cursor_choice(lp_cursor_item(plausible, i), lp_growth_names);
}

static void read_operation(struct lp_cursor at, struct lp_scale_operation *operation)
{
    *operation = lp_scale_operation_unknown(lp_strdup(lp_cursor_text(lp_cursor_field(at, "name"))));
    operation->samples = lp_cursor_integer(lp_cursor_field(at, "samples"), INT64_MAX);
    read_verdict(at, operation);
    lp_json_fields_read(at, figures, operation);
    read_points(lp_cursor_field(at, "points"), operation);
    read_trace(lp_cursor_field(at, "trace"), operation);
}

static void read_level(struct lp_cursor list, struct lp_scale_operation **operations, size_t *count,
                       unsigned depth)
{
    for (size_t i = 0; i < lp_cursor_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i), children = lp_cursor_field(at, "children");
        if (depth == LP_TIMINGS_MAX_DEPTH) {
            lp_cursor_fail(at, "operations are nested more than %d deep", LP_TIMINGS_MAX_DEPTH);
            return;
        }
        struct lp_scale_operation *operation = LP_APPEND(*operations, *count);
        read_operation(at, operation);
        if (lp_cursor_has(children))
            read_level(children, &operation->children, &operation->child_count, depth + 1);
    }
}

void lp_scale_operations_read(struct lp_cursor list, struct lp_scale_operation **operations,
                              size_t *count)
{
    read_level(list, operations, count, 0);
}
