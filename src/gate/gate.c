#include "gate/gate.h"

#include <math.h>
#include <stdlib.h>

#include "gate/value_json.h"
#include "gate/view.h"
#include "result/fields.h"

const char *const lp_gate_verdict_names[] = {
    [LP_GATE_UNMEASURED] = "unmeasured",     [LP_GATE_OK] = "ok",     [LP_GATE_WARN] = "warn",
    [LP_GATE_INCONCLUSIVE] = "inconclusive", [LP_GATE_FAIL] = "fail", NULL,
};

const char *const lp_gate_reason_names[] = {
    [LP_GATE_BY_BANDS] = "bands",
    [LP_GATE_NO_BASELINE] = "no_baseline",
    [LP_GATE_NOT_REPORTED] = "not_reported",
    [LP_GATE_MISSING_JOB] = "missing_job",
    [LP_GATE_FEW_SAMPLES] = "few_samples",
    [LP_GATE_NO_BINS] = "no_bins",
    [LP_GATE_LOWER_BOUND] = "lower_bound",
    [LP_GATE_INCOMPLETE] = "incomplete",
    [LP_GATE_NO_SHARED_SCALE] = "no_shared_scale",
    [LP_GATE_OLD_BASELINE] = "old_baseline",
    [LP_GATE_SHORT_RUN] = "short_run",
    [LP_GATE_DISTURBED] = "disturbed",
    [LP_GATE_OTHER_STORAGE] = "other_storage",
    [LP_GATE_NOISY_RUN] = "noisy_run",
    [LP_GATE_UNPROVEN] = "growth_not_shown",
    [LP_GATE_LOOSE_FIT] = "loose_fit",
    NULL,
};

enum lp_gate_verdict lp_gate_weight(const struct lp_gate *gate, const struct lp_gate_metric *metric)
{
    bool slight = metric->regression <= 2 * metric->band.fail;
    bool lenient = !gate->strict && lp_metric_rule(metric->name)->tail && slight;
    return metric->verdict == LP_GATE_INCONCLUSIVE && lenient ? LP_GATE_WARN : metric->verdict;
}

size_t lp_gate_count(const struct lp_gate *gate, enum lp_gate_verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < gate->count; i++)
        count += gate->metrics[i].verdict == verdict;
    return count;
}

size_t lp_gate_count_required(const struct lp_gate *gate)
{
    size_t count = 0;
    for (size_t i = 0; i < gate->count; i++)
        count += gate->metrics[i].required;
    return count;
}

bool lp_gate_has_gaps(const struct lp_gate *gate)
{
    return gate->count == 0 || gate->missing_count > 0 ||
           lp_gate_count(gate, LP_GATE_UNMEASURED) > 0;
}

bool lp_gate_is_incomplete(const struct lp_gate *gate)
{
    return gate->verdict != LP_GATE_FAIL &&
           (gate->missing_count + lp_gate_count_required(gate) > 0 ||
            (gate->strict && lp_gate_has_gaps(gate)));
}

size_t lp_gate_side_reported(const struct lp_gate_side *side)
{
    size_t count = 0;
    for (size_t i = 0; i < side->run_count; i++)
        count += isnan(side->runs[i]) ? 0 : 1;
    return count;
}

/* The JSON form. A value is spelt according to its metric, so hooks write those. */

static void write_values(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_gate_metric *metric = owner;
    lp_gate_value_write(writer, "got", metric->name, metric->got.value);
    lp_gate_value_write(writer, "want", metric->name, metric->want.value);
}

static void write_rule(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_gate_metric *metric = owner;
    lp_json_write_string(writer, "reason", lp_gate_reason_names[metric->reason]);
    lp_json_write_bool(writer, "absolute", lp_metric_rule(metric->name)->absolute);
    lp_gate_band_write(writer, "bands", metric->band);
}

static void write_side(struct lp_json_writer *writer, const char *key, const char *name,
                       const struct lp_gate_side *side)
{
    lp_json_begin_object(writer, key);
    lp_json_begin_array(writer, "runs");
    for (size_t i = 0; i < side->run_count; i++)
        lp_gate_value_write(writer, NULL, name, side->runs[i]);
    lp_json_end_array(writer);
    lp_json_write_bool(writer, "at_least", side->at_least);
    lp_json_write_bool(writer, "few_samples", side->scarce);
    lp_json_end_object(writer);
}

static void write_sides(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_gate_metric *metric = owner;
    write_side(writer, "got_from", metric->name, &metric->got);
    write_side(writer, "want_from", metric->name, &metric->want);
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

/* Reads what all three of the hooks above write. */
static void read_by_rule(struct lp_cursor at, void *owner)
{
    struct lp_gate_metric *metric = owner;
    const char *name = metric->name;
    const struct lp_metric_rule *rule = lp_metric_rule(name);
    metric->got = read_side(name, lp_cursor_field(at, "got"), lp_cursor_field(at, "got_from"));
    metric->want = read_side(name, lp_cursor_field(at, "want"), lp_cursor_field(at, "want_from"));
    struct lp_cursor reason = lp_cursor_field(at, "reason");
    if (lp_cursor_has(reason))
        metric->reason = (enum lp_gate_reason)lp_cursor_choice(reason, lp_gate_reason_names);
    struct lp_cursor bands = lp_cursor_field(at, "bands");
    metric->band = lp_cursor_has(bands) ? lp_gate_band_read(bands) : rule->band;
}

static bool needs_no_count(const void *metric)
{
    const struct lp_gate_metric *judgement = metric;
    return judgement->verdict != LP_GATE_INCONCLUSIVE || judgement->reason != LP_GATE_BY_BANDS;
}

#define LP_JSON_STRUCT struct lp_gate_metric
static const struct lp_json_field metric_fields[] = {
    LP_JSON_FIELD(TEXT, job),
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD_HOOKS(write_values, read_by_rule),
    LP_JSON_FIELD(DOUBLE, regression),
    LP_JSON_FIELD(CHOICE, verdict, .choices = lp_gate_verdict_names),
    LP_JSON_FIELD_HOOKS(write_rule, NULL),
    LP_JSON_FIELD(BOOL, required, .omit_if_empty = true),
    LP_JSON_FIELD_AS("regression_low", DOUBLE, low),
    LP_JSON_FIELD_AS("regression_high", DOUBLE, high),
    LP_JSON_FIELD(DOUBLE, resolution),
    LP_JSON_FIELD(DOUBLE, scale),
    LP_JSON_FIELD(COUNT, repeats_needed, .is_null = needs_no_count),
    LP_JSON_FIELD(COUNT, baseline_repeats_needed, .is_null = needs_no_count),
    LP_JSON_FIELD_HOOKS(write_sides, NULL),
    {0},
};
#undef LP_JSON_STRUCT

static bool has_no_baseline(const void *gate)
{
    return !((const struct lp_gate *)gate)->baseline;
}

static bool has_no_arms(const void *gate)
{
    return !((const struct lp_gate *)gate)->arms.a;
}

#define LP_JSON_STRUCT struct lp_gate
static const struct lp_json_field baseline_fields[] = {
    LP_JSON_FIELD_AS("file", MAYBE, baseline),
    LP_JSON_FIELD_AS("origin", MAYBE, baseline_origin),
    LP_JSON_FIELD_AS("reason", MAYBE, baseline_reason),
    {0},
};
static const struct lp_json_field arms_fields[] = {
    LP_JSON_FIELD_AS("a", TEXT, arms.a),
    LP_JSON_FIELD_AS("b", TEXT, arms.b),
    LP_JSON_FIELD_AS("same", BOOL, arms.same),
    LP_JSON_FIELD_AS("first", TEXT, arms.order),
    {0},
};
static const struct lp_json_field gate_fields[] = {
    LP_JSON_FIELD(CHOICE, verdict, .choices = lp_gate_verdict_names),
    LP_JSON_FIELD(BOOL, strict),
    LP_JSON_FIELD(BOOL, paired),
    LP_JSON_FIELD(MAYBE, method, .omit_if_empty = true),
    LP_JSON_FIELD_ARRAY("failures", TEXTS, failures, failure_count),
    LP_JSON_FIELD_ARRAY("missing_jobs", TEXTS, missing_jobs, missing_count),
    LP_JSON_FIELD_ARRAY("metrics", LIST, metrics, count, .fields = metric_fields, .required = true),
    LP_JSON_FIELD_GROUP("baseline", baseline_fields, .is_null = has_no_baseline),
    LP_JSON_FIELD_GROUP("compared", arms_fields, .is_null = has_no_arms),
    LP_JSON_FIELD_ARRAY("inputs", LIST, inputs.items, inputs.count, .fields = lp_input_fields),
    {0},
};
#undef LP_JSON_STRUCT

static void done(struct lp_result *result)
{
    struct lp_gate *gate = lp_gate_of(result);
    for (size_t i = 0; i < gate->count; i++) {
        free(gate->metrics[i].got.runs);
        free(gate->metrics[i].want.runs);
    }
    lp_json_fields_free(gate_fields, gate);
}

const struct lp_result_kind lp_gate_kind = {
    .name = "gate",
    .body_size = sizeof(struct lp_gate),
    .done = done,
    .view = lp_gate_view,
    .fields = gate_fields,
};
