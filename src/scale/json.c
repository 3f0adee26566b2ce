#include "scale/json.h"

#include <math.h>
#include <string.h>

#include "result/inputs.h"
#include "scale/scale.h"

/* The tree of operations. */

#define LP_JSON_STRUCT struct lp_scale_point
static const struct lp_json_field point_fields[] = {
    LP_JSON_FIELD(QUANTITY, scale, .required = true),
    LP_JSON_FIELD(COUNT, samples, .required = true),
    LP_JSON_FIELD(QUANTITY, median_s),
    LP_JSON_FIELD(QUANTITY, min_s),
    LP_JSON_FIELD(QUANTITY, max_s),
    LP_JSON_FIELD(QUANTITY, judged_s),
    LP_JSON_FIELD(QUANTITY, throughput),
    LP_JSON_FIELD(BOOL, set_aside, .omit_if_empty = true),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_scale_trace
static const struct lp_json_field trace_fields[] = {
    LP_JSON_FIELD(QUANTITY, scale, .required = true),
    LP_JSON_FIELD_AS("time_s", QUANTITY, seconds.value),
    LP_JSON_FIELD_AS("low_s", QUANTITY, seconds.low),
    LP_JSON_FIELD_AS("high_s", QUANTITY, seconds.high),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_usl
static const struct lp_json_field usl_fields[] = {
    LP_JSON_FIELD(DOUBLE, contention),
    LP_JSON_FIELD(DOUBLE, coherency),
    LP_JSON_FIELD(DOUBLE, peak_at),
    LP_JSON_FIELD(DOUBLE, peak),
    LP_JSON_FIELD(DOUBLE, single),
    LP_JSON_FIELD(DOUBLE, miss),
    {0},
};
#undef LP_JSON_STRUCT

static void write_usl(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_usl *usl = &((const struct lp_scale_operation *)owner)->usl;
    if (isnan(usl->single)) {
        lp_json_write_string(writer, "usl", NULL);
        return;
    }
    lp_json_begin_object(writer, "usl");
    lp_json_write_fields(writer, usl_fields, usl);
    lp_json_end_object(writer);
}

static void read_usl(struct lp_cursor at, void *owner)
{
    struct lp_usl *usl = &((struct lp_scale_operation *)owner)->usl;
    *usl = lp_scale_operation_unknown(NULL).usl;
    if (lp_cursor_has(lp_cursor_field(at, "usl")))
        lp_json_fields_read(lp_cursor_field(at, "usl"), usl_fields, usl);
}

static void write_term(struct lp_json_writer *writer, const char *key, enum lp_growth term)
{
    lp_json_write_string(writer, key, lp_growth_grows(term) ? lp_growth_names[term] : NULL);
}

static enum lp_growth read_term(struct lp_cursor at)
{
    return lp_cursor_has(at) ? (enum lp_growth)lp_cursor_choice(at, lp_growth_names)
                             : LP_GROWTH_FLAT;
}

static void write_verdict(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_scale_operation *operation = owner;
    lp_json_write_string(writer, "reason", lp_growth_reason_names[operation->reason]);
    lp_json_begin_array(writer, "plausible");
    for (unsigned growth = 0; growth < LP_GROWTH_COUNT; growth++)
        if (operation->plausible & (1U << growth))
            lp_json_write_string(writer, NULL, lp_growth_names[growth]);
    lp_json_end_array(writer);
    lp_json_write_string(writer, "curve",
                         isnan(operation->curve_base_s) ? NULL : lp_growth_names[operation->curve]);
    write_term(writer, "lower", operation->lower);
    write_term(writer, "open_term", operation->open_term);
    write_term(writer, "alternative", operation->alternative);
}

static void read_verdict(struct lp_cursor at, void *owner)
{
    struct lp_scale_operation *operation = owner;
    struct lp_cursor reason = lp_cursor_field(at, "reason"), curve = lp_cursor_field(at, "curve");
    struct lp_cursor plausible = lp_cursor_field(at, "plausible");
    if (lp_cursor_has(reason))
        operation->reason = (enum lp_growth_reason)lp_cursor_choice(reason, lp_growth_reason_names);
    else if (operation->growth != LP_GROWTH_UNDECIDED)
        operation->reason =
            lp_growth_grows(operation->growth) ? LP_REASON_GROWS : LP_REASON_NO_RISE;
    else
        operation->reason = LP_REASON_NOISE;
    operation->curve = read_term(curve);
    operation->lower = read_term(lp_cursor_field(at, "lower"));
    operation->open_term = read_term(lp_cursor_field(at, "open_term"));
    operation->alternative = read_term(lp_cursor_field(at, "alternative"));
    for (size_t i = 0; i < lp_json_field_length(plausible); i++)
        operation->plausible |= 1U
                                << lp_cursor_choice(lp_cursor_item(plausible, i), lp_growth_names);
}

/* All but the children, which are read with a bound on their depth. */
#define LP_JSON_STRUCT struct lp_scale_operation
static const struct lp_json_field operation_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, samples, .required = true),
    LP_JSON_FIELD(CHOICE, growth, .choices = lp_growth_names),
    LP_JSON_FIELD_HOOKS(write_verdict, read_verdict),
    LP_JSON_FIELD(BOOL, candidate),
    LP_JSON_FIELD(BOOL, control),
    LP_JSON_FIELD(BOOL, asynchronous, .omit_if_empty = true),
    LP_JSON_FIELD(BOOL, controlled),
    LP_JSON_FIELD(BOOL, sequential),
    LP_JSON_FIELD(DOUBLE, min_scale),
    LP_JSON_FIELD(DOUBLE, max_scale),
    LP_JSON_FIELD(DOUBLE, slope_s),
    LP_JSON_FIELD(DOUBLE, slope_error_s),
    LP_JSON_FIELD(DOUBLE, intercept_s),
    LP_JSON_FIELD(DOUBLE, r),
    LP_JSON_FIELD(DOUBLE, r2),
    LP_JSON_FIELD(DOUBLE, doubling_scale),
    LP_JSON_FIELD(DOUBLE, own_slope_s),
    LP_JSON_FIELD(DOUBLE, calls),
    LP_JSON_FIELD(DOUBLE, calls_slope),
    LP_JSON_FIELD(DOUBLE, cpu_slope_s),
    LP_JSON_FIELD_AS("projected_s", DOUBLE, projected_s.value),
    LP_JSON_FIELD_AS("projected_low_s", DOUBLE, projected_s.low),
    LP_JSON_FIELD_AS("projected_high_s", DOUBLE, projected_s.high),
    LP_JSON_FIELD(DOUBLE, beyond),
    LP_JSON_FIELD(DOUBLE, curve_base_s),
    LP_JSON_FIELD(DOUBLE, curve_factor_s),
    LP_JSON_FIELD(DOUBLE, lower_factor_s),
    LP_JSON_FIELD(DOUBLE, exponent),
    LP_JSON_FIELD(DOUBLE, alternative_exponent),
    LP_JSON_FIELD(DOUBLE, alternative_s),
    LP_JSON_FIELD(DOUBLE, settle_scale),
    LP_JSON_FIELD(DOUBLE, step_after),
    LP_JSON_FIELD(DOUBLE, step_at),
    LP_JSON_FIELD(DOUBLE, step_from_s),
    LP_JSON_FIELD(DOUBLE, step_to_s),
    LP_JSON_FIELD(DOUBLE, total_s),
    LP_JSON_FIELD_HOOKS(write_usl, read_usl),
    LP_JSON_FIELD_AS("robust_slope_s", DOUBLE, robust_slope_s.value),
    LP_JSON_FIELD_AS("robust_slope_low_s", DOUBLE, robust_slope_s.low),
    LP_JSON_FIELD_AS("robust_slope_high_s", DOUBLE, robust_slope_s.high),
    LP_JSON_FIELD_AS("relative_slope", DOUBLE, relative_slope.value),
    LP_JSON_FIELD_AS("relative_slope_low", DOUBLE, relative_slope.low),
    LP_JSON_FIELD_AS("relative_slope_high", DOUBLE, relative_slope.high),
    LP_JSON_FIELD_AS("rise", DOUBLE, rise.value),
    LP_JSON_FIELD_AS("rise_low", DOUBLE, rise.low),
    LP_JSON_FIELD_AS("rise_high", DOUBLE, rise.high),
    LP_JSON_FIELD_ARRAY("points", LIST, points, point_count, .fields = point_fields),
    LP_JSON_FIELD_ARRAY("trace", LIST, trace, trace_count, .fields = trace_fields),
    {0},
};
#undef LP_JSON_STRUCT

static void write_level(struct lp_json_writer *writer, const char *key,
                        const struct lp_scale_operation *operations, size_t count)
{
    lp_json_begin_array(writer, key);
    for (size_t i = 0; i < count; i++) {
        lp_json_begin_object(writer, NULL);
        lp_json_write_fields(writer, operation_fields, &operations[i]);
        write_level(writer, "children", operations[i].children, operations[i].child_count);
        lp_json_end_object(writer);
    }
    lp_json_end_array(writer);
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
        lp_json_fields_read(at, operation_fields, operation);
        if (lp_cursor_has(children))
            read_level(children, &operation->children, &operation->child_count, depth + 1);
    }
}

static void write_operations(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_scale *scale = owner;
    write_level(writer, "operations", scale->operations, scale->count);
}

static void read_operations(struct lp_cursor root, void *owner)
{
    struct lp_scale *scale = owner;
    read_level(lp_cursor_field(root, "operations"), &scale->operations, &scale->count, 0);
}

/* `samples` is what `grow` measured, all kept so that it can be analysed again. It is left out
 * where there are none. */

static void write_sample_path(struct lp_json_writer *writer, const struct lp_timings *timings,
                              uint32_t operation)
{
    if (timings->operations[operation].parent != LP_NO_OPERATION)
        write_sample_path(writer, timings, timings->operations[operation].parent);
    lp_json_write_string(writer, NULL, timings->operations[operation].name);
}

static void write_sample(struct lp_json_writer *writer, const struct lp_timings *timings,
                         struct lp_sample_index index)
{
    const struct lp_sample sample = lp_timings_get(timings, index);
    lp_json_begin_object(writer, NULL);
    lp_json_begin_array(writer, "operation");
    write_sample_path(writer, timings, index.operation);
    lp_json_end_array(writer);
    lp_json_write_double(writer, "scale", sample.scale);
    lp_json_write_double(writer, "wall_s", sample.seconds);
    /* The kernel gives microseconds; further digits would be those of the float. */
    lp_json_write_double(writer, "cpu_s", round(sample.cpu_s * 1e6) / 1e6);
    if (sample.has_own)
        lp_json_write_double(writer, "own_s", sample.own_s);
    if (sample.calls != 1)
        lp_json_write_integer(writer, "calls", sample.calls);
    lp_json_end_object(writer);
}

static void write_samples(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_timings *timings = &((const struct lp_scale *)owner)->samples;
    if (timings->samples == 0)
        return;
    LP_AUTO(lp_freep) struct lp_sample_index *order = lp_timings_in_order(timings);
    lp_json_begin_array(writer, "samples");
    for (size_t i = 0; i < timings->samples; i++)
        write_sample(writer, timings, order[i]);
    lp_json_end_array(writer);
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

static void read_samples(struct lp_cursor root, void *owner)
{
    struct lp_cursor list = lp_cursor_field(root, "samples");
    for (size_t i = 0; i < lp_json_field_length(list); i++)
        read_sample(lp_cursor_item(list, i), &((struct lp_scale *)owner)->samples);
}

/* The long pole and the descents. */

static void write_paths(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_scale *scale = owner;
    lp_json_write_strings(writer, "long_pole", scale->long_pole.names, scale->long_pole.count);
    lp_json_write_strings(writer, "rival", scale->rival.names, scale->rival.count);
    lp_json_begin_array(writer, "descents");
    for (size_t i = 0; i < scale->descent_count; i++)
        lp_json_write_strings(writer, NULL, scale->descents[i].names, scale->descents[i].count);
    lp_json_end_array(writer);
}

/* Any root may begin a descent, so the roots are indexed. */
struct roots {
    struct lp_interner names;
    struct lp_scale_operation **named;
};

static bool is_path(const struct roots *roots, const struct lp_scale_path *path)
{
    const uint32_t index = lp_interner_find(&roots->names, lp_slice_of(path->names[0]));
    return index != LP_NO_NAME &&
           lp_scale_find(&(struct lp_scale){.operations = roots->named[index], .count = 1}, path,
                         path->count);
}

static void read_path(struct lp_cursor list, const struct roots *roots, struct lp_scale_path *path)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++)
        *LP_APPEND(path->names, path->count) = lp_strdup(lp_cursor_text(lp_cursor_item(list, i)));
    if (path->count > 0 && !lp_cursor_failed(list) && !is_path(roots, path))
        lp_cursor_fail(list, "is not a path through the operations");
}

static void read_paths(struct lp_cursor root, void *owner)
{
    struct lp_scale *scale = owner;
    struct roots roots = {.named =
                              lp_alloc_array(scale->count, sizeof(struct lp_scale_operation *))};
    for (size_t i = scale->count; i-- > 0;)
        roots.named[lp_interner_add(&roots.names, lp_slice_of(scale->operations[i].name ?: ""))] =
            &scale->operations[i];
    read_path(lp_cursor_field(root, "long_pole"), &roots, &scale->long_pole);
    read_path(lp_cursor_field(root, "rival"), &roots, &scale->rival);
    struct lp_cursor descents = lp_cursor_field(root, "descents");
    for (size_t i = 0; i < lp_json_field_length(descents); i++)
        read_path(lp_cursor_item(descents, i), &roots,
                  LP_APPEND(scale->descents, scale->descent_count));
    lp_interner_done(&roots.names);
    free((void *)roots.named);
}

#define LP_JSON_STRUCT struct lp_scale_routine
static const struct lp_json_field routine_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(DOUBLE, slope_s),
    LP_JSON_FIELD(QUANTITY, share),
    LP_JSON_FIELD(COUNT, places, .default_count = 1, .max = UINT32_MAX),
    LP_JSON_FIELD(COUNT, roots, .default_count = 1, .max = UINT32_MAX),
    LP_JSON_FIELD(BOOL, grows),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_scale
const struct lp_json_field lp_scale_fields[] = {
    LP_JSON_FIELD(QUANTITY, at),
    LP_JSON_FIELD(QUANTITY, threshold),
    LP_JSON_FIELD(QUANTITY, min_rise),
    LP_JSON_FIELD(MAYBE, measure),
    LP_JSON_FIELD(MAYBE, unit),
    LP_JSON_FIELD(BOOL, settled),
    LP_JSON_FIELD(MAYBE, scale_name),
    LP_JSON_FIELD_ARRAY("inputs", LIST, inputs.items, inputs.count,
                        .fields = lp_input_fields_optional_id),
    /* The paths are written before the operations, but read after them, to be checked. */
    LP_JSON_FIELD_HOOKS(write_paths, NULL),
    LP_JSON_FIELD_ARRAY("by_name", LIST, by_name, routine_count, .fields = routine_fields),
    LP_JSON_FIELD_HOOKS(write_operations, read_operations),
    LP_JSON_FIELD_HOOKS(NULL, read_paths),
    LP_JSON_FIELD_HOOKS(write_samples, read_samples),
    {0},
};
#undef LP_JSON_STRUCT
