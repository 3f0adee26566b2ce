#include "workloads/http/requests/message.h"

#include <ctype.h>

#include "workloads/http/requests/template.h"

enum {
    /* A body up to this size is copied behind the head, and goes in the same send. */
    JOINED_BYTES = 64 * 1024,
    /* More than the words, the line ends and the length that are written around the parts. */
    FRAMING_BYTES = 128
};

static inline struct lp_slice put(struct lp_buffer *text, struct lp_slice part)
{
    char *start = memcpy(text->data + text->size, part.data, part.size);
    text->size += part.size;
    return (struct lp_slice){start, part.size};
}

#define PUT_LITERAL(text, literal) put((text), (struct lp_slice){(literal), sizeof(literal) - 1})

void lp_http_message_write(const struct lp_http_parts *parts, struct lp_buffer *text,
                           struct lp_http_request *request)
{
    bool joins = parts->body.size <= JOINED_BYTES || !parts->body_lasts;
    text->size = 0;
    lp_buffer_room(text, FRAMING_BYTES + parts->method.size + parts->path.size +
                             parts->authority.size + parts->headers.size + parts->cookies.size +
                             (joins ? parts->body.size : 0));
    request->method = put(text, parts->method);
    PUT_LITERAL(text, " ");
    request->path = put(text, parts->path);
    PUT_LITERAL(text, " HTTP/1.1\r\nHost: ");
    request->authority = put(text, parts->authority);
    PUT_LITERAL(text, "\r\n");
    request->headers = put(text, parts->headers);
    if (parts->cookies.size > 0) {
        PUT_LITERAL(text, "Cookie: ");
        put(text, parts->cookies);
        PUT_LITERAL(text, "\r\n");
    }
    if (parts->states_length) {
        PUT_LITERAL(text, "Content-Length: ");
        lp_buffer_add_decimal(text, parts->body.size);
        PUT_LITERAL(text, "\r\n");
    }
    request->headers.size = (size_t)(text->data + text->size - request->headers.data);
    PUT_LITERAL(text, "\r\n");
    request->body = joins ? put(text, parts->body) : parts->body;
    request->wire = (struct lp_message){.head = text->data,
                                        .head_size = text->size,
                                        .body = joins ? NULL : parts->body.data,
                                        .body_size = joins ? 0 : parts->body.size};
}

bool lp_http_method_is_idempotent(const char *method)
{
    static const char *const methods[] = {"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"};
    for (size_t i = 0; i < LP_COUNT(methods); i++)
        if (strcmp(method, methods[i]) == 0)
            return true;
    return false;
}

/* How many bytes come before the first of the marks. */
static size_t size_before(struct lp_slice text, const char *marks)
{
    size_t size = 0;
    while (size < text.size && !(text.data[size] && strchr(marks, text.data[size])))
        size++;
    return size;
}

struct lp_http_reference lp_http_reference_split(struct lp_slice text)
{
    struct lp_http_reference reference = {lp_slice_of(""), lp_slice_of(""), lp_slice_of("")};
    text.size = size_before(text, "#");
    size_t size = size_before(text, ":/?");
    if (size < text.size && text.data[size] == ':' && isalpha((unsigned char)*text.data)) {
        reference.scheme = (struct lp_slice){text.data, size};
        text = lp_slice_after(text, size + 1);
    }
    if (lp_slice_starts(text, "//")) {
        text = lp_slice_after(text, 2);
        size = size_before(text, "/?");
        const char *at = memrchr(text.data, '@', size);
        reference.authority = lp_slice_after((struct lp_slice){text.data, size},
                                             at ? (size_t)(at + 1 - text.data) : 0);
        text = lp_slice_after(text, size);
    }
    reference.path = text;
    return reference;
}

/* `out` ends with a slash before and after each segment but the last. */
static void add_segments(struct lp_slice path, struct lp_buffer *out)
{
    while (path.size > 0) {
        struct lp_slice segment = {path.data, size_before(path, "/")};
        bool has_slash = segment.size < path.size;
        if (lp_slice_is(segment, "..") && out->size > 1) {
            do
                out->size--;
            while (out->data[out->size - 1] != '/');
        } else if (!lp_slice_is(segment, "..") && !lp_slice_is(segment, ".")) {
            lp_template_escape_url((struct lp_slice){path.data, segment.size + has_slash}, out);
        }
        path = lp_slice_after(path, segment.size + has_slash);
    }
}

void lp_http_reference_resolve(const struct lp_http_reference *reference, struct lp_slice base,
                               struct lp_buffer *out)
{
    struct lp_slice path = {reference->path.data, size_before(reference->path, "?")};
    struct lp_slice query = lp_slice_after(reference->path, path.size);
    bool is_rooted = lp_slice_starts(path, "/");
    out->size = 0;
    if (is_rooted || reference->authority.size > 0) {
        lp_buffer_add_byte(out, '/');
    } else {
        if (reference->path.size > 0)
            base.size = size_before(base, "?");
        while (path.size > 0 && base.data[base.size - 1] != '/')
            base.size--;
        lp_buffer_add(out, base);
    }
    add_segments(lp_slice_after(path, is_rooted), out);
    lp_template_escape_url(query, out);
}

static bool is_among(struct lp_slice name, const char *const *names)
{
    while (*names && !lp_slice_is_like(name, *names))
        names++;
    return *names != NULL;
}

void lp_http_redirect_parts(const struct lp_http_request *previous, uint16_t status,
                            bool same_origin, struct lp_buffer *scratch,
                            struct lp_http_parts *parts)
{
    static const char *const of_the_body[] = {"Content-Type", "Content-Encoding",
                                              "Content-Language", "Transfer-Encoding", NULL};
    static const char *const harmless[] = {
        "Accept",     "Accept-Encoding", "Accept-Language", "Cache-Control",
        "Connection", "Range",           "User-Agent",      NULL};
    bool becomes_get =
        status == 303 ? !previous->is_head : status < 303 && lp_slice_is(previous->method, "POST");
    parts->method = becomes_get ? lp_slice_of("GET") : previous->method;
    parts->body = becomes_get ? lp_slice_of("") : previous->body;
    parts->body_lasts = previous->wire.body != NULL;
    parts->states_length = false;
    scratch->size = 0;
    for (struct lp_slice rest = previous->headers; rest.size > 0;) {
        struct lp_slice line = {rest.data, size_before(rest, "\n") + 1};
        struct lp_slice name = {rest.data, size_before(rest, ":")};
        rest = lp_slice_after(rest, line.size);
        if (lp_slice_is_like(name, "Content-Length"))
            parts->states_length = !becomes_get;
        else if (is_among(name, of_the_body)
                     ? !becomes_get
                     : is_among(name, harmless) || (same_origin && !lp_slice_is(name, "Cookie")))
            lp_buffer_add(scratch, line);
    }
    parts->headers = lp_buffer_slice(scratch);
}
