/* HTTP/1.1 over the pool: one request at a time on a connection, with no pipelining. */
#include "base/clock.h"
#include "workloads/http/parser.h"
#include "workloads/http/pool.h"
#include "workloads/http/target.h"

enum {
    STATUS_REQUEST_TIMEOUT = 408
};

/* A close this soon after a reply comes from a limit on requests, not from an idle timeout. */
#define PROMPT_CLOSE_NS (10 * LP_MS)

struct http1 {
    struct lp_pool_connection base;
    uint32_t replies;
    uint64_t replied_ns;
    struct lp_http_parser parser;
};

struct shared {
    /* After how many replies the server closes a connection without saying so; 0 if unknown. */
    uint32_t request_limit;
};

static struct http1 *http1_of(struct lp_pool_connection *connection)
{
    return LP_CONTAINER(connection, struct http1, base);
}

static bool is_idle(const struct http1 *http1)
{
    return http1->base.streams->connection != &http1->base;
}

static void http1_opened(struct lp_pool_connection *connection)
{
    http1_of(connection)->replies = 0;
}

static void http1_submit(struct lp_stream *stream)
{
    struct http1 *http1 = http1_of(stream->connection);
    const struct lp_http_target *target = http1->base.flow->shared;
    lp_http_parser_start(&http1->parser, target->is_head ? LP_HTTP_REPLY_TO_HEAD : LP_HTTP_REPLY,
                         NULL);
    lp_connection_send(&http1->base.transport, &stream->choice->request);
}

static void note_orderly_close(const struct http1 *http1, uint64_t now_ns)
{
    struct shared *shared = http1->base.shared;
    if (http1->replies > 0 && now_ns - http1->replied_ns < PROMPT_CLOSE_NS)
        shared->request_limit = http1->replies;
}

/* The new connection is not a reused one, so this cannot happen twice to a request. */
static void resend(struct http1 *http1, uint64_t now_ns)
{
    lp_pool_close(&http1->base, now_ns);
    lp_pool_resend(http1->base.streams, now_ns);
}

/* A server may close an idle connection just as a request is sent. If it closed before it had
 * acknowledged any of the request, that goes on a new connection. */
static bool resend_if_unacknowledged(struct http1 *http1, uint64_t now_ns)
{
    if (!http1->base.streams->reused || !lp_connection_is_unacknowledged(&http1->base.transport))
        return false;
    note_orderly_close(http1, now_ns);
    resend(http1, now_ns);
    return true;
}

/* A request that arrives just before the server's close() turns that into a reset. Alone it cannot
 * be told from a fault, but it can where other connections were closed in good order after just as
 * many replies. Only requests that change nothing are sent again on that evidence. */
static bool resend_if_at_request_limit(struct http1 *http1, uint64_t now_ns)
{
    const struct shared *shared = http1->base.shared;
    const struct lp_http_target *target = http1->base.flow->shared;
    if (!http1->base.streams->reused || http1->replies == 0 ||
        http1->replies != shared->request_limit || !target->only_reads)
        return false;
    resend(http1, now_ns);
    return true;
}

static void end_with_reply(struct http1 *http1, bool reusable, uint64_t now_ns)
{
    const struct lp_http_parser *reply = &http1->parser;
    if (reply->status == STATUS_REQUEST_TIMEOUT && resend_if_unacknowledged(http1, now_ns))
        return;
    struct shared *shared = http1->base.shared;
    http1->replied_ns = now_ns;
    if (++http1->replies > shared->request_limit)
        shared->request_limit = 0;

    struct lp_flow *flow = http1->base.flow;
    const struct lp_http_target *target = flow->shared;
    /* After a reply that came early, the rest of the request would be taken for the next one. */
    if (!reusable || !reply->keep_alive || !target->keep_alive ||
        lp_connection_is_sending(&http1->base.transport))
        lp_pool_close(&http1->base, now_ns);
    struct lp_request *request = lp_stream_release(http1->base.streams);
    if (reply->status < 400)
        lp_flow_succeed(flow, request, reply->body_bytes, now_ns);
    else
        lp_flow_fail(flow, request, LP_FAILURE_HTTP + reply->status, now_ns);
}

static void http1_received(struct lp_connection *transport, const char *data, size_t size,
                           uint64_t now_ns)
{
    struct http1 *http1 = LP_CONTAINER(transport, struct http1, base.transport);
    if (is_idle(http1)) { /* Such as a 408 before the server closes an idle connection. */
        lp_pool_close(&http1->base, now_ns);
        return;
    }
    enum lp_http_progress progress = lp_http_parse(&http1->parser, data, &size);
    if (progress == LP_HTTP_MORE)
        lp_connection_may_discard(transport, lp_http_parser_opaque_bytes(&http1->parser));
    else if (progress == LP_HTTP_DONE)
        end_with_reply(http1, size == 0, now_ns);
    else
        lp_pool_abort(&http1->base,
                      progress == LP_HTTP_OVERSIZED ? LP_FAILURE_OVERSIZED : LP_FAILURE_MALFORMED,
                      now_ns);
}

static void http1_ended(struct lp_pool_connection *connection, int failure, uint64_t now_ns)
{
    struct http1 *http1 = http1_of(connection);
    if (is_idle(http1)) {
        if (!failure)
            note_orderly_close(http1, now_ns);
        lp_pool_close(connection, now_ns);
        return;
    }
    if (!failure && lp_http_parser_ends_at_close(&http1->parser)) {
        end_with_reply(http1, false, now_ns);
        return;
    }
    /* EPIPE is how a send learns of a close in good order; a reset gives ECONNRESET. */
    bool closed = !failure || failure == LP_FAILURE_TRUNCATED;
    bool started = http1->parser.started;
    if (!started && (closed || failure == EPIPE) && resend_if_unacknowledged(http1, now_ns))
        return;
    if (!started && failure != LP_FAILURE_TLS && resend_if_at_request_limit(http1, now_ns))
        return;
    if (closed)
        failure = started ? LP_FAILURE_TRUNCATED : LP_FAILURE_CLOSED;
    lp_pool_abort(connection, failure, now_ns);
}

/* HTTP/1 cannot withdraw a request, and its late reply would be taken for the next one's. */
static void http1_cancel(struct lp_pool_connection *connection, struct lp_stream *stream,
                         uint64_t now_ns)
{
    (void)stream;
    lp_pool_close(connection, now_ns);
}

const struct lp_protocol lp_protocol_http1 = {
    .alpn = "http/1.1",
    .streams = 1,
    .connection_size = sizeof(struct http1),
    .shared_size = sizeof(struct shared),
    .opened = http1_opened,
    .submit = http1_submit,
    .received = http1_received,
    .ended = http1_ended,
    .cancel = http1_cancel,
};
