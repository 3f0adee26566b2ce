/* Zipkin's spans in version 1 or 2 of its JSON: an array of them, or of such arrays. */
#include "scale/trace/calls.h"
#include "scale/trace/readers/reading.h"

/* A table of timings may have such columns too. */
static bool sniff(const struct lp_file_format_sample *sample)
{
    return lp_span_sniff(sample, "traceId") && lp_span_sniff(sample, "id") &&
           (lp_span_sniff(sample, "timestamp") || lp_span_sniff(sample, "localEndpoint") ||
            lp_span_sniff(sample, "binaryAnnotations")) &&
           !lp_span_sniff(sample, "operation");
}

static void read_endpoint(struct lp_span_reading *reading, uint32_t *service)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);)
        if (lp_slice_is(key, "serviceName"))
            lp_span_read_name(reading, service);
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

/* Version 1 has both sides of a call in one span, each with annotations for its start and end. */

#define SIDE_COUNT 4

static const struct {
    const char *start, *end;
    enum lp_span_kind kind;
} side_names[SIDE_COUNT] = {
    {"cs", "cr", LP_SPAN_CLIENT},
    {"sr", "ss", LP_SPAN_SERVER},
    {"ms", "ws", LP_SPAN_PRODUCER},
    {"mr", "mr", LP_SPAN_CONSUMER},
};

struct side {
    bool started, ended;
    uint32_t service;
    int64_t start_ns, end_ns;
};

static void read_annotation(struct lp_span_reading *reading, struct lp_span *span,
                            struct side *sides)
{
    struct side *started = NULL, *ended = NULL;
    int64_t time_ns = LP_NO_TIME;
    uint32_t service = LP_NO_NAME;
    struct lp_slice key, text;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);) {
        if (lp_slice_is(key, "timestamp")) {
            lp_span_read_microseconds(reading, &time_ns);
        } else if (lp_slice_is(key, "endpoint")) {
            read_endpoint(reading, &service);
        } else if (lp_slice_is(key, "value") && lp_pull_text(reading->pull, &text)) {
            for (size_t i = 0; i < SIDE_COUNT; i++) {
                if (lp_slice_is(text, side_names[i].start))
                    started = &sides[i];
                else if (lp_slice_is(text, side_names[i].end))
                    ended = &sides[i];
            }
        }
    }
    if (service == LP_NO_NAME) /* As in version 2. */
        return;
    if (span->service == LP_NO_NAME)
        span->service = service;
    if (started)
        *started = (struct side){true, started->ended, service, time_ns, started->end_ns};
    if (ended) {
        ended->ended = true;
        ended->end_ns = time_ns;
    }
}

static void read_binary_annotation(struct lp_span_reading *reading, struct lp_span *span)
{
    bool is_remote = false, is_scale = false;
    uint32_t service = LP_NO_NAME;
    double value = NAN;
    struct lp_slice key, text;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);) {
        if (lp_slice_is(key, "endpoint")) {
            read_endpoint(reading, &service);
        } else if (lp_slice_is(key, "value")) {
            lp_pull_double(reading->pull, &value);
        } else if (lp_slice_is(key, "key") && lp_pull_text(reading->pull, &text)) {
            is_remote =
                lp_slice_is(text, "ca") || lp_slice_is(text, "sa") || lp_slice_is(text, "ma");
            is_scale = reading->scale_key && lp_slice_is(text, reading->scale_key);
            if (lp_slice_is(text, "error"))
                span->flags |= LP_SPAN_FAILED;
        }
    }
    if (is_scale)
        span->scale = value;
    if (!is_remote && span->service == LP_NO_NAME)
        span->service = service;
}

/* Gives whether there were any. The span's own duration is that of the first. */
static bool add_sides(struct lp_span_reading *reading, struct lp_span span, int64_t duration_ns,
                      const struct side *sides)
{
    bool any = false;
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        if (!sides[i].started)
            continue;
        span.kind = (uint8_t)side_names[i].kind;
        span.service = sides[i].service;
        span.start_ns = sides[i].start_ns;
        span.end_ns = sides[i].ended ? sides[i].end_ns : LP_NO_TIME;
        const bool is_message = span.kind == LP_SPAN_PRODUCER || span.kind == LP_SPAN_CONSUMER;
        if (!sides[i].ended && !any)
            lp_span_end_after(&span, duration_ns == LP_NO_TIME && is_message ? 0 : duration_ns);
        lp_span_add(reading, &span);
        any = true;
    }
    return any;
}

static void read_span(struct lp_span_reading *reading)
{
    struct lp_pull *pull = reading->pull;
    struct lp_span span = lp_span_start(reading);
    int64_t duration_ns = LP_NO_TIME;
    bool shared = false;
    struct side sides[SIDE_COUNT] = {0};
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
            read_endpoint(reading, &span.service);
        else if (lp_slice_is(key, "tags"))
            read_tags(reading, &span);
        else if (lp_slice_is(key, "annotations") && lp_pull_array(pull))
            while (lp_pull_item(pull))
                read_annotation(reading, &span, sides);
        else if (lp_slice_is(key, "binaryAnnotations") && lp_pull_array(pull))
            while (lp_pull_item(pull))
                read_binary_annotation(reading, &span);
    }
    if (add_sides(reading, span, duration_ns, sides))
        return;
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
