#include "workloads/http/connection.h"

#include "base/clock.h"
#include "engine/counters.h"
#include "net/tcp.h"

enum {
    SEND_BYTES_MAX = 1 << 30,
    /* After so many the loop takes over, so that a long message cannot keep it from the others. */
    WRITES_A_TURN = 16
};

static struct lp_connection *connection_of(struct lp_socket *socket)
{
    return LP_CONTAINER(socket, struct lp_connection, socket);
}

static bool has_message_left(const struct lp_connection *connection)
{
    return connection->left[0].size > 0 || connection->left[1].size > 0;
}

static struct lp_slice take_piece(struct lp_connection *connection, size_t most)
{
    struct lp_slice *left = &connection->left[connection->left[0].size == 0];
    const struct lp_slice piece = {left->data, LP_MIN(left->size, most)};
    if (piece.size > 0)
        *left = lp_slice_after(*left, piece.size);
    return piece;
}

static struct lp_slice next_output(struct lp_connection *connection)
{
    if (!connection->tls)
        return take_piece(connection, SEND_BYTES_MAX);
    struct lp_slice output;
    output.data = lp_tls_output(connection->tls, &output.size);
    if (output.size > 0 || !has_message_left(connection))
        return output;
    const struct lp_slice plain = take_piece(connection, LP_TLS_RECORD_BYTES);
    if (lp_tls_write(connection->tls, plain.data, plain.size))
        output.data = lp_tls_output(connection->tls, &output.size);
    else
        lp_socket_fail(&connection->socket, LP_FAILURE_TLS);
    return output;
}

static void write_more(struct lp_connection *connection)
{
    struct lp_socket *socket = &connection->socket;
    for (int writes = 0; !connection->sending && !lp_socket_has_failed(socket); writes++) {
        const struct lp_slice output = next_output(connection);
        if (output.size == 0)
            return;
        connection->written += output.size;
        size_t taken = connection->is_accepted || writes == WRITES_A_TURN
                           ? 0
                           : lp_socket_send_now(socket, output.data, output.size);
        if (taken < output.size) {
            connection->sending = (uint32_t)output.size;
            connection->io->ops->sockets->send(connection->io, socket, output.data + taken,
                                               output.size - taken);
        } else if (connection->tls) {
            lp_tls_drop_output(connection->tls, taken);
        }
    }
}

static void on_sent(struct lp_socket *socket)
{
    struct lp_connection *connection = connection_of(socket);
    if (connection->tls)
        lp_tls_drop_output(connection->tls, connection->sending);
    connection->sending = 0;
    write_more(connection);
    if (connection->events->sent && connection->state == LP_CONNECTION_OPEN &&
        !lp_connection_is_sending(connection))
        connection->events->sent(connection);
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
    connection->connected_ns = now_ns;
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
        if (size < 0) {
            connection->events->ended(connection, size == LP_TLS_CLOSED ? 0 : LP_FAILURE_TLS,
                                      now_ns);
            return;
        }
        connection->events->received(connection, plain, (size_t)size, now_ns);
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
    setsockopt(fd, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
    connection->socket.fd = fd;
    connection->state = LP_CONNECTION_OPENING;
    connection->io->ops->sockets->connect(connection->io, &connection->socket, to);
    return 0;
}

void lp_connection_adopt(struct lp_connection *connection, int fd)
{
    connection->socket.fd = fd;
    connection->is_accepted = true;
    connection->state = connection->tls ? LP_CONNECTION_OPENING : LP_CONNECTION_OPEN;
    if (connection->tls)
        lp_tls_begin(connection->tls);
    connection->io->ops->sockets->adopt(connection->io, &connection->socket);
}

void lp_connection_close(struct lp_connection *connection)
{
    connection->io->ops->sockets->close(connection->io, &connection->socket);
    connection->state = LP_CONNECTION_CLOSED;
    connection->left[0].size = connection->left[1].size = 0;
    connection->sending = 0;
    connection->written = 0;
}

void lp_connection_send(struct lp_connection *connection, const struct lp_message *message)
{
    connection->left[0] = (struct lp_slice){message->head, message->head_size};
    connection->left[1] = (struct lp_slice){message->body, message->body_size};
    connection->written_before_message = connection->written;
    if (!connection->is_corked)
        write_more(connection);
    else if (connection->tls)
        next_output(connection); /* It stays there until it has been written. */
}

void lp_connection_uncork(struct lp_connection *connection)
{
    connection->is_corked = false;
    write_more(connection);
}

bool lp_connection_is_sending(const struct lp_connection *connection)
{
    return connection->sending || has_message_left(connection) ||
           lp_socket_has_failed(&connection->socket);
}

bool lp_connection_is_unacknowledged(const struct lp_connection *connection)
{
    return lp_tcp_peer_took_only(connection->socket.fd, connection->written_before_message);
}
