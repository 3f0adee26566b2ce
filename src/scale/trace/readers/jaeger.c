/* Jaeger's JSON, as its query API and its UI give it: traces under "data", or a bare trace. */
#include <math.h>
#include <stdlib.h>

#include "scale/trace/calls.h"
#include "scale/trace/readers/reading.h"
#include "text/number.h"

static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_span_sniff(sample, "data/spans") || lp_span_sniff(sample, "data/traceID") ||
           lp_span_sniff(sample, "spans/spanID") ||
           (lp_span_sniff(sample, "processes") && lp_slice_contains(sample->text, "serviceName"));
}

/* A tag's value need not be of the type that it states, and may stand before its key. */
static void read_tag(struct lp_span_reading *reading, struct lp_span *span)
{
    struct lp_pull *pull = reading->pull;
    bool is_kind = false, is_error = false, is_scale = false, is_other = false, is_true = false;
    enum lp_span_kind kind = LP_SPAN_INTERNAL;
    double number = NAN;
    struct lp_slice key, text;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "key") && lp_pull_text(pull, &text)) {
            is_kind = lp_slice_is(text, "span.kind");
            is_error = lp_slice_is(text, "error");
            is_scale = reading->scale_key && lp_slice_is(text, reading->scale_key);
            is_other = !is_kind && !is_error && !is_scale;
        } else if (!is_other && lp_slice_is(key, "value") && lp_pull_text(pull, &text)) {
            kind = lp_span_kind_of(text);
            is_true = lp_slice_is(text, "true");
            number = lp_number_parse(text, &number) ? number : NAN;
        }
    }
    if (is_kind)
        span->kind = (uint8_t)kind;
    if (is_error && is_true)
        span->flags |= LP_SPAN_FAILED;
    if (is_scale)
        span->scale = number;
}

/* The first CHILD_OF is the parent, or else the first FOLLOWS_FROM. A reference to another trace
 * is only a link. */
static void read_reference(struct lp_span_reading *reading, struct lp_span *span)
{
    struct lp_pull *pull = reading->pull;
    uint64_t id = 0;
    uint32_t trace = span->trace;
    bool follows = false;
    struct lp_slice key, text;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "spanID"))
            lp_span_read_id(reading, &id);
        else if (lp_slice_is(key, "traceID") && span->trace != LP_NO_NAME)
            lp_span_read_trace(reading, &trace);
        else if (lp_slice_is(key, "refType") && lp_pull_text(pull, &text))
            follows = lp_slice_is(text, "FOLLOWS_FROM");
    }
    const struct lp_interner *ids = &reading->spans->trace_ids;
    if (trace != span->trace &&
        !lp_trace_id_is(lp_interner_text(ids, trace), lp_interner_text(ids, span->trace)))
        return;
    if (id && (!span->parent_id || (span->flags & LP_SPAN_FOLLOWS && !follows))) {
        span->parent_id = id;
        span->flags = (uint8_t)((span->flags & ~LP_SPAN_FOLLOWS) | (follows ? LP_SPAN_FOLLOWS : 0));
    }
}

static void read_process(struct lp_span_reading *reading, uint32_t *service)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);)
        if (lp_slice_is(key, "serviceName"))
            lp_span_read_name(reading, service);
}

/* Until its trace ends, a span's service is the id of its process. */
static void read_span(struct lp_span_reading *reading)
{
    struct lp_pull *pull = reading->pull;
    struct lp_span span = lp_span_start(reading);
    int64_t duration_ns = LP_NO_TIME;
    uint64_t parent_id = 0;
    uint32_t process = LP_NO_NAME;
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "traceID"))
            lp_span_read_trace(reading, &span.trace);
        else if (lp_slice_is(key, "spanID"))
            lp_span_read_id(reading, &span.id);
        else if (lp_slice_is(key, "parentSpanID"))
            lp_span_read_id(reading, &parent_id);
        else if (lp_slice_is(key, "operationName"))
            lp_span_read_name(reading, &span.name);
        else if (lp_slice_is(key, "startTime"))
            lp_span_read_microseconds(reading, &span.start_ns);
        else if (lp_slice_is(key, "duration"))
            lp_span_read_microseconds(reading, &duration_ns);
        else if (lp_slice_is(key, "processID"))
            lp_span_read_name(reading, &process);
        else if (lp_slice_is(key, "process"))
            read_process(reading, &span.service);
        else if (lp_slice_is(key, "references") && lp_pull_array(pull))
            while (lp_pull_item(pull))
                read_reference(reading, &span);
        else if (lp_slice_is(key, "tags") && lp_pull_array(pull))
            while (lp_pull_item(pull))
                read_tag(reading, &span);
    }
    span.parent_id = span.parent_id ? span.parent_id : parent_id;
    span.service = span.service == LP_NO_NAME ? process : span.service;
    lp_span_end_after(&span, duration_ns);
    lp_span_add(reading, &span);
}

struct process {
    uint32_t id, service;
};

static int by_id(const void *left, const void *right)
{
    const struct process *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static void name_services(struct lp_span_set *spans, size_t first, struct process *processes,
                          size_t count)
{
    qsort(processes, count, sizeof *processes, by_id);
    for (size_t i = first; i < spans->count; i++) {
        const struct process wanted = {.id = spans->items[i].service};
        const struct process *found = bsearch(&wanted, processes, count, sizeof wanted, by_id);
        if (found)
            spans->items[i].service = found->service;
    }
}

/* A trace, or a reply that holds some. */
static void read_trace(struct lp_span_reading *reading)
{
    struct lp_pull *pull = reading->pull;
    const size_t first = reading->spans->count;
    LP_AUTO(lp_freep) struct process *processes = NULL;
    size_t count = 0;
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "data") && pull->depth <= 2) {
            if (lp_pull_at_object(pull))
                read_trace(reading);
            else
                lp_span_read_items(reading, read_trace);
        } else if (lp_slice_is(key, "spans")) {
            lp_span_read_items(reading, read_span);
        } else if (lp_slice_is(key, "processes") && lp_pull_object(pull)) {
            while (lp_pull_key(pull, &key)) {
                struct process *process = LP_APPEND(processes, count);
                *process =
                    (struct process){lp_interner_add(&reading->spans->names, key), LP_NO_NAME};
                read_process(reading, &process->service);
            }
        }
    }
    if (count > 0)
        name_services(reading->spans, first, processes, count);
}

static void read_spans(struct lp_span_reading *reading)
{
    lp_span_read_records(reading, read_trace);
}

const struct lp_file_format lp_jaeger_format = {
    .name = "jaeger",
    .sniff = sniff,
    .read_spans = read_spans,
    .read_timings = lp_spans_read_timings,
};
