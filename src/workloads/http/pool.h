/* One flow's connections, under any protocol. The pool opens them, gives each request a stream on
 * one, and keeps the figures about them. What is said on a connection is the protocol's business.
 *
 * A slot of the flow is one request at a time, so it is one stream. Each run of `streams` slots
 * shares one connection to each origin. A request that finds its connection closed opens it, inside
 * its own service time. A pool belongs to its flow's thread. */
#pragma once

#include "engine/flow.h"
#include "workloads/http/connection.h"

struct lp_http_choice;
struct lp_pool;

struct lp_stream {
    /* These two are NULL while the slot is free. */
    struct lp_request *request;
    struct lp_pool_connection *connection;
    const struct lp_http_choice *choice;
    bool reused; /* The connection was open before the request came. */

    char *connections; /* The pool's: the first of those that the slot may use. */
};

/* The start of a protocol's own struct for a connection. */
struct lp_pool_connection {
    struct lp_connection transport;
    struct lp_pool *pool;
    struct lp_flow *flow;
    /* As many as the protocol has. Those whose `connection` is this one are on it now. */
    struct lp_stream *streams;
    void *shared; /* The protocol's, for all connections of the pool. */
    uint32_t origin;
};

/* A protocol sees a connection only while it is open. It ends each stream that it was given with
 * lp_stream_release() and an outcome for the flow, with lp_pool_resend() or with lp_pool_abort().
 */
struct lp_protocol {
    const char *alpn;       /* Its name in a TLS handshake. */
    uint32_t streams;       /* How many requests a connection carries at once. */
    size_t connection_size; /* Of its struct that starts with an lp_pool_connection. */
    size_t shared_size;     /* Both start zeroed. */

    /* Before the connection's first submit(). */
    void (*opened)(struct lp_pool_connection *connection);
    /* Sends the stream's request. */
    void (*submit)(struct lp_stream *stream);
    /* These two are the events of connection.h; ended() must close the connection. */
    void (*received)(struct lp_connection *transport, const char *data, size_t size,
                     uint64_t now_ns);
    void (*ended)(struct lp_pool_connection *connection, int failure, uint64_t now_ns);
    /* The stream's request timed out, and the stream has been released. The protocol chooses
     * whether to close the connection or to reset the stream alone. */
    void (*cancel)(struct lp_pool_connection *connection, struct lp_stream *stream,
                   uint64_t now_ns);
};

extern const struct lp_protocol lp_protocol_http1;

/* For the workload. The flow's `shared` is an lp_http_target. */

/* How many connections so many slots use. */
size_t lp_pool_size(const struct lp_flow *flow, const struct lp_protocol *protocol, uint32_t slots);
struct lp_pool *lp_pool_new(struct lp_flow *flow, const struct lp_protocol *protocol);
/* After the loop has been closed. */
void lp_pool_free(struct lp_pool *pool);
/* Opens the connections of the first `slots` slots, some on each call. True once each has opened or
 * failed. A failure is not counted, since the slot's first request will meet it again. */
bool lp_pool_connect(struct lp_pool *pool, uint32_t slots);
/* May fail the request before it returns. */
void lp_pool_send(struct lp_pool *pool, struct lp_request *request,
                  const struct lp_http_choice *choice);
void lp_pool_cancel(struct lp_pool *pool, const struct lp_request *request, uint64_t now_ns);
/* Once the window has closed. Leaves `asked` 0. */
struct lp_connections lp_pool_figures(const struct lp_pool *pool);
/* Why TLS first failed, or NULL. */
const char *lp_pool_tls_reason(const struct lp_pool *pool);

/* For protocols. */

/* Any streams stay on the connection, for the caller to release or resend. */
void lp_pool_close(struct lp_pool_connection *connection, uint64_t now_ns);
/* Closes the connection and fails every request on it. */
void lp_pool_abort(struct lp_pool_connection *connection, int failure, uint64_t now_ns);
/* Sends the request again, opening its connection if that is closed, and counts it as resent. */
void lp_pool_resend(struct lp_stream *stream, uint64_t now_ns);

/* Takes the stream off its connection, and gives its request. */
static inline struct lp_request *lp_stream_release(struct lp_stream *stream)
{
    stream->connection = NULL;
    return LP_TAKE(stream->request);
}
