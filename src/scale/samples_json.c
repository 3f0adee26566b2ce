#include "scale/samples_json.h"

#include <string.h>

struct lp_sample_place *lp_samples_in_order(const struct lp_timings *timings)
{
    struct lp_sample_place *places = lp_alloc_array(timings->samples, sizeof(*places));
    for (uint32_t i = 0; i < timings->count; i++)
        for (uint32_t j = 0; j < timings->operations[i].count; j++)
            places[timings->operations[i].order[j]] = (struct lp_sample_place){i, j};
    return places;
}

struct lp_sample lp_samples_get(const struct lp_timings *timings, struct lp_sample_place place)
{
    const struct lp_timed_operation *operation = &timings->operations[place.operation];
    struct lp_sample sample = {
        .scale = operation->scale[place.index],
        .seconds = operation->seconds[place.index],
        .calls = operation->calls ? operation->calls[place.index] : 1,
        .cpu_s = operation->cpu_s ? operation->cpu_s[place.index] : NAN,
        .own_s = operation->own_s ? operation->own_s[place.index] : NAN,
    };
    sample.not_called = sample.calls == 0;
    sample.has_cpu = !isnan(sample.cpu_s);
    sample.has_own = !isnan(sample.own_s);
    return sample;
}

static json_t *path_json(const struct lp_timings *timings, uint32_t operation)
{
    json_t *path = json_array();
    for (; operation != LP_NO_OPERATION; operation = timings->operations[operation].parent)
        json_array_insert_new(path, 0, lp_json_string(timings->operations[operation].name));
    return path;
}

static json_t *sample_json(const struct lp_timings *timings, struct lp_sample_place place)
{
    const struct lp_sample sample = lp_samples_get(timings, place);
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

void lp_samples_json_write(json_t *root, const struct lp_timings *samples)
{
    if (samples->samples == 0)
        return;
    LP_AUTO(lp_freep) struct lp_sample_place *places = lp_samples_in_order(samples);
    json_t *list = json_array();
    for (size_t i = 0; i < samples->samples; i++)
        json_array_append_new(list, sample_json(samples, places[i]));
    lp_json_put(root, "samples", list);
}

static uint32_t read_path(struct lp_cursor path, struct lp_timings *samples)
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
    uint32_t operation = read_path(lp_cursor_field(at, "operation"), samples);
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

void lp_samples_json_read(struct lp_cursor root, struct lp_timings *samples)
{
    struct lp_cursor list = lp_cursor_field(root, "samples");
    for (size_t i = 0; lp_cursor_has(list) && i < lp_cursor_length(list); i++)
        read_sample(lp_cursor_item(list, i), samples);
}
