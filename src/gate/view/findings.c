#include "gate/view/findings.h"

#include <math.h>
#include <string.h>

#include "gate/gate.h"
#include "gate/view/wording.h"

/* Of each verdict; the table has the rest. */
#define NAMED_MAX 3

static size_t count_weight(const struct lp_gate *gate, enum lp_gate_verdict weight)
{
    size_t count = 0;
    for (size_t i = 0; i < gate->count; i++)
        count += lp_gate_weight(gate, &gate->metrics[i]) == weight;
    return count;
}

static void add_verdict(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_gate *gate = lp_gate_of(result);
    const char *other = gate->arms.a ? "A" : "the baseline";
    const char *in = gate->arms.a ? "in B, " : "";
    size_t gated = gate->count - lp_gate_count(gate, LP_GATE_UNMEASURED);
    size_t count = count_weight(gate, gate->verdict);
    LP_AUTO(lp_freep)
    char *share =
        lp_format("%s%zu of %zu gated metric%s", in, count, gated, lp_words_plural(gated));
    const char *is = count == 1 ? "is" : "are";
    enum lp_tone tone = lp_gate_tone(gate->verdict);

    for (size_t i = 0; i < gate->failure_count; i++)
        lp_view_add_finding(view, LP_TONE_BAD, "FAIL: %s.", gate->failures[i]);
    if (gate->verdict == LP_GATE_FAIL && count > 0)
        lp_view_add_finding(view, tone, "FAIL: %s %s clearly worse than %s.", share, is, other);
    if (gate->verdict == LP_GATE_INCONCLUSIVE)
        lp_view_add_finding(view, tone, "INCONCLUSIVE: %s %s too noisy to pass or fail.", share,
                            is);
    if (gate->verdict == LP_GATE_WARN)
        lp_view_add_finding(view, tone, "WARN: %s may be worse than %s, but nothing fails.", share,
                            other);
    if (gate->verdict == LP_GATE_OK)
        lp_view_add_finding(
            view, tone,
            "OK: %s%zu metric%s gated, and none is worse than %s by more than its warn band.", in,
            gated, gated == 1 ? " was" : "s were", other);
    if (gate->verdict == LP_GATE_UNMEASURED)
        lp_view_add_finding(view, LP_TONE_BAD, "UNMEASURED: NOTHING WAS GATED. %s",
                            result->status == LP_STATUS_COMPLETE
                                ? "No metric could be compared, so any regression would go unseen."
                                : "A run that did not go to its end never passes.");
}

/* The worst is the one furthest into its own band. */
static double severity(const struct lp_gate_metric *metric)
{
    double severity = metric->regression / fmax(metric->band.fail, 1e-9);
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

static void add_gaps(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_gate *gate = lp_gate_of(result);
    size_t unmeasured = lp_gate_count(gate, LP_GATE_UNMEASURED);
    enum lp_tone tone = gate->strict ? LP_TONE_BAD : LP_TONE_DOUBT;
    if (result->status != LP_STATUS_COMPLETE)
        return;
    if (gate->missing_count > 0) {
        LP_AUTO(lp_phrase_done) struct lp_phrase names = {0};
        FILE *out = lp_phrase_open(&names);
        for (size_t i = 0; i < LP_MIN(gate->missing_count, NAMED_MAX); i++)
            fprintf(out, "%s%s", i ? "; " : "", gate->missing_jobs[i]);
        if (gate->missing_count > NAMED_MAX)
            fprintf(out, "; and %zu more", gate->missing_count - NAMED_MAX);
        lp_view_add_finding(view, tone, "In %s but missing from %s: %s.",
                            gate->arms.a ? "A" : "the baseline", gate->arms.a ? "B" : "the results",
                            lp_phrase_text(&names));
    }
    if (gate->strict && lp_gate_has_gaps(gate))
        lp_view_add_finding(view, tone,
                            "Under --strict this does not pass, since not everything was gated.");
    else if (unmeasured > 0 && unmeasured < gate->count)
        lp_view_add_finding(view, LP_TONE_PLAIN, "%zu metric%s shown but not gated.", unmeasured,
                            unmeasured == 1 ? " is" : "s are");
}

/* The plain bands take no account of noise, even where the baseline shows how much there is. */
static void add_single_run_caveat(const struct lp_gate *gate, struct lp_view *view)
{
    for (size_t i = 0; i < gate->count; i++) {
        const struct lp_gate_metric *metric = &gate->metrics[i];
        if (metric->verdict != LP_GATE_FAIL || !isnan(metric->low))
            continue;
        double sign = lp_metric_rule(metric->name)->higher_is_better ? -1 : 1;
        for (size_t j = 0; j < metric->want.run_count; j++) {
            if (!(sign * metric->want.runs[j] >= sign * metric->got.value))
                continue;
            lp_view_add_finding(view, LP_TONE_DOUBT,
                                "One of the baseline's own runs had a %s as bad as this, so it may "
                                "be noise. Gate three or more repeats.",
                                metric->name);
            return;
        }
    }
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

void lp_gate_add_findings(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_gate *gate = lp_gate_of(result);
    if (gate->arms.same)
        add_resolution(gate, view);
    add_verdict(result, view);
    if (gate->verdict > LP_GATE_OK)
        add_worst(gate, gate->verdict, view);
    add_single_run_caveat(gate, view);
    add_gaps(result, view);
}
