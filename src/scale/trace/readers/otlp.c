/* OpenTelemetry's spans: one export request, or one a line. */
#include <math.h>

#include "scale/trace/calls.h"
#include "scale/trace/readers/reading.h"
#include "text/number.h"

static bool sniff(const struct lp_file_format_sample *sample)
{
    static const char *const keys[] = {"resourceSpans",    "resource_spans",
                                       "batches/resource", "result|trace/resourceSpans",
                                       "resourceMetrics",  "resourceLogs"};
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (lp_span_sniff(sample, keys[i]))
            return true;
    return false;
}

/* Protocol buffers allow a field's name in either spelling. */
#define IS_FIELD(key, camel, snake) (lp_slice_is(key, camel) || lp_slice_is(key, snake))

/* The rest of an object that wraps a value in its type. `name` may be NULL. */
static void read_value(struct lp_span_reading *reading, double *number, uint32_t *name)
{
    for (struct lp_slice key, text; lp_pull_key(reading->pull, &key);) {
        if (!lp_pull_text(reading->pull, &text))
            continue;
        if (!lp_number_parse(text, number))
            *number = NAN;
        if (name)
            *name = lp_interner_add(&reading->spans->names, text);
    }
}

/* The value of the scale's attribute and, with `service`, that of service.name. */
static void read_attribute(struct lp_span_reading *reading, double *scale, uint32_t *service)
{
    struct lp_pull *pull = reading->pull;
    bool is_scale = false, is_service = false, is_other = false;
    double number = NAN;
    uint32_t name = LP_NO_NAME;
    struct lp_slice key, text;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "key") && lp_pull_text(pull, &text)) {
            is_scale = reading->scale_key && lp_slice_is(text, reading->scale_key);
            is_service = service && lp_slice_is(text, "service.name");
            is_other = !is_scale && !is_service;
        } else if (!is_other && lp_slice_is(key, "value") && lp_pull_object(pull)) {
            read_value(reading, &number, service ? &name : NULL);
        }
    }
    if (is_scale)
        *scale = number;
    if (is_service)
        *service = name;
}

static void read_attributes(struct lp_span_reading *reading, double *scale, uint32_t *service)
{
    for (bool open = lp_pull_array(reading->pull); open && lp_pull_item(reading->pull);)
        read_attribute(reading, scale, service);
}

static bool read_failure(struct lp_pull *pull)
{
    bool failed = false;
    struct lp_slice key, code;
    int64_t number = 0;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);)
        if (lp_slice_is(key, "code") && lp_pull_text(pull, &code))
            failed = lp_number_parse_integer(code, &number)
                         ? number == 2
                         : lp_slice_is(code, "STATUS_CODE_ERROR");
    return failed;
}

/* Those of a span, in the order in which exporters write them. */
enum field {
    TRACE_ID,
    SPAN_ID,
    PARENT_ID,
    NAME,
    KIND,
    START,
    END,
    ATTRIBUTES,
    STATUS,
    OTHER,
    NO_MORE,
};

// clang-format off
#define FIELD(camel, snake) {{"\"" camel "\":", sizeof(camel) + 2}, camel, snake}
// clang-format on
static const struct {
    struct lp_predict guess;
    const char *camel, *snake;
} fields[OTHER] = {
    FIELD("traceId", "trace_id"),
    FIELD("spanId", "span_id"),
    FIELD("parentSpanId", "parent_span_id"),
    FIELD("name", "name"),
    FIELD("kind", "kind"),
    FIELD("startTimeUnixNano", "start_time_unix_nano"),
    FIELD("endTimeUnixNano", "end_time_unix_nano"),
    FIELD("attributes", "attributes"),
    FIELD("status", "status"),
};

/* Any letter case will do, since Go's names have "traceID". */
static enum field next_field(struct lp_pull *pull, enum field expected)
{
    for (enum field field = expected; field < OTHER; field++)
        if (lp_predict_key(pull, &fields[field].guess))
            return field;
    struct lp_slice key;
    if (!lp_pull_key(pull, &key))
        return NO_MORE;
#pragma GCC unroll 9
    for (enum field field = 0; field < OTHER; field++)
        if (lp_slice_is_like(key, fields[field].camel) || lp_slice_is(key, fields[field].snake))
            return field;
    return OTHER;
}

static void read_field(struct lp_span_reading *reading, enum field field, struct lp_span *span)
{
    struct lp_pull *pull = reading->pull;
    struct lp_slice text;
    if (field == TRACE_ID)
        lp_span_read_trace(reading, &span->trace);
    else if (field == SPAN_ID || field == PARENT_ID)
        lp_span_read_id(reading, field == SPAN_ID ? &span->id : &span->parent_id);
    else if (field == NAME)
        lp_span_read_name(reading, &span->name);
    else if (field == KIND && lp_span_read_text(reading, &text))
        span->kind = (uint8_t)lp_span_kind_of(text);
    else if ((field == START || field == END) && lp_span_read_text(reading, &text))
        lp_span_parse_time(text, 0, field == START ? &span->start_ns : &span->end_ns);
    else if (field == ATTRIBUTES && reading->scale_key)
        read_attributes(reading, &span->scale, NULL);
    else if (field == STATUS)
        span->flags = read_failure(pull) ? LP_SPAN_FAILED : 0;
    else
        lp_pull_skip(pull);
}

static void read_span(struct lp_span_reading *reading)
{
    struct lp_span span = lp_span_start(reading);
    enum field expected = TRACE_ID, field;
    for (bool in = lp_pull_object(reading->pull);
         in && (field = next_field(reading->pull, expected)) != NO_MORE;) {
        read_field(reading, field, &span);
        expected = field == OTHER ? expected : field + 1;
    }
    lp_span_add(reading, &span);
}

static void read_scope(struct lp_span_reading *reading)
{
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);)
        if (lp_slice_is(key, "spans"))
            lp_span_read_items(reading, read_span);
}

static void read_resource(struct lp_span_reading *reading)
{
    struct lp_pull *pull = reading->pull;
    struct lp_span_set *spans = reading->spans;
    const size_t first = spans->count;
    double scale = NAN;
    uint32_t service = LP_NO_NAME;
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (IS_FIELD(key, "scopeSpans", "scope_spans") ||
            IS_FIELD(key, "instrumentationLibrarySpans", "instrumentation_library_spans"))
            lp_span_read_items(reading, read_scope);
        else if (lp_slice_is(key, "resource") && lp_pull_object(pull))
            while (lp_pull_key(pull, &key))
                if (lp_slice_is(key, "attributes"))
                    read_attributes(reading, &scale, &service);
    }
    for (size_t i = first; i < spans->count; i++) {
        spans->items[i].service = service;
        if (isnan(spans->items[i].scale) && spans->items[i].parent_id == 0)
            spans->items[i].scale = scale;
    }
}

/* Jaeger's API wraps a request in "result", and Tempo's in "trace". */
static void read_request(struct lp_span_reading *reading)
{
    bool has_spans = false;
    struct lp_slice key;
    for (bool in = lp_pull_object(reading->pull); in && lp_pull_key(reading->pull, &key);) {
        if (IS_FIELD(key, "resourceSpans", "resource_spans") || lp_slice_is(key, "batches"))
            lp_span_read_items(reading, read_resource);
        else if (lp_slice_is(key, "result") || lp_slice_is(key, "trace"))
            read_request(reading);
        else
            continue;
        has_spans = true;
    }
    if (!has_spans)
        lp_span_leave_out(reading, "not_a_timing");
}

static void read_spans(struct lp_span_reading *reading)
{
    lp_span_read_records(reading, read_request);
}

const struct lp_file_format lp_otlp_format = {
    .name = "otlp",
    .sniff = sniff,
    .read_spans = read_spans,
    .read_timings = lp_spans_read_timings,
};
