#include "scale/trace/calls.h"

#include <inttypes.h>
#include <xxhash.h>

#include "scale/readers/calls.h"
#include "scale/trace/critical_path.h"
#include "scale/trace/readers/reading.h"

#define WARNINGS_MOST 5

int lp_spans_read_timings(struct lp_timings_reading *reading, struct lp_error *err)
{
    const struct lp_span_reading spans = {
        .spans = reading->spans,
        .file = reading->file,
        .scale_key = reading->options->scale_field ? reading->options->scale_field : "scale",
        .left_out = &reading->left_out,
    };
    const struct lp_file_format *format = NULL;
    int rc = lp_file_format_find(LP_CONTENT_SPANS, reading->format, &format, err);
    return rc < 0 ? rc : lp_span_file_read(format, reading->stream, spans, err);
}

static void add_call(struct lp_timings_reading *readings, const struct lp_span *span,
                     uint32_t first)
{
    const struct lp_interner *names = &readings->spans->names;
    const struct lp_slice name = lp_interner_slice(names, span->name);
    struct lp_call *call = lp_calls_add(&readings[span->file], name, span->line);
    if (span->service != LP_NO_NAME)
        call->owner =
            lp_interner_add(&readings->calls->names, lp_interner_slice(names, span->service));
    call->parent = span->parent == LP_NO_SPAN ? LP_NO_CALL : first + span->parent;
    call->start_ns = span->start_ns;
    call->seconds = lp_call_seconds(span->start_ns, span->end_ns);
    call->scale = span->fault == LP_SPAN_DUPLICATE ? NAN : span->scale;
    call->placed = true;
    if (span->fault)
        call->fault = lp_span_fault_names[span->fault];
    else if (name.size == 0)
        call->fault = "no_name";
    else if (span->flags & LP_SPAN_FAILED && !span->parent_id && !readings->options->keep_failed)
        call->fault = lp_call_failed; /* A child's time was spent all the same. */
}

static void warn_of_detached(struct lp_timings_reading *readings, struct lp_interner *warned,
                             const struct lp_span *span, const struct lp_span *parent)
{
    const struct lp_interner *names = &readings->spans->names;
    const uint32_t count = warned->count;
    if (count < WARNINGS_MOST &&
        lp_interner_add(warned, lp_interner_slice(names, span->name)) == count)
        lp_warnings_add(readings->warnings, "asynchronous",
                        "%s is asynchronous: %s starts it and does not wait for it, so it is "
                        "fitted as separate work",
                        lp_interner_text(names, span->name), lp_interner_text(names, parent->name));
}

/* `calls` are the trace's, one for each member. */
static void apply_path(struct lp_timings_reading *readings, const struct lp_path *path,
                       struct lp_call *calls, struct lp_interner *warned)
{
    LP_AUTO(lp_freep) double *scales = lp_alloc_array(path->count, sizeof *scales);
    scales[0] = NAN;
    for (uint32_t i = 1; i < path->count; i++) {
        const struct lp_path_node *node = &path->nodes[i];
        struct lp_call *call = &calls[node->member];
        scales[i] = isnan(call->scale) ? scales[node->parent] : call->scale;
        call->has_path = true;
        call->own_s = (double)node->alone_ns / 1e9;
        call->waited = node->end_ns > node->start_ns
                           ? (double)(node->waited_to_ns - node->waited_from_ns) /
                                 (double)lp_path_duration_ns(node)
                           : 0;
        if (node->detached) {
            call->parent = LP_NO_CALL;
            call->scale = scales[i];
            /* A root that covers all of its trace waits for this too. */
            call->asynchronous = !(path->nodes[1].span->flags & LP_SPAN_WHOLE);
            warn_of_detached(readings, warned, node->span, path->nodes[node->parent].span);
        }
    }
}

/* Files of different scales record different runs, even where their ids are alike. */
static void separate_scales(const struct lp_timings_reading *readings)
{
    for (size_t i = 0; i < readings->spans->count; i++) {
        struct lp_span *span = &readings->spans->items[i];
        const double *scale = &readings[span->file].file_scale;
        const uint64_t salt = XXH3_64bits(scale, sizeof *scale);
        span->id ^= span->id ? salt : 0;
        span->parent_id ^= span->parent_id ? salt : 0;
    }
}

void lp_spans_to_calls(struct lp_timings_reading *readings)
{
    struct lp_span_set *spans = readings->spans;
    LP_AUTO(lp_path_done) struct lp_path path = {.as_recorded = true};
    LP_AUTO(lp_interner_done) struct lp_interner warned = {0};
    if (readings->options->scale_from == LP_SCALE_FROM_FILE)
        separate_scales(readings);
    lp_span_set_join(spans);
    for (size_t i = 0; i < spans->trace_count; i++) {
        const struct lp_span_trace *trace = &spans->traces[i];
        const uint32_t first = (uint32_t)readings->calls->count;
        for (uint32_t member = 0; member < trace->count; member++)
            add_call(readings, lp_span_member(spans, trace, member), first);
        lp_path_find(&path, spans, trace);
        if (path.count > 0)
            apply_path(readings, &path, readings->calls->items + first, &warned);
    }
    if (spans->orphans > 0)
        lp_warnings_add(readings->warnings, "missing_parent",
                        "the input lacks the parent of %" PRIu64 " span%s, taken to be top-level",
                        spans->orphans, spans->orphans == 1 ? "" : "s");
    lp_span_set_done(spans);
}
