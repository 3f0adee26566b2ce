#include "gate/judge.h"

#include <math.h>
#include <string.h>

#include "gate/evidence.h"
#include "gate/gate.h"
#include "gate/sides.h"

struct judging {
    const struct lp_judge_options *options;
    struct lp_result *result;
};

/* One metric of one job. Either side may be NULL, but not both. */
struct match {
    const char *job, *name;
    const struct lp_metric *got, *want;
    bool job_missing;
};

static struct lp_gate_side side_of(const struct lp_metric *metric)
{
    if (!metric)
        return (struct lp_gate_side){.value = NAN};
    struct lp_gate_side side = {
        .value = metric->value,
        .at_least = metric->marks & LP_MARK_AT_LEAST,
        .scarce = metric->marks & LP_MARK_SCARCE,
    };
    for (size_t i = 0; i < metric->run_count; i++)
        *LP_APPEND(side.runs, side.run_count) = metric->runs[i].value;
    return side;
}

static bool is_reference(const struct lp_metric *want)
{
    return want &&
           (want->value > 0 || (lp_metric_rule(want->name)->absolute && !isnan(want->value)));
}

static bool has_mark(const struct lp_metric *metric, uint32_t mark)
{
    return metric && metric->marks & mark;
}

/* What stands in the way of comparing the two at all. */
static enum lp_gate_reason obstacle_of(const struct match *match)
{
    if (match->job_missing)
        return LP_GATE_MISSING_JOB;
    if (!match->got || isnan(match->got->value))
        return has_mark(match->got, LP_MARK_NO_BINS) ? LP_GATE_NO_BINS : LP_GATE_NOT_REPORTED;
    return is_reference(match->want) ? LP_GATE_BY_BANDS : LP_GATE_NO_BASELINE;
}

/* A lower bound on one side leaves only one of the answers certain. */
static bool is_open_ended(const struct lp_gate_metric *judgement)
{
    bool higher_is_better = lp_metric_rule(judgement->name)->higher_is_better;
    bool may_be_worse = higher_is_better ? false : judgement->got.at_least;
    bool may_be_better = higher_is_better ? judgement->got.at_least : judgement->want.at_least;
    return (may_be_worse && judgement->verdict != LP_GATE_FAIL) ||
           (may_be_better && judgement->verdict != LP_GATE_OK);
}

/* With repeats, their spread says more than any one fit does. */
static bool fails_only_by_a_loose_fit(const struct lp_gate_metric *judgement, double fit_error)
{
    if (judgement->verdict != LP_GATE_FAIL || !isnan(judgement->low) || fit_error == 0)
        return false;
    double ratio = judgement->got.value / judgement->want.value;
    double at_best = lp_metric_rule(judgement->name)->higher_is_better
                         ? 1 - ratio * (1 + fit_error)
                         : ratio / (1 + fit_error) - 1;
    return at_best <= judgement->band.fail;
}

static void overrule(struct lp_gate_metric *judgement, enum lp_gate_verdict verdict,
                     enum lp_gate_reason reason)
{
    judgement->verdict = verdict;
    judgement->reason = reason;
    judgement->repeats_needed = judgement->baseline_repeats_needed = 0;
}

static void judge_metric(const struct judging *judging, const struct match *match)
{
    const struct lp_band band = lp_bands_find(judging->options->bands, match->job, match->name);
    if (isnan(band.fail))
        return;
    struct lp_gate *gate = lp_gate_of(judging->result);
    struct lp_gate_metric *judgement = LP_APPEND(gate->metrics, gate->count);
    *judgement = (struct lp_gate_metric){
        .job = lp_strdup(match->job),
        .name = lp_strdup(match->name),
        .got = side_of(match->got),
        .want = side_of(match->want),
        .regression = NAN,
        .low = NAN,
        .high = NAN,
        .resolution = NAN,
        .band = band,
        .reason = obstacle_of(match),
    };
    if (judgement->reason != LP_GATE_BY_BANDS)
        return;
    lp_evidence_weigh(judgement, judging->options->paired);
    if (judgement->got.at_least && judgement->want.at_least &&
        !lp_metric_rule(match->name)->higher_is_better)
        judgement->regression = judgement->low = judgement->high = judgement->resolution = NAN;
    if (judging->result->status != LP_STATUS_COMPLETE)
        overrule(judgement, LP_GATE_UNMEASURED, LP_GATE_INCOMPLETE);
    else if (judgement->got.scarce || judgement->want.scarce)
        overrule(judgement, LP_GATE_UNMEASURED, LP_GATE_FEW_SAMPLES);
    else if (is_open_ended(judgement))
        overrule(judgement, LP_GATE_UNMEASURED, LP_GATE_LOWER_BOUND);
    else if (has_mark(match->got, LP_MARK_UNPROVEN) && judgement->verdict > LP_GATE_WARN)
        overrule(judgement, LP_GATE_WARN, LP_GATE_UNPROVEN);
    else if (fails_only_by_a_loose_fit(judgement, match->got->fit_error))
        overrule(judgement, LP_GATE_WARN, LP_GATE_LOOSE_FIT);
}

static const struct lp_metric *find_wanted(const struct judging *judging,
                                           const struct lp_metric_job *job, const char *name)
{
    const struct lp_metric *metric = lp_metric_find(job, name);
    return judging->options->arms && has_mark(metric, LP_MARK_OPTIONAL) ? NULL : metric;
}

static bool has_basic_metric(const struct lp_metric_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        if (lp_metric_is_basic(job->metrics[i].name))
            return true;
    return false;
}

/* A baseline chooses what is gated, but cannot hide a basic metric or a whole job by silence. */
static void judge_measured(const struct judging *judging, const struct lp_metric_job *got,
                           const struct lp_metric_job *want)
{
    bool show_all = !want && !has_basic_metric(got);
    for (size_t i = 0; i < got->count; i++) {
        const struct lp_metric *metric = &got->metrics[i];
        const struct match match = {got->name, metric->name, metric,
                                    .want = find_wanted(judging, want, metric->name)};
        /* What has stopped growing has no scale at which it doubles, and is none the worse. */
        bool moot = isnan(metric->value) && has_mark(metric, LP_MARK_UNPROVEN) &&
                    lp_metric_rule(metric->name)->unit != LP_METRIC_GROWTH;
        bool expected =
            !has_mark(metric, LP_MARK_OPTIONAL) && (show_all || lp_metric_is_basic(metric->name));
        if (!moot && (match.want || expected))
            judge_metric(judging, &match);
    }
}

static bool is_idle(const struct lp_metric_job *got, const char *name)
{
    size_t size = strcspn(name, "_") + 1;
    for (size_t i = 0; i < got->count; i++)
        if (strncmp(got->metrics[i].name, name, size) == 0)
            return false;
    return lp_metric_rule(name)->per_op;
}

/* `got` is NULL where no run has the job. */
static void judge_absent(const struct judging *judging, const struct lp_metric_job *got,
                         const struct lp_metric_job *want)
{
    for (size_t i = 0; i < want->count; i++) {
        const char *name = want->metrics[i].name;
        const struct match match = {want->name, name, .want = find_wanted(judging, want, name),
                                    .job_missing = !got};
        if (lp_metric_find(got, name) || !is_reference(match.want))
            continue;
        if (got && is_idle(got, name))
            lp_warnings_add(&judging->result->warnings, "idle",
                            "job \"%s\" made no %.*s requests, so the figures to compare them "
                            "with were not used",
                            want->name, (int)strcspn(name, "_"), name);
        else
            judge_metric(judging, &match);
    }
}

/* Not so if every metric that it has is switched off. */
static bool is_expected(const struct judging *judging, const struct lp_metric_job *want)
{
    for (size_t i = 0; i < want->count; i++) {
        const char *name = want->metrics[i].name;
        if (find_wanted(judging, want, name) &&
            !isnan(lp_bands_find(judging->options->bands, want->name, name).fail))
            return true;
    }
    return want->count == 0;
}

/* New, or NULL. */
static char *fault_of(const struct lp_metrics *got, const struct lp_metrics *want)
{
    if (got->fault || want->fault)
        return lp_strdup(got->fault ? got->fault : want->fault);
    for (size_t i = 0; i < got->job_count; i++) {
        const struct lp_metric_job *job = &got->jobs[i];
        const struct lp_metric_job *wanted = lp_metrics_find_job(want, job->name);
        if (job->was_idle && wanted && wanted->count > 0)
            return lp_format("job \"%s\" moved no data%s", job->name,
                             job->count > 0 ? " in one of its runs" : "");
    }
    return NULL;
}

static void note_failures(const struct judging *judging, const struct lp_metrics *got,
                          const struct lp_metrics *want)
{
    struct lp_gate *gate = lp_gate_of(judging->result);
    bool arms = judging->options->arms;
    const char *const breaches[] = {got->breach, want->breach};
    for (size_t i = 0; i < LP_COUNT(breaches); i++)
        if (breaches[i])
            *LP_APPEND(gate->failures, gate->failure_count) = lp_strdup(breaches[i]);
    if (got->unheld_count > (arms ? got->run_count / 2 : 0))
        *LP_APPEND(gate->failures, gate->failure_count) =
            got->run_count == 1
                ? lp_strdup("no step of the run held its limits")
                : lp_format("no step held its limits in %zu of %s %zu runs", got->unheld_count,
                            arms ? "B's" : "the", got->run_count);
    if (want->unheld_count > 0)
        lp_warnings_add(&judging->result->warnings, "limits",
                        "no step held its limits in %zu of A's %zu runs", want->unheld_count,
                        want->run_count);
}

void lp_judge(const struct lp_metrics *got, const struct lp_metrics *want,
              const struct lp_judge_options *options, struct lp_result *result)
{
    const struct judging judging = {options, result};
    struct lp_gate *gate = lp_result_set_kind(result, &lp_gate_kind);
    result->error = fault_of(got, want);
    result->status = result->error ? LP_STATUS_INCOMPLETE : LP_STATUS_COMPLETE;
    gate->strict = options->strict;
    gate->paired = options->paired;
    note_failures(&judging, got, want);
    if (got->job_count > 0)
        lp_sides_check_bands(options->bands, got, want, &result->warnings);

    for (size_t i = 0; i < got->job_count; i++) {
        const struct lp_metric_job *wanted = lp_metrics_find_job(want, got->jobs[i].name);
        judge_measured(&judging, &got->jobs[i], wanted);
        if (wanted)
            judge_absent(&judging, &got->jobs[i], wanted);
    }
    for (size_t i = 0; i < want->job_count; i++) {
        if (lp_metrics_find_job(got, want->jobs[i].name) || !is_expected(&judging, &want->jobs[i]))
            continue;
        *LP_APPEND(gate->missing_jobs, gate->missing_count) = lp_strdup(want->jobs[i].name);
        judge_absent(&judging, NULL, &want->jobs[i]);
    }

    gate->verdict = gate->failure_count > 0 ? LP_GATE_FAIL : LP_GATE_UNMEASURED;
    for (size_t i = 0; i < gate->count; i++)
        gate->verdict = LP_MAX(gate->verdict, lp_gate_weight(gate, &gate->metrics[i]));
}
