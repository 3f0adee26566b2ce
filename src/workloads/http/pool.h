/* One flow's connections, under any protocol. The pool opens them, gives each exchange a stream on
 * one, and keeps the figures about them. What is said on a connection is the protocol's business.
 *
 * A slot of the flow is one request at a time, so it is one stream. Each run of the target's
 * `streams` slots shares one connection to each origin. A request that finds its connection closed
 * opens it, inside its own service time. A pool belongs to its flow's thread. */
#pragma once

#include "engine/flow.h"
#include "workloads/http/exchange.h"

struct lp_http_target;
struct lp_pool;

/* For the workload and its sources. The flow's `shared` is an lp_http_target. */

/* How many connections so many slots use, without those that redirects add. */
size_t lp_pool_size(const struct lp_flow *flow, uint32_t slots);
struct lp_pool *lp_pool_new(struct lp_flow *flow);
/* After the loop has been closed. */
void lp_pool_free(struct lp_pool *pool);
/* Connections that open from now on go to this address, whatever their origin. */
void lp_pool_set_address(struct lp_pool *pool, const struct lp_address *address);
/* Opens the connections of the first `slots` slots, some on each call. True once each has opened or
 * failed. A failure is not counted, since the slot's first request will meet it again. */
bool lp_pool_connect(struct lp_pool *pool, uint32_t slots);
/* Sends on the stream of the request's slot, and dates the request if this is its first exchange.
 * May end the exchange before it returns. */
void lp_pool_send(struct lp_pool *pool, struct lp_http_exchange *exchange);
/* Lets go of the exchange in the request's slot, if there is one. No event follows for it. */
void lp_pool_cancel(struct lp_pool *pool, const struct lp_request *request, uint64_t now_ns);
/* Once the window has closed. Leaves `asked` 0. */
struct lp_connections lp_pool_figures(const struct lp_pool *pool);
/* Once the window has closed: adds what the pool knows of each address, and its warnings. */
void lp_pool_report(const struct lp_pool *pool, struct lp_row *row, struct lp_warnings *warnings);

/* For protocols. */

/* The start of a protocol's own struct for a stream. */
struct lp_pool_stream {
    /* These two are NULL while the slot is free. */
    struct lp_http_exchange *exchange;
    struct lp_pool_connection *connection;
    struct lp_pool_stream *next, *previous; /* On the connection. */
    uint64_t began_ns;
    uint64_t dated_ns; /* The `sent_ns` that the pool last gave a request. */
    uint32_t replies;  /* Of a pipelined message, so far. */
    uint8_t resends;   /* The protocol counts these, from 0 for each exchange. */
    bool reused;       /* The connection was open before the request came. */

    struct lp_pool_connection **by_origin; /* The pool's: where the slot's requests go. */
};

/* The start of a protocol's own struct for a connection. */
struct lp_pool_connection {
    struct lp_connection transport;
    struct lp_pool *pool;
    const struct lp_http_target *target;
    struct lp_pool_stream *first, *last; /* Its streams, oldest first. */
    void *shared;                        /* The protocol's, for all connections of the pool. */

    /* The rest is the pool's. */
    size_t position;
    struct lp_pool_address *address;
    uint64_t opening_ns;
    bool is_retired;
    struct lp_pool_connection *next_made, *next_spare;
};

/* A protocol sees a connection only while it is open. It ends each stream that it was given with
 * lp_stream_end(), lp_stream_resend() or lp_pool_end_streams(). */
struct lp_protocol {
    const char *alpn; /* Its offer in a TLS handshake. */
    /* Of its structs, which start zeroed. */
    size_t connection_size, stream_size, shared_size;

    /* Before the connection's first submit(). False if it has aborted the connection. */
    bool (*opened)(struct lp_pool_connection *connection, uint64_t now_ns);
    /* Sends the stream's request, or keeps it waiting. It may end that stream, but no other. */
    void (*submit)(struct lp_pool_stream *stream);
    /* These three are the events of connection.h; ended() must close the connection. */
    void (*received)(struct lp_connection *transport, const char *data, size_t size,
                     uint64_t now_ns);
    void (*sent)(struct lp_connection *transport);
    void (*ended)(struct lp_pool_connection *connection, int failure, uint64_t now_ns);
    /* The stream's request timed out, and the stream has been taken off the connection. The
     * protocol chooses whether to close the connection or to reset the stream alone. */
    void (*cancel)(struct lp_pool_connection *connection, struct lp_pool_stream *stream,
                   uint64_t now_ns);

    /* Each frees what the struct points to, and may be NULL. */
    void (*connection_done)(struct lp_pool_connection *connection);
    void (*stream_done)(struct lp_pool_stream *stream);
    void (*shared_done)(void *shared);
};

extern const struct lp_protocol lp_protocol_http1, lp_protocol_http2;

static inline bool lp_exchange_wants_body(const struct lp_http_exchange *exchange, uint16_t status)
{
    return exchange->wants_body || (exchange->wants_failed_body && status >= 400);
}

/* Any streams stay on the connection, for the caller to end or resend. */
void lp_pool_close(struct lp_pool_connection *connection, uint64_t now_ns);
/* Closes the connection. Each of its streams is resent if `resends` says so, and otherwise fails.
 * `resends` may be NULL, and may change the stream's copy of the failure. */
void lp_pool_end_streams(struct lp_pool_connection *connection, int failure,
                         bool (*resends)(struct lp_pool_stream *stream, int *failure),
                         uint64_t now_ns);
/* Closes the connection and fails every stream on it. */
void lp_pool_abort(struct lp_pool_connection *connection, int failure, uint64_t now_ns);
/* New requests go to another connection from now on. This one keeps its streams, and the protocol
 * closes it after the last. */
void lp_pool_retire(struct lp_pool_connection *connection);
/* Keeps the first text of each code, for a warning. `code` must last as long as the pool. */
void lp_pool_explain(struct lp_pool *pool, const char *code, const char *format, ...)
    LP_PRINTF(3, 4);

/* Frees the stream and tells its sender, who may send again at once. */
void lp_stream_end(struct lp_pool_stream *stream, int failure, uint64_t now_ns);
/* Submits the stream again, to the connection that now serves its slot. */
void lp_stream_resend(struct lp_pool_stream *stream);
/* For a stream that is about to be resent, and that the server may have been sent already. */
void lp_stream_count_resent(const struct lp_pool_stream *stream);
