#include "gate/view/view.h"

#include <math.h>

#include "gate/gate.h"
#include "gate/view/findings.h"
#include "gate/view/wording.h"
#include "report/inputs_table.h"

/* With more metrics than this, those that are ok go into a table of their own. */
#define ROWS_MAX 30

static bool has_intervals(const struct lp_gate *gate)
{
    for (size_t i = 0; i < gate->count; i++)
        if (!isnan(gate->metrics[i].low))
            return true;
    return false;
}

static void put_side(struct lp_table *table, const char *column, const char *name,
                     const struct lp_gate_side *side)
{
    lp_table_put_text(table, column, "%s", lp_gate_value_label(name, side).text)->numeric = true;
}

static void put_metric(struct lp_table *table, const struct lp_gate *gate,
                       const struct lp_gate_metric *metric, bool intervals)
{
    const char *name = metric->name;
    enum lp_tone tone = lp_gate_tone(metric->verdict);
    lp_table_add_row(table, tone == LP_TONE_GOOD ? LP_TONE_PLAIN : tone);
    lp_table_put_text(table, "job", "%s", metric->job);
    lp_table_put_text(table, "metric", "%s", name);
    put_side(table, gate->arms.a ? "A" : "baseline", name, &metric->want);
    put_side(table, gate->arms.a ? "B" : "now", name, &metric->got);
    lp_table_put_text(table, "change", "%s", lp_gate_change_label(name, metric->regression).text)
        ->numeric = true;
    if (intervals) {
        struct lp_label text = gate->arms.same && isfinite(metric->resolution)
                                   ? lp_gate_amount_label(name, metric->resolution)
                                   : lp_gate_interval_label(metric);
        struct lp_column *column =
            lp_table_put_text(table, gate->arms.same ? "resolves" : "worse by", "%s", text.text);
        column->numeric = column->optional = true;
    }
    const char *reason = lp_gate_reason_words(gate, metric->reason);
    if (metric->verdict == LP_GATE_UNMEASURED)
        lp_table_put_text(table, "verdict", "(%s)", reason);
    else
        lp_table_put_text(table, "verdict", "%s%s%s", lp_gate_verdict_names[metric->verdict],
                          *reason ? ": " : "", reason);
}

static void add_tables(const struct lp_gate *gate, struct lp_view *view)
{
    bool intervals = has_intervals(gate);
    bool split = gate->count > ROWS_MAX;
    struct lp_table notable = {.title = split ? lp_words("Metrics that need a look") : NULL};
    struct lp_table rest = {.title = lp_words("Other metrics"), .detail = true};
    for (size_t i = 0; i < gate->count; i++) {
        const struct lp_gate_metric *metric = &gate->metrics[i];
        bool dull =
            metric->verdict == LP_GATE_OK || (metric->verdict == LP_GATE_UNMEASURED &&
                                              !gate->strict && gate->verdict != LP_GATE_UNMEASURED);
        put_metric(split && dull ? &rest : &notable, gate, metric, intervals);
    }
    lp_view_add_table(view, &notable);
    lp_view_add_table(view, &rest);
}

/* Shares that are zero when all is well have far narrower bands, and get a chart of their own. */
static void add_chart(const struct lp_gate *gate, bool absolute, struct lp_view *view)
{
    struct lp_chart chart = {
        .kind = LP_CHART_INTERVALS,
        .title = lp_words("%s against the bands", absolute ? "Change in each share" : "Regression"),
        .x = {.title = lp_words("%s", absolute ? "worse by, in points" : "worse by"),
              .quantity = LP_QUANTITY_FRACTION},
        .doubt_means = "warns",
        .bad_means = "fails",
    };
    for (size_t i = 0; i < gate->count; i++) {
        const struct lp_gate_metric *metric = &gate->metrics[i];
        const struct lp_metric_rule *rule = lp_metric_rule(metric->name);
        if (metric->verdict == LP_GATE_UNMEASURED || !isfinite(metric->regression) ||
            rule->absolute != absolute || rule->unit == LP_METRIC_GROWTH)
            continue;
        LP_AUTO(lp_freep) char *text = lp_gate_describe(gate, metric);
        lp_chart_add_bar(&chart, (struct lp_bar){
                                     .name = lp_words("%s %s", metric->job, metric->name),
                                     .hover = lp_words("%s", text),
                                     .from = fmin(metric->low, metric->regression),
                                     .middle = metric->regression,
                                     .to = fmax(metric->high, metric->regression),
                                     .doubt_from = metric->band.warn,
                                     .bad_from = metric->band.fail,
                                     .tone = lp_gate_tone(metric->verdict),
                                 });
    }
    lp_view_add_chart(view, &chart);
}

static enum lp_check_outcome outcome_of(const struct lp_gate *gate, enum lp_gate_verdict weight)
{
    if (weight == LP_GATE_UNMEASURED)
        return gate->strict ? LP_CHECK_UNDECIDED : LP_CHECK_SKIPPED;
    if (weight == LP_GATE_INCONCLUSIVE)
        return LP_CHECK_UNDECIDED;
    return weight == LP_GATE_FAIL ? LP_CHECK_FAILED : LP_CHECK_PASSED;
}

static void add_checks(const struct lp_gate *gate, struct lp_view *view)
{
    enum lp_check_outcome gap = outcome_of(gate, LP_GATE_UNMEASURED);
    for (size_t i = 0; i < gate->failure_count; i++) {
        LP_AUTO(lp_freep) char *name = lp_format("failure %zu", i + 1);
        lp_view_add_check(view, LP_CHECK_FAILED, "run", name, "%s", gate->failures[i]);
    }
    for (size_t i = 0; i < gate->missing_count; i++)
        lp_view_add_check(view, gap, gate->missing_jobs[i], "present", "the job is missing");
    if (gate->count == 0)
        lp_view_add_check(view, gap, "run", "gated", "nothing was gated");
    for (size_t i = 0; i < gate->count; i++) {
        const struct lp_gate_metric *metric = &gate->metrics[i];
        LP_AUTO(lp_freep) char *text = lp_gate_describe(gate, metric);
        lp_view_add_check(view, outcome_of(gate, lp_gate_weight(gate, metric)), metric->job,
                          metric->name, "%s: %s", lp_gate_verdict_names[metric->verdict], text);
    }
}

static void put_record(struct lp_table *records, const struct lp_gate_metric *metric)
{
    const struct {
        const char *column;
        double value;
    } numbers[] = {
        {"got", metric->got.value},         {"want", metric->want.value},
        {"regression", metric->regression}, {"regression_low", metric->low},
        {"regression_high", metric->high},  {"resolution", metric->resolution},
        {"warn", metric->band.warn},        {"fail", metric->band.fail},
    };
    lp_table_add_row(records, LP_TONE_PLAIN);
    lp_table_put_text(records, "job", "%s", metric->job);
    lp_table_put_text(records, "name", "%s", metric->name);
    lp_table_put_text(records, "verdict", "%s", lp_gate_verdict_names[metric->verdict]);
    lp_table_put_text(records, "reason", "%s", lp_gate_reason_names[metric->reason]);
    for (size_t i = 0; i < LP_COUNT(numbers); i++)
        lp_table_put_number(records, numbers[i].column, numbers[i].value, LP_QUANTITY_NUMBER);
    lp_table_put_count(records, "runs", lp_gate_side_reported(&metric->got));
    lp_table_put_number(records, "repeats_needed",
                        metric->verdict == LP_GATE_INCONCLUSIVE ? (double)metric->repeats_needed
                                                                : NAN,
                        LP_QUANTITY_NUMBER);
    lp_table_put_text(records, "got_at_least", "%s", metric->got.at_least ? "true" : "false");
    lp_table_put_text(records, "want_at_least", "%s", metric->want.at_least ? "true" : "false");
}

static char *method_of(const struct lp_gate *gate)
{
    size_t runs = 0;
    bool at_least = false;
    bool scarce = false;
    for (size_t i = 0; i < gate->count; i++) {
        const struct lp_gate_metric *metric = &gate->metrics[i];
        runs = LP_MAX(runs, lp_gate_side_reported(&metric->got));
        at_least |= metric->got.at_least || metric->want.at_least;
        scarce |= metric->got.scarce || metric->want.scarce;
    }
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    if (gate->arms.a && !gate->arms.same)
        fprintf(out, "A is %s; B is %s. ", gate->arms.a, gate->arms.b);
    if (has_intervals(gate))
        fprintf(out,
                "%s %zu %s; a metric fails only if its whole interval, about 90%% sure at each "
                "end, is beyond the band.",
                gate->paired ? "Each change is the median of" : "Medians of", runs,
                gate->paired ? "pairs' own changes" : "runs");
    else
        fputs("Judged by the bands alone, with no allowance for noise.", out);
    fputs(at_least ? " >= is a lower bound." : "", out);
    fputs(scarce ? " * has under ten samples beyond it." : "", out);
    return lp_words("%s", lp_phrase_text(&phrase));
}

static void add_facts(const struct lp_gate *gate, struct lp_view *view)
{
    const char *const facts[][2] = {
        {"Baseline", gate->baseline},
        {"Baseline's origin", gate->baseline_origin},
        {"Baseline's reason", gate->baseline_reason},
        {"A", gate->arms.a},
        {"B", gate->arms.b},
        {"First in each pair", gate->arms.order},
    };
    for (size_t i = 0; i < LP_COUNT(facts); i++)
        if (facts[i][1])
            lp_view_add_fact(view, facts[i][0], "%s", facts[i][1]);
}

void lp_gate_view(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_gate *gate = lp_gate_of(result);
    view->title = lp_words("%s", gate->arms.a ? "Comparison" : "Performance gate");
    view->method = gate->count > 0 ? method_of(gate) : NULL;
    lp_gate_add_findings(result, view);
    add_chart(gate, false, view);
    add_chart(gate, true, view);
    add_tables(gate, view);
    lp_inputs_add_table(view, &gate->inputs);
    add_checks(gate, view);
    add_facts(gate, view);
    for (size_t i = 0; i < gate->count; i++)
        put_record(&view->records, &gate->metrics[i]);
}
