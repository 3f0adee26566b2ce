#include "workloads/http/server_shard.h"

#include <stdlib.h>

#include "base/clock.h"
#include "workloads/http/parser.h"

/* How long to leave the listener alone after running out of descriptors. */
#define ACCEPT_PAUSE_NS (50 * LP_MS)
/* A connection that has been quiet for this long then gives its descriptor to a newcomer. */
#define EVICTABLE_NS LP_S

/* The bits of `heads`. */
enum {
    HEADS_MAX = 64
};

/* Every connection is in one of the responder's two rings. */
struct link {
    struct link *next, *previous;
};

struct connection {
    struct lp_socket socket;
    struct lp_responder *responder;
    struct link link;
    uint64_t headway_ns;
    /* Pipelined requests are only counted, so they cannot grow it. Bit i of `heads` says that the
     * i-th reply owed has no body. */
    uint64_t owed, heads;
    uint64_t body_left; /* Of the reply under way, beyond the send that is out. */
    enum lp_reply_kind last_kind;
    bool sending, finishing;
    struct lp_http_parser parser;
};

struct lp_responder {
    struct lp_socket listener;
    struct lp_io *io;
    const struct lp_replies *replies;
    uint64_t idle_ns;
    struct link open; /* The longest without headway first. */
    struct link spare;
    uint64_t now_ns, listen_at_ns;
    uint64_t answered;
};

static struct connection *connection_of(struct lp_socket *socket)
{
    return LP_CONTAINER(socket, struct connection, socket);
}

static struct connection *first_in(struct link *ring)
{
    return ring->next == ring ? NULL : LP_CONTAINER(ring->next, struct connection, link);
}

static void move_to_end(struct link *ring, struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){.next = ring, .previous = ring->previous};
    ring->previous->next = link;
    ring->previous = link;
}

/* Bytes of a head are no headway, or a client could stay for ever by dribbling them. */
static void note_headway(struct connection *connection)
{
    connection->headway_ns = connection->responder->now_ns;
    move_to_end(&connection->responder->open, &connection->link);
}

static void drop(struct connection *connection)
{
    struct lp_io *io = connection->responder->io;
    io->ops->sockets->close(io, &connection->socket);
    move_to_end(&connection->responder->spare, &connection->link);
}

static void send_bytes(struct connection *connection, const char *data, size_t size)
{
    struct lp_io *io = connection->responder->io;
    connection->sending = true;
    io->ops->sockets->send(io, &connection->socket, data, size, true);
}

static size_t take_piece(struct connection *connection)
{
    size_t size = LP_MIN(connection->body_left, LP_REPLY_PIECE_BYTES);
    connection->body_left -= size;
    return size;
}

static void begin_reply(struct connection *connection)
{
    struct lp_responder *responder = connection->responder;
    connection->owed--;
    const struct lp_reply *reply =
        &responder->replies->of[connection->owed ? LP_REPLY_KEEP : connection->last_kind];
    connection->body_left = connection->heads & 1 ? 0 : reply->body_size;
    connection->heads >>= 1;
    responder->answered++;
    send_bytes(connection, reply->data, reply->head_size + take_piece(connection));
}

static void send_next(struct connection *connection)
{
    const struct lp_reply *replies = connection->responder->replies->of;
    if (connection->sending)
        return;
    if (connection->body_left > 0) {
        const struct lp_reply *any = &replies[LP_REPLY_KEEP];
        send_bytes(connection, any->data + any->head_size, take_piece(connection));
    } else if (connection->owed > 0) {
        begin_reply(connection);
    } else if (connection->finishing) {
        drop(connection);
    } else if (lp_http_parser_take_expectation(&connection->parser)) {
        send_bytes(connection, replies[LP_REPLY_CONTINUE].data,
                   replies[LP_REPLY_CONTINUE].head_size);
    }
}

static void owe_reply(struct connection *connection, enum lp_http_progress progress)
{
    const struct lp_http_parser *parser = &connection->parser;
    if (progress != LP_HTTP_DONE || (parser->is_head && connection->owed >= HEADS_MAX)) {
        connection->last_kind = LP_REPLY_BAD_REQUEST;
    } else {
        enum lp_reply_kind keep = parser->is_old ? LP_REPLY_KEEP_OLD : LP_REPLY_KEEP;
        connection->last_kind = parser->keep_alive ? keep : LP_REPLY_CLOSE;
        if (parser->is_head)
            connection->heads |= UINT64_C(1) << connection->owed;
    }
    connection->finishing = connection->last_kind >= LP_REPLY_CLOSE;
    connection->owed++;
}

static void on_received(struct lp_socket *socket, const char *data, size_t size, uint64_t now_ns)
{
    (void)now_ns;
    struct connection *connection = connection_of(socket);
    struct lp_http_parser *parser = &connection->parser;
    uint64_t body_bytes = parser->body_bytes;
    for (size_t left = size; left > 0 && !connection->finishing;) {
        enum lp_http_progress progress =
            lp_http_parse(parser, data ? data + (size - left) : NULL, &left);
        if (progress != LP_HTTP_MORE) {
            owe_reply(connection, progress);
            lp_http_parser_start(parser, LP_HTTP_REQUEST);
        }
    }
    /* Nor is it headway to ask for more while leaving the replies unread. */
    if (!connection->sending && (connection->owed > 0 || parser->body_bytes > body_bytes))
        note_headway(connection);
    socket->unwanted = lp_http_parser_opaque_bytes(parser);
    send_next(connection);
}

static void on_sent(struct lp_socket *socket)
{
    struct connection *connection = connection_of(socket);
    connection->sending = false;
    note_headway(connection);
    send_next(connection);
}

static void on_ended(struct lp_socket *socket, int error, uint64_t now_ns)
{
    (void)now_ns;
    struct connection *connection = connection_of(socket);
    if (error) {
        drop(connection);
        return;
    }
    connection->finishing = true; /* A client that has only stopped sending still gets its due. */
    send_next(connection);
}

static void pause_listening(struct lp_responder *responder, int error)
{
    struct connection *quietest = first_in(&responder->open);
    bool evict = (error == EMFILE || error == ENFILE) && quietest &&
                 responder->now_ns - quietest->headway_ns >= EVICTABLE_NS;
    if (evict)
        drop(quietest);
    responder->listen_at_ns =
        responder->now_ns + (evict || error == ECONNABORTED ? 0 : ACCEPT_PAUSE_NS);
}

static void on_accepted(struct lp_socket *listener, int fd)
{
    static const struct lp_socket_events events = {
        .received = on_received, .sent = on_sent, .ended = on_ended};
    struct lp_responder *responder = LP_CONTAINER(listener, struct lp_responder, listener);
    if (fd < 0) {
        pause_listening(responder, -fd);
        return;
    }
    struct connection *connection = first_in(&responder->spare);
    if (!connection) {
        connection = lp_alloc(sizeof *connection);
        connection->socket.events = &events;
        connection->responder = responder;
        connection->link = (struct link){&connection->link, &connection->link};
    }
    connection->socket.fd = fd;
    connection->owed = connection->heads = connection->body_left = 0;
    connection->sending = connection->finishing = false;
    lp_http_parser_start(&connection->parser, LP_HTTP_REQUEST);
    note_headway(connection);
    responder->io->ops->sockets->adopt(responder->io, &connection->socket);
}

/* Gives the time at which the next would be too old. */
static uint64_t drop_idle(struct lp_responder *responder)
{
    struct connection *quietest = NULL;
    while (responder->idle_ns && (quietest = first_in(&responder->open))) {
        if (responder->now_ns - quietest->headway_ns < responder->idle_ns)
            return quietest->headway_ns + responder->idle_ns;
        drop(quietest);
    }
    return LP_NEVER;
}

int lp_responder_turn(struct lp_responder *responder)
{
    struct lp_io *io = responder->io;
    if (responder->now_ns >= responder->listen_at_ns) {
        responder->listen_at_ns = LP_NEVER;
        io->ops->sockets->listen(io, &responder->listener);
    }
    uint64_t idle_at_ns = drop_idle(responder);
    int rc = io->ops->wait(io, responder->now_ns, LP_MIN(idle_at_ns, responder->listen_at_ns));
    responder->now_ns = lp_now_ns();
    io->ops->dispatch(io, responder->now_ns);
    return rc;
}

uint64_t lp_responder_answered(const struct lp_responder *responder)
{
    return responder->answered;
}

struct lp_responder *lp_responder_new(struct lp_io *io, const struct lp_replies *replies,
                                      int listener_fd, uint64_t idle_ns)
{
    static const struct lp_socket_events events = {.accepted = on_accepted};
    struct lp_responder *responder = lp_alloc(sizeof *responder);
    *responder = (struct lp_responder){
        .listener = {.events = &events, .fd = listener_fd},
        .io = io,
        .replies = replies,
        .idle_ns = idle_ns,
        .open = {&responder->open, &responder->open},
        .spare = {&responder->spare, &responder->spare},
        .now_ns = lp_now_ns(),
    };
    return responder;
}

static void free_ring(struct link *ring)
{
    for (struct link *link = ring->next; link != ring;) {
        struct connection *connection = LP_CONTAINER(link, struct connection, link);
        link = link->next;
        lp_closep(&connection->socket.fd);
        free(connection);
    }
}

void lp_responder_free(struct lp_responder *responder)
{
    free_ring(&responder->open);
    free_ring(&responder->spare);
    free(responder);
}
