#include "gate/view.h"

#include <math.h>
#include <string.h>

#include "gate/gate.h"
#include "gate/wording.h"
#include "report/report.h"

/* The sentences with which a gate's report begins: the verdict, and what decided it. */

/* Of each verdict; the table has the rest. */
#define NAMED_MAX 3

static size_t count_weight(const struct lp_gate *gate, enum lp_gate_verdict weight)
{
    size_t count = 0;
    for (size_t i = 0; i < gate->count; i++)
        count += lp_gate_weight(gate, &gate->metrics[i]) == weight;
    return count;
}

static size_t count_reason(const struct lp_gate *gate, enum lp_gate_reason reason)
{
    size_t count = 0;
    for (size_t i = 0; i < gate->count; i++)
        count += gate->metrics[i].reason == reason;
    return count;
}

static void write_no_verdict(FILE *out, const struct lp_result *result, size_t gated)
{
    const struct lp_gate *gate = lp_gate_of(result);
    fputs(gated == 0 ? "UNMEASURED: NOTHING WAS GATED. " : "UNMEASURED: ", out);
    if (result->status != LP_STATUS_COMPLETE)
        fputs("A run that did not go to its end never passes.", out);
    else if (gate->missing_count > 0)
        fprintf(out, "%zu job%s of %s did not run.", gate->missing_count,
                lp_words_plural(gate->missing_count), gate->arms.a ? "A" : "the baseline");
    else if (gated > 0)
        fputs("A regression could hide in what was not checked, so this does not pass.", out);
    else
        fputs("No metric could be compared, so any regression would go unseen.", out);
}

static void write_verdict(FILE *out, const struct lp_gate *gate, size_t gated)
{
    const char *other = gate->arms.a ? "A" : "the baseline";
    const char *in = gate->arms.a ? "in B, " : "";
    size_t count = count_weight(gate, gate->verdict);
    LP_AUTO(lp_freep)
    char *share =
        lp_format("%s%zu of %zu gated metric%s", in, count, gated, lp_words_plural(gated));
    const char *is = count == 1 ? "is" : "are";
    if (gate->verdict == LP_GATE_FAIL)
        fprintf(out, "FAIL: %s %s clearly worse than %s.", share, is, other);
    else if (gate->verdict == LP_GATE_INCONCLUSIVE && count_reason(gate, LP_GATE_DISTURBED) > 0)
        fputs("INCONCLUSIVE: longpole itself was paused or starved, so the run says nothing for "
              "the target or against it. Measure again.",
              out);
    else if (gate->verdict == LP_GATE_INCONCLUSIVE && count_reason(gate, LP_GATE_OTHER_STORAGE) > 0)
        fputs("INCONCLUSIVE: the run was on another disk than the baseline, which could hide a "
              "regression. Record a baseline on this one.",
              out);
    else if (gate->verdict == LP_GATE_INCONCLUSIVE)
        fprintf(out, "INCONCLUSIVE: %s %s too noisy to pass or fail.", share, is);
    else if (gate->verdict == LP_GATE_WARN)
        fprintf(out, "WARN: %s may be worse than %s, but nothing fails.", share, other);
    else
        fprintf(out,
                "OK: %s%zu metric%s gated, and none is worse than %s by more than its warn band.",
                in, gated, gated == 1 ? " was" : "s were", other);
}

static void add_verdict(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_gate *gate = lp_gate_of(result);
    const size_t unchecked = lp_gate_count(gate, LP_GATE_UNMEASURED);
    for (size_t i = 0; i < gate->failure_count; i++)
        lp_view_add_finding(view, LP_TONE_BAD, "FAIL: %s.", gate->failures[i]);
    if (gate->verdict == LP_GATE_FAIL && count_weight(gate, LP_GATE_FAIL) == 0)
        return;

    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    if (gate->verdict == LP_GATE_UNMEASURED)
        write_no_verdict(out, result, gate->count - unchecked);
    else
        write_verdict(out, gate, gate->count - unchecked);
    if (unchecked > 0)
        fprintf(out, " %zu metric%s not checked.", unchecked, unchecked == 1 ? " was" : "s were");
    enum lp_tone tone = lp_gate_tone(gate->verdict);
    if (gate->verdict == LP_GATE_UNMEASURED || lp_gate_is_incomplete(gate))
        tone = LP_TONE_BAD;
    else if (gate->verdict == LP_GATE_OK && unchecked > 0)
        tone = LP_TONE_DOUBT;
    lp_view_add_finding(view, tone, "%s", lp_phrase_text(&phrase));
}

/* The worst is the one furthest into its own band. A rate that fell to a tenth is as bad as a time
 * that rose tenfold. */
static double severity(const struct lp_gate_metric *metric)
{
    const double left = lp_metric_rule(metric->name)->higher_is_better ? 1 - metric->regression : 1;
    double severity = metric->regression / fmax(left * metric->band.fail, 1e-9);
    return isnan(severity) ? 0 : severity;
}

static void add_worst(const struct lp_gate *gate, enum lp_gate_verdict weight, struct lp_view *view)
{
    LP_AUTO(lp_freep) bool *named = lp_alloc_array(gate->count, sizeof *named);
    for (size_t round = 0; round < NAMED_MAX; round++) {
        const struct lp_gate_metric *worst = NULL;
        for (size_t i = 0; i < gate->count; i++)
            if (!named[i] && lp_gate_weight(gate, &gate->metrics[i]) == weight &&
                (!worst || severity(&gate->metrics[i]) > severity(worst)))
                worst = &gate->metrics[i];
        if (!worst)
            return;
        named[worst - gate->metrics] = true;
        LP_AUTO(lp_freep) char *text = lp_gate_describe(gate, worst);
        lp_view_add_finding(view, lp_gate_tone(weight), "%s.", text);
    }
}

/* Names the first few, with the reason for each. */
static void add_unchecked(const struct lp_gate *gate, bool required, struct lp_view *view)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase names = {0};
    FILE *out = lp_phrase_open(&names);
    size_t count = 0;
    bool old = false;
    for (size_t i = 0; i < gate->count; i++) {
        const struct lp_gate_metric *metric = &gate->metrics[i];
        if (metric->verdict != LP_GATE_UNMEASURED || metric->reason == LP_GATE_MISSING_JOB ||
            metric->required != required)
            continue;
        old |= metric->reason == LP_GATE_OLD_BASELINE;
        if (count++ < NAMED_MAX)
            fprintf(out, "%s%s of %s (%s)", count > 1 ? "; " : "", metric->name, metric->job,
                    lp_gate_reason_words(gate, metric->reason));
    }
    if (count > NAMED_MAX)
        fprintf(out, "; and %zu more", count - NAMED_MAX);
    if (count > 0)
        lp_view_add_finding(
            view, required ? LP_TONE_BAD : LP_TONE_DOUBT, "Not checked: %s.%s%s",
            lp_phrase_text(&names),
            old ? " Record the baseline again, from its saved results or from a new run." : "",
            required ? " To pass without a metric, give --band METRIC=off." : "");
}

static void add_gaps(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_gate *gate = lp_gate_of(result);
    if (result->status != LP_STATUS_COMPLETE)
        return;
    if (gate->missing_count > 0) {
        LP_AUTO(lp_phrase_done) struct lp_phrase names = {0};
        FILE *out = lp_phrase_open(&names);
        for (size_t i = 0; i < LP_MIN(gate->missing_count, NAMED_MAX); i++)
            fprintf(out, "%s%s", i ? "; " : "", gate->missing_jobs[i]);
        if (gate->missing_count > NAMED_MAX)
            fprintf(out, "; and %zu more", gate->missing_count - NAMED_MAX);
        lp_view_add_finding(
            view, LP_TONE_BAD,
            "In %s but missing from %s: %s. If that is meant, give --band 'JOB:*=off'.",
            gate->arms.a ? "A" : "the baseline", gate->arms.a ? "B" : "the results",
            lp_phrase_text(&names));
    }
    add_unchecked(gate, true, view);
    add_unchecked(gate, false, view);
    if (gate->strict && lp_gate_is_incomplete(gate))
        lp_view_add_finding(view, LP_TONE_BAD,
                            "Under --strict this does not pass, since not everything was gated.");
}

static void add_resolution(const struct lp_gate *gate, struct lp_view *view)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase list = {0};
    FILE *out = lp_phrase_open(&list);
    size_t listed = 0;
    bool one_job =
        gate->count > 0 && strcmp(gate->metrics[0].job, gate->metrics[gate->count - 1].job) == 0;
    for (size_t i = 0; i < gate->count && listed < 6; i++) {
        const struct lp_gate_metric *metric = &gate->metrics[i];
        if (metric->verdict == LP_GATE_UNMEASURED || !isfinite(metric->resolution) ||
            lp_metric_rule(metric->name)->absolute)
            continue;
        fprintf(out, "%s%s in %s%s%s", listed++ ? ", " : "",
                lp_gate_amount_label(metric->name, metric->resolution).text, metric->name,
                one_job ? "" : " of ", one_job ? "" : metric->job);
    }
    if (listed > 0)
        lp_view_add_finding(
            view, LP_TONE_PLAIN,
            "A and B are the same plan. With %zu pairs, the smallest change that "
            "this machine can resolve is %s. Four times the pairs would halve that.",
            strlen(gate->arms.order), lp_phrase_text(&list));
}

static void add_findings(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_gate *gate = lp_gate_of(result);
    if (gate->arms.same)
        add_resolution(gate, view);
    add_verdict(result, view);
    bool disturbed =
        gate->verdict == LP_GATE_INCONCLUSIVE && count_reason(gate, LP_GATE_DISTURBED) > 0;
    if (gate->verdict > LP_GATE_OK && !disturbed)
        add_worst(gate, gate->verdict, view);
    add_gaps(result, view);
}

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
    if (isnan(metric->scale))
        lp_table_put_text(table, "metric", "%s", name);
    else
        lp_table_put_text(table, "metric", "%s at %.15g", name, metric->scale);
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
        bool unremarkable =
            metric->verdict == LP_GATE_OK || (metric->verdict == LP_GATE_UNMEASURED &&
                                              !gate->strict && gate->verdict != LP_GATE_UNMEASURED);
        put_metric(split && unremarkable ? &rest : &notable, gate, metric, intervals);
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
        lp_view_add_check(view, LP_CHECK_FAILED, gate->missing_jobs[i], "present",
                          "the job is missing");
    if (gate->count == 0)
        lp_view_add_check(view, gap, "run", "gated", "nothing was gated");
    for (size_t i = 0; i < gate->count; i++) {
        const struct lp_gate_metric *metric = &gate->metrics[i];
        LP_AUTO(lp_freep) char *text = lp_gate_describe(gate, metric);
        const enum lp_check_outcome outcome =
            metric->required ? LP_CHECK_UNDECIDED : outcome_of(gate, lp_gate_weight(gate, metric));
        lp_view_add_check(view, outcome, metric->job, metric->name, "%s: %s",
                          lp_gate_verdict_names[metric->verdict], text);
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
                        metric->repeats_needed > 0 ? (double)metric->repeats_needed : NAN,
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
    if (gate->method)
        fputs(gate->method, out);
    else if (has_intervals(gate) && runs < 2)
        fputs("One run; a metric fails only if it is beyond the band by more than the noise that "
              "the baseline and the run's intervals show.",
              out);
    else if (has_intervals(gate))
        fprintf(out,
                "%s %zu %s; a metric fails only if it is beyond the band and clear of the noise. "
                "Each end of an interval is about 90%% sure.",
                gate->paired ? "Each change is the median of" : "Medians of", runs,
                gate->paired ? "pairs' own changes" : "runs");
    else
        fputs("Judged by the bands alone.", out);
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
    add_findings(result, view);
    add_chart(gate, false, view);
    add_chart(gate, true, view);
    add_tables(gate, view);
    lp_inputs_add_table(view, &gate->inputs);
    add_checks(gate, view);
    add_facts(gate, view);
    for (size_t i = 0; i < gate->count; i++)
        put_record(&view->records, &gate->metrics[i]);
}
