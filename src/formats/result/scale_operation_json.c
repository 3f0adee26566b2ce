#include "formats/result/scale_operation_json.h"

#include <math.h>

#include "model/scale/timings.h"

#define AT(member) offsetof(struct lp_scale_operation, member)

struct field {
    const char *key;
    size_t offset;
};

static const struct field reals[] = {
    {"min_scale", AT(min_scale)},
    {"max_scale", AT(max_scale)},
    {"slope_s", AT(slope_s)},
    {"slope_error_s", AT(slope_error_s)},
    {"intercept_s", AT(intercept_s)},
    {"r", AT(r)},
    {"r2", AT(r2)},
    {"doubling_scale", AT(doubling_scale)},
    {"own_slope_s", AT(own_slope_s)},
    {"calls", AT(calls)},
    {"calls_slope", AT(calls_slope)},
    {"cpu_slope_s", AT(cpu_slope_s)},
    {"projected_s", AT(projected_s.value)},
    {"projected_low_s", AT(projected_s.low)},
    {"projected_high_s", AT(projected_s.high)},
    {"beyond", AT(beyond)},
    {"curve_base_s", AT(curve_base_s)},
    {"curve_factor_s", AT(curve_factor_s)},
    {"robust_slope_s", AT(robust_slope_s.value)},
    {"robust_slope_low_s", AT(robust_slope_s.low)},
    {"robust_slope_high_s", AT(robust_slope_s.high)},
    {"relative_slope", AT(relative_slope.value)},
    {"relative_slope_low", AT(relative_slope.low)},
    {"relative_slope_high", AT(relative_slope.high)},
    {"rise", AT(rise.value)},
    {"rise_low", AT(rise.low)},
    {"rise_high", AT(rise.high)},
};

static const struct field flags[] = {
    {"candidate", AT(candidate)},
    {"control", AT(control)},
    {"controlled", AT(controlled)},
    {"sequential", AT(sequential)},
};

static json_t *points_json(const struct lp_scale_operation *operation)
{
    json_t *list = json_array();
    for (size_t i = 0; i < operation->point_count; i++) {
        const struct lp_scale_point *point = &operation->points[i];
        json_t *object = json_object();
        lp_json_put(object, "scale", lp_json_real(point->scale));
        lp_json_put(object, "samples", lp_json_whole(point->samples));
        lp_json_put(object, "median_s", lp_json_real(point->median_s));
        lp_json_put(object, "min_s", lp_json_real(point->min_s));
        lp_json_put(object, "max_s", lp_json_real(point->max_s));
        lp_json_put(object, "judged_s", lp_json_real(point->judged_s));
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
        lp_json_put(object, "scale", lp_json_real(step->scale));
        lp_json_put(object, "time_s", lp_json_real(step->seconds.value));
        lp_json_put(object, "low_s", lp_json_real(step->seconds.low));
        lp_json_put(object, "high_s", lp_json_real(step->seconds.high));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *operation_json(const struct lp_scale_operation *operation)
{
    const char *base = (const char *)operation;
    json_t *object = json_object(), *plausible = json_array();
    for (unsigned growth = 0; growth < LP_GROWTH_COUNT; growth++)
        if (operation->plausible & (1U << growth))
            json_array_append_new(plausible, lp_json_string(lp_growth_names[growth]));

    lp_json_put(object, "name", lp_json_string(operation->name));
    lp_json_put(object, "samples", lp_json_whole(operation->samples));
    lp_json_put(object, "growth", lp_json_string(lp_growth_names[operation->growth]));
    lp_json_put(object, "reason", lp_json_string(lp_growth_reason_names[operation->reason]));
    lp_json_put(object, "plausible", plausible);
    lp_json_put(
        object, "curve",
        lp_json_string(isnan(operation->curve_base_s) ? NULL : lp_growth_names[operation->curve]));
    for (size_t i = 0; i < LP_COUNT(flags); i++)
        lp_json_put(object, flags[i].key, json_boolean(*(const bool *)(base + flags[i].offset)));
    for (size_t i = 0; i < LP_COUNT(reals); i++)
        lp_json_put(object, reals[i].key,
                    lp_json_real(*(const double *)(const void *)(base + reals[i].offset)));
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

double lp_scale_json_signed(struct lp_cursor at)
{
    return json_is_number(at.value) ? json_number_value(at.value) : lp_cursor_real_or_nan(at);
}

static double time_at(struct lp_cursor object, const char *key)
{
    return lp_cursor_real_or_nan(lp_cursor_field(object, key));
}

static void read_points(struct lp_cursor list, struct lp_scale_operation *operation)
{
    for (size_t i = 0; lp_cursor_has(list) && i < lp_cursor_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        *LP_APPEND(operation->points, operation->point_count) = (struct lp_scale_point){
            .scale = lp_cursor_real(lp_cursor_field(at, "scale")),
            .samples = lp_cursor_whole(lp_cursor_field(at, "samples"), INT64_MAX),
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
    for (size_t i = 0; lp_cursor_has(list) && i < lp_cursor_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        *LP_APPEND(operation->trace, operation->trace_count) = (struct lp_scale_trace){
            lp_cursor_real(lp_cursor_field(at, "scale")),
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
    for (size_t i = 0; lp_cursor_has(plausible) && i < lp_cursor_length(plausible); i++)
        operation->plausible |= 1U
                                << lp_cursor_choice(lp_cursor_item(plausible, i), lp_growth_names);
}

static void read_operation(struct lp_cursor at, struct lp_scale_operation *operation)
{
    char *base = (char *)operation;
    *operation = lp_scale_operation_unknown(lp_strdup(lp_cursor_text(lp_cursor_field(at, "name"))));
    operation->samples = lp_cursor_whole(lp_cursor_field(at, "samples"), INT64_MAX);
    read_verdict(at, operation);
    for (size_t i = 0; i < LP_COUNT(flags); i++)
        *(bool *)(base + flags[i].offset) =
            lp_cursor_bool_or_false(lp_cursor_field(at, flags[i].key));
    for (size_t i = 0; i < LP_COUNT(reals); i++)
        *(double *)(void *)(base + reals[i].offset) =
            lp_scale_json_signed(lp_cursor_field(at, reals[i].key));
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
