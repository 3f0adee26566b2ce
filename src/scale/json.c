#include "scale/json.h"

#include <math.h>
#include <string.h>

#include "result/fields.h"
#include "result/inputs_json.h"
#include "scale/scale.h"
#include "scale/timings.h"

/* The tree of operations in a result of kind "scale". */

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

static json_t *operations_json(const struct lp_scale_operation *operations, size_t count);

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
    lp_json_put(object, "children", operations_json(operation->children, operation->child_count));
    return object;
}

static json_t *operations_json(const struct lp_scale_operation *operations, size_t count)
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

/* What was read is the caller's to release even after an error. */
static void operations_read(struct lp_cursor list, struct lp_scale_operation **operations,
                            size_t *count)
{
    read_level(list, operations, count, 0);
}

/* A result's `samples` list: what `grow` measured, kept whole so that it can be analysed again.
 * It is left out where there are none. */

static json_t *path_json(const struct lp_timings *timings, uint32_t operation)
{
    json_t *path = json_array();
    for (; operation != LP_NO_OPERATION; operation = timings->operations[operation].parent)
        json_array_insert_new(path, 0, lp_json_string(timings->operations[operation].name));
    return path;
}

static json_t *sample_json(const struct lp_timings *timings, struct lp_sample_index place)
{
    const struct lp_sample sample = lp_timings_get(timings, place);
    json_t *object = json_object();
    lp_json_put(object, "operation", path_json(timings, place.operation));
    lp_json_put(object, "scale", lp_json_double(sample.scale));
    lp_json_put(object, "wall_s", lp_json_double(sample.seconds));
    /* The kernel gives microseconds; further digits would be those of the float. */
    lp_json_put(object, "cpu_s", lp_json_double(round(sample.cpu_s * 1e6) / 1e6));
    if (sample.has_own)
        lp_json_put(object, "own_s", lp_json_double(sample.own_s));
    if (sample.calls != 1)
        lp_json_put(object, "calls", lp_json_integer(sample.calls));
    return object;
}

static void samples_json_write(json_t *root, const struct lp_timings *samples)
{
    if (samples->samples == 0)
        return;
    LP_AUTO(lp_freep) struct lp_sample_index *places = lp_timings_in_order(samples);
    json_t *list = json_array();
    for (size_t i = 0; i < samples->samples; i++)
        json_array_append_new(list, sample_json(samples, places[i]));
    lp_json_put(root, "samples", list);
}

static uint32_t read_sample_path(struct lp_cursor path, struct lp_timings *samples)
{
    uint32_t operation = LP_NO_OPERATION;
    for (size_t i = 0; i < lp_cursor_length(path); i++) {
        const char *name = lp_cursor_text(lp_cursor_item(path, i));
        operation = lp_timings_operation(samples, operation, name, strlen(name));
        if (operation == LP_NO_OPERATION)
            break;
    }
    if (operation == LP_NO_OPERATION)
        lp_cursor_fail(path, "expected 1 to %d names", LP_TIMINGS_MAX_DEPTH);
    return operation;
}

static void read_sample(struct lp_cursor at, struct lp_timings *samples)
{
    uint32_t operation = read_sample_path(lp_cursor_field(at, "operation"), samples);
    struct lp_sample sample = {0};
    sample.scale = lp_cursor_double(lp_cursor_field(at, "scale"));
    sample.seconds = lp_cursor_double(lp_cursor_field(at, "wall_s"));
    sample.cpu_s = lp_cursor_double_or_nan(lp_cursor_field(at, "cpu_s"));
    sample.own_s = lp_cursor_double_or_nan(lp_cursor_field(at, "own_s"));
    sample.calls = (uint32_t)lp_cursor_integer_or(lp_cursor_field(at, "calls"), UINT32_MAX, 1);
    sample.not_called = sample.calls == 0;
    sample.has_cpu = !isnan(sample.cpu_s);
    sample.has_own = !isnan(sample.own_s);
    if (lp_cursor_failed(at))
        return;
    const char *fault = lp_timings_add(samples, operation, &sample);
    if (fault)
        lp_cursor_fail(at, "not a usable sample: %s", fault);
}

/* `samples` starts zeroed, and is the caller's to release even after an error. */
static void samples_json_read(struct lp_cursor root, struct lp_timings *samples)
{
    struct lp_cursor list = lp_cursor_field(root, "samples");
    for (size_t i = 0; lp_cursor_has(list) && i < lp_cursor_length(list); i++)
        read_sample(lp_cursor_item(list, i), samples);
}

static json_t *routine_json(const struct lp_scale_routine *routine)
{
    json_t *object = json_object();
    lp_json_put(object, "name", lp_json_string(routine->name));
    lp_json_put(object, "slope_s", lp_json_double(routine->slope_s));
    lp_json_put(object, "share", lp_json_double(routine->share));
    lp_json_put(object, "places", lp_json_integer(routine->places));
    lp_json_put(object, "roots", lp_json_integer(routine->roots));
    lp_json_put(object, "grows", json_boolean(routine->grows));
    return object;
}

void lp_scale_json_write(json_t *root, const struct lp_result *result)
{
    const struct lp_scale *scale = lp_scale_of(result);
    json_t *descents = json_array(), *by_name = json_array();
    for (size_t i = 0; i < scale->descent_count; i++)
        json_array_append_new(descents,
                              lp_json_texts(scale->descents[i].names, scale->descents[i].count));
    for (size_t i = 0; i < scale->routine_count; i++)
        json_array_append_new(by_name, routine_json(&scale->by_name[i]));

    lp_json_put(root, "at", lp_json_double(scale->at));
    lp_json_put(root, "threshold", lp_json_double(scale->threshold));
    lp_json_put(root, "min_rise", lp_json_double(scale->min_rise));
    lp_json_put(root, "measure", lp_json_string(scale->measure));
    lp_json_put(root, "scale_name", lp_json_string(scale->scale_name));
    lp_json_put(root, "inputs", lp_inputs_json(&scale->inputs));
    lp_json_put(root, "long_pole", lp_json_texts(scale->long_pole.names, scale->long_pole.count));
    lp_json_put(root, "descents", descents);
    lp_json_put(root, "by_name", by_name);
    lp_json_put(root, "operations", operations_json(scale->operations, scale->count));
    samples_json_write(root, &scale->samples);
}

static void read_path(struct lp_cursor list, const struct lp_scale *scale,
                      struct lp_scale_path *path)
{
    lp_json_texts_read(list, &path->names, &path->count);
    if (path->count > 0 && !lp_cursor_failed(list) && !lp_scale_find(scale, path, path->count))
        lp_cursor_fail(list, "is not a path through the operations");
}

static struct lp_scale_routine read_routine(struct lp_cursor at)
{
    return (struct lp_scale_routine){
        .name = lp_strdup(lp_cursor_text(lp_cursor_field(at, "name"))),
        .slope_s = lp_json_field_double(lp_cursor_field(at, "slope_s")),
        .share = lp_cursor_double_or_nan(lp_cursor_field(at, "share")),
        .places = lp_cursor_integer_or(lp_cursor_field(at, "places"), UINT32_MAX, 1),
        .roots = lp_cursor_integer_or(lp_cursor_field(at, "roots"), UINT32_MAX, 1),
        .grows = lp_cursor_bool_or_false(lp_cursor_field(at, "grows")),
    };
}

void lp_scale_json_read(struct lp_cursor root, struct lp_result *result)
{
    struct lp_scale *scale = lp_scale_of(result);
    scale->at = lp_cursor_double_or_nan(lp_cursor_field(root, "at"));
    scale->threshold = lp_cursor_double_or_nan(lp_cursor_field(root, "threshold"));
    scale->min_rise = lp_cursor_double_or_nan(lp_cursor_field(root, "min_rise"));
    scale->measure = lp_cursor_copy_or_null(lp_cursor_field(root, "measure"));
    scale->scale_name = lp_cursor_copy_or_null(lp_cursor_field(root, "scale_name"));
    lp_inputs_json_read_without_ids(lp_cursor_field(root, "inputs"), &scale->inputs);
    operations_read(lp_cursor_field(root, "operations"), &scale->operations, &scale->count);
    read_path(lp_cursor_field(root, "long_pole"), scale, &scale->long_pole);

    struct lp_cursor descents = lp_cursor_field(root, "descents");
    for (size_t i = 0; i < lp_json_field_length(descents); i++)
        read_path(lp_cursor_item(descents, i), scale,
                  LP_APPEND(scale->descents, scale->descent_count));
    struct lp_cursor by_name = lp_cursor_field(root, "by_name");
    for (size_t i = 0; i < lp_json_field_length(by_name); i++)
        *LP_APPEND(scale->by_name, scale->routine_count) = read_routine(lp_cursor_item(by_name, i));
    samples_json_read(root, &scale->samples);
}
