/* OpenTelemetry's spans: one export request, or one a line. */
#include <ctype.h>
#include <stdlib.h>

#include "scale/readers/calls.h"
#include "scale/readers/reading.h"
#include "text/format.h"
#include "text/json/pull.h"
#include "text/json/sniff.h"
#include "text/number.h"

/* Text, so that hex and base64 ids do alike. */
struct id {
    char text[41];
};

struct span {
    struct id trace, id, parent;
    char *name;
    int64_t start_ns, end_ns;
    double scale;
    bool failed;
};

struct otlp {
    struct lp_timings_reading *reading;
    struct lp_pull pull;
    const char *scale_key;
    struct lp_interner ids; /* Of spans and of their parents, each with its trace's. */
    uint32_t *call_of_id;
    size_t id_count;
};

static void otlp_done(struct otlp *otlp)
{
    lp_pull_done(&otlp->pull);
    lp_interner_done(&otlp->ids);
    free(otlp->call_of_id);
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    static const char *const keys[] = {"resourceSpans", "resource_spans", "batches/resource",
                                       "resourceMetrics", "resourceLogs"};
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (lp_json_sniff_key(sample->text, keys[i]))
            return true;
    return false;
}

/* Protocol buffers allow a field's name in either spelling: "traceId" or "trace_id". */
static bool is_field(struct lp_slice key, const char *camel)
{
    size_t at = 0;
    for (; *camel && at < key.size; camel++, at++) {
        if (isupper((unsigned char)*camel) && key.data[at] == '_' && at + 1 < key.size)
            at++;
        if (tolower((unsigned char)key.data[at]) != tolower((unsigned char)*camel))
            return false;
    }
    return !*camel && at == key.size;
}

static char *read_copy(struct lp_pull *pull, char *old)
{
    struct lp_slice text;
    if (!lp_pull_text(pull, &text))
        return old;
    free(old);
    return lp_strndup(text.data, text.size);
}

static void read_id(struct lp_pull *pull, struct id *out)
{
    struct lp_slice text;
    if (!lp_pull_text(pull, &text))
        return;
    if (text.size >= sizeof(out->text))
        lp_pull_fail(pull, "this is too long to be the id of a trace or a span");
    snprintf(out->text, sizeof(out->text), "%.*s", LP_SLICE_ARGUMENTS(text));
    if (strspn(out->text, "0") == text.size) /* The id of no span. */
        out->text[0] = '\0';
    if (strspn(out->text, "0123456789abcdefABCDEF") == text.size)
        for (char *c = out->text; *c; c++)
            *c = (char)tolower((unsigned char)*c);
}

/* The value of the scale's attribute and, with `service`, that of service.name. */
static void read_attributes(struct otlp *otlp, double *scale, uint32_t *service)
{
    struct lp_pull *pull = &otlp->pull;
    for (bool open = lp_pull_array(pull); open && lp_pull_item(pull);) {
        bool is_scale = false;
        bool is_service = false;
        bool is_other = false;
        LP_AUTO(lp_freep) char *value = NULL;
        struct lp_slice key;
        for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
            struct lp_slice text;
            if (lp_slice_is(key, "key") && lp_pull_text(pull, &text)) {
                is_scale = lp_slice_is(text, otlp->scale_key);
                is_service = service && lp_slice_is(text, "service.name");
                is_other = !is_scale && !is_service;
            } else if (!is_other && lp_slice_is(key, "value") && lp_pull_object(pull)) {
                while (lp_pull_key(pull, &key))
                    value = read_copy(pull, value);
            }
        }
        if (value && is_scale && !lp_number_parse(lp_slice_of(value), scale))
            *scale = NAN;
        if (value && is_service)
            *service = lp_interner_add(&otlp->reading->calls->names, lp_slice_of(value));
    }
}

static bool read_failure(struct lp_pull *pull)
{
    bool failed = false;
    struct lp_slice key;
    struct lp_slice code;
    int64_t number = 0;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);)
        if (lp_slice_is(key, "code") && lp_pull_text(pull, &code))
            failed = lp_number_parse_integer(code, &number)
                         ? number == 2
                         : lp_slice_is(code, "STATUS_CODE_ERROR");
    return failed;
}

static uint32_t number_of(struct otlp *otlp, const struct id *trace, const struct id *span)
{
    char both[2 * sizeof(struct id)];
    snprintf(both, sizeof(both), "%s %s", trace->text, span->text);
    uint32_t number = lp_interner_add(&otlp->ids, lp_slice_of(both));
    if (number == otlp->id_count)
        *LP_APPEND(otlp->call_of_id, otlp->id_count) = LP_NO_CALL;
    return number;
}

/* Until the file ends, a call's parent is the number of its parent's id. */
static void add_span(struct otlp *otlp, const struct span *span, uint64_t line)
{
    uint32_t id = span->id.text[0] ? number_of(otlp, &span->trace, &span->id) : LP_NO_NAME;
    if (id != LP_NO_NAME && otlp->call_of_id[id] != LP_NO_CALL) {
        lp_reading_leave_out(otlp->reading, "duplicate", line);
        return;
    }
    LP_AUTO(lp_freep)
    char *name = lp_call_name_without_ids(lp_slice_of(span->name ? span->name : ""));
    struct lp_call *call = lp_calls_add(otlp->reading, lp_slice_of(name), line);
    if (id != LP_NO_NAME)
        otlp->call_of_id[id] = lp_calls_last(otlp->reading->calls);
    if (span->parent.text[0])
        call->parent = number_of(otlp, &span->trace, &span->parent);
    call->start_ns = span->start_ns;
    call->seconds = lp_call_seconds(span->start_ns, span->end_ns);
    call->scale = span->scale;
    call->placed = true;
    if (!*name)
        call->fault = "no_name";
    else if (span->start_ns < 0 || span->end_ns <= 0 ||
             (span->start_ns == 0 && call->seconds > 1e8))
        call->fault = "no_time_stamp";
    else if (span->failed &&
             call->parent == LP_NO_CALL) /* A child's time was spent all the same. */
        call->fault = lp_call_failed;
}

static void read_span(struct otlp *otlp)
{
    struct lp_pull *pull = &otlp->pull;
    uint64_t line = lp_pull_line(pull);
    struct span span = {.start_ns = -1, .scale = NAN};
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (is_field(key, "traceId"))
            read_id(pull, &span.trace);
        else if (is_field(key, "spanId"))
            read_id(pull, &span.id);
        else if (is_field(key, "parentSpanId"))
            read_id(pull, &span.parent);
        else if (is_field(key, "name"))
            span.name = read_copy(pull, span.name);
        else if (is_field(key, "startTimeUnixNano"))
            lp_pull_integer(pull, &span.start_ns);
        else if (is_field(key, "endTimeUnixNano"))
            lp_pull_integer(pull, &span.end_ns);
        else if (is_field(key, "attributes"))
            read_attributes(otlp, &span.scale, NULL);
        else if (is_field(key, "status"))
            span.failed = read_failure(pull) && !otlp->reading->options->keep_failed;
    }
    add_span(otlp, &span, line);
    free(span.name);
}

static void read_scopes(struct otlp *otlp)
{
    struct lp_pull *pull = &otlp->pull;
    struct lp_slice key;
    for (bool open = lp_pull_array(pull); open && lp_pull_item(pull);)
        for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);)
            if (lp_slice_is(key, "spans") && lp_pull_array(pull))
                while (lp_pull_item(pull))
                    read_span(otlp);
}

static void read_resource(struct otlp *otlp)
{
    struct lp_pull *pull = &otlp->pull;
    struct lp_calls *calls = otlp->reading->calls;
    size_t first = calls->count;
    double scale = NAN;
    uint32_t service = LP_NO_NAME;
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (is_field(key, "scopeSpans") || is_field(key, "instrumentationLibrarySpans"))
            read_scopes(otlp);
        else if (lp_slice_is(key, "resource") && lp_pull_object(pull))
            while (lp_pull_key(pull, &key))
                if (lp_slice_is(key, "attributes"))
                    read_attributes(otlp, &scale, &service);
    }
    for (size_t i = first; i < calls->count; i++) {
        calls->items[i].owner = service;
        if (isnan(calls->items[i].scale) && calls->items[i].parent == LP_NO_CALL)
            calls->items[i].scale = scale;
    }
}

static void link_parents(struct otlp *otlp, size_t first)
{
    struct lp_calls *calls = otlp->reading->calls;
    size_t orphans = 0;
    for (size_t i = first; i < calls->count; i++) {
        uint32_t *parent = &calls->items[i].parent;
        if (*parent != LP_NO_CALL) {
            *parent = otlp->call_of_id[*parent];
            orphans += *parent == LP_NO_CALL;
        }
    }
    if (orphans > 0)
        lp_warnings_add(otlp->reading->warnings, "missing_parent",
                        "%s lacks the parent of %zu span%s, taken to be top-level",
                        otlp->reading->name, orphans, orphans == 1 ? "" : "s");
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    LP_AUTO(otlp_done)
    struct otlp otlp = {
        .reading = reading,
        .pull = lp_pull_start(reading->stream, err),
        .scale_key = reading->options->scale_field ? reading->options->scale_field : "scale",
    };
    struct lp_pull *pull = &otlp.pull;
    size_t first = reading->calls->count;
    while (lp_pull_record(pull)) {
        bool has_spans = false;
        struct lp_slice key;
        for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
            if ((is_field(key, "resourceSpans") || lp_slice_is(key, "batches")) &&
                lp_pull_array(pull)) {
                has_spans = true;
                while (lp_pull_item(pull))
                    read_resource(&otlp);
            }
        }
        if (!has_spans)
            lp_reading_leave_out(reading, "not_a_timing", lp_pull_line(pull));
    }
    link_parents(&otlp, first);
    return pull->rc;
}

const struct lp_file_format lp_otlp_format = {
    .name = "otlp",
    .sniff = sniff,
    .read_timings = read_timings_file,
};
