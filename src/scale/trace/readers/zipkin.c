/* Zipkin's spans in version 2 of its JSON: an array of them, or of such arrays. */
#include "scale/trace/calls.h"
#include "scale/trace/readers/reading.h"

/* A table of timings may have such columns too. */
static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_span_sniff(sample, "traceId") && lp_span_sniff(sample, "id") &&
           (lp_span_sniff(sample, "timestamp") || lp_span_sniff(sample, "localEndpoint")) &&
           !lp_span_sniff(sample, "operation");
}

static void read_endpoint(struct lp_span_reading *reading, struct lp_span *span)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);)
        if (lp_slice_is(key, "serviceName"))
            lp_span_read_name(reading, &span->service);
}

static void read_tags(struct lp_span_reading *reading, struct lp_span *span)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);) {
        if (lp_slice_is(key, "error"))
            span->flags |= LP_SPAN_FAILED;
        else if (reading->scale_key && lp_slice_is(key, reading->scale_key))
            lp_pull_double(reading->pull, &span->scale);
    }
}

static void read_span(struct lp_span_reading *reading)
{
    struct lp_pull *pull = reading->pull;
    struct lp_span span = lp_span_start(reading);
    int64_t duration_ns = LP_NO_TIME;
    bool shared = false;
    struct lp_slice key, text;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "traceId"))
            lp_span_read_trace(reading, &span.trace);
        else if (lp_slice_is(key, "id"))
            lp_span_read_id(reading, &span.id);
        else if (lp_slice_is(key, "parentId"))
            lp_span_read_id(reading, &span.parent_id);
        else if (lp_slice_is(key, "name"))
            lp_span_read_name(reading, &span.name);
        else if (lp_slice_is(key, "kind") && lp_pull_text(pull, &text))
            span.kind = (uint8_t)lp_span_kind_of(text);
        else if (lp_slice_is(key, "timestamp"))
            lp_span_read_microseconds(reading, &span.start_ns);
        else if (lp_slice_is(key, "duration"))
            lp_span_read_microseconds(reading, &duration_ns);
        else if (lp_slice_is(key, "shared"))
            lp_pull_bool(pull, &shared);
        else if (lp_slice_is(key, "localEndpoint"))
            read_endpoint(reading, &span);
        else if (lp_slice_is(key, "tags"))
            read_tags(reading, &span);
    }
    if (shared)
        span.kind = LP_SPAN_SERVER;
    lp_span_end_after(&span, duration_ns);
    lp_span_add(reading, &span);
}

static void read_spans(struct lp_span_reading *reading)
{
    lp_span_read_records(reading, read_span);
}

const struct lp_file_format lp_zipkin_format = {
    .name = "zipkin",
    .sniff = sniff,
    .read_spans = read_spans,
    .read_timings = lp_spans_read_timings,
};
