/* `longpole merge`: one load result from many. Rows of the same job and operation, at the same
 * setting and repeat, are added. Inputs are read one at a time, and none is kept. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "command/flag_values.h"
#include "command/outputs.h"
#include "load/file.h"
#include "load/overlap.h"
#include "load/sum.h"
#include "result/origin.h"

struct merge {
    struct lp_result result; /* All but the steps. */
    struct lp_step_sum *steps;
    size_t step_count;
    struct lp_interner settings; /* The labels of the steps. */
    size_t last_index;           /* Of the step that was last added to. */
    struct lp_overlaps overlaps;
    size_t added, incomplete;
    unsigned __int128 count_bound; /* No count of the sum is larger. */
    bool together;                 /* The inputs are taken to have started at the same moment. */
};

static void merge_done(struct merge *merge)
{
    for (size_t i = 0; i < merge->step_count; i++)
        lp_step_sum_done(&merge->steps[i]);
    free(merge->steps);
    lp_interner_done(&merge->settings);
    lp_overlaps_done(&merge->overlaps);
    lp_result_done(&merge->result);
}

static const char *key_of(const struct lp_load *load, size_t axis)
{
    return axis < load->varied_count ? load->varied[axis].key : "nothing";
}

static int check_varied(const struct lp_load *merged, const struct lp_load *load,
                        struct lp_error *err)
{
    for (size_t i = 0; i < LP_MAX(merged->varied_count, load->varied_count); i++) {
        if (load->varied_count != merged->varied_count ||
            strcmp(key_of(load, i), key_of(merged, i)) != 0 ||
            load->varied[i].numeric != merged->varied[i].numeric ||
            load->varied[i].unit != merged->varied[i].unit)
            return lp_error_invalid(err,
                                    "its steps vary other keys (%s) than those before it (%s); "
                                    "longpole report draws such files side by side",
                                    key_of(load, i), key_of(merged, i));
    }
    return 0;
}

/* No less than any count that the row adds to. */
static unsigned __int128 count_bound_of(const struct lp_row *row)
{
    unsigned __int128 bound = lp_json_fields_largest_count(lp_row_fields, row);
    for (size_t i = 0; i < row->source_count; i++)
        bound += LP_MAX(row->sources[i].ok, row->sources[i].latency.count) +
                 (unsigned __int128)row->sources[i].failed;
    return bound;
}

static int check_overflow(struct merge *merge, const struct lp_load *load, struct lp_error *err)
{
    unsigned __int128 bound = merge->count_bound;
    for (size_t i = 0; i < load->step_count; i++)
        for (size_t j = 0; j < load->steps[i].row_count; j++)
            bound += count_bound_of(&load->steps[i].rows[j]);
    if (bound > INT64_MAX)
        return lp_error_invalid(err, "the counts add up to more than 2^63");
    merge->count_bound = bound;
    return 0;
}

/* A setting that only a later input has goes last, or into its place in a rising progression. */
static size_t index_of_new_setting(const struct merge *merge, const struct lp_step *step)
{
    if (merge->added == 0 || lp_load_of(&merge->result)->varied_count != 1)
        return merge->step_count;
    size_t index = merge->step_count;
    for (size_t i = merge->step_count; i > 0; i--) {
        double number = merge->steps[i - 1].step.values[0].number;
        if (i > 1 && merge->steps[i - 2].step.values[0].number > number)
            return merge->step_count;
        if (number > step->values[0].number)
            index = i - 1;
    }
    return index;
}

static bool has_setting(const struct merge *merge, size_t index, const struct lp_step *step)
{
    return index < merge->step_count &&
           lp_load_same_setting(lp_load_of(&merge->result), &merge->steps[index].step, step);
}

/* Where the step's sum is, or belongs. The repeats of a setting are neighbours, in rising order. */
static size_t index_of(struct merge *merge, const struct lp_step *step)
{
    LP_AUTO(lp_freep) char *label = lp_load_label(lp_load_of(&merge->result), step->values);
    const uint32_t known = merge->settings.count;
    const bool is_new = lp_interner_add(&merge->settings, lp_slice_of(label)) == known;
    /* Inputs mostly have their steps in order, so the search goes outward from the last. */
    for (size_t i = 0; !is_new && i < 2 * merge->step_count; i++) {
        size_t index = i % 2 ? merge->last_index - (i + 1) / 2 : merge->last_index + i / 2;
        if (!has_setting(merge, index, step))
            continue;
        while (has_setting(merge, index - 1, step) &&
               merge->steps[index - 1].step.repeat >= step->repeat)
            index--;
        while (has_setting(merge, index, step) && merge->steps[index].step.repeat < step->repeat)
            index++;
        return index;
    }
    return index_of_new_setting(merge, step);
}

static struct lp_step_sum *sum_for(struct merge *merge, const struct lp_step *step)
{
    const size_t index = merge->last_index = index_of(merge, step);
    if (has_setting(merge, index, step) && merge->steps[index].step.repeat == step->repeat)
        return &merge->steps[index];
    const struct lp_step_sum empty = *LP_APPEND(merge->steps, merge->step_count);
    memmove(&merge->steps[index + 1], &merge->steps[index],
            (merge->step_count - 1 - index) * sizeof empty);
    merge->steps[index] = empty;
    return &merge->steps[index];
}

static void add_status(struct merge *merge, const struct lp_result *input, const char *name)
{
    if (input->status == LP_STATUS_COMPLETE)
        return;
    merge->result.status = LP_STATUS_INCOMPLETE;
    char *fault = lp_format("%s is %s%s%s", name, lp_status_names[input->status],
                            input->error ? ": " : "", input->error ? input->error : "");
    if (merge->incomplete++ == 0) {
        merge->result.error = fault;
        return;
    }
    lp_warnings_add(&merge->result.warnings, "incomplete_input", "%s", fault);
    free(fault);
}

static void add_heading(struct lp_load *merged, const struct lp_load *load, bool first)
{
    if (first)
        merged->name = lp_strdup(load->name);
    else if (merged->name && (!load->name || strcmp(merged->name, load->name) != 0))
        free(LP_TAKE(merged->name));
    merged->skipped = first ? load->skipped : LP_MIN(merged->skipped, load->skipped);
    for (; merged->varied_count < load->varied_count; merged->varied_count++) {
        struct lp_varied *varied = &merged->varied[merged->varied_count];
        *varied = load->varied[merged->varied_count];
        varied->key = lp_strdup(varied->key);
    }
}

/* Each input's probes watched something of their own, so they stay apart. */
static void add_probes(struct lp_probe_records *merged, const struct lp_probe_records *probes,
                       const char *name)
{
    for (size_t i = 0; i < probes->count; i++) {
        struct lp_probe_record *copy = LP_APPEND(merged->items, merged->count);
        *copy = probes->items[i];
        copy->name = lp_format("%s (%s)", copy->name, name);
        copy->first_breach = lp_strdup(copy->first_breach);
    }
}

/* Refuses an input that is in the merge already, that varies other keys than the rest, or that
 * would make a count overflow. `name` is for messages. Each of its steps is emptied once it is
 * added, so that a large input is not in memory twice. */
static int add_result(struct merge *merge, struct lp_result *input, const char *name,
                      struct lp_error *err)
{
    const struct lp_load *load = lp_load_of(input);
    int rc =
        lp_overlaps_add(&merge->overlaps, &lp_load_of(&merge->result)->inputs, &load->inputs, err);
    if (rc == 0 && merge->added > 0)
        rc = check_varied(lp_load_of(&merge->result), load, err);
    if (rc == 0)
        rc = check_overflow(merge, load, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s", name);

    add_heading(lp_load_of(&merge->result), load, merge->added == 0);
    add_status(merge, input, name);
    add_probes(&merge->result.probes, &input->probes, name);
    for (size_t i = 0; i < input->warnings.count; i++)
        lp_warnings_add(&merge->result.warnings, input->warnings.items[i].code, "%s",
                        input->warnings.items[i].message);
    for (size_t i = 0; i < load->step_count; i++) {
        lp_step_sum_add(sum_for(merge, &load->steps[i]), &load->steps[i], name);
        lp_step_done(&load->steps[i]);
    }
    merge->added++;
    return 0;
}

static void warn_of_overlap(struct merge *merge, const struct lp_row_sum *sum, const char *where)
{
    double overlap = lp_row_sum_overlap(sum, merge->together);
    if (isnan(overlap))
        lp_warnings_add(&merge->result.warnings, "overlap_unknown",
                        "%s (%s): not every input says when it ran, so there is no rate%s",
                        sum->row.name, sum->row.op,
                        isnan(sum->active_s) ? "" : "; if they ran at once, give --together");
    else if (!lp_row_sum_is_simultaneous(sum, merge->together))
        lp_warnings_add(&merge->result.warnings, "overlap",
                        "%s (%s)%s: of its %zu parts, %.2f ran at once on average, so its rate is "
                        "not their sum, but the mean over the time in which any ran",
                        sum->row.name, sum->row.op, where, sum->parts, overlap);
}

static void warn_of_step(struct merge *merge, const struct lp_step_sum *sum)
{
    LP_AUTO(lp_freep) char *label = lp_load_label(lp_load_of(&merge->result), sum->step.values);
    LP_AUTO(lp_freep) char *where = lp_format("%s%s", *label ? " at " : "", label);
    if (sum->parts < merge->added)
        lp_warnings_add(&merge->result.warnings, "uneven", "a step%s is in only %zu of %zu inputs",
                        where, sum->parts, merge->added);
    for (size_t i = 0; i < sum->row_count; i++)
        warn_of_overlap(merge, &sum->rows[i], where);
}

static void warn_of_mixed_latency(struct lp_result *result)
{
    const struct lp_inputs *inputs = &lp_load_of(result)->inputs;
    bool clat = false;
    bool other = false;
    for (size_t i = 0; i < inputs->count; i++) {
        const char *latency = inputs->items[i].latency;
        clat |= latency && strstr(latency, "clat");
        other |= inputs->items[i].used > 0 && (!latency || strcmp(latency, "clat") != 0);
    }
    if (clat && other)
        lp_warnings_add(&result->warnings, "mixed_latency",
                        "only some samples are fio's clat, which leaves out the time to submit; "
                        "fio's --lat_percentiles=1 includes it");
}

/* It has no run_id or origin yet. */
static struct lp_result take_result(struct merge *merge)
{
    struct lp_load *load = lp_load_of(&merge->result);
    size_t most_parts = 0;
    for (size_t i = 0; i < merge->step_count; i++)
        most_parts = LP_MAX(most_parts, merge->steps[i].parts);
    for (size_t i = 0; i < merge->step_count; i++) {
        warn_of_step(merge, &merge->steps[i]);
        /* With part of the load missing, a step can show that a limit broke but not that it held.
         */
        struct lp_step *step = &merge->steps[i].step;
        if (merge->steps[i].parts < most_parts && step->broken_count == 0 && !step->disturbed)
            step->disturbed =
                lp_format("only %zu of %zu inputs have it", merge->steps[i].parts, merge->added);
        *LP_APPEND(load->steps, load->step_count) =
            lp_step_sum_take(&merge->steps[i], merge->together);
    }
    warn_of_mixed_latency(&merge->result);
    return LP_MOVE(merge->result);
}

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

static bool are_defaults(const struct lp_hlog_options *options)
{
    return !options->unit_ns && !options->tag && !options->job && !options->op &&
           isnan(options->from_s) && isnan(options->to_s);
}

static int add_file(struct merge *merge, const char *path, const struct lp_hlog_options *options,
                    struct lp_error *err)
{
    LP_AUTO(lp_result_done) struct lp_result input = {0};
    int rc = lp_load_file_read(path, options, &input, err);
    if (rc < 0)
        return rc;
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    bool is_log = !input.run_id && strcmp(lp_load_of(&input)->inputs.items[0].format, "hlog") == 0;
    if (!is_log && !are_defaults(options))
        lp_warnings_add(&input.warnings, "ignored",
                        "%s is used whole and as it is: --unit, --tag, --from, --to, --job and "
                        "--op apply only to an .hlog",
                        name);
    return add_result(merge, &input, name, err);
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    struct lp_hlog_options options;
    const struct lp_outputs outputs = lp_outputs_from(arguments);
    int rc = read_options(arguments, &options, &err);
    if (rc == 0)
        rc = lp_outputs_check(&outputs, arguments->operands, arguments->operand_count, &err);
    LP_AUTO(merge_done) struct merge merge = {.together = lp_arguments_has(arguments, "together")};
    lp_result_set_kind(&merge.result, &lp_load_kind);
    for (size_t i = 0; rc == 0 && i < arguments->operand_count; i++)
        rc = add_file(&merge, arguments->operands[i], &options, &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    LP_AUTO(lp_result_done) struct lp_result result = take_result(&merge);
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
