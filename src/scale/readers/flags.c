#include "scale/readers/flags.h"

#include <stdlib.h>
#include <string.h>

#include "command/flag_values.h"

static const char *const scale_sources[] = {"ordinal", "filename", NULL};
static const char *const parts[] = {"steps", "staging", NULL};

const struct lp_flag lp_timings_flags[] = {
    {"scale", .value = "FIELD",
     .help = "The column, attribute, argument or varied key that holds the scale."},
    {"scale-values", .value = "N,N,...", .help = "The scale of each file, in their order."},
    {"scale-from", .value = "SOURCE", .choices = scale_sources,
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
     .help = "table, log, otlp, osprofiler, rally, google-benchmark or longpole. Default: by "
             "the content."},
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

static int read_scale_source(const struct lp_arguments *arguments, struct choices *choices,
                             struct lp_error *err)
{
    struct lp_timings_options *options = &choices->options;
    const char *values = lp_arguments_value(arguments, "scale-values");
    bool has_source = lp_arguments_has(arguments, "scale-from");
    if (!!options->scale_field + !!values + has_source + !!options->creates > 1)
        return lp_error_invalid(err, "the scale has one source: give only one of --scale, "
                                     "--scale-values, --scale-from and --creates");
    if (options->deletes && !options->creates)
        return lp_error_invalid(err, "--deletes needs --creates");
    uint32_t source = lp_arguments_choice(arguments, "scale-from");
    if (options->creates)
        options->scale_from = LP_SCALE_FROM_COUNT;
    else if (values || has_source)
        options->scale_from = values || source == 1 ? LP_SCALE_FROM_FILE : LP_SCALE_FROM_ORDINAL;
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
        .entries = all_values(arguments, "entry"),
        .exits = all_values(arguments, "exit"),
        .durations = all_values(arguments, "duration"),
        .key = lp_arguments_value(arguments, "key"),
        .keep_failed = lp_arguments_has(arguments, "keep-failed"),
        .part = lp_arguments_value(arguments, "part"),
        .spelling = lp_locale_from(arguments),
    };
    uint64_t unit_ns = 0;
    int rc = lp_flag_unit_read(arguments, &unit_ns, err);
    options->unit_s = (double)unit_ns / 1e9;
    return rc < 0 ? rc : read_scale_source(arguments, choices, err);
}

int lp_timings_read_operands(const struct lp_arguments *arguments, struct lp_timings *timings,
                             struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(choices_done) struct choices choices = {0};
    int rc = read_choices(arguments, &choices, err);
    return rc < 0 ? rc
                  : lp_timings_read(arguments->operands, arguments->operand_count, &choices.options,
                                    timings, warnings, err);
}
