/* HTTP/1.1 over the pool: one exchange at a time on a connection. A script's exchange may hold
 * several requests, which are then pipelined. */
#include <stdlib.h>

#include "workloads/http/pool.h"
#include "workloads/http/protocols/parser.h"

enum {
    STATUS_REQUEST_TIMEOUT = 408,
    HEADER_BYTES_MAX = 64 * 1024 /* Of a header that the sender wants to see. */
};

struct http1 {
    struct lp_pool_connection base;
    struct lp_http_parser parser;
    struct lp_http_listener listener;
    char *header; /* Made when a header that is wanted first comes in pieces. */
    bool has_cut_header;
    bool pipelines_heads;
};

struct shared {
    struct lp_http_known_head head;
    char header[HEADER_BYTES_MAX]; /* Stands in for a connection's own, during one read. */
};

static struct http1 *http1_of(struct lp_pool_connection *connection)
{
    return LP_CONTAINER(connection, struct http1, base);
}

static void on_header(struct lp_http_listener *listener, const struct lp_http_header *header)
{
    struct http1 *http1 = LP_CONTAINER(listener, struct http1, listener);
    struct lp_http_exchange *exchange = http1->base.first->exchange;
    exchange->status = http1->parser.status;
    http1->has_cut_header |= header->is_cut;
    exchange->events->header(exchange, (struct lp_slice){header->name, header->name_size},
                             (struct lp_slice){header->value, header->value_size});
}

static void on_body(struct lp_http_listener *listener, const char *data, size_t size)
{
    const struct http1 *http1 = LP_CONTAINER(listener, struct http1, listener);
    struct lp_http_exchange *exchange = http1->base.first->exchange;
    exchange->status = http1->parser.status;
    if (lp_exchange_wants_body(exchange, exchange->status))
        exchange->events->body(exchange, (struct lp_slice){data, size});
}

static bool http1_opened(struct lp_pool_connection *connection, uint64_t now_ns)
{
    (void)now_ns;
    struct http1 *http1 = http1_of(connection);
    struct shared *shared = connection->shared;
    http1->listener = (struct lp_http_listener){
        .header = on_header,
        .buffer = http1->header ? http1->header : shared->header,
        .buffer_size = HEADER_BYTES_MAX,
        .body = on_body,
    };
    return true;
}

/* The stream's message, from its first request that has had no reply. */
static struct lp_message unanswered(const struct lp_pool_stream *stream)
{
    struct lp_message rest = stream->exchange->message->wire;
    for (uint32_t i = 0; i < stream->replies; i++) {
        struct lp_http_parser parser;
        size_t left = rest.head_size;
        lp_http_parser_start(&parser, LP_HTTP_REQUEST, NULL);
        lp_http_parse(&parser, rest.head, &left);
        rest.head += rest.head_size - left;
        rest.head_size = left;
    }
    return rest;
}

static inline void expect_reply(struct http1 *http1, const struct lp_pool_stream *stream)
{
    const struct lp_http_exchange *exchange = stream->exchange;
    bool is_head = exchange->message->is_head;
    if (stream->replies > 0) {
        const struct lp_message rest =
            http1->pipelines_heads ? unanswered(stream) : (struct lp_message){0};
        is_head =
            rest.head && lp_slice_starts((struct lp_slice){rest.head, rest.head_size}, "HEAD ");
    }
    bool listens = exchange->header_initials || exchange->wants_body || exchange->wants_failed_body;
    http1->listener.initials = exchange->header_initials;
    http1->has_cut_header = false;
    lp_http_parser_start(&http1->parser, is_head ? LP_HTTP_REPLY_TO_HEAD : LP_HTTP_REPLY,
                         listens ? &http1->listener : NULL);
}

static void http1_submit(struct lp_pool_stream *stream)
{
    struct http1 *http1 = http1_of(stream->connection);
    const struct lp_message message = unanswered(stream);
    http1->pipelines_heads =
        stream->exchange->message->pipelined && memmem(message.head, message.head_size, "HEAD ", 5);
    expect_reply(http1, stream);
    lp_connection_send(&http1->base.transport, &message);
}

/* The new connection is not a reused one, so this cannot happen twice to a request. */
static void resend(struct http1 *http1, uint64_t now_ns)
{
    struct lp_pool_stream *stream = http1->base.first;
    if (stream->replies == 0)
        stream->exchange->first_byte_ns = 0;
    lp_pool_close(&http1->base, now_ns);
    lp_stream_count_resent(stream);
    lp_stream_resend(stream);
}

/* A server may close an idle connection just as a request is sent. If it closed before it had
 * acknowledged any of the request, it cannot have acted on it. */
static bool was_never_received(const struct http1 *http1)
{
    return http1->base.first->reused && lp_connection_is_unacknowledged(&http1->base.transport);
}

/* Gives whether the connection goes on to another reply of the same exchange. */
static bool end_reply(struct http1 *http1, bool has_surplus, uint64_t now_ns)
{
    const struct lp_http_parser *reply = &http1->parser;
    struct lp_pool_stream *stream = http1->base.first;
    struct lp_http_exchange *exchange = stream->exchange;
    if (reply->status == STATUS_REQUEST_TIMEOUT && was_never_received(http1)) {
        resend(http1, now_ns);
        return false;
    }
    exchange->status = reply->status;
    exchange->body_bytes = reply->body_bytes;
    if (stream->replies < exchange->message->pipelined) {
        stream->replies++;
        stream->reused = true;
        exchange->events->replied(exchange, LP_MAX(now_ns, stream->began_ns));
        if (!reply->keep_alive) { /* RFC 9112, section 9.6: it will not act on the rest. */
            resend(http1, now_ns);
            return false;
        }
        expect_reply(http1, stream);
        return true;
    }
    /* After a reply that came early, the rest of the request would be taken for the next one. */
    if (has_surplus || !reply->keep_alive || exchange->message->closes ||
        lp_connection_is_sending(&http1->base.transport))
        lp_pool_close(&http1->base, now_ns);
    lp_stream_end(stream, 0, now_ns);
    return false;
}

static void await_more(struct http1 *http1)
{
    const struct lp_http_parser *parser = &http1->parser;
    if (!http1->header && lp_http_parser_gathered_bytes(parser) > 0) {
        http1->header = lp_resize(NULL, HEADER_BYTES_MAX, 1);
        http1->listener.buffer =
            memcpy(http1->header, http1->listener.buffer, lp_http_parser_gathered_bytes(parser));
    }
    if (!lp_exchange_wants_body(http1->base.first->exchange, parser->status))
        lp_connection_may_discard(&http1->base.transport, lp_http_parser_opaque_bytes(parser));
}

/* A short SETTINGS or GOAWAY frame on stream 0. */
static bool is_http2(const char *data, size_t size)
{
    return size >= 9 && data[0] == 0 && data[1] == 0 && (data[3] == 4 || data[3] == 7) &&
           memcmp(data + 5, "\0\0\0\0", 4) == 0;
}

static void http1_received(struct lp_connection *transport, const char *data, size_t size,
                           uint64_t now_ns)
{
    struct http1 *http1 = LP_CONTAINER(transport, struct http1, base.transport);
    if (!http1->base.first) { /* Such as a 408 before the server closes an idle connection. */
        lp_pool_close(&http1->base, now_ns);
        return;
    }
    struct lp_http_exchange *exchange = http1->base.first->exchange;
    bool is_start = !exchange->first_byte_ns;
    if (is_start)
        exchange->first_byte_ns = now_ns;
    struct shared *shared = http1->base.shared;
    size_t left = size;
    enum lp_http_progress progress = LP_HTTP_MORE;
    while ((progress = lp_http_parse_known(&http1->parser, &shared->head,
                                           data ? data + (size - left) : NULL, &left)) ==
               LP_HTTP_DONE &&
           !http1->has_cut_header)
        if (!end_reply(http1, left > 0, now_ns))
            return;

    if (progress == LP_HTTP_OVERSIZED || http1->has_cut_header) {
        lp_pool_abort(&http1->base, LP_FAILURE_OVERSIZED, now_ns);
    } else if (progress == LP_HTTP_MORE) {
        await_more(http1);
    } else if (is_start && data && is_http2(data, size)) {
        lp_pool_explain(http1->base.pool, "protocol",
                        "the server speaks only HTTP/2; set protocol to h2");
        lp_pool_abort(&http1->base, LP_FAILURE_WRONG_PROTOCOL, now_ns);
    } else {
        lp_pool_abort(&http1->base, LP_FAILURE_MALFORMED, now_ns);
    }
}

static void http1_ended(struct lp_pool_connection *connection, int failure, uint64_t now_ns)
{
    struct http1 *http1 = http1_of(connection);
    const struct lp_pool_stream *stream = connection->first;
    if (!stream) {
        lp_pool_close(connection, now_ns);
        return;
    }
    if (!failure && lp_http_parser_ends_at_close(&http1->parser)) {
        end_reply(http1, false, now_ns);
        return;
    }
    /* EPIPE is how a send learns of a close in good order; a reset gives ECONNRESET. */
    bool closed = !failure || failure == LP_FAILURE_TRUNCATED;
    bool is_orderly = closed || failure == EPIPE;
    bool started = http1->parser.started;
    /* RFC 9112, section 9.3.1. */
    bool may_repeat = stream->reused && stream->exchange->message->is_idempotent &&
                      (is_orderly || failure == ECONNRESET);
    if (!started && (may_repeat || (is_orderly && was_never_received(http1)))) {
        resend(http1, now_ns);
        return;
    }
    if (closed)
        failure = started ? LP_FAILURE_TRUNCATED : LP_FAILURE_CLOSED;
    lp_pool_abort(connection, failure, now_ns);
}

/* HTTP/1 cannot withdraw a request, and its late reply would be taken for the next one's. */
static void http1_cancel(struct lp_pool_connection *connection, struct lp_pool_stream *stream,
                         uint64_t now_ns)
{
    (void)stream;
    lp_pool_close(connection, now_ns);
}

static void http1_done(struct lp_pool_connection *connection)
{
    free(http1_of(connection)->header);
}

const struct lp_protocol lp_protocol_http1 = {
    .alpn = LP_ALPN_HTTP1,
    .connection_size = sizeof(struct http1),
    .stream_size = sizeof(struct lp_pool_stream),
    .shared_size = sizeof(struct shared),
    .opened = http1_opened,
    .submit = http1_submit,
    .received = http1_received,
    .ended = http1_ended,
    .cancel = http1_cancel,
    .connection_done = http1_done,
};
