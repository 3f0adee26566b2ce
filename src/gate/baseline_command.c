/* `longpole baseline`: records runs as a baseline, and shows what that changes. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "command/flag_values.h"
#include "command/outputs.h"
#include "gate/baseline.h"
#include "gate/baseline_json.h"
#include "gate/inputs.h"
#include "gate/sides.h"
#include "gate/wording.h"
#include "report/report.h"
#include "result/origin.h"

/* What a new baseline holds, and how it differs from the one that it replaces, for a terminal. */

struct changes {
    struct lp_table table;
    const struct lp_bands *bands;
    bool replaces, repeated;
    size_t total, added, removed, worse, scarce, noisy;
};

static struct lp_label value_label(const char *name, const struct lp_metric *metric)
{
    struct lp_gate_side side = {.value = NAN};
    if (metric)
        side = (struct lp_gate_side){metric->value, metric->marks & LP_MARK_AT_LEAST,
                                     .scarce = metric->marks & LP_MARK_SCARCE};
    return lp_gate_value_label(name, &side);
}

static double regression_of(const char *name, double value, double before)
{
    const struct lp_metric_rule *rule = lp_metric_rule(name);
    double moved = (value - before) / (rule->absolute ? 1 : before);
    moved = rule->either_way ? fabs(moved) : moved;
    return fabs(moved) < 1e-12 ? 0 : rule->higher_is_better ? -moved : moved;
}

static void put_range(struct changes *changes, const char *name, const struct lp_metric *metric,
                      struct lp_band band)
{
    struct lp_gate_side low = {.value = NAN};
    struct lp_gate_side high = {.value = NAN};
    bool noisy = false;
    for (size_t i = 0; metric && i < metric->run_count; i++) {
        low.value = fmin(low.value, metric->runs[i].value);
        high.value = fmax(high.value, metric->runs[i].value);
        noisy |= regression_of(name, metric->runs[i].value, metric->value) > band.fail;
    }
    changes->noisy += noisy && !(metric->marks & LP_MARK_SCARCE);
    LP_AUTO(lp_freep)
    char *range = lp_format("%s to %s", lp_gate_value_label(name, &low).text,
                            lp_gate_value_label(name, &high).text);
    lp_table_put_text(&changes->table, "runs", "%s", metric ? range : "-")->optional = true;
}

/* Either metric may be NULL. */
static void put_metric(struct changes *changes, const char *job, const char *name,
                       const struct lp_metric *metric, const struct lp_metric *before)
{
    struct lp_table *table = &changes->table;
    struct lp_band band = lp_bands_find(changes->bands, job, name);
    double regression = metric && before ? regression_of(name, metric->value, before->value) : NAN;
    changes->total += metric != NULL;
    changes->removed += !metric;
    changes->added += metric && !isfinite(regression);
    changes->worse += isfinite(regression) && regression > band.warn;
    changes->scarce += metric && metric->marks & LP_MARK_SCARCE && !isnan(band.fail);

    lp_table_add_row(table, LP_TONE_PLAIN);
    lp_table_put_text(table, "job", "%s", job);
    lp_table_put_text(table, "metric", "%s", name);
    if (changes->replaces)
        lp_table_put_text(table, "was", "%s", value_label(name, before).text)->numeric = true;
    lp_table_put_text(table, changes->replaces ? "now" : "value", "%s",
                      value_label(name, metric).text)
        ->numeric = true;
    if (changes->replaces)
        lp_table_put_text(table, "change", "%s",
                          !metric                ? "removed"
                          : isfinite(regression) ? lp_gate_change_label(name, regression).text
                                                 : "added")
            ->numeric = true;
    if (changes->repeated)
        put_range(changes, name, metric, band);
}

static void put_all(struct changes *changes, const struct lp_metrics *now,
                    const struct lp_metrics *before)
{
    for (size_t i = 0; i < now->job_count; i++)
        for (size_t j = 0; j < now->jobs[i].count; j++)
            changes->repeated |= now->jobs[i].metrics[j].run_count > 1;
    for (size_t i = 0; i < now->job_count; i++) {
        const struct lp_metric_job *job = &now->jobs[i];
        const struct lp_metric_job *old = lp_metrics_find_job(before, job->name);
        for (size_t j = 0; j < job->count; j++)
            put_metric(changes, job->name, job->metrics[j].name, &job->metrics[j],
                       lp_metric_find(old, job->metrics[j].name));
    }
    for (size_t i = 0; i < before->job_count; i++) {
        const struct lp_metric_job *old = &before->jobs[i];
        const struct lp_metric_job *job = lp_metrics_find_job(now, old->name);
        for (size_t j = 0; j < old->count; j++)
            if (!lp_metric_find(job, old->metrics[j].name))
                put_metric(changes, old->name, old->metrics[j].name, NULL, &old->metrics[j]);
    }
}

static void add_advice(const struct changes *changes, struct lp_view *view)
{
    if (!changes->repeated)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "One run shows no spread. Three or more let the gate allow for the "
                            "baseline's own noise.");
    if (changes->noisy > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "For %zu metric%s, one of these very runs would fail the gate. Gate "
                            "repeats, or widen the bands with --band.",
                            changes->noisy, lp_words_plural(changes->noisy));
    if (changes->scarce > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "Percentiles marked * have under ten samples beyond them, so only a "
                            "change in many requests will fail them; measure for longer.");
}

/* `replaced` is NULL if there was none. */
static void write_changes(FILE *out, const char *path, const struct lp_baseline *baseline,
                          const struct lp_baseline *replaced)
{
    const struct lp_metrics none = {0};
    struct changes changes = {.bands = &baseline->bands, .replaces = replaced != NULL};
    put_all(&changes, &baseline->metrics, replaced ? &replaced->metrics : &none);

    LP_AUTO(lp_view_done) struct lp_view view = {0};
    size_t files = baseline->metrics.run_count;
    lp_view_add_finding(&view, LP_TONE_PLAIN, "%s %s: %zu metric%s from %zu file%s.",
                        replaced ? "Replaced" : "Wrote", path, changes.total,
                        lp_words_plural(changes.total), files, lp_words_plural(files));
    if (replaced)
        lp_view_add_finding(
            &view, LP_TONE_PLAIN,
            "Against the old file: %zu worse by more than the warn band, %zu added, "
            "%zu removed.",
            changes.worse, changes.added, changes.removed);
    add_advice(&changes, &view);
    lp_view_add_table(&view, &changes.table);
    lp_renderer_text.write(out, &view, 1, true);
}

static const struct lp_flag flags[] = {
    {"reason", .value = "TEXT", .help = "Why these figures are the ones to keep to. Required."},
    {"origin", .value = "TEXT",
     .help = "Where they come from, such as a commit and a runner. Default: the machine and the "
             "build."},
    {"output", 'o', "FILE", .help = "The baseline to write or replace. Required."},
    {"band", .value = "RULE", .help = lp_band_help},
    {0},
};

static bool is_blank(const char *text)
{
    return !text || !text[strspn(text, " \t\r\n")];
}

static int check_flags(const struct lp_arguments *arguments, struct lp_error *err)
{
    const char *path = lp_arguments_value(arguments, "output");
    if (is_blank(lp_arguments_value(arguments, "reason")))
        return lp_error_invalid(
            err, "baseline needs --reason TEXT, to tell reviewers why the figures change");
    if (lp_arguments_has(arguments, "origin") && is_blank(lp_arguments_value(arguments, "origin")))
        return lp_error_invalid(err, "--origin is blank");
    if (!path)
        return lp_error_invalid(err, "baseline needs -o FILE");
    return lp_output_check("-o", path, arguments->operands, arguments->operand_count, err);
}

static bool holds_something(const char *path)
{
    struct stat info;
    return !lp_atomic_file_is_stream(path) && stat(path, &info) == 0 && info.st_size > 0;
}

static char *describe_origin(const struct lp_origin *origin)
{
    LP_AUTO(lp_freep)
    char *cpus = origin->cpus ? lp_format("%" PRIu32 " CPUs", origin->cpus) : NULL;
    const char *const parts[] = {origin->host, origin->cpu, cpus, origin->kernel, origin->build};
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    for (size_t i = 0; i < LP_COUNT(parts); i++)
        if (parts[i])
            fprintf(out, "%s%s", ftell(out) ? ", " : "", parts[i]);
    fputs(ftell(out) ? "" : "unknown", out);
    fclose(out);
    return text;
}

/* One that has no figure but from steps in which longpole was paused or starved; or NULL. */
static const char *disturbed_job(const struct lp_metrics *runs)
{
    for (size_t i = 0; i < runs->job_count; i++)
        for (size_t j = 0; j < runs->jobs[i].count; j++) {
            const struct lp_metric *metric = &runs->jobs[i].metrics[j];
            if (isnan(metric->value) && metric->marks & LP_MARK_DISTURBED &&
                !(metric->marks & LP_MARK_OPTIONAL))
                return runs->jobs[i].name;
        }
    return NULL;
}

/* Gives the exit status with which such runs are refused, if they are. */
static int check_runs(const struct lp_metrics *runs, struct lp_error *err)
{
    const char *disturbed = runs->fault ? NULL : disturbed_job(runs);
    if (disturbed) {
        lp_error_write(err, 0,
                       "longpole itself was paused or starved while it measured \"%s\"; such a run "
                       "cannot be a baseline",
                       disturbed);
        return LP_EXIT_INCOMPLETE;
    }
    const char *failure =
        runs->unheld_count > 0 ? "no step of a run held its limits" : runs->breach;
    if (!runs->fault && !failure)
        return LP_EXIT_OK;
    lp_error_write(err, 0, "%s; such a run cannot be a baseline",
                   runs->fault ? runs->fault : failure);
    return runs->fault ? LP_EXIT_INCOMPLETE : LP_EXIT_FAILED;
}

static void note_differences(const struct lp_baseline *baseline, const struct lp_baseline *replaced,
                             struct lp_warnings *warnings)
{
    struct lp_error differs;
    if (lp_sides_check_workload(&baseline->metrics, &replaced->metrics, "the old file", &differs) <
        0)
        lp_warnings_add(warnings, "workload_differs", "%s", differs.text);
    lp_sides_check_machine(&baseline->metrics, &replaced->metrics, "the old file", warnings);
    lp_sides_check_bands(&baseline->bands, &baseline->metrics, &baseline->metrics, warnings);
}

static int save(const char *path, const struct lp_baseline *baseline, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_baseline_json_write(out, baseline);
    fclose(out);
    return lp_atomic_file_write(path, text, size, err);
}

/* `replaced` is empty if `replaces` is false. */
static int record(const struct lp_arguments *arguments, struct lp_metrics *runs,
                  const struct lp_baseline *replaced, bool replaces, struct lp_warnings *warnings)
{
    struct lp_error err;
    const char *path = lp_arguments_value(arguments, "output");
    const char *origin = lp_arguments_value(arguments, "origin");
    LP_AUTO(lp_baseline_done) struct lp_baseline baseline = lp_baseline_make(runs, replaced);
    baseline.reason = lp_strdup(lp_arguments_value(arguments, "reason"));
    baseline.origin = origin ? lp_strdup(origin) : describe_origin(&baseline.metrics.origin);
    int rc = lp_gate_inputs_bands(arguments, &baseline.bands, &err);
    if (rc == 0 && baseline.metrics.job_count == 0)
        rc = lp_error_invalid(&err, "the files hold no metric that a gate could judge");
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    if (save(path, &baseline, &err) < 0)
        return lp_command_fail(LP_EXIT_INCOMPLETE, &err);

    write_changes(lp_atomic_file_is_stream(path) ? stderr : stdout, path, &baseline,
                  replaces ? replaced : NULL);
    fflush(stdout);
    note_differences(&baseline, replaced, warnings);
    lp_warnings_print(warnings);
    return LP_EXIT_OK;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_result_done) struct lp_result here = {0};
    LP_AUTO(lp_metrics_done) struct lp_metrics runs = {0};
    LP_AUTO(lp_baseline_done) struct lp_baseline replaced = {0};
    lp_origin_record(&here, arguments->command_line);
    if (check_flags(arguments, &err) < 0 ||
        lp_gate_inputs_read(arguments, &here.origin, &runs, &here.warnings, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    const char *path = lp_arguments_value(arguments, "output");
    bool replaces = holds_something(path);
    if (replaces && lp_baseline_json_read(path, &replaced, &err) < 0) {
        lp_error_prefix(&err, "-o: only a baseline that can be read is replaced");
        return lp_command_fail(LP_EXIT_USAGE, &err);
    }
    int status = check_runs(&runs, &err);
    if (status != LP_EXIT_OK)
        return lp_command_fail((enum lp_exit)status, &err);
    return record(arguments, &runs, &replaced, replaces, &here.warnings);
}

const struct lp_command lp_command_baseline = {
    .name = "baseline",
    .summary = "Record results, ours or another tool's, as a baseline",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags, lp_locale_flags},
    .example = "longpole baseline run*.json --reason 'new NVMe runners' -o baseline.json",
    .run = run,
};
