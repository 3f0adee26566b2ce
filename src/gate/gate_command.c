#include "command/flag_values.h"
#include "gate/baseline_json.h"
#include "gate/gate.h"
#include "gate/inputs.h"
#include "gate/judge.h"
#include "gate/outputs.h"
#include "gate/sides.h"
#include "result/origin.h"

static const struct lp_flag flags[] = {
    {"baseline", .value = "FILE", .help = "What to judge against. It is only read."},
    {"history", .value = "DB",
     .help = "Judge against the levels in this history, by its own noise, in place of a baseline."},
    {"branch", .value = "NAME",
     .help = "With --history: the branch to judge against. Default: a pull request's target, or "
             "the one with most runs."},
    {"label", .value = "KEY=VALUE", .help = "With --history: as for history add."},
    {"machine", .value = "NAME", .help = "With --history: as for history add."},
    {"strict", .help = "Exit 3 for an unmeasured metric, and 4 for an "
                       "inconclusive tail percentile."},
    {"paired", .help = "Each repeat ran beside the baseline's repeat of the same number: judge "
                       "the pairs."},
    {"band", .value = "RULE", .help = lp_band_help},
    {0},
};

static int check_pairs(const struct lp_metrics *got, const struct lp_metrics *want,
                       struct lp_error *err)
{
    for (size_t i = 0; i < got->job_count; i++) {
        const struct lp_metric_job *job = &got->jobs[i];
        const struct lp_metric_job *wanted = lp_metrics_find_job(want, job->name);
        for (size_t j = 0; j < job->count; j++) {
            const struct lp_metric *other = lp_metric_find(wanted, job->metrics[j].name);
            if (other && LP_MAX(other->run_count, 1) != job->metrics[j].run_count)
                return lp_error_invalid(
                    err, "--paired: \"%s\" has %zu repeats, but %zu in the baseline", job->name,
                    job->metrics[j].run_count, LP_MAX(other->run_count, 1));
        }
    }
    return 0;
}

static int read_sides(const struct lp_arguments *arguments, struct lp_metrics *got,
                      struct lp_baseline *baseline, struct lp_result *result, struct lp_error *err)
{
    const char *path = lp_arguments_value(arguments, "baseline");
    if (!path)
        return lp_error_invalid(
            err, "gate needs --baseline FILE or --history DB; longpole baseline makes a baseline");
    if (lp_arguments_has(arguments, "branch") || lp_arguments_has(arguments, "label") ||
        lp_arguments_has(arguments, "machine"))
        return lp_error_invalid(err, "--branch, --label and --machine need --history");
    int rc = lp_baseline_json_read(path, baseline, err);
    if (rc == 0)
        rc = lp_gate_inputs_bands(arguments, &baseline->bands, err);
    if (rc == 0)
        rc = lp_gate_inputs_read(arguments, &result->origin, got, &result->warnings, err);
    if (rc == 0)
        rc = lp_gate_outputs_check(arguments, err);
    if (rc < 0)
        return rc;
    if (lp_sides_check_workload(got, &baseline->metrics, path, err) < 0) {
        const struct lp_error cause = *err;
        return lp_error_invalid(err, "%s. If that is meant, record a new baseline", cause.text);
    }
    lp_sides_check_machine(got, &baseline->metrics, "the baseline", &result->warnings);
    if (baseline->unknown_keys > 0)
        lp_warnings_add(&result->warnings, "ignored",
                        "%s: keys under \"jobs\" that name no metric: %zu", path,
                        baseline->unknown_keys);
    return lp_arguments_has(arguments, "paired") ? check_pairs(got, &baseline->metrics, err) : 0;
}

static int run(const struct lp_arguments *arguments)
{
    if (lp_arguments_has(arguments, "history"))
        return lp_gate_against_history(arguments);
    struct lp_error err;
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    LP_AUTO(lp_metrics_done) struct lp_metrics got = {0};
    LP_AUTO(lp_baseline_done) struct lp_baseline baseline = {0};
    lp_origin_record(&result, arguments->command_line);
    if (read_sides(arguments, &got, &baseline, &result, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    const struct lp_judge_options options = {
        .bands = &baseline.bands,
        .strict = lp_arguments_has(arguments, "strict"),
        .paired = lp_arguments_has(arguments, "paired"),
    };
    lp_judge(&got, &baseline.metrics, &options, &result);
    lp_gate_of(&result)->baseline = lp_strdup(lp_arguments_value(arguments, "baseline"));
    lp_gate_of(&result)->baseline_origin = LP_TAKE(baseline.origin);
    lp_gate_of(&result)->baseline_reason = LP_TAKE(baseline.reason);
    lp_gate_of(&result)->inputs = LP_MOVE(got.inputs);
    return lp_gate_outputs_deliver(arguments, &result);
}

const struct lp_command lp_command_gate = {
    .name = "gate",
    .summary = "Judge results, ours or another tool's, by a baseline or a history",
    .about = "Several files are repeats. The exit status is 0 for a pass or a warning, 1 for a "
             "regression, 3 for an incomplete run or a missing job, and 4 if the runs are too "
             "noisy to tell.",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags, lp_output_flags, lp_gate_output_flags, lp_locale_flags},
    .example = "longpole gate run*.json --baseline baseline.json --junit gate.xml",
    .run = run,
};
