#include "scale/scale_json.h"

#include "result/fields.h"
#include "result/inputs_json.h"
#include "scale/operation_json.h"
#include "scale/samples_json.h"
#include "scale/scale.h"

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
    lp_json_put(root, "operations", lp_scale_operations_json(scale->operations, scale->count));
    lp_samples_json_write(root, &scale->samples);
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
    lp_scale_operations_read(lp_cursor_field(root, "operations"), &scale->operations,
                             &scale->count);
    read_path(lp_cursor_field(root, "long_pole"), scale, &scale->long_pole);

    struct lp_cursor descents = lp_cursor_field(root, "descents");
    for (size_t i = 0; i < lp_json_field_length(descents); i++)
        read_path(lp_cursor_item(descents, i), scale,
                  LP_APPEND(scale->descents, scale->descent_count));
    struct lp_cursor by_name = lp_cursor_field(root, "by_name");
    for (size_t i = 0; i < lp_json_field_length(by_name); i++)
        *LP_APPEND(scale->by_name, scale->routine_count) = read_routine(lp_cursor_item(by_name, i));
    lp_samples_json_read(root, &scale->samples);
}
