#include "workloads/http/connection.h"

#include "base/clock.h"
#include "engine/counters.h"
#include "net/tcp.h"

enum {
    /* This much always fits an empty socket buffer, so the end of its send need not be reported. */
    UNREPORTED_BYTES = 4096,
    SEND_BYTES_MAX = 1 << 30
};

struct piece {
    const char *data;
    size_t size;
};

static struct lp_connection *connection_of(struct lp_socket *socket)
{
    return LP_CONTAINER(socket, struct lp_connection, socket);
}

static uint64_t message_left(const struct lp_connection *connection)
{
    const struct lp_message *message = connection->message;
    return message ? message->head_size + message->body_size - connection->message_taken : 0;
}

/* Some of the message must be left. */
static struct piece take_piece(struct lp_connection *connection, size_t most)
{
    const struct lp_message *message = connection->message;
    uint64_t at = connection->message_taken;
    struct piece piece =
        at < message->head_size
            ? (struct piece){message->head + at, message->head_size - at}
            : (struct piece){message->body + (at - message->head_size), message_left(connection)};
    piece.size = LP_MIN(piece.size, most);
    connection->message_taken += piece.size;
    return piece;
}

static void write_piece(struct lp_connection *connection, struct piece piece, bool report_sent)
{
    connection->written += piece.size;
    connection->sending = report_sent ? (uint32_t)piece.size : 0;
    connection->io->ops->sockets->send(connection->io, &connection->socket, piece.data, piece.size,
                                       report_sent);
}

static void write_tls(struct lp_connection *connection)
{
    struct piece output;
    output.data = lp_tls_output(connection->tls, &output.size);
    if (output.size == 0 && message_left(connection) > 0) {
        const struct piece plain = take_piece(connection, LP_TLS_RECORD_BYTES);
        if (!lp_tls_write(connection->tls, plain.data, plain.size)) {
            connection->events->ended(connection, LP_FAILURE_TLS, lp_now_ns());
            return;
        }
        output.data = lp_tls_output(connection->tls, &output.size);
    }
    if (output.size > 0)
        write_piece(connection, output, true);
}

static void write_more(struct lp_connection *connection)
{
    if (connection->sending)
        return;
    if (connection->tls) {
        write_tls(connection);
    } else if (message_left(connection) > 0) {
        const struct piece piece = take_piece(connection, SEND_BYTES_MAX);
        write_piece(connection, piece,
                    connection->message_taken + message_left(connection) > UNREPORTED_BYTES);
    }
}

static void on_sent(struct lp_socket *socket)
{
    struct lp_connection *connection = connection_of(socket);
    if (connection->tls)
        lp_tls_drop_output(connection->tls, connection->sending);
    connection->sending = 0;
    write_more(connection);
}

static void become_open(struct lp_connection *connection, uint64_t now_ns)
{
    connection->state = LP_CONNECTION_OPEN;
    connection->events->opened(connection, now_ns);
}

static void handshake(struct lp_connection *connection)
{
    enum lp_tls_status status = lp_tls_handshake(connection->tls);
    if (status < LP_TLS_WANT_READ) {
        connection->events->ended(connection, LP_FAILURE_TLS, lp_now_ns());
        return;
    }
    write_more(connection);
    if (status == LP_TLS_DONE)
        become_open(connection, lp_now_ns());
}

static void on_connected(struct lp_socket *socket, uint64_t now_ns)
{
    struct lp_connection *connection = connection_of(socket);
    if (connection->tls) {
        lp_tls_begin(connection->tls);
        handshake(connection);
    } else {
        become_open(connection, now_ns);
    }
}

/* Any event may close the connection, or start to open it anew. */
static void read_tls(struct lp_connection *connection, uint64_t now_ns)
{
    char plain[LP_TLS_RECORD_BYTES];
    while (connection->state == LP_CONNECTION_OPEN) {
        ssize_t size = lp_tls_read(connection->tls, plain, sizeof plain);
        if (size == LP_TLS_WANT_READ) {
            write_more(connection);
            return;
        }
        if (size > 0)
            connection->events->received(connection, plain, (size_t)size, now_ns);
        else
            connection->events->ended(connection, size == LP_TLS_CLOSED ? 0 : LP_FAILURE_TLS,
                                      now_ns);
    }
}

static void on_received(struct lp_socket *socket, const char *data, size_t size, uint64_t now_ns)
{
    struct lp_connection *connection = connection_of(socket);
    if (!connection->tls) {
        connection->events->received(connection, data, size, now_ns);
        return;
    }
    lp_tls_feed(connection->tls, data, size);
    if (connection->state == LP_CONNECTION_OPENING)
        handshake(connection);
    read_tls(connection, now_ns);
}

static void on_ended(struct lp_socket *socket, int error, uint64_t now_ns)
{
    struct lp_connection *connection = connection_of(socket);
    connection->events->ended(connection, !error && connection->tls ? LP_FAILURE_TRUNCATED : error,
                              now_ns);
}

void lp_connection_init(struct lp_connection *connection, const struct lp_connection_events *events,
                        struct lp_io *io, struct lp_tls *tls)
{
    static const struct lp_socket_events socket_events = {
        .connected = on_connected, .received = on_received, .sent = on_sent, .ended = on_ended};
    *connection = (struct lp_connection){
        .socket = {.events = &socket_events, .fd = -1}, .events = events, .io = io, .tls = tls};
}

void lp_connection_done(struct lp_connection *connection)
{
    lp_closep(&connection->socket.fd);
    lp_tls_free(connection->tls);
}

int lp_connection_open(struct lp_connection *connection, const struct lp_address *to,
                       const struct lp_address *from)
{
    int fd = from ? lp_address_socket_from(from) : lp_address_socket(to);
    if (fd < 0)
        return fd;
    connection->socket.fd = fd;
    connection->state = LP_CONNECTION_OPENING;
    connection->io->ops->sockets->connect(connection->io, &connection->socket, to);
    return 0;
}

void lp_connection_close(struct lp_connection *connection)
{
    connection->io->ops->sockets->close(connection->io, &connection->socket);
    connection->state = LP_CONNECTION_CLOSED;
    connection->message = NULL;
    connection->sending = 0;
    connection->written = 0;
}

void lp_connection_send(struct lp_connection *connection, const struct lp_message *message)
{
    connection->message = message;
    connection->message_taken = 0;
    connection->written_before_message = connection->written;
    write_more(connection);
}

bool lp_connection_is_sending(const struct lp_connection *connection)
{
    return (connection->sending && !lp_socket_has_written_all(&connection->socket)) ||
           message_left(connection) > 0;
}

bool lp_connection_is_unacknowledged(const struct lp_connection *connection)
{
    return lp_tcp_peer_took_only(connection->socket.fd, connection->written_before_message);
}

void lp_connection_may_discard(struct lp_connection *connection, uint64_t size)
{
    if (!connection->tls)
        connection->socket.unwanted = size;
}
