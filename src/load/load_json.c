#include "load/load_json.h"

#include <math.h>

#include "base/clock.h"

#define AGENT_NS_MAX (UINT64_C(1) << 62)
#define UNIT_TEXT ((size_t)LP_UNIT_FRACTION + 1) /* Of a varied key that is not numeric. */

static const char *const unit_names[] = {
    [LP_UNIT_COUNT] = "count",
    [LP_UNIT_BYTES] = "bytes",
    [LP_UNIT_DURATION] = "duration",
    [LP_UNIT_RATE] = "rate",
    [LP_UNIT_FRACTION] = "fraction",
    [UNIT_TEXT] = "text",
    NULL,
};

#define LP_JSON_STRUCT struct lp_agent_status
static const struct lp_json_field agent_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(MAYBE, host),
    LP_JSON_FIELD(ROUNDED, late_ns, .max = AGENT_NS_MAX),
    LP_JSON_FIELD(ROUNDED, clock_error_ns, .max = AGENT_NS_MAX),
    LP_JSON_FIELD(MAYBE, fault),
    LP_JSON_FIELD(BOOL, lacked_io_uring, .omit_if_empty = true),
    LP_JSON_FIELD(COUNT, throttled_periods, .omit_if_empty = true),
    {0},
};
#undef LP_JSON_STRUCT

static void write_ns(struct lp_json_writer *writer, const char *key, double ns)
{
    if (isnan(ns))
        lp_json_write_null(writer, key);
    else
        lp_json_write_integer(writer, key, (uint64_t)round(ns));
}

static void write_fleet_summary(struct lp_json_writer *writer, const void *step)
{
    const struct lp_agents *agents = &((const struct lp_step *)step)->roll;
    if (agents->count == 0)
        return;
    lp_json_begin_array(writer, "missing");
    for (size_t i = 0; i < agents->count; i++)
        if (agents->entries[i].fault)
            lp_json_write_string(writer, NULL, agents->entries[i].name);
    lp_json_end_array(writer);
    write_ns(writer, "start_skew_ns", lp_agents_skew_ns(agents));
    write_ns(writer, "clock_error_ns", lp_agents_clock_error_ns(agents));
}

#define LP_JSON_STRUCT struct lp_throttling
static const struct lp_json_field throttling_fields[] = {
    LP_JSON_FIELD(QUANTITY, cpus, .required = true),
    LP_JSON_FIELD(QUANTITY, period_s, .required = true),
    LP_JSON_FIELD(COUNT, periods),
    LP_JSON_FIELD(COUNT, throttled_periods),
    {0},
};
#undef LP_JSON_STRUCT

static bool has_no_quota(const void *step)
{
    return !(((const struct lp_step *)step)->throttling.cpus > 0);
}

static bool has_no_backend(const void *step)
{
    return !((const struct lp_step *)step)->backend;
}

#define LP_JSON_STRUCT struct lp_step
static const struct lp_json_field agents_fields[] = {
    LP_JSON_FIELD_AS("expected", COUNT, agents_expected, .required = true),
    LP_JSON_FIELD_AS("reported", COUNT, agents_reported, .required = true),
    LP_JSON_FIELD_HOOKS(write_fleet_summary, NULL),
    LP_JSON_FIELD_ARRAY("roll", LIST, roll.entries, roll.count, .fields = agent_fields,
                        .omit_if_empty = true),
    {0},
};

/* All but "value", whose form depends on the load's varied keys. */
static const struct lp_json_field step_fields[] = {
    LP_JSON_FIELD(COUNT, repeat, .required = true),
    LP_JSON_FIELD(QUANTITY, window_s),
    LP_JSON_FIELD(QUANTITY, drain_s),
    LP_JSON_FIELD(QUANTITY, pause_s),
    LP_JSON_FIELD(QUANTITY, suspended_s),
    LP_JSON_FIELD(QUANTITY, starved_s),
    LP_JSON_FIELD_AS("cpu_quota", OBJECT, throttling, .fields = throttling_fields,
                     .is_null = has_no_quota),
    LP_JSON_FIELD(MAYBE, disturbed, .omit_if_empty = true),
    LP_JSON_FIELD(BOOL, partial),
    LP_JSON_FIELD_ARRAY("broken_limits", TEXTS, broken_limits, broken_count, .required = true),
    LP_JSON_FIELD_GROUP("agents", agents_fields),
    LP_JSON_FIELD(MAYBE, backend),
    LP_JSON_FIELD(BOOL, registered_buffers, .is_null = has_no_backend),
    LP_JSON_FIELD(QUANTITY, cpu_s),
    LP_JSON_FIELD(QUANTITY, busy),
    LP_JSON_FIELD_ARRAY("jobs", LIST, rows, row_count, .fields = lp_row_fields, .required = true),
    {0},
};
#undef LP_JSON_STRUCT

static void write_value(struct lp_json_writer *writer, const char *key,
                        const struct lp_varied *varied, const struct lp_value *value)
{
    double number = varied->unit == LP_UNIT_DURATION ? value->number / (double)LP_S : value->number;
    if (!varied->numeric)
        lp_json_write_string(writer, key, value->text);
    else if (number == floor(number) && number >= 0 && number < 0x1p63)
        lp_json_write_integer(writer, key, (uint64_t)number);
    else
        lp_json_write_double(writer, key, number);
}

static void write_step(struct lp_json_writer *writer, const struct lp_load *load,
                       const struct lp_step *step)
{
    if (load->varied_count == 0) {
        lp_json_write_null(writer, "value");
    } else if (load->varied_count == 1) {
        write_value(writer, "value", &load->varied[0], &step->values[0]);
    } else {
        lp_json_begin_array(writer, "value");
        for (size_t i = 0; i < load->varied_count; i++)
            write_value(writer, NULL, &load->varied[i], &step->values[i]);
        lp_json_end_array(writer);
    }
    lp_json_write_fields(writer, step_fields, step);
}

static struct lp_value read_value(struct lp_cursor at, const struct lp_varied *varied)
{
    if (!varied->numeric)
        return (struct lp_value){lp_strdup(lp_cursor_text(at)), NAN};
    double number = lp_cursor_double(at);
    if (varied->unit == LP_UNIT_DURATION)
        number = round(number * (double)LP_S);
    if (number >= 0x1p64) {
        lp_cursor_fail(at, "the value is too large");
        number = 0;
    }
    return (struct lp_value){lp_strdup(lp_units_exact(number, varied->unit).text), number};
}

static void read_step(struct lp_cursor object, const struct lp_load *load, struct lp_step *step)
{
    struct lp_cursor at = lp_cursor_field(object, "value");
    bool grid = load->varied_count > 1;
    if (load->varied_count == 0 && lp_cursor_has(at))
        lp_cursor_fail(at, "expected null, since no key varies");
    if (grid && lp_cursor_length(at) != load->varied_count)
        lp_cursor_fail(at, "expected one value for each of %zu varied keys", load->varied_count);
    for (size_t i = 0; i < load->varied_count; i++)
        step->values[i] = read_value(grid ? lp_cursor_item(at, i) : at, &load->varied[i]);
    lp_json_fields_read(object, step_fields, step);
}

void lp_load_json_print_step(FILE *out, const struct lp_load *load, const struct lp_step *step)
{
    struct lp_json_writer writer = {.out = out};
    lp_json_begin_object(&writer, NULL);
    write_step(&writer, load, step);
    lp_json_end_object(&writer);
    lp_json_finish(&writer);
}

json_t *lp_load_json_write_step(const struct lp_step *step)
{
    struct lp_json_writer writer = {.tree = {json_object()}};
    write_step(&writer, &(struct lp_load){0}, step);
    return writer.tree[0];
}

void lp_load_json_read_step(struct lp_cursor at, struct lp_step *step)
{
    read_step(at, &(struct lp_load){0}, step);
}

static void write_steps(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_load *load = owner;
    lp_json_begin_array(writer, "steps");
    for (size_t i = 0; i < load->step_count; i++) {
        lp_json_begin_object(writer, NULL);
        write_step(writer, load, &load->steps[i]);
        lp_json_end_object(writer);
    }
    lp_json_end_array(writer);
}

static void read_steps(struct lp_cursor root, void *owner)
{
    struct lp_load *load = owner;
    struct lp_cursor steps = lp_cursor_field(root, "steps");
    for (size_t i = 0; i < lp_cursor_length(steps); i++) {
        const struct lp_cursor step = lp_cursor_item(steps, i);
        read_step(step, load, LP_APPEND(load->steps, load->step_count));
        json_object_clear(step.value); /* The next step's histograms reuse its memory. */
    }
}

static void write_vary(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_load *load = owner;
    lp_json_begin_array(writer, "vary");
    for (size_t i = 0; i < load->varied_count; i++) {
        const struct lp_varied *varied = &load->varied[i];
        lp_json_begin_object(writer, NULL);
        lp_json_write_string(writer, "key", varied->key);
        lp_json_write_string(writer, "unit",
                             unit_names[varied->numeric ? (size_t)varied->unit : UNIT_TEXT]);
        lp_json_end_object(writer);
    }
    lp_json_end_array(writer);
}

/* With no `vary`, the first step shows how many keys vary, but not their names or units. */
static void guess_vary(struct lp_cursor value, struct lp_load *load)
{
    bool grid = json_is_array(value.value);
    load->varied_count = grid ? LP_AXES_MAX : lp_cursor_has(value);
    for (size_t i = 0; i < load->varied_count; i++) {
        load->varied[i] = (struct lp_varied){
            .key = grid ? lp_format("value[%zu]", i) : lp_strdup("value"),
            .numeric = json_is_number(grid ? lp_cursor_item(value, i).value : value.value),
            .unit = LP_UNIT_COUNT,
        };
    }
}

static void read_vary(struct lp_cursor root, void *owner)
{
    struct lp_load *load = owner;
    struct lp_cursor list = lp_cursor_field(root, "vary");
    if (!lp_cursor_has(list)) {
        guess_vary(lp_cursor_field(lp_cursor_item(lp_cursor_field(root, "steps"), 0), "value"),
                   load);
        return;
    }
    if (lp_cursor_length(list) > LP_AXES_MAX)
        lp_cursor_fail(list, "at most %d keys can vary", LP_AXES_MAX);
    for (size_t i = 0; i < lp_cursor_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        struct lp_varied *varied = &load->varied[load->varied_count++];
        varied->key = lp_strdup(lp_cursor_text(lp_cursor_field(at, "key")));
        size_t unit = lp_cursor_choice(lp_cursor_field(at, "unit"), unit_names);
        varied->numeric = unit != UNIT_TEXT;
        varied->unit = varied->numeric ? (enum lp_unit)unit : LP_UNIT_COUNT;
    }
}

static void write_bound(struct lp_json_writer *writer, const char *key, const struct lp_load *load,
                        const struct lp_value *value)
{
    if (value->text)
        write_value(writer, key, &load->varied[0], value);
    else
        lp_json_write_null(writer, key);
}

static void write_search(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_load *load = owner;
    if (!load->search.ran)
        return;
    lp_json_begin_object(writer, "search");
    write_bound(writer, "highest_held", load, &load->search.highest_held);
    write_bound(writer, "lowest_broken", load, &load->search.lowest_broken);
    lp_json_write_string(writer, "answer", load->search.answer);
    lp_json_end_object(writer);
}

static struct lp_value read_bound(struct lp_cursor at, const struct lp_load *load)
{
    return lp_cursor_has(at) ? read_value(at, &load->varied[0]) : (struct lp_value){0};
}

static void read_search(struct lp_cursor root, void *owner)
{
    struct lp_load *load = owner;
    struct lp_cursor at = lp_cursor_field(root, "search");
    if (!lp_cursor_has(at) || !lp_cursor_is_object(at))
        return;
    if (load->varied_count != 1)
        lp_cursor_fail(at, "a search varies one key");
    struct lp_cursor answer = lp_cursor_field(at, "answer");
    load->search =
        (struct lp_search){true, read_bound(lp_cursor_field(at, "highest_held"), load),
                           read_bound(lp_cursor_field(at, "lowest_broken"), load),
                           lp_cursor_has(answer) ? lp_strdup(lp_cursor_text(answer)) : NULL};
}

static void write_plan(struct lp_json_writer *writer, const void *load)
{
    lp_json_write_node(writer, "plan", ((const struct lp_load *)load)->plan);
}

static void read_plan(struct lp_cursor root, void *load)
{
    struct lp_cursor plan = lp_cursor_field(root, "plan");
    if (lp_cursor_has(plan) && lp_cursor_is_object(plan))
        ((struct lp_load *)load)->plan = lp_json_to_node(plan.value, "the saved plan");
}

#define LP_JSON_STRUCT struct lp_load
const struct lp_json_field lp_load_fields[] = {
    LP_JSON_FIELD(MAYBE, name),
    LP_JSON_FIELD_HOOKS(write_plan, read_plan),
    LP_JSON_FIELD_HOOKS(write_vary, read_vary),
    LP_JSON_FIELD_HOOKS(write_search, read_search),
    LP_JSON_FIELD(COUNT, skipped, .max = UINT32_MAX),
    LP_JSON_FIELD_ARRAY("inputs", LIST, inputs.items, inputs.count, .fields = lp_input_fields,
                        .omit_if_empty = true),
    LP_JSON_FIELD_HOOKS(write_steps, read_steps),
    {0},
};
#undef LP_JSON_STRUCT
