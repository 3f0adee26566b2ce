#include "workloads/http/connection.h"

#include "base/clock.h"
#include "engine/counters.h"
#include "net/tcp.h"

enum {
    /* This much always fits an empty socket buffer, so the end of its send is no news. */
    QUIET_BYTES = 4096,
    SEND_BYTES_MAX = 1 << 30
};

struct piece {
    const char *data;
    size_t size;
};

static struct lp_connection *channel_of(struct lp_socket *socket)
{
    return LP_CONTAINER(socket, struct lp_connection, socket);
}

static uint64_t message_left(const struct lp_connection *channel)
{
    const struct lp_message *message = channel->message;
    return message ? message->head_size + message->body_size - channel->message_taken : 0;
}

/* Some of the message must be left. */
static struct piece take_piece(struct lp_connection *channel, size_t most)
{
    const struct lp_message *message = channel->message;
    uint64_t at = channel->message_taken;
    struct piece piece =
        at < message->head_size
            ? (struct piece){message->head + at, message->head_size - at}
            : (struct piece){message->body + (at - message->head_size), message_left(channel)};
    piece.size = LP_MIN(piece.size, most);
    channel->message_taken += piece.size;
    return piece;
}

static void write_piece(struct lp_connection *channel, struct piece piece, bool tell_sent)
{
    channel->written += piece.size;
    channel->sending = tell_sent ? (uint32_t)piece.size : 0;
    channel->io->ops->sockets->send(channel->io, &channel->socket, piece.data, piece.size,
                                    tell_sent);
}

static void write_tls(struct lp_connection *channel)
{
    struct piece output;
    output.data = lp_tls_output(channel->tls, &output.size);
    if (output.size == 0 && message_left(channel) > 0) {
        const struct piece plain = take_piece(channel, LP_TLS_RECORD_BYTES);
        if (!lp_tls_write(channel->tls, plain.data, plain.size)) {
            channel->events->ended(channel, LP_FAILURE_TLS, lp_now_ns());
            return;
        }
        output.data = lp_tls_output(channel->tls, &output.size);
    }
    if (output.size > 0)
        write_piece(channel, output, true);
}

static void write_more(struct lp_connection *channel)
{
    if (channel->sending)
        return;
    if (channel->tls) {
        write_tls(channel);
    } else if (message_left(channel) > 0) {
        const struct piece piece = take_piece(channel, SEND_BYTES_MAX);
        write_piece(channel, piece, channel->message_taken + message_left(channel) > QUIET_BYTES);
    }
}

static void on_sent(struct lp_socket *socket)
{
    struct lp_connection *channel = channel_of(socket);
    if (channel->tls)
        lp_tls_drop_output(channel->tls, channel->sending);
    channel->sending = 0;
    write_more(channel);
}

static void become_open(struct lp_connection *channel, uint64_t now_ns)
{
    channel->state = LP_CONNECTION_OPEN;
    channel->events->opened(channel, now_ns);
}

static void shake_hands(struct lp_connection *channel)
{
    enum lp_tls_status status = lp_tls_handshake(channel->tls);
    if (status < LP_TLS_WANT_READ) {
        channel->events->ended(channel, LP_FAILURE_TLS, lp_now_ns());
        return;
    }
    write_more(channel);
    if (status == LP_TLS_DONE)
        become_open(channel, lp_now_ns());
}

static void on_connected(struct lp_socket *socket, uint64_t now_ns)
{
    struct lp_connection *channel = channel_of(socket);
    if (channel->tls) {
        lp_tls_begin(channel->tls);
        shake_hands(channel);
    } else {
        become_open(channel, now_ns);
    }
}

/* Any event may close the channel, or start to open it anew. */
static void read_tls(struct lp_connection *channel, uint64_t now_ns)
{
    char plain[LP_TLS_RECORD_BYTES];
    while (channel->state == LP_CONNECTION_OPEN) {
        ssize_t size = lp_tls_read(channel->tls, plain, sizeof plain);
        if (size == LP_TLS_WANT_READ) {
            write_more(channel);
            return;
        }
        if (size > 0)
            channel->events->received(channel, plain, (size_t)size, now_ns);
        else
            channel->events->ended(channel, size == LP_TLS_CLOSED ? 0 : LP_FAILURE_TLS, now_ns);
    }
}

static void on_received(struct lp_socket *socket, const char *data, size_t size, uint64_t now_ns)
{
    struct lp_connection *channel = channel_of(socket);
    if (!channel->tls) {
        channel->events->received(channel, data, size, now_ns);
        return;
    }
    lp_tls_feed(channel->tls, data, size);
    if (channel->state == LP_CONNECTION_OPENING)
        shake_hands(channel);
    read_tls(channel, now_ns);
}

static void on_ended(struct lp_socket *socket, int error, uint64_t now_ns)
{
    struct lp_connection *channel = channel_of(socket);
    channel->events->ended(channel, !error && channel->tls ? LP_FAILURE_TRUNCATED : error, now_ns);
}

void lp_connection_init(struct lp_connection *channel, const struct lp_connection_events *events,
                        struct lp_io *io, struct lp_tls *tls)
{
    static const struct lp_socket_events socket_events = {
        .connected = on_connected, .received = on_received, .sent = on_sent, .ended = on_ended};
    *channel = (struct lp_connection){
        .socket = {.events = &socket_events, .fd = -1}, .events = events, .io = io, .tls = tls};
}

void lp_connection_done(struct lp_connection *channel)
{
    lp_closep(&channel->socket.fd);
    lp_tls_free(channel->tls);
}

int lp_connection_open(struct lp_connection *channel, const struct lp_address *to,
                       const struct lp_address *from)
{
    int fd = from ? lp_address_socket_from(from) : lp_address_socket(to);
    if (fd < 0)
        return fd;
    channel->socket.fd = fd;
    channel->state = LP_CONNECTION_OPENING;
    channel->io->ops->sockets->connect(channel->io, &channel->socket, to);
    return 0;
}

void lp_connection_close(struct lp_connection *channel)
{
    channel->io->ops->sockets->close(channel->io, &channel->socket);
    channel->state = LP_CONNECTION_CLOSED;
    channel->message = NULL;
    channel->sending = 0;
    channel->written = 0;
}

void lp_connection_send(struct lp_connection *channel, const struct lp_message *message)
{
    channel->message = message;
    channel->message_taken = 0;
    channel->written_before_message = channel->written;
    write_more(channel);
}

bool lp_connection_is_sending(const struct lp_connection *channel)
{
    return (channel->sending && !lp_socket_has_written_all(&channel->socket)) ||
           message_left(channel) > 0;
}

bool lp_connection_went_unseen(const struct lp_connection *channel)
{
    return lp_tcp_peer_took_only(channel->socket.fd, channel->written_before_message);
}

void lp_connection_may_discard(struct lp_connection *channel, uint64_t size)
{
    if (!channel->tls)
        channel->socket.unwanted = size;
}
