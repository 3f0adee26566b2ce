#include "load/load_json.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "load/load_json_fleet.h"
#include "result/fields.h"
#include "result/histogram_json.h"
#include "result/inputs_json.h"

static uint64_t count_of(struct lp_cursor object, const char *key)
{
    return lp_cursor_integer(lp_cursor_field(object, key), INT64_MAX);
}

static uint32_t small_count_of(struct lp_cursor object, const char *key)
{
    return (uint32_t)lp_cursor_integer(lp_cursor_field(object, key), UINT32_MAX);
}

/* There, and said to be unknown. */
static bool is_null(struct lp_cursor object, const char *key)
{
    return json_is_null(lp_cursor_field(object, key).value);
}

static void read_vary(struct lp_cursor list, struct lp_load *load)
{
    if (lp_cursor_length(list) > LP_AXES_MAX)
        lp_cursor_fail(list, "at most %d keys can vary", LP_AXES_MAX);
    for (size_t i = 0; i < lp_cursor_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        struct lp_varied *varied = &load->varied[load->varied_count++];
        varied->key = lp_strdup(lp_cursor_text(lp_cursor_field(at, "key")));
        size_t unit = lp_cursor_choice(lp_cursor_field(at, "unit"), lp_load_json_units);
        varied->numeric = unit != LP_LOAD_JSON_TEXT;
        varied->unit = varied->numeric ? (enum lp_unit)unit : LP_UNIT_COUNT;
    }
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

static void read_setting(struct lp_cursor at, const struct lp_load *load, struct lp_step *step)
{
    bool grid = load->varied_count > 1;
    if (load->varied_count == 0 && lp_cursor_has(at))
        lp_cursor_fail(at, "expected null, since no key varies");
    if (grid && lp_cursor_length(at) != load->varied_count)
        lp_cursor_fail(at, "expected one value for each of %zu varied keys", load->varied_count);
    for (size_t i = 0; i < load->varied_count; i++)
        step->values[i] = read_value(grid ? lp_cursor_item(at, i) : at, &load->varied[i]);
}

static void read_causes(struct lp_cursor at, struct lp_row *row)
{
    if (!lp_cursor_has(at) || !lp_cursor_is_object(at))
        return;
    const char *name = NULL;
    json_t *count = NULL;
    json_object_foreach (at.value, name, count)
        *LP_APPEND(row->causes, row->cause_count) =
            (struct lp_cause){lp_strdup(name), count_of(at, name)};
}

static void read_outcomes(struct lp_cursor at, struct lp_row *row)
{
    if (row->unknown.outcomes) {
        row->due = row->sent_in_window = row->ok = count_of(at, "ok");
        return;
    }
    row->due = count_of(at, "due");
    row->ok = count_of(at, "ok");
    row->failed = count_of(at, "failed");
    row->timed_out = count_of(at, "timed_out");
    row->unsent = count_of(at, "unsent");
    if ((unsigned __int128)row->ok + row->failed + row->timed_out + row->unsent != row->due)
        lp_cursor_fail(at,
                       "the outcomes do not add up: due is %" PRIu64 ", but ok + failed + "
                       "timed_out + unsent is %" PRIu64 " + %" PRIu64 " + %" PRIu64 " + %" PRIu64,
                       row->due, row->ok, row->failed, row->timed_out, row->unsent);
    read_causes(lp_cursor_field(at, "errors"), row);
    row->sent_in_window = lp_cursor_integer_or(lp_cursor_field(at, "sent_in_window"), row->due,
                                               row->due - row->unsent);
}

static void read_warmup(struct lp_cursor warmup, struct lp_row *row)
{
    row->warmup_sent = lp_cursor_integer_or(lp_cursor_field(warmup, "sent"), INT64_MAX, 0);
    row->warmup_timed_out =
        lp_cursor_integer_or(lp_cursor_field(warmup, "timed_out"), INT64_MAX, 0);
    row->warmup_held_ns = lp_cursor_integer_or(lp_cursor_field(warmup, "held_ns"), INT64_MAX, 0);
    row->warmup_dropped = lp_cursor_integer_or(lp_cursor_field(warmup, "dropped"), INT64_MAX, 0);
}

static struct lp_connections read_connections(struct lp_cursor at)
{
    if (!lp_cursor_has(at))
        return (struct lp_connections){0};
    return (struct lp_connections){
        .known = true,
        .asked = lp_cursor_integer_or(lp_cursor_field(at, "asked"), UINT32_MAX, 0),
        .held = small_count_of(at, "held"),
        .opened = count_of(at, "opened"),
        .resent = count_of(at, "resent"),
    };
}

static void read_spans(struct lp_cursor list, struct lp_spans *spans)
{
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        double start_s = lp_cursor_double(lp_cursor_field(at, "start_s"));
        double end_s = lp_cursor_double(lp_cursor_field(at, "end_s"));
        if (end_s < start_s)
            lp_cursor_fail(at, "end_s is before start_s");
        else
            lp_spans_add(spans, (struct lp_span){lp_span_ns(start_s), lp_span_ns(end_s)});
    }
}

/* A row that knows its outcomes must have its bytes and service times too. */
static struct lp_unknown read_unknown(struct lp_cursor at)
{
    bool outcomes = is_null(at, "due") && is_null(at, "failed") && is_null(at, "timed_out") &&
                    is_null(at, "unsent");
    return (struct lp_unknown){
        .outcomes = outcomes,
        .warmup = is_null(at, "warmup"),
        .bytes = outcomes && is_null(at, "bytes"),
        .service = outcomes && is_null(at, "service"),
    };
}

static void read_source(struct lp_cursor at, struct lp_source *source)
{
    source->agent = lp_cursor_copy_or_null(lp_cursor_field(at, "agent"));
    source->host = lp_cursor_copy_or_null(lp_cursor_field(at, "host"));
    source->shard = is_null(at, "shard") ? LP_ALL_SHARDS : small_count_of(at, "shard");
    source->ok = count_of(at, "ok");
    lp_histogram_json_read(lp_cursor_field(at, "latency"), &source->latency);
}

static void read_row(struct lp_cursor at, struct lp_row *row)
{
    row->name = lp_strdup(lp_cursor_text(lp_cursor_field(at, "name")));
    row->op = lp_strdup(lp_cursor_text(lp_cursor_field(at, "op")));
    row->rate = lp_cursor_double_or_nan(lp_cursor_field(at, "rate"));
    row->active_s = lp_cursor_double_or_nan(lp_cursor_field(at, "active_s"));
    row->parallelism =
        (uint32_t)lp_cursor_integer_or(lp_cursor_field(at, "parallelism"), UINT32_MAX, 0);
    read_spans(lp_cursor_field(at, "ran"), &row->ran);
    row->unknown = read_unknown(at);
    read_outcomes(at, row);
    read_warmup(lp_cursor_field(at, "warmup"), row);
    row->bytes = row->unknown.bytes ? 0 : count_of(at, "bytes");
    row->per_second = lp_cursor_double_or_nan(lp_cursor_field(at, "per_second"));

    lp_histogram_json_read(lp_cursor_field(at, "latency"), &row->latency);
    if (!row->unknown.service)
        lp_histogram_json_read(lp_cursor_field(at, "service"), &row->service);
    struct lp_cursor lateness = lp_cursor_field(at, "lateness");
    if (lp_cursor_has(lateness))
        lp_histogram_json_read(lateness, &row->lateness);
    row->connections = read_connections(lp_cursor_field(at, "connections"));
    lp_load_json_read_timeline(at, &row->timeline);
    struct lp_cursor sources = lp_cursor_field(at, "sources");
    for (size_t i = 0; i < lp_json_field_length(sources); i++)
        read_source(lp_cursor_item(sources, i), LP_APPEND(row->sources, row->source_count));
}

static void read_step(struct lp_cursor at, const struct lp_load *load, struct lp_step *step)
{
    read_setting(lp_cursor_field(at, "value"), load, step);
    step->repeat = small_count_of(at, "repeat");
    step->window_s = lp_cursor_double_or_nan(lp_cursor_field(at, "window_s"));
    step->partial = lp_cursor_bool_or_false(lp_cursor_field(at, "partial"));
    struct lp_cursor broken = lp_cursor_field(at, "broken_limits");
    for (size_t i = 0; i < lp_cursor_length(broken); i++)
        *LP_APPEND(step->broken_limits, step->broken_count) =
            lp_strdup(lp_cursor_text(lp_cursor_item(broken, i)));
    step->agents_expected = small_count_of(lp_cursor_field(at, "agents"), "expected");
    step->agents_reported = small_count_of(lp_cursor_field(at, "agents"), "reported");
    lp_load_json_read_roll(lp_cursor_field(at, "agents"), &step->roll);

    step->backend = lp_cursor_copy_or_null(lp_cursor_field(at, "backend"));
    step->registered_buffers = lp_cursor_bool_or_false(lp_cursor_field(at, "registered_buffers"));
    step->cpu_s = lp_cursor_double_or_nan(lp_cursor_field(at, "cpu_s"));
    step->busy = lp_cursor_double_or_nan(lp_cursor_field(at, "busy"));
    struct lp_cursor jobs = lp_cursor_field(at, "jobs");
    for (size_t i = 0; i < lp_cursor_length(jobs); i++)
        read_row(lp_cursor_item(jobs, i), LP_APPEND(step->rows, step->row_count));
}

void lp_load_json_read_step(struct lp_cursor at, struct lp_step *step)
{
    read_step(at, &(struct lp_load){0}, step);
}

void lp_load_json_read(struct lp_cursor root, struct lp_load *load)
{
    load->name = lp_cursor_copy_or_null(lp_cursor_field(root, "name"));
    struct lp_cursor plan = lp_cursor_field(root, "plan");
    if (lp_cursor_has(plan) && lp_cursor_is_object(plan))
        load->plan = lp_json_to_node(plan.value, "the saved plan");
    load->skipped = (size_t)lp_cursor_integer_or(lp_cursor_field(root, "skipped"), UINT32_MAX, 0);
    lp_inputs_json_read(lp_cursor_field(root, "inputs"), &load->inputs);

    struct lp_cursor vary = lp_cursor_field(root, "vary");
    struct lp_cursor steps = lp_cursor_field(root, "steps");
    if (lp_cursor_has(vary))
        read_vary(vary, load);
    else
        guess_vary(lp_cursor_field(lp_cursor_item(steps, 0), "value"), load);
    for (size_t i = 0; i < lp_cursor_length(steps); i++)
        read_step(lp_cursor_item(steps, i), load, LP_APPEND(load->steps, load->step_count));
}
