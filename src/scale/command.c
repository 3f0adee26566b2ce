#include "command/flag_values.h"
#include "command/outputs.h"
#include "result/origin.h"
#include "scale/flags.h"
#include "scale/readers/flags.h"

static int analyse(const struct lp_arguments *arguments, struct lp_result *result,
                   struct lp_error *err)
{
    LP_AUTO(lp_scale_flags_done) struct lp_scale_options options = {0};
    LP_AUTO(lp_timings_done) struct lp_timings timings = {0};
    int rc = lp_scale_flags_read(arguments, &options, err);
    if (rc == 0)
        rc = lp_timings_read_operands(arguments, &timings, &result->warnings, err);
    if (rc < 0)
        return rc;

    /* What was left out of the input may be why nothing can be fitted. */
    size_t from_reading = result->warnings.count;
    rc = lp_scale_analyse(&timings, &options, result, err);
    if (rc < 0)
        lp_warnings_print(&(struct lp_warnings){result->warnings.items, from_reading});
    return rc;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    const struct lp_outputs outputs = lp_outputs_from(arguments);
    int rc = lp_outputs_check(&outputs, arguments->operands, arguments->operand_count, &err);
    if (rc == 0)
        rc = analyse(arguments, &result, &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    lp_origin_record(&result, arguments->command_line);
    return lp_outputs_deliver(&outputs, &result);
}

const struct lp_command lp_command_scale = {
    .name = "scale",
    .summary = "Fit time against scale, and name the long pole",
    .about =
        "A file is a table with the columns operation, scale and seconds, and perhaps parent; a "
        "log; OTLP or OSProfiler traces; a Rally or Google Benchmark report; or a result of ours.",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {lp_scale_flags, lp_timings_flags, lp_locale_flags, lp_output_flags},
    .example = "longpole scale timings.csv --at 100k --html scale.html",
    .run = run,
};
