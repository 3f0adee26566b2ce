#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "command/flag_values.h"
#include "command/outputs.h"
#include "history/files.h"
#include "history/history.h"
#include "history/trend.h"
#include "load/export.h"
#include "load/view/reading.h"
#include "result/result_json.h"

/* Of more runs than this only the trend is drawn. */
#define DRAWN_RUNS_MAX 10

static const char *const formats[] = {"text",  "html", "markdown", "csv",
                                      "junit", "hlog", "hgrm",     NULL};

static const struct lp_flag flags[] = {
    {"format", .value = "WORD", .choices = formats,
     .help = "Without it, the ending of -o decides, or else it is text."},
    {"output", 'o', "FILE", .help = "Write here instead of to standard output."},
    {"latency", 'L', .help = "Add all percentiles to the text."},
    {"each", .help = "Draw each of many runs, and not their trend."},
    {"tag", .value = "TAG", .help = "For hlog and hgrm: only this JOB.OP, or JOB.OP.VALUE."},
    {0},
};

struct results {
    struct lp_result *items;
    size_t count;
    struct lp_runs runs; /* Of those that have figures. */
    struct lp_warnings run_warnings;
    bool may_have_trend;
};

static void results_done(struct results *results)
{
    for (size_t i = 0; i < results->count; i++)
        lp_result_done(&results->items[i]);
    free(results->items);
    lp_runs_done(&results->runs);
    lp_warnings_done(&results->run_warnings);
}

static bool can_be_read_again(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Of many runs, most likely only the trend is drawn, so they are left empty. */
static int read_result(const char *path, struct lp_locale locale, struct results *results,
                       struct lp_result *result, struct lp_error *err)
{
    const bool is_dropped = results->may_have_trend && results->runs.run_count > DRAWN_RUNS_MAX &&
                            can_be_read_again(path);
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_metrics_done) struct lp_metrics metrics = {0};
    int rc = lp_input_read(path, LP_RESULT_BYTES_MAX, &input, err);
    if (rc < 0)
        return rc;
    const struct lp_file_format *format = lp_file_format_sniff_input(LP_CONTENT_METRICS, &input);
    if (format && format->sniff != lp_result_json_sniff) {
        rc = lp_history_parse_for_report(&input, locale, result, &metrics, err);
    } else {
        rc = (is_dropped ? lp_result_json_parse_for_trend : lp_load_parse_for_view)(&input, result,
                                                                                    err);
        if (rc == 0 && results->may_have_trend && result->kind->metrics) {
            rc = lp_metrics_from_result(result, input.name, &metrics, err);
            lp_metrics_finalize(&metrics);
        }
    }
    if (rc == 0 && results->may_have_trend && metrics.kind && result->kind != &lp_history_kind)
        lp_history_add_file(&results->runs, &metrics, input.name, &results->run_warnings);
    if (is_dropped)
        lp_result_done(result);
    return rc;
}

/* They turned out to have no trend. */
static int read_dropped_results(const struct lp_arguments *arguments, struct results *results,
                                struct lp_error *err)
{
    int rc = 0;
    results->may_have_trend = false;
    for (size_t i = 0; rc == 0 && i < results->count; i++)
        if (!results->items[i].kind)
            rc = read_result(arguments->operands[i], lp_locale_from(arguments), results,
                             &results->items[i], err);
    return rc;
}

/* Puts the trend first, if some metric has runs enough for one. Gives whether it did. */
static bool add_trend(struct results *results)
{
    LP_AUTO(lp_result_done) struct lp_result trend = {0};
    lp_runs_sort(&results->runs);
    lp_history_analyse(&results->runs, &(struct lp_history_filter){0}, NULL, &trend);
    bool is_long = false;
    for (size_t i = 0; i < lp_history_of(&trend)->series_count; i++)
        is_long |= lp_history_of(&trend)->series[i].runs >= LP_TREND_RUNS_MIN;
    if (!is_long)
        return false;
    trend.warnings = LP_MOVE(results->run_warnings);
    LP_APPEND(results->items, results->count);
    memmove(results->items + 1, results->items, (results->count - 1) * sizeof *results->items);
    results->items[0] = LP_MOVE(trend);
    return true;
}

static const char *format_of(const struct lp_arguments *arguments, const char *path)
{
    const char *format = lp_arguments_value(arguments, "format");
    if (format)
        return format;
    const char *ending = strrchr(path, '.');
    if (ending && lp_renderer_name_for(ending + 1))
        return lp_renderer_name_for(ending + 1);
    return ending && lp_exporter_find(ending + 1) ? ending + 1 : "text";
}

/* A refusal to replace a file of another kind is a fault of the command line. */
static int exit_status(int rc, const struct lp_error *err)
{
    if (rc < 0)
        return lp_command_fail(rc == -EINVAL ? LP_EXIT_USAGE : LP_EXIT_INCOMPLETE, err);
    return LP_EXIT_OK;
}

static int export_histograms(const struct lp_exporter *exporter, const struct results *results,
                             const char *tag, const char *path)
{
    struct lp_error err;
    LP_AUTO(lp_export_done) struct lp_export export = {0};
    if (lp_export_gather(results->items, results->count, tag, &export, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    exporter->write(out, &export);
    fclose(out);
    return exit_status(lp_output_write(path, text, size, &err), &err);
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *path = lp_arguments_value(arguments, "output");
    path = path ? path : "-";
    const char *format = format_of(arguments, path);
    const char *tag = lp_arguments_value(arguments, "tag");
    int rc = tag && !lp_exporter_find(format)
                 ? lp_error_invalid(&err, "--tag needs --format hlog or hgrm")
                 : lp_output_check("-o", path, arguments->operands, arguments->operand_count, &err);
    const bool is_for_people =
        !lp_exporter_find(format) && strcmp(format, "csv") != 0 && strcmp(format, "junit") != 0;
    LP_AUTO(results_done)
    struct results results = {.may_have_trend = is_for_people &&
                                                !lp_arguments_has(arguments, "each") &&
                                                arguments->operand_count >= LP_TREND_RUNS_MIN};
    for (size_t i = 0; rc == 0 && i < arguments->operand_count; i++)
        rc = read_result(arguments->operands[i], lp_locale_from(arguments), &results,
                         LP_APPEND(results.items, results.count), &err);
    const bool has_trend = rc == 0 && results.may_have_trend && add_trend(&results);
    if (rc == 0 && !has_trend)
        rc = read_dropped_results(arguments, &results, &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    if (lp_exporter_find(format))
        return export_histograms(lp_exporter_find(format), &results, tag, path);

    LP_AUTO(lp_freep) const char **names = lp_alloc_array(results.count, sizeof *names);
    names[0] = "all runs";
    memcpy(names + has_trend, arguments->operands, arguments->operand_count * sizeof *names);
    const struct lp_report_options options = {
        .percentiles = lp_arguments_has(arguments, "latency"),
        .names = names,
    };
    rc = lp_output_draw(path, lp_renderer_find(format), results.items,
                        has_trend && results.runs.run_count > DRAWN_RUNS_MAX ? 1 : results.count,
                        &options, &err);
    return exit_status(rc, &err);
}

const struct lp_command lp_command_report = {
    .name = "report",
    .summary = "Draw results as text, HTML, Markdown, CSV, JUnit or histograms",
    .about = "Several results make one page, on which the charts that they share are overlaid. "
             "Five or more runs begin with their trend. It also reads other tools' benchmarks, as "
             "the gate does.",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags, lp_locale_flags},
    .example = "longpole report result.json --format html -o report.html",
    .run = run,
};
