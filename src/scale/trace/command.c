/* `longpole trace`: reading the files, and the command. */
#include <inttypes.h>

#include "command/outputs.h"
#include "result/origin.h"
#include "scale/trace/readers/reading.h"
#include "scale/trace/trace.h"
#include "text/json/sniff.h"

static int find_format(const struct lp_stream *stream, const char *name,
                       const struct lp_file_format **out, struct lp_error *err)
{
    if (name) {
        int rc = lp_file_format_find(LP_CONTENT_SPANS, name, out, err);
        return rc < 0 ? lp_error_wrap(err, rc, "--input-format") : 0;
    }
    const struct lp_file_format_sample sample = {stream->name, lp_stream_peek(stream), NULL};
    if ((*out = lp_file_format_sniff(LP_CONTENT_SPANS, &sample)))
        return 0;
    if (lp_slice_trim(sample.text).size == 0)
        return lp_error_invalid(err, "%s: the file is empty", stream->name);
    if (lp_json_sniff_after_text(sample.text))
        return lp_error_invalid(err, "%s: " LP_JSON_AFTER_TEXT, stream->name);
    if (lp_slice_contains(sample.text, "\"longpole-result\""))
        return lp_error_invalid(err, "%s: this is a result, which longpole report shows",
                                stream->name);
    return lp_error_invalid(err,
                            "%s: no OTLP, Jaeger, Zipkin, OSProfiler or Chrome trace in JSON "
                            "begins so; if it is one, --input-format names it",
                            stream->name);
}

static int read_file(const char *path, const char *format_name, struct lp_span_set *spans,
                     struct lp_inputs *inputs, struct lp_error *err)
{
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    const struct lp_file_format *format = NULL;
    int rc = lp_stream_open(path, &stream, err);
    if (rc == 0)
        rc = find_format(stream, format_name, &format, err);
    if (rc != 0)
        return rc;
    struct lp_input_summary *input = LP_APPEND(inputs->items, inputs->count);
    input->name = lp_strdup(stream->name);
    input->format = lp_strdup(format->name);
    const struct lp_span_reading reading = {spans, (uint32_t)inputs->count - 1,
                                            .left_out = &input->reasons};
    return lp_span_file_read(format, stream, reading, err);
}

/* Counts each span in its file. Gives a new description of the faulty ones, or NULL. */
static char *count_spans(const struct lp_span_set *spans, struct lp_inputs *inputs)
{
    LP_AUTO(lp_reasons_done) struct lp_reasons faults = {0};
    for (size_t i = 0; i < spans->count; i++) {
        const struct lp_span *span = &spans->items[i];
        struct lp_input_summary *input = &inputs->items[span->file];
        input->used += !span->fault;
        if (span->fault) {
            const char *reason = lp_span_fault_names[span->fault];
            lp_reasons_count(&input->reasons, reason, input->name, span->line);
            lp_reasons_count(&faults, reason, input->name, span->line);
        }
    }
    return faults.count ? lp_reasons_describe(&faults) : NULL;
}

static int explain_no_trace(const struct lp_inputs *inputs, const struct lp_trace_options *options,
                            const char *faults, struct lp_error *err)
{
    uint64_t used = 0;
    for (size_t i = 0; i < inputs->count; i++)
        used += inputs->items[i].used;
    if (used == 0)
        return lp_error_invalid(err, "%s%s: no usable span%s%s", inputs->items->name,
                                inputs->count > 1 ? " and the rest" : "",
                                faults ? "; left out: " : "", faults ? faults : "");
    if (options->root)
        return lp_error_invalid(err, "--root: no trace%s begins with \"%s\"",
                                options->id ? " with that --id" : "", options->root);
    return lp_error_invalid(err, "--id: no trace has the id \"%s\"", options->id);
}

int lp_trace_from_files(const char *const *paths, size_t count,
                        const struct lp_trace_options *options, struct lp_result *result,
                        struct lp_error *err)
{
    struct lp_trace *trace = lp_result_set_kind(result, &lp_trace_kind);
    LP_AUTO(lp_span_set_done) struct lp_span_set spans = {0};
    for (size_t i = 0; i < count; i++) {
        int rc = read_file(paths[i], options->format, &spans, &trace->inputs, err);
        if (rc < 0)
            return rc;
    }
    lp_span_set_join(&spans);
    LP_AUTO(lp_freep) char *faults = count_spans(&spans, &trace->inputs);
    lp_trace_analyse(&spans, options, trace);
    if (trace->trace_count == 0)
        return explain_no_trace(&trace->inputs, options, faults, err);

    if (faults)
        lp_warnings_add(&result->warnings, "left_out", "left out: %s", faults);
    for (size_t i = 0; i < count; i++)
        if (trace->inputs.items[i].used == 0)
            lp_warnings_add(&result->warnings, "unused_input", "%s gave no usable span",
                            trace->inputs.items[i].name);
    if (spans.orphans > 0)
        lp_warnings_add(&result->warnings, "missing_parent",
                        "the input lacks the parent of %" PRIu64 " span%s, put under the root of "
                        "the trace; give every service's file",
                        spans.orphans, spans.orphans == 1 ? "" : "s");
    return 0;
}

static const struct lp_flag flags[] = {
    {"id", .value = "ID", .help = "Only the trace with this id."},
    {"root", .value = "NAME", .help = "Only the traces that begin with this operation."},
    {"input-format", .value = "NAME",
     .help = "The files' format: otlp, jaeger, zipkin, osprofiler or chrome. Default: by the "
             "content."},
    {0},
};

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    const struct lp_outputs outputs = lp_outputs_from(arguments);
    const struct lp_trace_options options = {
        .format = lp_arguments_value(arguments, "input-format"),
        .id = lp_arguments_value(arguments, "id"),
        .root = lp_arguments_value(arguments, "root"),
    };
    lp_prefer_huge_pages();
    int rc = lp_outputs_check(&outputs, arguments->operands, arguments->operand_count, &err);
    if (rc == 0)
        rc = lp_trace_from_files(arguments->operands, arguments->operand_count, &options, &result,
                                 &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    lp_origin_record(&result, arguments->command_line);
    return lp_outputs_deliver(&outputs, &result);
}

const struct lp_command lp_command_trace = {
    .name = "trace",
    .summary = "Say where the time of one trace, or of many, goes",
    .about = "A file holds OTLP, Jaeger, Zipkin or OSProfiler spans, or Chrome's trace events, as "
             "JSON. A trace may be spread over several files.",
    .operands = "FILE...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags, lp_output_flags},
    .example = "longpole trace api.jsonl db.jsonl --html trace.html",
    .run = run,
};
