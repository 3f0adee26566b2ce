/* The HTTP workload on a shard: each slot is a keep-alive connection with one request at a time.
 * A request that finds its connection closed opens it, inside its own service time. */
#include <stdlib.h>

#include "load/flow.h"
#include "load/http/parser.h"
#include "load/http/target.h"

/* More at once could overflow the server's backlog, and a dropped SYN costs a second. */
enum {
    CONNECTING_MAX = 64
};

struct connection {
    struct lp_socket socket;
    struct lp_flow *flow;
    struct lp_request *request; /* NULL while idle. */
    bool connecting;
    struct lp_http_parser parser;
};

struct client {
    uint32_t opened; /* How many slots have had their first try, before the window. */
    uint32_t connecting;
    struct connection connections[];
};

static struct connection *connection_of(struct lp_socket *socket)
{
    return LP_CONTAINER(socket, struct connection, socket);
}

static void end_connecting(struct connection *connection)
{
    struct client *client = connection->flow->state;
    client->connecting -= connection->connecting;
    connection->connecting = false;
}

static void hang_up(struct connection *connection)
{
    struct lp_io *io = connection->flow->io;
    end_connecting(connection);
    io->ops->sockets->hang_up(io, &connection->socket);
}

static int dial(struct connection *connection)
{
    struct lp_flow *flow = connection->flow;
    const struct lp_http_target *target = flow->shared;
    int fd = lp_address_socket(&target->address);
    if (fd < 0)
        return fd;
    connection->socket.fd = fd;
    connection->connecting = true;
    ((struct client *)flow->state)->connecting++;
    flow->io->ops->sockets->connect(flow->io, &connection->socket, &target->address);
    return 0;
}

static void send_request(struct connection *connection)
{
    struct lp_flow *flow = connection->flow;
    const struct lp_http_target *target = flow->shared;
    flow->io->ops->sockets->send(flow->io, &connection->socket, target->request,
                                 target->request_size, false);
}

static void end_with_reply(struct connection *connection, uint64_t now_ns)
{
    const struct lp_http_parser *reply = &connection->parser;
    struct lp_request *request = LP_TAKE(connection->request);
    if (reply->status < 400)
        lp_flow_succeed(connection->flow, request, reply->body_bytes, now_ns);
    else
        lp_flow_fail(connection->flow, request, LP_FAILURE_HTTP + reply->status, now_ns);
}

static void on_connected(struct lp_socket *socket, uint64_t now_ns)
{
    (void)now_ns;
    struct connection *connection = connection_of(socket);
    end_connecting(connection);
    if (connection->request)
        send_request(connection);
}

static void on_received(struct lp_socket *socket, const char *data, size_t size, uint64_t now_ns)
{
    struct connection *connection = connection_of(socket);
    if (!connection->request) { /* Nobody asked: a 408 before an idle close, say. */
        hang_up(connection);
        return;
    }
    const char *end = data + size;
    enum lp_http_progress progress = lp_http_parse(&connection->parser, &data, end);
    if (progress == LP_HTTP_MORE)
        return;
    if (progress == LP_HTTP_DONE)
        end_with_reply(connection, now_ns);
    else
        lp_flow_fail(connection->flow, LP_TAKE(connection->request),
                     progress == LP_HTTP_OVERSIZED ? LP_FAILURE_OVERSIZED : LP_FAILURE_MALFORMED,
                     now_ns);
    if (progress != LP_HTTP_DONE || !connection->parser.keep_alive || data < end)
        hang_up(connection);
}

static void on_ended(struct lp_socket *socket, int error, uint64_t now_ns)
{
    struct connection *connection = connection_of(socket);
    hang_up(connection);
    if (!connection->request)
        return;
    if (!error && lp_http_parser_ends_at_close(&connection->parser)) {
        end_with_reply(connection, now_ns);
        return;
    }
    int closed = connection->parser.started ? LP_FAILURE_TRUNCATED : LP_FAILURE_CLOSED;
    lp_flow_fail(connection->flow, LP_TAKE(connection->request), error ? error : closed, now_ns);
}

static const char *http_op(const struct lp_job *job)
{
    (void)job;
    return "http";
}

static void http_need(const struct lp_flow *flow, struct lp_io_needs *needs)
{
    needs->sockets += flow->slot_count;
}

static void http_open(struct lp_flow *flow, void *buffers)
{
    static const struct lp_socket_events events = {
        .connected = on_connected, .received = on_received, .ended = on_ended};
    (void)buffers;
    struct client *client = lp_alloc(sizeof *client + flow->slot_count * sizeof(struct connection));
    for (uint32_t i = 0; i < flow->slot_count; i++)
        client->connections[i] = (struct connection){{.events = &events, .fd = -1}, .flow = flow};
    flow->state = client;
}

static bool http_get_ready(struct lp_flow *flow)
{
    struct client *client = flow->state;
    /* A failure here is not counted: the slot's first request will meet it again. */
    while (client->opened < flow->slots_in_use && client->connecting < CONNECTING_MAX)
        dial(&client->connections[client->opened++]);
    return client->connecting == 0;
}

static void http_send(struct lp_flow *flow, struct lp_request *request)
{
    struct connection *connection = &((struct client *)flow->state)->connections[request->slot];
    int rc = connection->socket.fd < 0 ? dial(connection) : 0;
    if (rc < 0) {
        lp_flow_fail(flow, request, -rc, request->sent_ns);
        return;
    }
    connection->request = request;
    lp_http_parser_start(&connection->parser, LP_HTTP_REPLY);
    if (!connection->connecting)
        send_request(connection);
}

static void http_cancel(struct lp_flow *flow, struct lp_request *request)
{
    struct connection *connection = &((struct client *)flow->state)->connections[request->slot];
    connection->request = NULL;
    hang_up(connection);
}

static void http_close(struct lp_flow *flow)
{
    struct client *client = flow->state;
    for (uint32_t i = 0; i < flow->slot_count; i++)
        lp_closep(&client->connections[i].socket.fd);
    free(client);
}

const struct lp_workload lp_workload_http = {
    .types = LP_TYPE(HTTP),
    .op = http_op,
    .site_size = sizeof(struct lp_http_site),
    .survey = lp_http_survey,
    .describe = lp_http_describe,
    .release = lp_http_release,
    .begin = lp_http_begin,
    .end = lp_http_end,
    .need = http_need,
    .open = http_open,
    .get_ready = http_get_ready,
    .send = http_send,
    .cancel = http_cancel,
    .close = http_close,
};
