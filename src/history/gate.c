/* `longpole gate --history`: judges a run against each series' reference, by its own noise.
 *
 * When a run is gated by a history, normal noise takes it beyond any of its fail bands one time
 * in 1,000, and beyond a warn band one time in 100; heavy tails in the history widen them. For
 * one metric with 40 runs, the fail band is about 3.5 deviations.
 *
 * While a confirmed regression is open, a run fails if it is nearer to that level than to the
 * reference, and at least two deviations out.
 *
 * If two or more of a series' last 200 runs were spikes beyond the fail band, a run of their
 * size (within a factor of 1.5) is `inconclusive`, with status 4 and the warning `spike`. It
 * fails all the same if the last stored run was beyond the band too, or a regression is open. A
 * series' first two spikes fail. */
#include <math.h>
#include <stdlib.h>

#include "gate/gate.h"
#include "gate/inputs.h"
#include "gate/judge.h"
#include "gate/outputs.h"
#include "history/command.h"
#include "history/files.h"
#include "history/series.h"
#include "history/store.h"
#include "result/origin.h"
#include "result/revision.h"

/* The median of so many files is not moved by a spike in one. */
#define FILES_TO_OUTVOTE_A_SPIKE 3

/* A figure that is beyond its fail band, but no further than its series' spikes were. */
struct suspect {
    const char *job, *name;
    double fail;
};

struct judging {
    const char *path;
    struct lp_runs runs; /* The run to be judged is the last, and has no points. */
    struct lp_setups setups;
    uint32_t setup; /* LP_NO_NAME if the history has none like the run's. */
    struct lp_metrics got, want;
    struct lp_bands bands;
    struct lp_result result;
    struct suspect *suspects;
    size_t suspect_count;
    size_t metric_count, too_short, regressed;
    uint32_t latest_run; /* The last that has any of the run's metrics. */
};

static void judging_done(struct judging *judging)
{
    free(judging->suspects);
    lp_setups_done(&judging->setups);
    lp_runs_done(&judging->runs);
    lp_metrics_done(&judging->got);
    lp_metrics_done(&judging->want);
    lp_bands_done(&judging->bands);
    lp_result_done(&judging->result);
}

/* Of the run's own machine and labels. A branch is judged against the one that it is to join, and
 * never against its own earlier runs, which may have the regression too. */
static uint32_t choose_setup(const struct judging *judging, const char *branch)
{
    const struct lp_setups *setups = &judging->setups;
    const size_t stored = judging->runs.run_count - 1;
    const char *place = setups->items[setups->of_run[stored]].place;
    LP_AUTO(lp_freep) char *target = lp_revision_target_branch();
    LP_AUTO(lp_freep) size_t *counts = lp_alloc_array(setups->count, sizeof *counts);
    for (size_t i = 0; i < stored; i++)
        counts[setups->of_run[i]]++;
    const char *wanted = branch ? branch : target;
    uint32_t best = LP_NO_NAME;
    uint32_t usual = LP_NO_NAME;
    for (uint32_t i = 0; i < setups->count; i++) {
        const struct lp_setup *setup = &setups->items[i];
        if (counts[i] == 0 || strcmp(setup->place, place) != 0)
            continue;
        if (wanted && setup->branch && strcmp(setup->branch, wanted) == 0)
            return i;
        if (!branch && (best == LP_NO_NAME || counts[i] > counts[best]))
            best = i;
        if (!branch && counts[i] >= LP_TREND_RUNS_MIN && setup->branch &&
            strcmp(setup->branch, setups->default_branch) == 0)
            usual = i;
    }
    return usual != LP_NO_NAME ? usual : best;
}

/* The repeats of one night say nothing of how nights differ, so only their median is judged. */
static void keep_median(struct lp_metric *metric)
{
    metric->marks &= ~(uint32_t)LP_MARK_SCARCE;
    metric->noise = metric->fit_error = 0;
    metric->time_count = 0;
    metric->run_count = 0;
    *LP_APPEND(metric->runs, metric->run_count) =
        (struct lp_metric_run){metric->value, metric->marks, 0};
}

static void add_reference(struct judging *judging, const char *job, struct lp_metric *got)
{
    LP_AUTO(lp_freep) char *variant = lp_run_variant(&judging->got, job, got);
    const struct lp_run_metric *stored = lp_runs_find(&judging->runs, job, got->name, variant);
    LP_AUTO(lp_series_data_done) struct lp_series_data series = {0};
    if (stored)
        series = lp_series_data_of(stored, &judging->setups, judging->setup);
    if (series.count > 0 && lp_series_is_void(&series, got->value)) {
        lp_warnings_add(&judging->result.warnings, "zero_time",
                        "%s of %s is %g, which is taken for a benchmark that did not run",
                        got->name, job, got->value);
        got->value = NAN;
    }
    keep_median(got);
    if (series.count == 0 &&
        (got->marks & LP_MARK_OPTIONAL || isnan(got->value) || lp_metric_is_status(got->name)))
        return;
    struct lp_metric *want = lp_metric_get(lp_metrics_job(&judging->want, job), got->name);
    want->band = lp_series_band(&series, judging->metric_count);
    /* Too few runs to pass by may still be enough to fail by. */
    const bool is_judged = series.count >= LP_TREND_RUNS_MIN
                               ? want->band.fail > 0
                               : lp_series_fails(&series, judging->metric_count, got->value);
    want->value = is_judged ? series.reference.value : NAN;
    want->samples = got->samples;
    if (is_judged && judging->got.inputs.count < FILES_TO_OUTVOTE_A_SPIKE &&
        lp_series_fails(&series, judging->metric_count, got->value) &&
        lp_series_may_be_spike(&series, judging->metric_count, got->value))
        *LP_APPEND(judging->suspects, judging->suspect_count) =
            (struct suspect){job, got->name, want->band.fail};
    judging->too_short += series.count < LP_TREND_RUNS_MIN && !is_judged;
    judging->regressed += series.reference.is_regressed;
    if (series.count > 0)
        judging->latest_run = LP_MAX(judging->latest_run, series.runs[series.count - 1] + 1);
}

/* What the last run like this one had, this one must have too. */
static void add_missing(struct judging *judging)
{
    for (size_t i = 0; judging->latest_run > 0 && i < judging->runs.metric_count; i++) {
        const struct lp_run_metric *stored = &judging->runs.metrics[i];
        size_t end = stored->count;
        while (end > 0 && stored->points[end - 1].run >= judging->latest_run)
            end--;
        if (end > 0 && stored->points[end - 1].run + 1 == judging->latest_run &&
            !lp_metric_find(lp_metrics_find_job(&judging->got, stored->job), stored->name))
            lp_metric_get(lp_metrics_job(&judging->want, stored->job), stored->name)->value =
                stored->points[end - 1].value;
    }
}

static void find_references(struct judging *judging)
{
    struct lp_metrics *got = &judging->got;
    for (size_t i = 0; i < got->job_count; i++)
        for (size_t j = 0; j < got->jobs[i].count; j++) {
            const struct lp_metric *metric = &got->jobs[i].metrics[j];
            judging->metric_count += !isnan(metric->value) && !(metric->marks & LP_MARK_OPTIONAL);
        }
    for (size_t i = 0; i < got->job_count; i++)
        for (size_t j = 0; j < got->jobs[i].count; j++)
            add_reference(judging, got->jobs[i].name, &got->jobs[i].metrics[j]);
    add_missing(judging);
    judging->want.kind = lp_strdup(got->kind);
}

static void explain(struct judging *judging)
{
    struct lp_warnings *warnings = &judging->result.warnings;
    const struct lp_setups *setups = &judging->setups;
    /* A CI job may let the first pass, so it is given only where nothing else is amiss. */
    const bool is_new = judging->too_short >= judging->metric_count && !judging->got.fault;
    const char *code = is_new ? "no_history" : "short_history";
    if (judging->setup == LP_NO_NAME && judging->runs.run_count > 1)
        lp_warnings_add(warnings, code,
                        "%s has no run of that branch from \"%s\"; its last is from \"%s\". Where "
                        "only the host's name differs, give --machine NAME here and to history add",
                        judging->path,
                        setups->items[setups->of_run[judging->runs.run_count - 1]].place,
                        setups->items[setups->of_run[judging->runs.run_count - 2]].place);
    else if (judging->too_short > 0)
        lp_warnings_add(warnings, code,
                        "%s has fewer than %d runs of %zu metric%s with this workload, which is "
                        "too few to judge by",
                        judging->path, LP_TREND_RUNS_MIN, judging->too_short,
                        lp_words_plural(judging->too_short));
    if (judging->regressed > 0)
        lp_warnings_add(
            warnings, "not_accepted",
            "%zu metric%s regressed in earlier runs, and the level before still counts; longpole "
            "history show names the commit, and longpole history accept --reason TEXT lets it stay",
            judging->regressed, lp_words_plural(judging->regressed));
}

/* A band that the user gave is meant as it stands. */
static void doubt_suspects(struct judging *judging)
{
    struct lp_gate *gate = lp_gate_of(&judging->result);
    size_t doubted = 0;
    for (size_t i = 0; i < gate->count; i++) {
        struct lp_gate_metric *metric = &gate->metrics[i];
        for (size_t j = 0; metric->verdict == LP_GATE_FAIL && j < judging->suspect_count; j++) {
            const struct suspect *suspect = &judging->suspects[j];
            if (metric->band.fail != suspect->fail || strcmp(metric->job, suspect->job) != 0 ||
                strcmp(metric->name, suspect->name) != 0)
                continue;
            metric->verdict = LP_GATE_INCONCLUSIVE;
            metric->reason = LP_GATE_NOISY_RUN;
            doubted++;
        }
    }
    lp_judge_conclude(gate);
    if (doubted > 0)
        lp_warnings_add(&judging->result.warnings, "spike",
                        "%zu metric%s had spikes of this size before, which went away; run the "
                        "benchmark twice more, and gate the three files together",
                        doubted, lp_words_plural(doubted));
}

static int read_sides(const struct lp_arguments *arguments, struct judging *judging,
                      struct lp_error *err)
{
    struct lp_result *result = &judging->result;
    if (lp_arguments_has(arguments, "baseline") || lp_arguments_has(arguments, "paired"))
        return lp_error_invalid(err, "--history goes with neither --baseline nor --paired");
    LP_AUTO(lp_store_closep) struct lp_store *store = NULL;
    int rc = lp_gate_inputs_bands(arguments, &judging->bands, err);
    if (rc == 0)
        rc = lp_gate_inputs_read(arguments, &result->origin, &judging->got, &result->warnings, err);
    if (rc == 0)
        rc = lp_history_place_run(arguments, &result->origin, &judging->got, err);
    if (rc == 0)
        rc = lp_gate_outputs_check(arguments, err);
    if (rc == 0)
        rc = lp_store_open(judging->path, false, &store, err);
    return rc < 0 ? rc : lp_store_read(store, &judging->runs, err);
}

int lp_gate_against_history(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(judging_done)
    struct judging judging = {.path = lp_arguments_value(arguments, "history")};
    lp_origin_record(&judging.result, arguments->command_line);
    int rc = read_sides(arguments, &judging, &err);
    if (rc < 0)
        return lp_history_fail(rc, &err);
    *LP_APPEND(judging.runs.runs, judging.runs.run_count) = lp_run_record_of(&judging.got, NULL);
    judging.setups = lp_setups_find(&judging.runs);
    judging.setup = choose_setup(&judging, lp_arguments_value(arguments, "branch"));
    find_references(&judging);
    explain(&judging);

    const struct lp_judge_options options = {.bands = &judging.bands,
                                             .strict = lp_arguments_has(arguments, "strict")};
    lp_judge(&judging.got, &judging.want, &options, &judging.result);
    doubt_suspects(&judging);
    struct lp_gate *gate = lp_gate_of(&judging.result);
    gate->baseline = lp_strdup(judging.path);
    gate->baseline_origin =
        judging.setup == LP_NO_NAME ? NULL : lp_strdup(judging.setups.items[judging.setup].place);
    gate->method =
        lp_strdup("The baseline is each metric's latest level in the history, short of any "
                  "regression that was not accepted. Its bands come from its own noise there.");
    gate->inputs = LP_MOVE(judging.got.inputs);
    const int status = lp_gate_outputs_deliver(arguments, &judging.result);
    return status == LP_EXIT_OK && gate->verdict == LP_GATE_UNMEASURED ? LP_EXIT_INCOMPLETE
                                                                       : status;
}
