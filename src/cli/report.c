#include <stdlib.h>
#include <string.h>

#include "cli/outputs.h"
#include "formats/result_json.h"

static const struct lp_flag flags[] = {
    {"format", .value = "WORD",
     .help = "One of text, csv, html. Default: by the ending of -o, or else text."},
    {"output", 'o', "FILE", .help = "Write here instead of to standard output."},
    {"latency", 'L', .help = "Add all percentiles to the text."},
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

static int pick_renderer(const char *format, const char *path, const struct lp_renderer **out,
                         struct lp_error *err)
{
    const char *ending = strrchr(path, '.');
    if (!format)
        format = ending && lp_renderer_find(ending + 1) ? ending + 1 : "text";
    *out = lp_renderer_find(format);
    if (*out)
        return 0;
    lp_error_write(err, 0, "--format: \"%s\" is not one of %s", format, lp_renderer_name(0));
    for (size_t i = 1; lp_renderer_name(i); i++)
        lp_error_write(err, 0, "%s, %s", err->text, lp_renderer_name(i));
    return -EINVAL;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *path = lp_arguments_value(arguments, "output");
    path = path ? path : "-";
    const struct lp_renderer *renderer = NULL;
    int rc = pick_renderer(lp_arguments_value(arguments, "format"), path, &renderer, &err);
    if (rc == 0)
        rc = lp_output_check("-o", path, arguments->operands, arguments->operand_count, &err);
    LP_AUTO(results_done) struct results results = {0};
    for (size_t i = 0; rc == 0 && i < arguments->operand_count; i++)
        rc = lp_result_json_read(arguments->operands[i], LP_APPEND(results.items, results.count),
                                 &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    const struct lp_report_options options = {.percentiles =
                                                  lp_arguments_has(arguments, "latency")};
    if (lp_output_draw(path, renderer, results.items, results.count, &options, &err) < 0)
        return lp_command_fail(LP_EXIT_INCOMPLETE, &err);
    return LP_EXIT_OK;
}

const struct lp_command lp_command_report = {
    .name = "report",
    .summary = "Draw saved results as text, CSV or one HTML page",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags},
    .example = "longpole report result.json --format html -o report.html",
    .run = run,
};
