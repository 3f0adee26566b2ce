#include "gate/gate_json.h"

#include "gate/gate.h"
#include "gate/value_json.h"
#include "result/fields.h"
#include "result/inputs_json.h"

static json_t *side_json(const char *name, const struct lp_gate_side *side)
{
    json_t *runs = json_array();
    for (size_t i = 0; i < side->run_count; i++)
        json_array_append_new(runs, lp_gate_value_json(name, side->runs[i]));
    json_t *object = json_object();
    lp_json_put(object, "runs", runs);
    lp_json_put(object, "at_least", json_boolean(side->at_least));
    lp_json_put(object, "few_samples", json_boolean(side->scarce));
    return object;
}

static json_t *metric_json(const struct lp_gate_metric *metric)
{
    bool open = metric->verdict == LP_GATE_INCONCLUSIVE;
    json_t *object = json_object();
    lp_json_put(object, "job", lp_json_string(metric->job));
    lp_json_put(object, "name", lp_json_string(metric->name));
    lp_json_put(object, "got", lp_gate_value_json(metric->name, metric->got.value));
    lp_json_put(object, "want", lp_gate_value_json(metric->name, metric->want.value));
    lp_json_put(object, "regression", lp_json_double(metric->regression));
    lp_json_put(object, "verdict", lp_json_string(lp_gate_verdict_names[metric->verdict]));
    lp_json_put(object, "reason", lp_json_string(lp_gate_reason_names[metric->reason]));
    lp_json_put(object, "absolute", json_boolean(lp_metric_rule(metric->name)->absolute));
    lp_json_put(object, "bands", lp_gate_band_json(metric->band));
    lp_json_put(object, "regression_low", lp_json_double(metric->low));
    lp_json_put(object, "regression_high", lp_json_double(metric->high));
    lp_json_put(object, "resolution", lp_json_double(metric->resolution));
    lp_json_put(object, "repeats_needed",
                open ? lp_json_integer(metric->repeats_needed) : json_null());
    lp_json_put(object, "baseline_repeats_needed",
                open ? lp_json_integer(metric->baseline_repeats_needed) : json_null());
    lp_json_put(object, "got_from", side_json(metric->name, &metric->got));
    lp_json_put(object, "want_from", side_json(metric->name, &metric->want));
    return object;
}

static json_t *baseline_json(const struct lp_gate *gate)
{
    if (!gate->baseline)
        return json_null();
    json_t *object = json_object();
    lp_json_put(object, "file", lp_json_string(gate->baseline));
    lp_json_put(object, "origin", lp_json_string(gate->baseline_origin));
    lp_json_put(object, "reason", lp_json_string(gate->baseline_reason));
    return object;
}

static json_t *arms_json(const struct lp_gate_arms *arms)
{
    if (!arms->a)
        return json_null();
    json_t *object = json_object();
    lp_json_put(object, "a", lp_json_string(arms->a));
    lp_json_put(object, "b", lp_json_string(arms->b));
    lp_json_put(object, "same", json_boolean(arms->same));
    lp_json_put(object, "first", lp_json_string(arms->order));
    return object;
}

void lp_gate_json_write(json_t *root, const struct lp_result *result)
{
    const struct lp_gate *gate = lp_gate_of(result);
    json_t *metrics = json_array();
    for (size_t i = 0; i < gate->count; i++)
        json_array_append_new(metrics, metric_json(&gate->metrics[i]));
    lp_json_put(root, "verdict", lp_json_string(lp_gate_verdict_names[gate->verdict]));
    lp_json_put(root, "strict", json_boolean(gate->strict));
    lp_json_put(root, "paired", json_boolean(gate->paired));
    lp_json_put(root, "failures", lp_json_texts(gate->failures, gate->failure_count));
    lp_json_put(root, "missing_jobs", lp_json_texts(gate->missing_jobs, gate->missing_count));
    lp_json_put(root, "metrics", metrics);
    lp_json_put(root, "baseline", baseline_json(gate));
    lp_json_put(root, "compared", arms_json(&gate->arms));
    lp_json_put(root, "inputs", lp_inputs_json(&gate->inputs));
}

static struct lp_gate_side read_side(const char *name, struct lp_cursor value,
                                     struct lp_cursor from)
{
    struct lp_gate_side side = {.value = lp_gate_value_read(name, value)};
    side.at_least = lp_cursor_bool_or_false(lp_cursor_field(from, "at_least"));
    side.scarce = lp_cursor_bool_or_false(lp_cursor_field(from, "few_samples"));
    struct lp_cursor runs = lp_cursor_field(from, "runs");
    for (size_t i = 0; i < lp_json_field_length(runs); i++)
        *LP_APPEND(side.runs, side.run_count) = lp_gate_value_read(name, lp_cursor_item(runs, i));
    return side;
}

static enum lp_gate_verdict read_verdict(struct lp_cursor at)
{
    return (enum lp_gate_verdict)lp_cursor_choice(lp_cursor_field(at, "verdict"),
                                                  lp_gate_verdict_names);
}

static uint32_t read_count(struct lp_cursor at, const char *key)
{
    return (uint32_t)lp_cursor_integer_or(lp_cursor_field(at, key), UINT32_MAX, 0);
}

static void read_metric(struct lp_cursor at, struct lp_gate *gate)
{
    const char *name = lp_cursor_text(lp_cursor_field(at, "name"));
    const struct lp_metric_rule *rule = lp_metric_rule(name);
    if (!rule) {
        lp_cursor_fail(lp_cursor_field(at, "name"), "not a metric that this longpole knows");
        return;
    }
    struct lp_cursor reason = lp_cursor_field(at, "reason");
    struct lp_cursor bands = lp_cursor_field(at, "bands");
    struct lp_gate_metric *metric = LP_APPEND(gate->metrics, gate->count);
    metric->job = lp_strdup(lp_cursor_text(lp_cursor_field(at, "job")));
    metric->name = lp_strdup(name);
    metric->got = read_side(name, lp_cursor_field(at, "got"), lp_cursor_field(at, "got_from"));
    metric->want = read_side(name, lp_cursor_field(at, "want"), lp_cursor_field(at, "want_from"));
    metric->regression = lp_json_field_double(lp_cursor_field(at, "regression"));
    metric->verdict = read_verdict(at);
    if (lp_cursor_has(reason))
        metric->reason = (enum lp_gate_reason)lp_cursor_choice(reason, lp_gate_reason_names);
    metric->band = lp_cursor_has(bands) ? lp_gate_band_read(bands) : rule->band;
    metric->low = lp_json_field_double(lp_cursor_field(at, "regression_low"));
    metric->high = lp_json_field_double(lp_cursor_field(at, "regression_high"));
    metric->resolution = lp_json_field_double(lp_cursor_field(at, "resolution"));
    metric->repeats_needed = read_count(at, "repeats_needed");
    metric->baseline_repeats_needed = read_count(at, "baseline_repeats_needed");
}

static void read_arms(struct lp_cursor at, struct lp_gate_arms *arms)
{
    if (!lp_cursor_has(at))
        return;
    arms->a = lp_strdup(lp_cursor_text(lp_cursor_field(at, "a")));
    arms->b = lp_strdup(lp_cursor_text(lp_cursor_field(at, "b")));
    arms->same = lp_cursor_bool_or_false(lp_cursor_field(at, "same"));
    arms->order = lp_strdup(lp_cursor_text(lp_cursor_field(at, "first")));
}

void lp_gate_json_read(struct lp_cursor root, struct lp_result *result)
{
    struct lp_gate *gate = lp_gate_of(result);
    gate->verdict = read_verdict(root);
    gate->strict = lp_cursor_bool_or_false(lp_cursor_field(root, "strict"));
    gate->paired = lp_cursor_bool_or_false(lp_cursor_field(root, "paired"));
    lp_json_texts_read(lp_cursor_field(root, "failures"), &gate->failures, &gate->failure_count);
    lp_json_texts_read(lp_cursor_field(root, "missing_jobs"), &gate->missing_jobs,
                       &gate->missing_count);
    struct lp_cursor metrics = lp_cursor_field(root, "metrics");
    for (size_t i = 0; i < lp_cursor_length(metrics); i++)
        read_metric(lp_cursor_item(metrics, i), gate);

    struct lp_cursor baseline = lp_cursor_field(root, "baseline");
    gate->baseline = lp_cursor_copy_or_null(lp_cursor_field(baseline, "file"));
    gate->baseline_origin = lp_cursor_copy_or_null(lp_cursor_field(baseline, "origin"));
    gate->baseline_reason = lp_cursor_copy_or_null(lp_cursor_field(baseline, "reason"));
    read_arms(lp_cursor_field(root, "compared"), &gate->arms);
    lp_inputs_json_read(lp_cursor_field(root, "inputs"), &gate->inputs);
}
