#include <stdlib.h>
#include <string.h>

#include "command/outputs.h"
#include "load/export.h"
#include "result/result_json.h"

static const char *const formats[] = {"text",  "html", "markdown", "csv",
                                      "junit", "hlog", "hgrm",     NULL};

static const struct lp_flag flags[] = {
    {"format", .value = "WORD", .choices = formats,
     .help = "Without it, the ending of -o decides, or else it is text."},
    {"output", 'o', "FILE", .help = "Write here instead of to standard output."},
    {"latency", 'L', .help = "Add all percentiles to the text."},
    {"tag", .value = "TAG", .help = "For hlog and hgrm: only this JOB.OP, or JOB.OP.VALUE."},
    {0},
};

struct results {
    struct lp_result *items;
    size_t count;
};

static void results_done(struct results *results)
{
    for (size_t i = 0; i < results->count; i++)
        lp_result_done(&results->items[i]);
    free(results->items);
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
    LP_AUTO(results_done) struct results results = {0};
    for (size_t i = 0; rc == 0 && i < arguments->operand_count; i++)
        rc = lp_result_json_read(arguments->operands[i], LP_APPEND(results.items, results.count),
                                 &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    if (lp_exporter_find(format))
        return export_histograms(lp_exporter_find(format), &results, tag, path);

    const struct lp_report_options options = {
        .percentiles = lp_arguments_has(arguments, "latency"),
        .names = arguments->operands,
    };
    rc = lp_output_draw(path, lp_renderer_find(format), results.items, results.count, &options,
                        &err);
    return exit_status(rc, &err);
}

const struct lp_command lp_command_report = {
    .name = "report",
    .summary = "Draw results as text, HTML, Markdown, CSV, JUnit or histograms",
    .about = "Several results make one page, on which the charts that they share are overlaid.",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags},
    .example = "longpole report result.json --format html -o report.html",
    .run = run,
};
