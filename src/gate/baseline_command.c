#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "command/outputs.h"
#include "gate/baseline_json.h"
#include "gate/inputs.h"
#include "gate/sides.h"
#include "gate/view/baseline_changes.h"
#include "result/origin.h"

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

/* Gives the exit status that a gate would have for such runs. */
static int check_runs(const struct lp_metrics *runs, struct lp_error *err)
{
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

    lp_baseline_changes_write(lp_atomic_file_is_stream(path) ? stderr : stdout, path, &baseline,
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
    .summary = "Record results, ours or fio's, as a gate's baseline",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags},
    .example = "longpole baseline run*.json --reason 'new NVMe runners' -o baseline.json",
    .run = run,
};
