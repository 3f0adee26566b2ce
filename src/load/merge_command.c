#include <math.h>
#include <string.h>

#include "command/flag_values.h"
#include "command/outputs.h"
#include "load/file.h"
#include "load/merge.h"
#include "result/origin.h"

static const struct lp_flag flags[] = {
    {"together", .help = "Take the inputs to have started at once, whatever their clocks say."},
    {"unit", .value = "UNIT", .help = "Of the values in an .hlog: ns, us, ms or s. Default: ns."},
    {"tag", .value = "TAG", .help = "Use only this tag of an .hlog; '' is the untagged lines."},
    {"from", .value = "TIME", .help = "Use only intervals that start this far into an .hlog."},
    {"to", .value = "TIME", .help = "Use only intervals that start no later than this."},
    {"job", .value = "NAME", .help = "Put all tags of an .hlog in one row. Default: a row a tag."},
    {"op", .value = "WORD", .help = "The operation of an .hlog's rows. Default: unknown."},
    {0},
};

static int read_offset(const struct lp_arguments *arguments, const char *flag, double *out_s,
                       struct lp_error *err)
{
    const char *text = lp_arguments_value(arguments, flag);
    if (!text)
        return 0;
    double offset_ns = 0;
    int rc = lp_flag_time_read(text, &offset_ns, err);
    *out_s = offset_ns / 1e9;
    return rc < 0 ? lp_error_wrap(err, rc, "--%s", flag) : 0;
}

static int read_options(const struct lp_arguments *arguments, struct lp_hlog_options *options,
                        struct lp_error *err)
{
    *options = (struct lp_hlog_options){
        .tag = lp_arguments_value(arguments, "tag"),
        .job = lp_arguments_value(arguments, "job"),
        .op = lp_arguments_value(arguments, "op"),
        .from_s = NAN,
        .to_s = NAN,
    };
    int rc = lp_flag_unit_read(arguments, &options->unit_ns, err);
    if (rc == 0)
        rc = read_offset(arguments, "from", &options->from_s, err);
    if (rc == 0)
        rc = read_offset(arguments, "to", &options->to_s, err);
    if (rc == 0 && options->from_s > options->to_s)
        rc = lp_error_invalid(err, "--from is later than --to");
    return rc;
}

static bool is_whole(const struct lp_hlog_options *options)
{
    return !options->unit_ns && !options->tag && !options->job && !options->op &&
           isnan(options->from_s) && isnan(options->to_s);
}

static int add_file(struct lp_merge *merge, const char *path, const struct lp_hlog_options *options,
                    struct lp_error *err)
{
    LP_AUTO(lp_result_done) struct lp_result input = {0};
    int rc = lp_load_file_read(path, options, &input, err);
    if (rc < 0)
        return rc;
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    bool is_log = !input.run_id && strcmp(lp_load_of(&input)->inputs.items[0].format, "hlog") == 0;
    if (!is_log && !is_whole(options))
        lp_warnings_add(&input.warnings, "ignored",
                        "%s is used whole and as it is: --unit, --tag, --from, --to, --job and "
                        "--op apply only to an .hlog",
                        name);
    return lp_merge_add(merge, &input, name, err);
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    struct lp_hlog_options options;
    const struct lp_outputs outputs = lp_outputs_from(arguments);
    int rc = read_options(arguments, &options, &err);
    if (rc == 0)
        rc = lp_outputs_check(&outputs, arguments->operands, arguments->operand_count, &err);
    LP_AUTO(lp_merge_freep)
    struct lp_merge *merge = lp_merge_new(lp_arguments_has(arguments, "together"));
    for (size_t i = 0; rc == 0 && i < arguments->operand_count; i++)
        rc = add_file(merge, arguments->operands[i], &options, &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    LP_AUTO(lp_result_done) struct lp_result result = lp_merge_take(merge);
    lp_origin_record(&result, arguments->command_line);
    return lp_outputs_deliver(&outputs, &result);
}

const struct lp_command lp_command_merge = {
    .name = "merge",
    .summary = "Add up results, HdrHistogram logs and fio json+ without loss",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags, lp_output_flags},
    .example = "longpole merge host*.json -o all.json",
    .run = run,
};
