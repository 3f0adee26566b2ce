#include "load/load_json.h"

#include <math.h>

#include "base/clock.h"
#include "load/load_json_fleet.h"
#include "result/fields.h"
#include "result/histogram_json.h"
#include "result/inputs_json.h"

const char *const lp_load_json_units[] = {
    [LP_UNIT_COUNT] = "count",
    [LP_UNIT_BYTES] = "bytes",
    [LP_UNIT_DURATION] = "duration",
    [LP_UNIT_RATE] = "rate",
    [LP_UNIT_FRACTION] = "fraction",
    [LP_LOAD_JSON_TEXT] = "text",
    NULL,
};

static json_t *vary_json(const struct lp_load *load)
{
    json_t *list = json_array();
    for (size_t i = 0; i < load->varied_count; i++) {
        const struct lp_varied *varied = &load->varied[i];
        size_t unit = varied->numeric ? (size_t)varied->unit : LP_LOAD_JSON_TEXT;
        json_t *object = json_object();
        lp_json_put(object, "key", lp_json_string(varied->key));
        lp_json_put(object, "unit", lp_json_string(lp_load_json_units[unit]));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *value_json(const struct lp_varied *varied, const struct lp_value *value)
{
    if (!varied->numeric)
        return lp_json_string(value->text);
    double number = varied->unit == LP_UNIT_DURATION ? value->number / (double)LP_S : value->number;
    bool whole = number == floor(number) && number >= 0 && number < 0x1p63;
    return whole ? lp_json_integer((uint64_t)number) : lp_json_double(number);
}

static json_t *setting_json(const struct lp_load *load, const struct lp_step *step)
{
    if (load->varied_count == 0)
        return json_null();
    if (load->varied_count == 1)
        return value_json(&load->varied[0], &step->values[0]);
    json_t *list = json_array();
    for (size_t i = 0; i < load->varied_count; i++)
        json_array_append_new(list, value_json(&load->varied[i], &step->values[i]));
    return list;
}

static json_t *causes_json(const struct lp_row *row)
{
    json_t *object = json_object();
    for (size_t i = 0; i < row->cause_count; i++)
        lp_json_put(object, row->causes[i].name, lp_json_integer(row->causes[i].count));
    return object;
}

static json_t *warmup_json(const struct lp_row *row)
{
    json_t *object = json_object();
    lp_json_put(object, "sent", lp_json_integer(row->warmup_sent));
    lp_json_put(object, "dropped", lp_json_integer(row->warmup_dropped));
    lp_json_put(object, "timed_out", lp_json_integer(row->warmup_timed_out));
    lp_json_put(object, "held_ns", lp_json_integer(row->warmup_held_ns));
    return object;
}

static json_t *connections_json(const struct lp_connections *connections)
{
    if (!connections->known)
        return json_null();
    json_t *object = json_object();
    lp_json_put(object, "asked",
                connections->asked ? lp_json_integer(connections->asked) : json_null());
    lp_json_put(object, "held", lp_json_integer((uint64_t)round(connections->held)));
    lp_json_put(object, "opened", lp_json_integer(connections->opened));
    lp_json_put(object, "resent", lp_json_integer(connections->resent));
    return object;
}

static json_t *count_json(uint64_t count, bool unknown)
{
    return unknown ? json_null() : lp_json_integer(count);
}

static json_t *spans_json(const struct lp_spans *spans)
{
    json_t *list = spans->count ? json_array() : json_null();
    for (size_t i = 0; i < spans->count; i++) {
        json_t *object = json_object();
        lp_json_put(object, "start_s", lp_json_double(lp_seconds(spans->items[i].start_ns)));
        lp_json_put(object, "end_s", lp_json_double(lp_seconds(spans->items[i].end_ns)));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *sources_json(const struct lp_row *row)
{
    json_t *list = json_array();
    for (size_t i = 0; i < row->source_count; i++) {
        const struct lp_source *source = &row->sources[i];
        json_t *object = json_object();
        lp_json_put(object, "agent", lp_json_string(source->agent));
        if (source->host)
            lp_json_put(object, "host", lp_json_string(source->host));
        lp_json_put(object, "shard", count_json(source->shard, source->shard == LP_ALL_SHARDS));
        lp_json_put(object, "ok", lp_json_integer(source->ok));
        lp_json_put(object, "latency", lp_histogram_json(&source->latency));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *row_json(const struct lp_row *row)
{
    json_t *object = json_object();
    lp_json_put(object, "name", lp_json_string(row->name));
    lp_json_put(object, "op", lp_json_string(row->op));
    lp_json_put(object, "rate", lp_json_double(row->rate));
    lp_json_put(object, "parallelism",
                row->parallelism ? lp_json_integer(row->parallelism) : json_null());
    lp_json_put(object, "due", count_json(row->due, row->unknown.outcomes));
    lp_json_put(object, "ok", lp_json_integer(row->ok));
    lp_json_put(object, "failed", count_json(row->failed, row->unknown.outcomes));
    lp_json_put(object, "timed_out", count_json(row->timed_out, row->unknown.outcomes));
    lp_json_put(object, "unsent", count_json(row->unsent, row->unknown.outcomes));
    lp_json_put(object, "errors", row->unknown.outcomes ? json_null() : causes_json(row));
    lp_json_put(object, "sent_in_window", count_json(row->sent_in_window, row->unknown.outcomes));
    lp_json_put(object, "warmup", row->unknown.warmup ? json_null() : warmup_json(row));
    lp_json_put(object, "bytes", count_json(row->bytes, row->unknown.bytes));
    lp_json_put(object, "per_second", lp_json_double(row->per_second));
    lp_json_put(object, "active_s", lp_json_double(row->active_s));
    lp_json_put(object, "ran", spans_json(&row->ran));
    lp_json_put(object, "latency", lp_histogram_json(&row->latency));
    lp_json_put(object, "service",
                row->unknown.service ? json_null() : lp_histogram_json(&row->service));
    lp_json_put(object, "lateness",
                isnan(row->rate) && row->lateness.count == 0 ? json_null()
                                                             : lp_histogram_json(&row->lateness));
    lp_json_put(object, "connections", connections_json(&row->connections));
    lp_json_put(object, "sources", sources_json(row));
    lp_load_json_write_row_extras(object, row);
    return object;
}

static json_t *agents_json(const struct lp_step *step)
{
    json_t *object = json_object();
    lp_json_put(object, "expected", lp_json_integer(step->agents_expected));
    lp_json_put(object, "reported", lp_json_integer(step->agents_reported));
    lp_load_json_write_roll(object, &step->roll);
    return object;
}

static json_t *step_json(const struct lp_load *load, const struct lp_step *step)
{
    json_t *jobs = json_array();
    for (size_t i = 0; i < step->row_count; i++)
        json_array_append_new(jobs, row_json(&step->rows[i]));

    json_t *object = json_object();
    lp_json_put(object, "value", setting_json(load, step));
    lp_json_put(object, "repeat", lp_json_integer(step->repeat));
    lp_json_put(object, "window_s", lp_json_double(step->window_s));
    lp_json_put(object, "partial", json_boolean(step->partial));
    lp_json_put(object, "broken_limits", lp_json_texts(step->broken_limits, step->broken_count));
    lp_json_put(object, "agents", agents_json(step));
    lp_json_put(object, "backend", lp_json_string(step->backend));
    lp_json_put(object, "registered_buffers",
                step->backend ? json_boolean(step->registered_buffers) : json_null());
    lp_json_put(object, "cpu_s", lp_json_double(step->cpu_s));
    lp_json_put(object, "busy", lp_json_double(step->busy));
    lp_json_put(object, "jobs", jobs);
    return object;
}

json_t *lp_load_json_write_step(const struct lp_step *step)
{
    return step_json(&(struct lp_load){0}, step);
}

void lp_load_json_write(json_t *root, const struct lp_load *load)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < load->step_count; i++)
        json_array_append_new(steps, step_json(load, &load->steps[i]));

    lp_json_put(root, "name", lp_json_string(load->name));
    lp_json_put(root, "plan", lp_json_from_node(load->plan));
    lp_json_put(root, "vary", vary_json(load));
    lp_json_put(root, "skipped", lp_json_integer(load->skipped));
    if (load->inputs.count > 0)
        lp_json_put(root, "inputs", lp_inputs_json(&load->inputs));
    lp_json_put(root, "steps", steps);
}
