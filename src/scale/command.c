#include "scale/command.h"

#include <stdlib.h>
#include <string.h>

#include "command/flag_values.h"
#include "command/outputs.h"
#include "result/origin.h"
#include "scale/readers/reading.h"

const struct lp_flag lp_scale_flags[] = {
    {"at", .value = "N", .help = "The scale to project to. Default: 100000."},
    {"threshold", .value = "R",
     .help = "The least correlation r (not r squared) of a candidate. Default: 0.3."},
    {"control", .value = "NAME",
     .help = "A no-op whose drift is taken out; a name or a pattern. May be repeated. Default: "
             "control."},
    {"min-rise", .value = "SHARE",
     .help = "The least rise over the measured range that is growth. Default: 20%."},
    {"cpu", .help = "Fit CPU time instead of wall time."},
    {0},
};

static int read_number(const struct lp_arguments *arguments, const char *flag, enum lp_unit unit,
                       double most, double *out, struct lp_error *err)
{
    const char *text = lp_arguments_value(arguments, flag);
    if (!text)
        return 0;
    int rc = lp_units_parse(text, unit, out, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "--%s", flag);
    if (*out > most)
        return lp_error_invalid(err, "--%s: %s is above the maximum, %s", flag, text,
                                lp_units_exact(most, unit).text);
    return 0;
}

int lp_scale_flags_read(const struct lp_arguments *arguments, struct lp_scale_options *options,
                        struct lp_error *err)
{
    *options = LP_SCALE_DEFAULTS;
    options->cpu = lp_arguments_has(arguments, "cpu");
    options->at_given = lp_arguments_has(arguments, "at");
    options->controls = lp_arguments_values(arguments, "control", &options->control_count);

    int rc = read_number(arguments, "at", LP_UNIT_COUNT, 1e18, &options->at, err);
    if (rc == 0 && options->at == 0)
        rc = lp_error_invalid(err, "--at: the scale must be above 0");
    if (rc == 0)
        rc = read_number(arguments, "threshold", LP_UNIT_FRACTION, 1, &options->threshold, err);
    if (rc == 0)
        rc = read_number(arguments, "min-rise", LP_UNIT_FRACTION, 10, &options->min_rise, err);
    return rc;
}

void lp_scale_flags_done(struct lp_scale_options *options)
{
    free((void *)options->controls);
    options->controls = NULL;
    options->control_count = 0;
}

/* The flags that say how files of timings are read. */

static const char *const scale_from_names[] = {"ordinal", "filename", NULL};
static const char *const parts[] = {"steps", "staging", NULL};

static const struct lp_flag input_flags[] = {
    {"scale", .value = "FIELD",
     .help = "The column, attribute, argument or varied key that holds the scale."},
    {"scale-values", .value = "N,N,...", .help = "The scale of each file, in their order."},
    {"scale-from", .value = "SOURCE", .choices = scale_from_names,
     .help = "ordinal: the nth run of an operation is at scale n. filename: the last number in "
             "each file's name."},
    {"creates", .value = "PATTERN",
     .help = "Take as the scale a running count, to which these operations add one."},
    {"deletes", .value = "PATTERN", .help = "The operations that take one from that count."},
    {"operation", .value = "COLUMN", .help = "A table's column of operations' names."},
    {"parent", .value = "COLUMN", .help = "A table's column of parents' names."},
    {"time", .value = "FIELD",
     .help = "A table's column of times; real_time or cpu_time of a benchmark; mean, p50, p99 "
             "and so on of a progression."},
    {"measure", .value = "FIELD",
     .help = "Fit this column, counter or metric, such as memory or a count, in its own unit."},
    {"throughput", .value = "FIELD",
     .help = "Fit the Universal Scalability Law to this, with the scale as the concurrency."},
    {"unit", .value = "UNIT", .help = "Of times that name none: ns, us, ms, s, m or h."},
    {"entry", .value = "PATTERN",
     .help = "A log's entry lines, as a PCRE2 pattern with the groups name, key, scale and time. "
             "May be repeated."},
    {"exit", .value = "PATTERN", .help = "The same for exit lines."},
    {"duration", .value = "PATTERN",
     .help = "The same for lines that state a time, in the groups duration and unit."},
    {"key", .value = "PATTERN", .help = "What pairs a log's lines. Default: the request id."},
    {"keep-failed", .help = "Use the times of failed traces and Rally iterations too."},
    {"part", .value = "PART", .choices = parts, .help = "Read only this part of a result."},
    {"input-format", .value = "NAME",
     .help = "The files' format, such as table, log or otlp. Default: by the content."},
    {0},
};

struct choices {
    struct lp_timings_options options;
    double *scale_values;
};

static void choices_done(struct choices *choices)
{
    free(choices->options.entries.items);
    free(choices->options.exits.items);
    free(choices->options.durations.items);
    free(choices->scale_values);
}

static struct lp_texts all_values(const struct lp_arguments *arguments, const char *flag)
{
    struct lp_texts texts;
    texts.items = lp_arguments_values(arguments, flag, &texts.count);
    return texts;
}

static int read_scale_values(const char *list, struct choices *choices, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(list);
    char *rest = copy;
    for (const char *text; (text = strsep(&rest, ","));) {
        double *value = LP_APPEND(choices->scale_values, choices->options.scale_value_count);
        if (lp_units_parse(text + strspn(text, " "), LP_UNIT_COUNT, value, err) < 0)
            return lp_error_wrap(err, -EINVAL, "--scale-values");
    }
    choices->options.scale_values = choices->scale_values;
    return 0;
}

static int read_scale_from(const struct lp_arguments *arguments, struct choices *choices,
                           struct lp_error *err)
{
    struct lp_timings_options *options = &choices->options;
    const char *values = lp_arguments_value(arguments, "scale-values");
    bool has_scale_from = lp_arguments_has(arguments, "scale-from");
    if (!!options->scale_field + !!values + has_scale_from + !!options->creates > 1)
        return lp_error_invalid(err, "the scale has one source: give only one of --scale, "
                                     "--scale-values, --scale-from and --creates");
    if (options->deletes && !options->creates)
        return lp_error_invalid(err, "--deletes needs --creates");
    uint32_t choice = lp_arguments_choice(arguments, "scale-from");
    if (options->creates)
        options->scale_from = LP_SCALE_FROM_COUNT;
    else if (values || has_scale_from)
        options->scale_from = values || choice == 1 ? LP_SCALE_FROM_FILE : LP_SCALE_FROM_ORDINAL;
    return values ? read_scale_values(values, choices, err) : 0;
}

static int read_choices(const struct lp_arguments *arguments, struct choices *choices,
                        struct lp_error *err)
{
    struct lp_timings_options *options = &choices->options;
    *options = (struct lp_timings_options){
        .format = lp_arguments_value(arguments, "input-format"),
        .scale_field = lp_arguments_value(arguments, "scale"),
        .creates = lp_arguments_value(arguments, "creates"),
        .deletes = lp_arguments_value(arguments, "deletes"),
        .operation_field = lp_arguments_value(arguments, "operation"),
        .parent_field = lp_arguments_value(arguments, "parent"),
        .time_field = lp_arguments_value(arguments, "time"),
        .measure_field = lp_arguments_value(arguments, "measure"),
        .entries = all_values(arguments, "entry"),
        .exits = all_values(arguments, "exit"),
        .durations = all_values(arguments, "duration"),
        .key = lp_arguments_value(arguments, "key"),
        .keep_failed = lp_arguments_has(arguments, "keep-failed"),
        .part = lp_arguments_value(arguments, "part"),
        .locale = lp_locale_from(arguments),
    };
    const char *throughput = lp_arguments_value(arguments, "throughput");
    if (!!options->time_field + !!options->measure_field + !!throughput > 1 ||
        ((options->measure_field || throughput) && lp_arguments_has(arguments, "cpu")))
        return lp_error_invalid(err, "one thing is fitted: give only one of --time, --cpu, "
                                     "--measure and --throughput");
    options->is_throughput = throughput != NULL;
    options->measure_field = throughput ? throughput : options->measure_field;
    uint64_t unit_ns = 0;
    int rc = lp_flag_unit_read(arguments, &unit_ns, err);
    options->unit_s = (double)unit_ns / 1e9;
    return rc < 0 ? rc : read_scale_from(arguments, choices, err);
}

/* Reads the operands into `timings` as those flags say. Any failure is bad usage or input. */
static int read_operands(const struct lp_arguments *arguments, struct lp_timings *timings,
                         struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(choices_done) struct choices choices = {0};
    int rc = read_choices(arguments, &choices, err);
    return rc < 0 ? rc
                  : lp_timings_read(arguments->operands, arguments->operand_count, &choices.options,
                                    timings, warnings, err);
}

static int analyse(const struct lp_arguments *arguments, struct lp_result *result,
                   struct lp_error *err)
{
    LP_AUTO(lp_scale_flags_done) struct lp_scale_options options = {0};
    LP_AUTO(lp_timings_done) struct lp_timings timings = {0};
    int rc = lp_scale_flags_read(arguments, &options, err);
    if (rc == 0)
        rc = read_operands(arguments, &timings, &result->warnings, err);
    if (rc < 0)
        return rc;

    /* What was left out of the input may be why a control is not found. */
    size_t from_reading = result->warnings.count;
    rc = lp_scale_analyse(&timings, &options, result, err);
    if (rc < 0 && rc != -EDOM)
        lp_warnings_print(
            &(struct lp_warnings){.items = result->warnings.items, .count = from_reading});
    return rc;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    const struct lp_outputs outputs = lp_outputs_from(arguments);
    lp_prefer_huge_pages();
    int rc = lp_outputs_check(&outputs, arguments->operands, arguments->operand_count, &err);
    if (rc == 0)
        rc = analyse(arguments, &result, &err);
    if (rc < 0 && rc != -EDOM)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    /* Where nothing can be fitted, the report still shows where the time goes. */
    lp_origin_record(&result, arguments->command_line);
    int status = lp_outputs_deliver(&outputs, &result);
    return rc < 0 ? lp_command_fail(LP_EXIT_USAGE, &err) : status;
}

const struct lp_command lp_command_scale = {
    .name = "scale",
    .summary = "Fit time against scale, and name the long pole",
    .about =
        "A file is a table with the columns operation, scale and seconds, and perhaps parent; a "
        "log; OTLP or OSProfiler traces; a report of Rally, Google Benchmark or hyperfine; "
        "Extra-P's "
        "input; or a result of ours.",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {lp_scale_flags, input_flags, lp_locale_flags, lp_output_flags},
    .example = "longpole scale timings.csv --at 100k --html scale.html",
    .run = run,
};
