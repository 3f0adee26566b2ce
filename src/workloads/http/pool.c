#include "workloads/http/pool.h"

#include <stdlib.h>

#include "base/clock.h"
#include "engine/batcher.h"
#include "workloads/http/target.h"

enum {
    /* More at once could overflow the server's backlog, and a dropped SYN costs a second. */
    OPENING_MAX = 64,
    EXPLANATIONS_MAX = 4,
    /* A request or a reply of this size passes without the loop's help. */
    UNAIDED_BYTES = 48 * 1024,
    CORKED_MAX = 16
};

/* For how long a request that is ready may wait while others are made. */
#define CORKED_NS (10 * LP_US)

/* How many connections are open, averaged over the window. A count at one instant would miss a
 * server that dropped half of them for most of the run, and blame one that renews them. */
struct gauge {
    uint32_t open;
    uint64_t changed_ns;
    double open_ns; /* Summed over the connections, up to changed_ns. */
};

/* What happened at one address, inside the window. */
struct lp_pool_address {
    struct gauge gauge;
    uint64_t opened, answered, failed;
    struct lp_recorder *service; /* Of those answered; NULL unless addresses are reported. */
};

struct lp_pool {
    const struct lp_protocol *protocol;
    const struct lp_http_target *target;
    struct lp_flow *flow;
    struct lp_connection_events events;
    char *streams; /* By slot. */
    /* By run of slots, then by origin. A connection is made when it is first needed. */
    struct lp_pool_connection **positions;
    struct lp_pool_connection *made, *spare;
    size_t tried; /* By lp_pool_connect(). */
    size_t opening;
    size_t next_source;
    struct lp_address only_address; /* Unless its size is 0. */
    /* By the numbers that origins give their addresses. */
    struct lp_pool_address *addresses;
    uint64_t resent, resumed; /* Inside the window. */
    struct {
        const char *code;
        char *text;
    } explanations[EXPLANATIONS_MAX];
    /* Replies may lie unread: no latency includes anything that this flow does about one. */
    bool may_be_patient;
    struct lp_io_user user;
    struct lp_batcher batcher;
    /* A closed loop makes several requests and then writes them, which keeps each kind of work in
     * the CPU's caches. `corked_max` is 0 for a flow that does not. */
    struct lp_pool_stream *corked[CORKED_MAX];
    uint32_t corked_count, corked_max;
    uint64_t corked_since_ns;
    struct lp_io_flush flush;
    void *shared;
};

/* Before the flow starts its window is all zeros, and nothing falls inside. */
static double open_ns_until(const struct gauge *gauge, const struct lp_window *window,
                            uint64_t now_ns)
{
    uint64_t from_ns = LP_MAX(gauge->changed_ns, window->start_ns);
    uint64_t to_ns = LP_MIN(now_ns, window->stop_ns);
    return gauge->open_ns + (to_ns > from_ns ? (double)(to_ns - from_ns) * gauge->open : 0);
}

static void count_open(const struct lp_pool_connection *connection, int change, uint64_t now_ns)
{
    struct gauge *gauge = &connection->address->gauge;
    *gauge = (struct gauge){
        .open = gauge->open + (uint32_t)change,
        .changed_ns = LP_MAX(gauge->changed_ns, now_ns),
        .open_ns = open_ns_until(gauge, &connection->pool->flow->window, now_ns),
    };
}

static double mean_open(const struct gauge *gauge, const struct lp_window *window)
{
    if (window->stop_ns <= window->start_ns)
        return gauge->open;
    return open_ns_until(gauge, window, window->stop_ns) /
           (double)(window->stop_ns - window->start_ns);
}

static struct lp_pool_stream *stream_at(const struct lp_pool *pool, uint32_t slot)
{
    return (void *)(pool->streams + slot * pool->protocol->stream_size);
}

static const struct lp_http_origin *origin_of(const struct lp_pool_connection *connection)
{
    return &connection->target->origins[connection->position % connection->target->origin_count];
}

/* A position keeps to one address, so that one that is down keeps its share of the requests. */
static size_t address_index(const struct lp_pool_connection *connection)
{
    const struct lp_flow *flow = connection->pool->flow;
    size_t run = connection->position / connection->target->origin_count;
    return (run * flow->job->shard_count + flow->index) % origin_of(connection)->address_count;
}

static struct lp_pool_connection *take_spare(struct lp_pool *pool, size_t position)
{
    struct lp_pool_connection **link = &pool->spare;
    size_t origins = pool->target->origin_count;
    while (*link && (*link)->position % origins != position % origins)
        link = &(*link)->next_spare;
    struct lp_pool_connection *spare = *link;
    if (spare)
        *link = spare->next_spare;
    return spare;
}

static struct lp_pool_connection *fill_position(struct lp_pool *pool, size_t position)
{
    struct lp_pool_connection *connection = take_spare(pool, position);
    if (!connection) {
        connection = lp_alloc(pool->protocol->connection_size);
        *connection = (struct lp_pool_connection){.pool = pool,
                                                  .target = pool->target,
                                                  .shared = pool->shared,
                                                  .position = position,
                                                  .next_made = pool->made};
        pool->made = connection;
        const struct lp_url *url = origin_of(connection)->url;
        lp_connection_init(&connection->transport, &pool->events, pool->flow->io,
                           url->tls ? lp_tls_new(pool->target->tls, url->host, pool->protocol->alpn)
                                    : NULL);
    }
    connection->position = position;
    connection->is_retired = false;
    connection->address =
        &pool->addresses[origin_of(connection)->first_address + address_index(connection)];
    return pool->positions[position] = connection;
}

static inline struct lp_pool_connection *connection_at(struct lp_pool *pool,
                                                       struct lp_pool_connection **position)
{
    return *position ? *position : fill_position(pool, (size_t)(position - pool->positions));
}

static int open_connection(struct lp_pool_connection *connection)
{
    struct lp_pool *pool = connection->pool;
    const struct lp_http_target *target = pool->target;
    const struct lp_address *source =
        target->sources ? &target->sources[pool->next_source++ % target->source_count] : NULL;
    const struct lp_address *address =
        pool->only_address.size ? &pool->only_address
                                : &origin_of(connection)->addresses[address_index(connection)];
    pool->user.patient_until_ns = 0;
    connection->opening_ns = lp_now_ns();
    int rc = lp_connection_open(&connection->transport, address, source);
    pool->opening += rc == 0;
    return rc;
}

void lp_pool_close(struct lp_pool_connection *connection, uint64_t now_ns)
{
    struct lp_pool *pool = connection->pool;
    if (connection->transport.state != LP_CONNECTION_OPEN)
        pool->opening--;
    else if (!connection->is_retired)
        count_open(connection, -1, now_ns);
    lp_connection_close(&connection->transport);
    if (connection->is_retired) {
        connection->next_spare = pool->spare;
        pool->spare = connection;
    }
}

void lp_pool_retire(struct lp_pool_connection *connection)
{
    if (connection->is_retired)
        return;
    connection->is_retired = true;
    connection->pool->positions[connection->position] = NULL;
    count_open(connection, -1, lp_now_ns());
}

static inline void attach(struct lp_pool_stream *stream, struct lp_pool_connection *connection)
{
    stream->connection = connection;
    stream->next = NULL;
    stream->previous = connection->last;
    *(connection->last ? &connection->last->next : &connection->first) = stream;
    connection->last = stream;
}

static inline void detach(struct lp_pool_stream *stream)
{
    struct lp_pool_connection *connection = LP_TAKE(stream->connection);
    *(stream->previous ? &stream->previous->next : &connection->first) = stream->next;
    *(stream->next ? &stream->next->previous : &connection->last) = stream->previous;
}

static inline bool is_measured(const struct lp_pool_stream *stream)
{
    return stream->exchange->request->measured;
}

void lp_stream_end(struct lp_pool_stream *stream, int failure, uint64_t now_ns)
{
    struct lp_http_exchange *exchange = stream->exchange;
    struct lp_pool_address *address = stream->connection->address;
    now_ns = LP_MAX(now_ns, stream->began_ns);
    if (exchange->body_bytes > UNAIDED_BYTES)
        stream->connection->pool->may_be_patient = false;
    if (!failure)
        lp_flow_time(stream->connection->pool->flow, exchange->request, LP_TIMING_FIRST_BYTE,
                     LP_MAX(exchange->first_byte_ns, stream->began_ns) - stream->began_ns);
    if (address->service && is_measured(stream)) {
        if (failure || exchange->status >= 500) {
            address->failed++;
        } else {
            address->answered++;
            lp_recorder_add(address->service, now_ns - stream->began_ns);
        }
    }
    detach(stream);
    stream->exchange = NULL;
    stream->began_ns = now_ns; /* For a redirect, which goes on with the same request. */
    exchange->events->ended(exchange, failure, now_ns);
}

static inline void start_stream(struct lp_pool *pool, struct lp_pool_stream *stream)
{
    struct lp_pool_connection *connection =
        connection_at(pool, &stream->by_origin[stream->exchange->message->origin]);
    enum lp_connection_state state = connection->transport.state;
    attach(stream, connection);
    stream->reused = state == LP_CONNECTION_OPEN;
    if (stream->reused) {
        pool->protocol->submit(stream);
        return;
    }
    int rc = state == LP_CONNECTION_CLOSED ? open_connection(connection) : 0;
    if (rc < 0)
        lp_stream_end(stream, -rc, lp_now_ns());
}

/* The flow dates all the requests of a turn alike, though the last leaves long after the first. */
static inline void date_request(struct lp_pool *pool, struct lp_pool_stream *stream,
                                uint64_t now_ns)
{
    const struct lp_flow *flow = pool->flow;
    struct lp_request *request = stream->exchange->request;
    if (request->due_ns == request->sent_ns && !lp_flow_has_service(flow))
        request->due_ns = now_ns;
    if (pool->may_be_patient && !flow->paced && !flow->pauses_slots && stream->dated_ns)
        lp_batcher_note(&pool->batcher, now_ns - stream->dated_ns, now_ns - stream->began_ns);
    stream->began_ns = stream->dated_ns = request->sent_ns = now_ns;
}

static void write_corked(struct lp_io_flush *flush)
{
    struct lp_pool *pool = LP_CONTAINER(flush, struct lp_pool, flush);
    for (uint32_t i = 0; i < pool->corked_count; i++) {
        uint64_t now_ns = lp_now_ns();
        if (i == 0) {
            uint64_t fit = CORKED_NS * pool->corked_count / (now_ns - pool->corked_since_ns + 1);
            pool->corked_max = (uint32_t)LP_MIN(1 + fit, CORKED_MAX);
        }
        date_request(pool, pool->corked[i], now_ns);
        lp_connection_uncork(&pool->corked[i]->connection->transport);
    }
    pool->corked_count = 0;
}

/* False unless the request has an open connection to wait on. */
static inline bool start_corked(struct lp_pool *pool, struct lp_pool_stream *stream)
{
    struct lp_pool_connection *connection = stream->by_origin[stream->exchange->message->origin];
    if (!pool->corked_max || !connection || connection->transport.state != LP_CONNECTION_OPEN)
        return false;
    pool->corked_since_ns = LP_MAX(pool->corked_since_ns, stream->exchange->request->sent_ns);
    pool->corked[pool->corked_count++] = stream;
    lp_connection_cork(&connection->transport);
    start_stream(pool, stream);
    if (pool->corked_count < pool->corked_max) {
        lp_io_flush_later(pool->flow->io, &pool->flush);
    } else {
        write_corked(&pool->flush);
        pool->corked_since_ns = lp_now_ns();
    }
    return true;
}

/* `turn_ns` is when the loop last turned to sending. */
static inline uint64_t patient_until(const struct lp_pool *pool, uint64_t turn_ns)
{
    const struct lp_flow *flow = pool->flow;
    if (!pool->may_be_patient || pool->opening > 0)
        return 0;
    if (flow->owes) /* With no slot to spare, the next request may have to wait for a reply. */
        return flow->idle.count > 0 ? LP_NEVER : 0;
    return pool->batcher.period_ns ? turn_ns + pool->batcher.period_ns : 0;
}

void lp_pool_send(struct lp_pool *pool, struct lp_http_exchange *exchange)
{
    const struct lp_http_request *message = exchange->message;
    struct lp_pool_stream *stream = stream_at(pool, exchange->request->slot);
    exchange->status = 0;
    exchange->body_bytes = exchange->first_byte_ns = 0;
    stream->exchange = exchange;
    stream->replies = stream->resends = 0;
    bool is_redirect = exchange->request->sent_ns == stream->dated_ns;
    if (is_redirect || message->pipelined ||
        message->wire.head_size + message->wire.body_size > UNAIDED_BYTES)
        pool->may_be_patient = false;
    pool->user.patient_until_ns = patient_until(pool, exchange->request->sent_ns);
    if (!is_redirect) {
        if (start_corked(pool, stream))
            return;
        write_corked(&pool->flush); /* Requests are dated in the order of the flow's list. */
        date_request(pool, stream, lp_now_ns());
    }
    start_stream(pool, stream);
}

void lp_stream_count_resent(const struct lp_pool_stream *stream)
{
    struct lp_pool *pool = stream->connection->pool;
    if (is_measured(stream))
        pool->resent += 1 + stream->exchange->message->pipelined - stream->replies;
}

void lp_stream_resend(struct lp_pool_stream *stream)
{
    struct lp_pool *pool = stream->connection->pool;
    detach(stream);
    start_stream(pool, stream);
}

void lp_pool_end_streams(struct lp_pool_connection *connection, int failure,
                         bool (*resends)(struct lp_pool_stream *stream, int *failure),
                         uint64_t now_ns)
{
    /* The streams move to a stand-in first, since their slots may open the connection anew. */
    struct lp_pool_connection closed = {.pool = connection->pool,
                                        .address = connection->address,
                                        .first = LP_TAKE(connection->first),
                                        .last = LP_TAKE(connection->last)};
    for (struct lp_pool_stream *stream = closed.first; stream; stream = stream->next)
        stream->connection = &closed;
    lp_pool_close(connection, now_ns);
    for (struct lp_pool_stream *stream = closed.first, *next = NULL; stream; stream = next) {
        next = stream->next;
        int own_failure = failure;
        if (resends && resends(stream, &own_failure))
            lp_stream_resend(stream);
        else
            lp_stream_end(stream, own_failure, now_ns);
    }
}

void lp_pool_abort(struct lp_pool_connection *connection, int failure, uint64_t now_ns)
{
    lp_pool_end_streams(connection, failure, NULL, now_ns);
}

void lp_pool_cancel(struct lp_pool *pool, const struct lp_request *request, uint64_t now_ns)
{
    struct lp_pool_stream *stream = stream_at(pool, request->slot);
    struct lp_pool_connection *connection = stream->connection;
    if (!connection)
        return;
    write_corked(&pool->flush);
    connection->address->failed += is_measured(stream);
    detach(stream);
    stream->exchange = NULL;
    if (connection->transport.state == LP_CONNECTION_OPEN)
        pool->protocol->cancel(connection, stream, now_ns);
    else if (!connection->first) /* Nothing else waits for it to open. */
        lp_pool_close(connection, now_ns);
}

void lp_pool_explain(struct lp_pool *pool, const char *code, const char *format, ...)
{
    size_t i = 0;
    while (i < EXPLANATIONS_MAX && pool->explanations[i].code)
        if (strcmp(pool->explanations[i++].code, code) == 0)
            return;
    if (i == EXPLANATIONS_MAX)
        return;
    va_list arguments;
    va_start(arguments, format);
    pool->explanations[i].code = code;
    pool->explanations[i].text = lp_vformat(format, arguments);
    va_end(arguments);
}

static void count_opened(struct lp_pool_connection *connection, uint64_t now_ns)
{
    struct lp_pool *pool = connection->pool;
    const struct lp_connection *transport = &connection->transport;
    const struct lp_window *window = &pool->flow->window;
    pool->opening--;
    count_open(connection, 1, now_ns);
    uint64_t connected_ns = LP_MAX(transport->connected_ns, connection->opening_ns);
    lp_flow_time(pool->flow, NULL, LP_TIMING_CONNECT, connected_ns - connection->opening_ns);
    if (transport->tls)
        lp_flow_time(pool->flow, NULL, LP_TIMING_TLS, now_ns - connected_ns);
    if (now_ns < window->start_ns || now_ns >= window->stop_ns)
        return;
    connection->address->opened++;
    pool->resumed += transport->tls && lp_tls_is_resumed(transport->tls);
}

static void on_opened(struct lp_connection *transport, uint64_t now_ns)
{
    struct lp_pool_connection *connection =
        LP_CONTAINER(transport, struct lp_pool_connection, transport);
    const struct lp_protocol *protocol = connection->pool->protocol;
    count_opened(connection, now_ns);
    if (!protocol->opened(connection, now_ns))
        return;
    /* A stream that joins meanwhile has been submitted already. */
    const struct lp_pool_stream *last = connection->last;
    for (struct lp_pool_stream *stream = connection->first, *next = NULL; stream; stream = next) {
        next = stream == last ? NULL : stream->next;
        protocol->submit(stream);
    }
}

static void on_ended(struct lp_connection *transport, int failure, uint64_t now_ns)
{
    struct lp_pool_connection *connection =
        LP_CONTAINER(transport, struct lp_pool_connection, transport);
    struct lp_pool *pool = connection->pool;
    if (failure == LP_FAILURE_TLS && lp_tls_lacks_protocol(transport->tls)) {
        failure = LP_FAILURE_WRONG_PROTOCOL;
        lp_pool_explain(pool, "protocol",
                        "the server refused %s in the TLS handshake; see the key "
                        "protocol",
                        pool->protocol->alpn + 1);
    } else if (failure == LP_FAILURE_TLS) {
        lp_pool_explain(pool, "tls", "TLS failed: %s", lp_tls_reason(transport->tls));
    }
    if (transport->state == LP_CONNECTION_OPEN)
        pool->protocol->ended(connection, failure, now_ns);
    else if (!failure || failure == LP_FAILURE_TRUNCATED)
        lp_pool_abort(connection, LP_FAILURE_CLOSED, now_ns);
    else
        lp_pool_abort(connection, failure, now_ns);
}

static size_t slot_runs(const struct lp_http_target *target, uint32_t slots)
{
    return ((size_t)slots + target->streams - 1) / target->streams;
}

size_t lp_pool_size(const struct lp_flow *flow, uint32_t slots)
{
    const struct lp_http_target *target = flow->shared;
    return slot_runs(target, slots) * target->given_origin_count;
}

struct lp_pool *lp_pool_new(struct lp_flow *flow)
{
    const struct lp_http_target *target = flow->shared;
    const struct lp_protocol *protocol = target->protocol;
    struct lp_pool *pool = lp_alloc(sizeof *pool);
    *pool = (struct lp_pool){
        .protocol = protocol,
        .target = target,
        .flow = flow,
        .events = {.opened = on_opened,
                   .received = protocol->received,
                   .sent = protocol->sent,
                   .ended = on_ended},
        .streams = lp_alloc_array(flow->slot_count, protocol->stream_size),
        .positions = lp_alloc_array(slot_runs(target, flow->slot_count) * target->origin_count,
                                    sizeof(struct lp_pool_connection *)),
        .next_source = flow->index,
        .addresses = lp_alloc_array(target->address_count, sizeof *pool->addresses),
        /* The replies of several streams would share the last one's timestamp. */
        .may_be_patient = !flow->job->is_session && protocol == &lp_protocol_http1,
        .corked_max = !flow->paced && protocol == &lp_protocol_http1,
        .flush = {.flush = write_corked},
        .batcher = {.slots = flow->slot_count},
        .shared = lp_alloc(protocol->shared_size),
    };
    if (flow->io)
        lp_io_add_user(flow->io, &pool->user);
    for (uint32_t i = 0; target->reports_addresses && i < target->address_count; i++) {
        pool->addresses[i].service = lp_alloc(sizeof(struct lp_recorder));
        lp_recorder_init(pool->addresses[i].service);
    }
    for (uint32_t slot = 0; slot < flow->slot_count; slot++)
        stream_at(pool, slot)->by_origin =
            &pool->positions[(size_t)(slot / target->streams) * target->origin_count];
    return pool;
}

void lp_pool_free(struct lp_pool *pool)
{
    const struct lp_protocol *protocol = pool->protocol;
    for (struct lp_pool_connection *connection = NULL; (connection = pool->made);) {
        pool->made = connection->next_made;
        lp_connection_done(&connection->transport);
        if (protocol->connection_done)
            protocol->connection_done(connection);
        free(connection);
    }
    for (uint32_t slot = 0; protocol->stream_done && slot < pool->flow->slot_count; slot++)
        protocol->stream_done(stream_at(pool, slot));
    if (protocol->shared_done)
        protocol->shared_done(pool->shared);
    for (size_t i = 0; i < EXPLANATIONS_MAX; i++)
        free(pool->explanations[i].text);
    for (uint32_t i = 0; pool->target->reports_addresses && i < pool->target->address_count; i++) {
        lp_recorder_done(pool->addresses[i].service);
        free(pool->addresses[i].service);
    }
    free(pool->streams);
    free(pool->positions);
    free(pool->addresses);
    free(pool->shared);
    free(pool);
}

void lp_pool_set_address(struct lp_pool *pool, const struct lp_address *address)
{
    pool->only_address = *address;
}

bool lp_pool_connect(struct lp_pool *pool, uint32_t slots)
{
    const struct lp_http_target *target = pool->target;
    size_t count = lp_pool_size(pool->flow, slots);
    for (; pool->tried < count && pool->opening < OPENING_MAX; pool->tried++) {
        size_t position = pool->tried / target->given_origin_count * target->origin_count +
                          pool->tried % target->given_origin_count;
        struct lp_pool_connection *connection = connection_at(pool, &pool->positions[position]);
        if (connection->transport.state == LP_CONNECTION_CLOSED)
            open_connection(connection);
    }
    return pool->opening == 0;
}

struct lp_connections lp_pool_figures(const struct lp_pool *pool)
{
    struct lp_connections figures = {
        .known = true, .resent = pool->resent, .resumed = pool->resumed};
    for (size_t i = 0; i < pool->target->address_count; i++) {
        figures.held += mean_open(&pool->addresses[i].gauge, &pool->flow->window);
        figures.opened += pool->addresses[i].opened;
    }
    return figures;
}

static void report_address(const struct lp_address *address, const struct lp_pool_address *figures,
                           struct lp_row *row)
{
    struct lp_address_use use = {.address = lp_address_format(address),
                                 .opened = figures->opened,
                                 .answered = figures->answered,
                                 .failed = figures->failed};
    lp_recorder_collect(figures->service, &use.service);
    lp_connections_add(&row->connections,
                       &(struct lp_connections){.addresses = &use, .address_count = 1});
    lp_histogram_done(&use.service);
    free(use.address);
}

void lp_pool_report(const struct lp_pool *pool, struct lp_row *row, struct lp_warnings *warnings)
{
    const struct lp_http_target *target = pool->target;
    for (uint32_t o = 0; target->reports_addresses && o < target->given_origin_count; o++) {
        const struct lp_http_origin *origin = &target->origins[o];
        for (uint32_t i = 0; i < origin->address_count; i++)
            report_address(&origin->addresses[i], &pool->addresses[origin->first_address + i], row);
    }
    for (size_t i = 0; i < EXPLANATIONS_MAX && pool->explanations[i].code; i++)
        lp_warnings_add(warnings, pool->explanations[i].code, "%s: %s", pool->flow->job->name,
                        pool->explanations[i].text);
}
