#include "workloads/http/pool.h"

#include <stdlib.h>

#include "workloads/http/target.h"

/* More at once could overflow the server's backlog, and a dropped SYN costs a second. */
enum {
    OPENING_MAX = 64
};

/* How many connections are open, averaged over the window. A count at one instant would miss a
 * server that dropped half of them for most of the run, and blame one that renews them. */
struct gauge {
    uint32_t open;
    uint64_t changed_ns;
    double open_ns; /* Summed over the connections, up to changed_ns. */
};

struct lp_pool {
    const struct lp_protocol *protocol;
    struct lp_flow *flow;
    struct lp_connection_events events;
    char *connections; /* By run of slots, then by origin. */
    size_t count;
    size_t tried; /* By lp_pool_connect(). */
    size_t opening;
    size_t next_source;
    uint64_t opened, resent; /* Inside the window. */
    struct gauge gauge;
    const char *tls_reason;
    void *shared;
    struct lp_stream streams[]; /* By slot. */
};

/* Before the flow starts its window is all zeros, and nothing falls inside. */
static double open_ns_until(const struct lp_pool *pool, uint64_t now_ns)
{
    const struct gauge *gauge = &pool->gauge;
    uint64_t from_ns = LP_MAX(gauge->changed_ns, pool->flow->window.start_ns);
    uint64_t to_ns = LP_MIN(now_ns, pool->flow->window.stop_ns);
    return gauge->open_ns + (to_ns > from_ns ? (double)(to_ns - from_ns) * gauge->open : 0);
}

static void set_gauge(struct lp_pool *pool, uint32_t open, uint64_t now_ns)
{
    pool->gauge = (struct gauge){.open = open,
                                 .changed_ns = LP_MAX(pool->gauge.changed_ns, now_ns),
                                 .open_ns = open_ns_until(pool, now_ns)};
}

static struct lp_pool_connection *connection_at(const struct lp_pool *pool, char *first,
                                                size_t index)
{
    return (void *)(first + index * pool->protocol->connection_size);
}

static int open_connection(struct lp_pool_connection *connection)
{
    struct lp_pool *pool = connection->pool;
    const struct lp_http_target *target = pool->flow->shared;
    const struct lp_address *source =
        target->sources ? &target->sources[pool->next_source++ % target->source_count] : NULL;
    int rc = lp_connection_open(&connection->transport,
                                &target->origins[connection->origin].address, source);
    pool->opening += rc == 0;
    return rc;
}

void lp_pool_close(struct lp_pool_connection *connection, uint64_t now_ns)
{
    struct lp_pool *pool = connection->pool;
    if (connection->transport.state == LP_CONNECTION_OPEN)
        set_gauge(pool, pool->gauge.open - 1, now_ns);
    else
        pool->opening--;
    lp_connection_close(&connection->transport);
}

/* The first stream on the connection after `previous`, which may be NULL; NULL past the last. */
static struct lp_stream *next_stream(const struct lp_pool_connection *connection,
                                     struct lp_stream *previous)
{
    const struct lp_stream *end = connection->streams + connection->pool->protocol->streams;
    for (struct lp_stream *at = previous ? previous + 1 : connection->streams; at < end; at++)
        if (at->connection == connection)
            return at;
    return NULL;
}

void lp_pool_abort(struct lp_pool_connection *connection, int failure, uint64_t now_ns)
{
    lp_pool_close(connection, now_ns);
    for (struct lp_stream *stream = NULL; (stream = next_stream(connection, stream));)
        lp_flow_fail(connection->flow, lp_stream_release(stream), failure, now_ns);
}

static inline void start_stream(struct lp_pool *pool, struct lp_stream *stream, uint64_t now_ns)
{
    enum lp_connection_state state = stream->connection->transport.state;
    stream->reused = state == LP_CONNECTION_OPEN;
    if (stream->reused) {
        pool->protocol->submit(stream);
        return;
    }
    int rc = state == LP_CONNECTION_CLOSED ? open_connection(stream->connection) : 0;
    if (rc < 0)
        lp_flow_fail(pool->flow, lp_stream_release(stream), -rc, now_ns);
}

void lp_pool_send(struct lp_pool *pool, struct lp_request *request,
                  const struct lp_http_choice *choice)
{
    struct lp_stream *stream = &pool->streams[request->slot];
    stream->request = request;
    stream->choice = choice;
    stream->connection = connection_at(pool, stream->connections, choice->origin);
    start_stream(pool, stream, request->sent_ns);
}

void lp_pool_resend(struct lp_stream *stream, uint64_t now_ns)
{
    struct lp_pool *pool = stream->connection->pool;
    pool->resent += lp_flow_measures(pool->flow, stream->request->due_ns);
    start_stream(pool, stream, now_ns);
}

void lp_pool_cancel(struct lp_pool *pool, const struct lp_request *request, uint64_t now_ns)
{
    struct lp_stream *stream = &pool->streams[request->slot];
    struct lp_pool_connection *connection = stream->connection;
    lp_stream_release(stream);
    if (connection->transport.state == LP_CONNECTION_OPEN)
        pool->protocol->cancel(connection, stream, now_ns);
    else if (!next_stream(connection, NULL)) /* Nothing else waits for it to open. */
        lp_pool_close(connection, now_ns);
}

static void on_opened(struct lp_connection *transport, uint64_t now_ns)
{
    struct lp_pool_connection *connection =
        LP_CONTAINER(transport, struct lp_pool_connection, transport);
    struct lp_pool *pool = connection->pool;
    const struct lp_window *window = &pool->flow->window;
    pool->opening--;
    pool->opened += now_ns >= window->start_ns && now_ns < window->stop_ns;
    set_gauge(pool, pool->gauge.open + 1, now_ns);
    pool->protocol->opened(connection);
    /* Any send may end the connection. */
    for (struct lp_stream *stream = NULL;
         transport->state == LP_CONNECTION_OPEN && (stream = next_stream(connection, stream));)
        pool->protocol->submit(stream);
}

static void on_ended(struct lp_connection *transport, int failure, uint64_t now_ns)
{
    struct lp_pool_connection *connection =
        LP_CONTAINER(transport, struct lp_pool_connection, transport);
    struct lp_pool *pool = connection->pool;
    if (failure == LP_FAILURE_TLS && !pool->tls_reason)
        pool->tls_reason = lp_tls_reason(transport->tls);
    if (transport->state == LP_CONNECTION_OPEN)
        pool->protocol->ended(connection, failure, now_ns);
    else if (!failure || failure == LP_FAILURE_TRUNCATED)
        lp_pool_abort(connection, LP_FAILURE_CLOSED, now_ns);
    else
        lp_pool_abort(connection, failure, now_ns);
}

static size_t slot_runs(const struct lp_protocol *protocol, uint32_t slots)
{
    return ((size_t)slots + protocol->streams - 1) / protocol->streams;
}

size_t lp_pool_size(const struct lp_flow *flow, const struct lp_protocol *protocol, uint32_t slots)
{
    const struct lp_http_target *target = flow->shared;
    return slot_runs(protocol, slots) * target->origin_count;
}

struct lp_pool *lp_pool_new(struct lp_flow *flow, const struct lp_protocol *protocol)
{
    const struct lp_http_target *target = flow->shared;
    size_t stream_count = slot_runs(protocol, flow->slot_count) * protocol->streams;
    size_t count = lp_pool_size(flow, protocol, flow->slot_count);
    struct lp_pool *pool = lp_alloc(sizeof *pool + stream_count * sizeof(struct lp_stream));
    *pool = (struct lp_pool){
        .protocol = protocol,
        .flow = flow,
        .events = {.opened = on_opened, .received = protocol->received, .ended = on_ended},
        .connections = lp_alloc_array(count, protocol->connection_size),
        .count = count,
        .next_source = flow->index,
        .shared = lp_alloc(protocol->shared_size),
    };
    for (size_t i = 0; i < count; i++) {
        struct lp_pool_connection *connection = connection_at(pool, pool->connections, i);
        *connection = (struct lp_pool_connection){
            .pool = pool,
            .flow = flow,
            .streams = &pool->streams[i / target->origin_count * protocol->streams],
            .shared = pool->shared,
            .origin = (uint32_t)(i % target->origin_count),
        };
        const struct lp_http_origin *origin = &target->origins[connection->origin];
        lp_connection_init(&connection->transport, &pool->events, flow->io,
                           origin->tls ? lp_tls_new(origin->tls, origin->url->host, protocol->alpn)
                                       : NULL);
        for (uint32_t s = 0; connection->origin == 0 && s < protocol->streams; s++)
            connection->streams[s].connections = (char *)connection;
    }
    return pool;
}

void lp_pool_free(struct lp_pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        lp_connection_done(&connection_at(pool, pool->connections, i)->transport);
    free(pool->connections);
    free(pool->shared);
    free(pool);
}

bool lp_pool_connect(struct lp_pool *pool, uint32_t slots)
{
    size_t count = lp_pool_size(pool->flow, pool->protocol, slots);
    while (pool->tried < count && pool->opening < OPENING_MAX)
        open_connection(connection_at(pool, pool->connections, pool->tried++));
    return pool->opening == 0;
}

struct lp_connections lp_pool_figures(const struct lp_pool *pool)
{
    const struct lp_window *window = &pool->flow->window;
    double held = pool->gauge.open;
    if (window->stop_ns > window->start_ns)
        held = open_ns_until(pool, window->stop_ns) / (double)(window->stop_ns - window->start_ns);
    return (struct lp_connections){
        .known = true, .held = held, .opened = pool->opened, .resent = pool->resent};
}

const char *lp_pool_tls_reason(const struct lp_pool *pool)
{
    return pool->tls_reason;
}
