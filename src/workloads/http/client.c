/* The HTTP workload on a shard. A slot has one request at a time, and a connection to each origin.
 * A request that finds its connection closed opens it, inside its own service time. */
#include "workloads/http/client.h"

#include <stdlib.h>

#include "base/clock.h"
#include "workloads/http/connection_gauge.h"
#include "workloads/http/parser.h"
#include "workloads/http/target.h"

enum {
    /* More at once could overflow the server's backlog, and a dropped SYN costs a second. */
    OPENING_MAX = 64,
    STATUS_IDLE_TOO_LONG = 408
};

/* A close this soon after a reply is the server's habit, not its idle timeout. */
#define PROMPT_CLOSE_NS (10 * LP_MS)

struct connection {
    struct lp_connection channel;
    struct lp_flow *flow;
    struct lp_request *request; /* NULL while idle. */
    const struct lp_http_choice *choice;
    uint32_t origin;
    bool counted; /* As open, in the census. */
    bool reused;  /* It was open before the request came. */
    uint32_t replies;
    uint64_t replied_ns;
    struct lp_http_parser parser;
};

struct client {
    uint64_t turn;
    size_t tried; /* How many connections have had their first try, before the window. */
    size_t opening;
    size_t next_source;
    uint64_t resent;
    uint32_t closes_after;  /* So many replies, if the server has that habit and does not say so. */
    const char *tls_reason; /* Of the first such failure. */
    struct lp_connection_gauge census;
    struct connection connections[]; /* By slot, then by origin. */
};

static struct connection *connection_of(struct lp_connection *channel)
{
    return LP_CONTAINER(channel, struct connection, channel);
}

static size_t connections_for(const struct lp_flow *flow, uint32_t slots)
{
    return (size_t)slots * ((const struct lp_http_target *)flow->shared)->origin_count;
}

static void close(struct connection *connection, uint64_t now_ns)
{
    struct client *client = connection->flow->state;
    if (connection->counted)
        lp_connection_gauge_close(&client->census, &connection->flow->window, now_ns);
    else
        client->opening--;
    connection->counted = false;
    connection->replies = 0;
    lp_connection_close(&connection->channel);
}

static int dial(struct connection *connection)
{
    const struct lp_http_target *target = connection->flow->shared;
    struct client *client = connection->flow->state;
    const struct lp_address *source =
        target->sources ? &target->sources[client->next_source++ % target->source_count] : NULL;
    int rc = lp_connection_open(&connection->channel, &target->origins[connection->origin].address,
                                source);
    client->opening += rc == 0;
    return rc;
}

static void fail(struct connection *connection, int failure, uint64_t now_ns)
{
    lp_flow_fail(connection->flow, LP_TAKE(connection->request), failure, now_ns);
}

static void start_request(struct connection *connection, uint64_t now_ns)
{
    const struct lp_http_target *target = connection->flow->shared;
    lp_http_parser_start(&connection->parser,
                         target->is_head ? LP_HTTP_REPLY_TO_HEAD : LP_HTTP_REPLY);
    connection->reused = connection->channel.state == LP_CONNECTION_OPEN;
    if (connection->reused) {
        lp_connection_send(&connection->channel, &connection->choice->request);
        return;
    }
    int rc = connection->channel.state == LP_CONNECTION_CLOSED ? dial(connection) : 0;
    if (rc < 0)
        fail(connection, -rc, now_ns);
}

static void note_orderly_close(const struct connection *connection, uint64_t now_ns)
{
    if (connection->replies > 0 && now_ns - connection->replied_ns < PROMPT_CLOSE_NS)
        ((struct client *)connection->flow->state)->closes_after = connection->replies;
}

/* The new connection is not a reused one, so this cannot happen twice to a request. */
static void resend(struct connection *connection, uint64_t now_ns)
{
    struct lp_flow *flow = connection->flow;
    ((struct client *)flow->state)->resent += lp_flow_measures(flow, connection->request->due_ns);
    close(connection, now_ns);
    start_request(connection, now_ns);
}

/* A server may close an idle connection just as a request sets out. If it closed before it had
 * acknowledged any of the request, that goes on a new connection. */
static bool resend_if_unseen(struct connection *connection, uint64_t now_ns)
{
    if (!connection->reused || !lp_connection_went_unseen(&connection->channel))
        return false;
    note_orderly_close(connection, now_ns);
    resend(connection, now_ns);
    return true;
}

/* A request that arrives just before the server's close() turns that into a reset. Alone it cannot
 * be told from a fault, but it can where other connections were closed in good order at this very
 * point. Only requests that change nothing get the benefit of the doubt. */
static bool resend_if_habit(struct connection *connection, uint64_t now_ns)
{
    const struct lp_flow *flow = connection->flow;
    if (!connection->reused || connection->replies == 0 ||
        connection->replies != ((const struct client *)flow->state)->closes_after ||
        !((const struct lp_http_target *)flow->shared)->only_reads)
        return false;
    resend(connection, now_ns);
    return true;
}

static void end_with_reply(struct connection *connection, bool reusable, uint64_t now_ns)
{
    const struct lp_http_parser *reply = &connection->parser;
    if (reply->status == STATUS_IDLE_TOO_LONG && resend_if_unseen(connection, now_ns))
        return;
    struct client *client = connection->flow->state;
    connection->replied_ns = now_ns;
    if (++connection->replies > client->closes_after)
        client->closes_after = 0;
    /* After a reply that came early, the rest of the request would be taken for the next one. */
    const struct lp_http_target *target = connection->flow->shared;
    if (!reusable || !reply->keep_alive || !target->keep_alive ||
        lp_connection_is_sending(&connection->channel))
        close(connection, now_ns);
    if (reply->status < 400)
        lp_flow_succeed(connection->flow, LP_TAKE(connection->request), reply->body_bytes, now_ns);
    else
        fail(connection, LP_FAILURE_HTTP + reply->status, now_ns);
}

static void on_opened(struct lp_connection *channel, uint64_t now_ns)
{
    struct connection *connection = connection_of(channel);
    struct client *client = connection->flow->state;
    client->opening--;
    connection->counted = true;
    lp_connection_gauge_open(&client->census, &connection->flow->window, now_ns);
    if (connection->request)
        lp_connection_send(channel, &connection->choice->request);
}

static void on_received(struct lp_connection *channel, const char *data, size_t size,
                        uint64_t now_ns)
{
    struct connection *connection = connection_of(channel);
    if (!connection->request) { /* Nobody asked: a 408 before an idle close, say. */
        close(connection, now_ns);
        return;
    }
    enum lp_http_progress progress = lp_http_parse(&connection->parser, data, &size);
    if (progress == LP_HTTP_MORE) {
        lp_connection_may_discard(channel, lp_http_parser_opaque_bytes(&connection->parser));
    } else if (progress == LP_HTTP_DONE) {
        end_with_reply(connection, size == 0, now_ns);
    } else {
        close(connection, now_ns);
        fail(connection,
             progress == LP_HTTP_OVERSIZED ? LP_FAILURE_OVERSIZED : LP_FAILURE_MALFORMED, now_ns);
    }
}

static void on_ended(struct lp_connection *channel, int failure, uint64_t now_ns)
{
    struct connection *connection = connection_of(channel);
    struct client *client = connection->flow->state;
    if (failure == LP_FAILURE_TLS && !client->tls_reason)
        client->tls_reason = lp_tls_reason(channel->tls);
    if (!connection->request) {
        if (!failure)
            note_orderly_close(connection, now_ns);
        close(connection, now_ns);
        return;
    }
    if (!failure && lp_http_parser_ends_at_close(&connection->parser)) {
        end_with_reply(connection, false, now_ns);
        return;
    }
    /* EPIPE is how a send learns of a close in good order; a reset gives ECONNRESET. */
    bool closed = !failure || failure == LP_FAILURE_TRUNCATED;
    bool started = connection->parser.started;
    if (!started && (closed || failure == EPIPE) && resend_if_unseen(connection, now_ns))
        return;
    if (!started && failure != LP_FAILURE_TLS && resend_if_habit(connection, now_ns))
        return;
    close(connection, now_ns);
    if (closed)
        failure = started ? LP_FAILURE_TRUNCATED : LP_FAILURE_CLOSED;
    fail(connection, failure, now_ns);
}

void lp_http_need(const struct lp_flow *flow, struct lp_io_needs *needs)
{
    needs->sockets += (uint32_t)connections_for(flow, flow->slot_count);
}

void lp_http_open(struct lp_flow *flow, void *buffers)
{
    static const struct lp_connection_events events = {on_opened, on_received, on_ended};
    (void)buffers;
    const struct lp_http_target *target = flow->shared;
    size_t count = connections_for(flow, flow->slot_count);
    struct client *client = lp_alloc(sizeof *client + count * sizeof(struct connection));
    client->turn = lp_random_next(&flow->random);
    client->next_source = flow->index;
    for (size_t i = 0; i < count; i++) {
        struct connection *connection = &client->connections[i];
        connection->flow = flow;
        connection->origin = (uint32_t)(i % target->origin_count);
        const struct lp_http_origin *origin = &target->origins[connection->origin];
        lp_connection_init(&connection->channel, &events, flow->io,
                           origin->tls ? lp_tls_new(origin->tls, origin->url->host) : NULL);
    }
    flow->state = client;
}

bool lp_http_get_ready(struct lp_flow *flow)
{
    const struct lp_http_target *target = flow->shared;
    struct client *client = flow->state;
    size_t count = target->keep_alive ? connections_for(flow, flow->slots_in_use) : 0;
    /* A failure here is not counted: the slot's first request will meet it again. */
    while (client->tried < count && client->opening < OPENING_MAX)
        dial(&client->connections[client->tried++]);
    return client->opening == 0;
}

void lp_http_send(struct lp_flow *flow, struct lp_request *request)
{
    struct client *client = flow->state;
    const struct lp_http_choice *choice = lp_http_choose(flow->shared, &client->turn);
    struct connection *connection =
        &client->connections[connections_for(flow, request->slot) + choice->origin];
    connection->request = request;
    connection->choice = choice;
    start_request(connection, request->sent_ns);
}

void lp_http_cancel(struct lp_flow *flow, struct lp_request *request)
{
    struct client *client = flow->state;
    struct connection *connection = &client->connections[connections_for(flow, request->slot)];
    while (connection->request != request)
        connection++;
    connection->request = NULL;
    close(connection, lp_now_ns());
}

void lp_http_collect(const struct lp_flow *flow, struct lp_row *row)
{
    const struct lp_http_target *target = flow->shared;
    const struct client *client = flow->state;
    /* Without a parallelism, a job with a rate opens connections only as it needs them. */
    bool asks = target->keep_alive && (flow->job->parallelism > 0 || !flow->paced);
    const struct lp_connections own = {
        .known = true,
        .asked = asks ? connections_for(flow, flow->slot_count) : 0,
        .held = lp_connection_gauge_mean(&client->census, &flow->window),
        .opened = client->census.opened,
        .resent = client->resent,
    };
    lp_connections_add(&row->connections, &own);
    if (client->tls_reason)
        lp_warnings_add(target->warnings, "tls", "%s: TLS failed: %s", flow->job->name,
                        client->tls_reason);
}

void lp_http_close(struct lp_flow *flow)
{
    struct client *client = flow->state;
    for (size_t i = 0; i < connections_for(flow, flow->slot_count); i++)
        lp_connection_done(&client->connections[i].channel);
    free(client);
}
