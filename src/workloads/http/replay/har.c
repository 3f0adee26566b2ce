#include "workloads/http/replay/har.h"

#include <ctype.h>
#include <stdlib.h>

#include "text/json/pull.h"
#include "text/timestamp.h"

struct reading {
    struct lp_pull pull;
    lp_har_visit *visit;
    void *context;
    struct lp_error *err;
    bool has_entries;
    /* Of the entry being read. */
    struct lp_buffer method, url, headers, body, form, media_type;
    uint32_t headers_seen;
    struct lp_buffer name, value; /* Of a header or a form's field. */
};

static void reading_done(struct reading *reading)
{
    lp_pull_done(&reading->pull);
    struct lp_buffer *texts[] = {&reading->method, &reading->url,  &reading->headers,
                                 &reading->body,   &reading->form, &reading->media_type,
                                 &reading->name,   &reading->value};
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        free(texts[i]->data);
}

static void read_text(struct lp_pull *pull, struct lp_buffer *out)
{
    struct lp_slice text;
    out->size = 0;
    if (lp_pull_text(pull, &text))
        lp_buffer_add(out, text);
}

/* Calls `add` with each {name, value} of a list. */
static void read_pairs(struct reading *reading,
                       void (*add)(struct reading *, struct lp_slice, struct lp_slice))
{
    struct lp_pull *pull = &reading->pull;
    if (!lp_pull_array(pull))
        return;
    while (lp_pull_item(pull)) {
        if (!lp_pull_object(pull))
            continue;
        reading->name.size = reading->value.size = 0;
        for (struct lp_slice key; lp_pull_key(pull, &key);) {
            if (lp_slice_is(key, "name"))
                read_text(pull, &reading->name);
            else if (lp_slice_is(key, "value"))
                read_text(pull, &reading->value);
        }
        add(reading, lp_buffer_slice(&reading->name), lp_buffer_slice(&reading->value));
    }
}

/* Keeps the first of each header that is replayed. */
static void add_header(struct reading *reading, struct lp_slice name, struct lp_slice value)
{
    uint8_t index = 0;
    while (index < LP_REPLAY_HEADERS && !lp_slice_is_like(name, lp_replay_header_names[index]))
        index++;
    if (index == LP_REPLAY_HEADERS || reading->headers_seen & 1U << index || value.size == 0)
        return;
    for (size_t i = 0; i < value.size; i++) {
        if ((unsigned char)value.data[i] < ' ' && value.data[i] != '\t') {
            lp_pull_fail(&reading->pull, "the header %s holds a line break or a control character",
                         lp_replay_header_names[index]);
            return;
        }
    }
    reading->headers_seen |= 1U << index;
    const struct lp_slice parts[] = {{(const char *)&index, 1},
                                     lp_slice_of(lp_replay_header_names[index]),
                                     lp_slice_of(": "),
                                     value,
                                     lp_slice_of("\r\n")};
    for (size_t i = 0; i < LP_COUNT(parts); i++)
        lp_buffer_add(&reading->headers, parts[i]);
}

static void add_form_text(struct lp_buffer *form, struct lp_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        char escape[4];
        snprintf(escape, sizeof escape,
                 isalnum(byte) || (byte && strchr("*-._", byte)) ? "%c" : "%%%02X", byte);
        lp_buffer_add(form, lp_slice_of(escape));
    }
}

static void add_field(struct reading *reading, struct lp_slice name, struct lp_slice value)
{
    if (reading->form.size > 0)
        lp_buffer_add(&reading->form, lp_slice_of("&"));
    add_form_text(&reading->form, name);
    lp_buffer_add(&reading->form, lp_slice_of("="));
    add_form_text(&reading->form, value);
}

static void read_post_data(struct reading *reading)
{
    struct lp_pull *pull = &reading->pull;
    for (struct lp_slice key; lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "text"))
            read_text(pull, &reading->body);
        else if (lp_slice_is(key, "mimeType"))
            read_text(pull, &reading->media_type);
        else if (lp_slice_is(key, "params"))
            read_pairs(reading, add_field);
    }
}

static void read_request(struct reading *reading)
{
    struct lp_pull *pull = &reading->pull;
    for (struct lp_slice key; lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "method"))
            read_text(pull, &reading->method);
        else if (lp_slice_is(key, "url"))
            read_text(pull, &reading->url);
        else if (lp_slice_is(key, "headers"))
            read_pairs(reading, add_header);
        else if (lp_slice_is(key, "postData") && lp_pull_object(pull))
            read_post_data(reading);
    }
    for (size_t i = 0; i < reading->method.size; i++)
        reading->method.data[i] = (char)toupper((unsigned char)reading->method.data[i]);
    add_header(reading, lp_slice_of("Content-Type"), lp_buffer_slice(&reading->media_type));
}

static uint16_t read_status(struct lp_pull *pull)
{
    int64_t status = 0;
    for (struct lp_slice key; lp_pull_key(pull, &key);)
        if (lp_slice_is(key, "status"))
            lp_pull_integer(pull, &status);
    return status >= 100 && status <= 999 ? (uint16_t)status : 0;
}

static int64_t read_time(struct lp_pull *pull)
{
    struct lp_slice text;
    struct lp_timestamp time;
    if (lp_pull_text(pull, &text) && lp_timestamp_parse(text, LP_DATE_ORDER_AUTO, &time) &&
        time.has_year && time.has_time && !time.ambiguous && time.ns > 0)
        return time.ns;
    lp_pull_fail(pull, "startedDateTime: expected a time such as 2024-03-05T14:07:09.123Z");
    return 0;
}

/* A form may be recorded as its fields alone. */
static struct lp_slice body_of(const struct reading *reading)
{
    bool is_form =
        lp_slice_starts(lp_buffer_slice(&reading->media_type), "application/x-www-form-urlencoded");
    return lp_buffer_slice(is_form && reading->body.size == 0 ? &reading->form : &reading->body);
}

static void read_entry(struct reading *reading)
{
    struct lp_pull *pull = &reading->pull;
    struct lp_replay_record record = {.line = lp_pull_line(pull)};
    if (!lp_pull_object(pull)) {
        lp_pull_fail(pull, "expected an entry, which is an object");
        return;
    }
    reading->method.size = reading->url.size = reading->headers.size = reading->body.size =
        reading->form.size = reading->media_type.size = reading->headers_seen = 0;
    enum lp_replay_omission omission = LP_REPLAY_KEPT;
    for (struct lp_slice key, text; lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "startedDateTime")) {
            record.at_ns = read_time(pull);
        } else if (lp_slice_is(key, "request")) {
            if (lp_pull_object(pull))
                read_request(reading);
        } else if (lp_slice_is(key, "response")) {
            record.status = lp_pull_object(pull) ? read_status(pull) : 0;
        } else if (lp_slice_is(key, "_fromCache") && lp_pull_text(pull, &text) &&
                   (lp_slice_is(text, "disk") || lp_slice_is(text, "memory"))) {
            omission = LP_REPLAY_CACHED;
        }
    }
    record.method = lp_buffer_slice(&reading->method);
    record.target = lp_buffer_slice(&reading->url);
    record.headers = lp_buffer_slice(&reading->headers);
    record.body = body_of(reading);
    if (record.at_ns == 0)
        lp_pull_fail(pull, "this entry has no startedDateTime");
    if (record.target.size == 0)
        lp_pull_fail(pull, "this entry has no request.url");
    if (!lp_replay_is_method(record.method))
        lp_pull_fail(pull, "this entry has no request.method, such as GET");
    if (pull->rc == 0)
        pull->rc = reading->visit(reading->context, &record, omission, reading->err);
}

static void read_log(struct reading *reading)
{
    struct lp_pull *pull = &reading->pull;
    for (struct lp_slice key; lp_pull_key(pull, &key);) {
        if (!lp_slice_is(key, "entries") || !lp_pull_array(pull))
            continue;
        reading->has_entries = true;
        while (lp_pull_item(pull))
            read_entry(reading);
    }
}

int lp_har_read(struct lp_stream *stream, lp_har_visit *visit, void *context, struct lp_error *err)
{
    LP_AUTO(reading_done)
    struct reading reading = {
        .pull = lp_pull_start(stream, err), .visit = visit, .context = context, .err = err};
    struct lp_pull *pull = &reading.pull;
    while (lp_pull_document(pull)) {
        reading.has_entries = false;
        if (lp_pull_object(pull))
            for (struct lp_slice key; lp_pull_key(pull, &key);)
                if (lp_slice_is(key, "log") && lp_pull_object(pull))
                    read_log(&reading);
        if (!reading.has_entries)
            lp_pull_fail(pull, "this JSON has no list log.entries, so it is no HAR file; an access "
                               "log must be in the common or combined format");
    }
    return pull->rc;
}
