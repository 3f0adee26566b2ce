#include "workloads/http/server/server.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "workloads/http/connection.h"
#include "workloads/http/protocols/parser.h"
#include "workloads/http/server/http2.h"

/* How long to leave the listener alone after running out of descriptors. */
#define ACCEPT_PAUSE_NS (50 * LP_MS)
/* A connection that has been idle for this long is then closed to free its descriptor. */
#define EVICTABLE_NS LP_S

enum {
    HEADS_MAX = 64, /* The bits of `heads`. */
    /* Sizes the loop's queues; more connections than this only share them. */
    SOCKETS_EXPECTED = 512,
    /* From this size, to send from a file is cheaper than to copy. */
    FROM_FILE_BYTES = 128 * 1024,
    /* What is left to the loop of such a send, since only the loop can wait for room. */
    TAIL_BYTES = 4096
};

enum reply_kind {
    REPLY_CONTINUE,
    REPLY_KEEP,
    REPLY_KEEP_OLD, /* To HTTP/1.0, which must be told. */
    REPLY_CLOSE,    /* From here on, each ends the connection. */
    REPLY_BAD_REQUEST,
    REPLY_KINDS
};

/* A body repeats itself after this many bytes, and no more of it is kept. */
#define REPLY_PIECE_BYTES (1024U * 1024)

struct reply {
    char *data; /* The head, then the body's first piece. */
    size_t head_size;
    uint64_t body_size;
};

/* Every connection is in one of the shard's two circular lists. */
struct link {
    struct link *next, *previous;
};

/* Under HTTP/1 it has a fixed size, whatever its client sends or leaves unread. */
struct connection {
    struct lp_connection transport;
    struct lp_server_http2 *http2; /* NULL for HTTP/1. */
    struct shard *shard;
    struct link link;
    uint64_t progress_ns;
    /* Pipelined requests are only counted, so they cannot grow it. Bit i of `heads` says that the
     * i-th reply pending has no body. */
    uint64_t pending, heads;
    /* Of the reply under way, beyond the send that is out: the rest of a piece, and then so much.
     */
    struct lp_slice piece_left;
    uint64_t body_left;
    enum reply_kind last_kind;
    bool has_spoken, sending, finishing;
    bool expects_continue;
    struct lp_http_parser parser;
    struct lp_http_listener listener;
    char header[64];
};

/* A thread, its listener, and the connections that it accepted. */
struct shard {
    struct lp_socket listener;
    struct lp_server *server;
    struct lp_io *io;
    const struct reply *replies;
    struct link open; /* The longest without progress first. */
    struct link spare;
    uint64_t now_ns, listen_at_ns;
    uint64_t answered;
    pthread_t thread;
    int wake_fd;
};

struct lp_server {
    struct lp_server_config config;
    struct reply replies[REPLY_KINDS]; /* Written out once for all shards. */
    int reply_fd;                      /* A file that holds REPLY_KEEP, or -1. */
    atomic_bool stopping;
    struct shard **shards; /* Allocated apart, since each is written on every request. */
    size_t shard_count;

    /* Shards start one at a time. Each sets the three that follow and then posts `started`. */
    sem_t started;
    const char *backend;
    int start_rc;
    struct lp_error start_error;
};

static const char body_line[] = "longpole target: this line is repeated to make up the body size\n";
_Static_assert(REPLY_PIECE_BYTES % (sizeof body_line - 1) == 0, "a piece is whole lines");

static struct reply make_reply(const char *status, const char *header, uint64_t body_bytes)
{
    char *head = lp_format("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %" PRIu64
                           "\r\n%s\r\n",
                           status, body_bytes, header);
    struct reply reply = {.head_size = strlen(head), .body_size = body_bytes};
    size_t size = reply.head_size + LP_MIN(body_bytes, REPLY_PIECE_BYTES);
    reply.data = lp_resize(head, size, 1);
    for (size_t at = reply.head_size; at < size; at += sizeof body_line - 1)
        memcpy(reply.data + at, body_line, LP_MIN(sizeof body_line - 1, size - at));
    return reply;
}

static void make_replies(struct reply *replies, uint64_t body_bytes)
{
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    replies[REPLY_CONTINUE] =
        (struct reply){.data = lp_strdup(interim), .head_size = sizeof interim - 1};
    replies[REPLY_KEEP] = make_reply("200 OK", "", body_bytes);
    replies[REPLY_KEEP_OLD] = make_reply("200 OK", "Connection: keep-alive\r\n", body_bytes);
    replies[REPLY_CLOSE] = make_reply("200 OK", "Connection: close\r\n", body_bytes);
    replies[REPLY_BAD_REQUEST] = make_reply("400 Bad Request", "Connection: close\r\n", 0);
}

static int make_reply_file(const struct reply *reply)
{
    size_t size = reply->head_size + LP_MIN(reply->body_size, REPLY_PIECE_BYTES);
    LP_AUTO(lp_closep) int fd = size >= FROM_FILE_BYTES ? memfd_create("reply", MFD_CLOEXEC) : -1;
    return fd >= 0 && write(fd, reply->data, size) == (ssize_t)size ? lp_take_fd(&fd) : -1;
}

static struct connection *connection_of(struct lp_connection *transport)
{
    return LP_CONTAINER(transport, struct connection, transport);
}

static struct connection *first_in(struct link *list)
{
    return list->next == list ? NULL : LP_CONTAINER(list->next, struct connection, link);
}

static void move_to_end(struct link *list, struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){.next = list, .previous = list->previous};
    list->previous->next = link;
    list->previous = link;
}

/* Bytes of a head do not count, or a client could stay for ever by sending them slowly. */
static void note_progress(struct connection *connection)
{
    connection->progress_ns = connection->shard->now_ns;
    move_to_end(&connection->shard->open, &connection->link);
}

static void close_connection(struct connection *connection)
{
    lp_connection_close(&connection->transport);
    move_to_end(&connection->shard->spare, &connection->link);
}

static void send_bytes(struct connection *connection, const char *data, size_t size)
{
    connection->sending = true;
    lp_connection_send(&connection->transport,
                       &(struct lp_message){.body = data, .body_size = size});
}

/* `piece` lies in REPLY_KEEP. An error is left for the loop's send to meet again. */
static void send_piece(struct connection *connection, struct lp_slice piece)
{
    const struct lp_server *server = connection->shard->server;
    connection->piece_left.size = 0;
    if (server->reply_fd >= 0 && piece.size >= FROM_FILE_BYTES) {
        bool is_all = connection->body_left == 0 && connection->pending == 0 &&
                      !connection->finishing && !connection->expects_continue;
        off_t offset = piece.data - server->replies[REPLY_KEEP].data;
        ssize_t sent = sendfile(connection->transport.socket.fd, server->reply_fd, &offset,
                                piece.size - (is_all ? 0 : TAIL_BYTES));
        piece = lp_slice_after(piece, (size_t)LP_MAX(sent, 0));
        connection->piece_left = lp_slice_after(piece, LP_MIN(piece.size, TAIL_BYTES));
    }
    if (piece.size > 0)
        send_bytes(connection, piece.data, piece.size - connection->piece_left.size);
}

static size_t take_piece(struct connection *connection)
{
    size_t size = LP_MIN(connection->body_left, REPLY_PIECE_BYTES);
    connection->body_left -= size;
    return size;
}

static void begin_reply(struct connection *connection)
{
    struct shard *shard = connection->shard;
    connection->pending--;
    const struct reply *reply =
        &shard->replies[connection->pending ? REPLY_KEEP : connection->last_kind];
    connection->body_left = connection->heads & 1 ? 0 : reply->body_size;
    connection->heads >>= 1;
    shard->answered++;
    size_t size = reply->head_size + take_piece(connection);
    if (reply == &shard->replies[REPLY_KEEP])
        send_piece(connection, (struct lp_slice){reply->data, size});
    else
        send_bytes(connection, reply->data, size);
}

static void send_http2(struct connection *connection)
{
    const struct lp_slice output = lp_server_http2_output(connection->http2);
    if (output.size > 0)
        send_bytes(connection, output.data, output.size);
    else if (connection->finishing || lp_server_http2_has_ended(connection->http2))
        close_connection(connection);
}

static void send_next(struct connection *connection)
{
    const struct reply *replies = connection->shard->replies;
    if (connection->sending)
        return;
    if (connection->http2) {
        send_http2(connection);
    } else if (connection->piece_left.size > 0) {
        send_piece(connection, connection->piece_left);
    } else if (connection->body_left > 0) {
        const struct reply *any = &replies[REPLY_KEEP];
        send_piece(connection,
                   (struct lp_slice){any->data + any->head_size, take_piece(connection)});
    } else if (connection->pending > 0) {
        begin_reply(connection);
    } else if (connection->finishing) {
        close_connection(connection);
    } else if (connection->expects_continue && lp_http_parser_is_in_body(&connection->parser)) {
        connection->expects_continue = false;
        send_bytes(connection, replies[REPLY_CONTINUE].data, replies[REPLY_CONTINUE].head_size);
    }
}

static void queue_reply(struct connection *connection, enum lp_http_progress progress)
{
    const struct lp_http_parser *parser = &connection->parser;
    if (progress != LP_HTTP_DONE || (parser->is_head && connection->pending >= HEADS_MAX)) {
        connection->last_kind = REPLY_BAD_REQUEST;
    } else {
        enum reply_kind keep = parser->is_old ? REPLY_KEEP_OLD : REPLY_KEEP;
        connection->last_kind = parser->keep_alive ? keep : REPLY_CLOSE;
        if (parser->is_head)
            connection->heads |= UINT64_C(1) << connection->pending;
    }
    connection->finishing = connection->last_kind >= REPLY_CLOSE;
    connection->pending++;
}

static void start_request(struct connection *connection)
{
    connection->expects_continue = false;
    lp_http_parser_start(&connection->parser, LP_HTTP_REQUEST, &connection->listener);
}

static void on_header(struct lp_http_listener *listener, const struct lp_http_header *header)
{
    struct connection *connection = LP_CONTAINER(listener, struct connection, listener);
    if (header->name_size == 6 && strncasecmp(header->name, "expect", 6) == 0)
        connection->expects_continue = !connection->parser.is_old && header->value_size == 12 &&
                                       strncasecmp(header->value, "100-continue", 12) == 0;
}

static void on_body(struct lp_http_listener *listener, const char *data, size_t size)
{
    (void)data;
    (void)size;
    struct connection *connection = LP_CONTAINER(listener, struct connection, listener);
    if (!connection->sending)
        note_progress(connection);
}

static void on_opened(struct lp_connection *transport, uint64_t now_ns)
{
    (void)now_ns;
    note_progress(connection_of(transport));
}

static void receive_http2(struct connection *connection, struct lp_slice input)
{
    struct shard *shard = connection->shard;
    const struct reply *reply = &shard->replies[REPLY_KEEP];
    const struct lp_slice piece = {reply->data + reply->head_size,
                                   LP_MIN(reply->body_size, REPLY_PIECE_BYTES)};
    if (!connection->http2)
        connection->http2 = lp_server_http2_new(piece, reply->body_size, &shard->answered);
    if (lp_server_http2_receive(connection->http2, input))
        send_next(connection);
    else
        close_connection(connection);
}

static void on_received(struct lp_connection *transport, const char *data, size_t size,
                        uint64_t now_ns)
{
    (void)now_ns;
    struct connection *connection = connection_of(transport);
    const struct lp_slice input = {data, size};
    bool is_first = !connection->has_spoken;
    connection->has_spoken = true;
    if (connection->http2 || (is_first && lp_slice_starts(input, "PRI "))) {
        receive_http2(connection, input);
        return;
    }
    struct lp_http_parser *parser = &connection->parser;
    for (size_t left = size; left > 0 && !connection->finishing;) {
        enum lp_http_progress progress =
            lp_http_parse(parser, data ? data + (size - left) : NULL, &left);
        if (progress != LP_HTTP_MORE) {
            queue_reply(connection, progress);
            start_request(connection);
        }
    }
    /* Sending more while leaving the replies unread does not count as progress. */
    if (!connection->sending && connection->pending > 0)
        note_progress(connection);
    lp_connection_may_discard(transport, lp_http_parser_opaque_bytes(parser));
    send_next(connection);
}

static void on_sent(struct lp_connection *transport)
{
    struct connection *connection = connection_of(transport);
    connection->sending = false;
    note_progress(connection);
    send_next(connection);
}

static void on_ended(struct lp_connection *transport, int error, uint64_t now_ns)
{
    (void)now_ns;
    struct connection *connection = connection_of(transport);
    if (error || transport->state != LP_CONNECTION_OPEN) {
        close_connection(connection);
        return;
    }
    connection->finishing =
        true; /* A client that has only stopped sending still gets its replies. */
    send_next(connection);
}

static void pause_listening(struct shard *shard, int error)
{
    struct connection *idlest = first_in(&shard->open);
    bool evict = (error == EMFILE || error == ENFILE) && idlest &&
                 shard->now_ns - idlest->progress_ns >= EVICTABLE_NS;
    if (evict)
        close_connection(idlest);
    shard->listen_at_ns = shard->now_ns + (evict || error == ECONNABORTED ? 0 : ACCEPT_PAUSE_NS);
}

static void on_accepted(struct lp_socket *listener, int fd)
{
    static const struct lp_connection_events events = {
        .opened = on_opened, .received = on_received, .sent = on_sent, .ended = on_ended};
    struct shard *shard = LP_CONTAINER(listener, struct shard, listener);
    if (fd < 0) {
        pause_listening(shard, -fd);
        return;
    }
    struct connection *connection = first_in(&shard->spare);
    if (!connection) {
        connection = lp_alloc(sizeof *connection);
        const struct lp_tls_context *tls = shard->server->config.tls;
        lp_connection_init(&connection->transport, &events, shard->io,
                           tls ? lp_tls_new(tls, NULL, NULL) : NULL);
        connection->shard = shard;
        connection->listener = (struct lp_http_listener){
            .header = on_header,
            .initials = LP_HTTP_INITIAL('e'),
            .buffer = connection->header,
            .buffer_size = sizeof connection->header,
            .body = on_body,
        };
        connection->link = (struct link){&connection->link, &connection->link};
    }
    lp_server_http2_free(LP_TAKE(connection->http2));
    connection->pending = connection->heads = connection->body_left = 0;
    connection->piece_left.size = 0;
    connection->has_spoken = connection->sending = connection->finishing = false;
    start_request(connection);
    note_progress(connection);
    lp_connection_adopt(&connection->transport, fd);
}

/* Gives the time at which the next would be too old. */
static uint64_t close_idle(struct shard *shard)
{
    uint64_t idle_ns = shard->server->config.idle_ns;
    struct connection *idlest = NULL;
    while (idle_ns && (idlest = first_in(&shard->open))) {
        if (shard->now_ns - idlest->progress_ns < idle_ns)
            return idlest->progress_ns + idle_ns;
        close_connection(idlest);
    }
    return LP_NEVER;
}

/* Waits for something to do, or for the loop to be woken, and does it. */
static int run_once(struct shard *shard)
{
    struct lp_io *io = shard->io;
    if (shard->now_ns >= shard->listen_at_ns) {
        shard->listen_at_ns = LP_NEVER;
        io->ops->sockets->listen(io, &shard->listener);
    }
    uint64_t idle_at_ns = close_idle(shard);
    int rc = io->ops->wait(io, shard->now_ns, LP_MIN(idle_at_ns, shard->listen_at_ns));
    shard->now_ns = lp_now_ns();
    io->ops->dispatch(io, shard->now_ns);
    return rc;
}

static void free_list(struct link *list)
{
    for (struct link *link = list->next; link != list;) {
        struct connection *connection = LP_CONTAINER(link, struct connection, link);
        link = link->next;
        lp_connection_done(&connection->transport);
        lp_server_http2_free(connection->http2);
        free(connection);
    }
}

static void *serve(void *argument)
{
    struct shard *shard = argument;
    struct lp_server *server = shard->server;
    const struct lp_io_needs needs = {.wake_fd = shard->wake_fd, .sockets = SOCKETS_EXPECTED};
    int rc = server->start_rc =
        lp_io_open(server->config.backend, &needs, &shard->io, &server->start_error);
    if (rc == 0)
        server->backend = shard->io->ops->name;
    sem_post(&server->started);

    shard->now_ns = lp_now_ns();
    while (rc == 0 && !atomic_load_explicit(&server->stopping, memory_order_relaxed))
        rc = run_once(shard);
    /* If the loop broke, its share of new connections must go to the other shards. */
    shutdown(shard->listener.fd, SHUT_RDWR);
    lp_io_closep(&shard->io);
    free_list(&shard->open);
    free_list(&shard->spare);
    return NULL;
}

static void free_shard(struct shard *shard)
{
    lp_closep(&shard->wake_fd);
    close(shard->listener.fd);
    free(shard);
}

/* Takes ownership of the listener. */
static int start_shard(struct lp_server *server, int listener_fd, struct lp_error *err)
{
    static const struct lp_socket_events events = {.accepted = on_accepted};
    struct shard *shard = lp_alloc(sizeof *shard);
    *shard = (struct shard){
        .listener = {.events = &events, .fd = listener_fd},
        .server = server,
        .replies = server->replies,
        .open = {&shard->open, &shard->open},
        .spare = {&shard->spare, &shard->spare},
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    int rc = shard->wake_fd < 0 ? -errno
                                : lp_interrupt_start_thread(&shard->thread, "target", serve, shard);
    if (rc < 0) {
        free_shard(shard);
        return lp_error_errno(err, -rc, "start a thread");
    }
    *LP_APPEND(server->shards, server->shard_count) = shard;
    while (sem_wait(&server->started) < 0)
        continue;
    rc = server->start_rc;
    return rc < 0 ? lp_error_set(err, rc, "%s", server->start_error.text) : 0;
}

int lp_server_start(const struct lp_server_config *config, struct lp_server **out,
                    struct lp_error *err)
{
    struct lp_address address = config->address;
    LP_AUTO(lp_freep) int *fds = lp_alloc_array(config->shards, sizeof *fds);
    int rc = lp_address_listen(&address, fds, config->shards, err);
    if (rc < 0)
        return rc;

    struct lp_server *server = lp_alloc(sizeof *server);
    server->config = *config;
    server->config.address = address;
    make_replies(server->replies, config->body_bytes);
    server->reply_fd = config->tls ? -1 : make_reply_file(&server->replies[REPLY_KEEP]);
    sem_init(&server->started, 0, 0);
    for (uint32_t i = 0; i < config->shards; i++) {
        if (rc == 0)
            rc = start_shard(server, fds[i], err);
        else
            close(fds[i]);
    }
    if (rc < 0)
        lp_server_stop(server);
    else
        *out = server;
    return rc;
}

const struct lp_address *lp_server_address(const struct lp_server *server)
{
    return &server->config.address;
}

const char *lp_server_backend(const struct lp_server *server)
{
    return server->backend;
}

uint64_t lp_server_stop(struct lp_server *server)
{
    if (!server)
        return 0;
    atomic_store(&server->stopping, true);
    uint64_t replies = 0;
    for (size_t i = 0; i < server->shard_count; i++) {
        struct shard *shard = server->shards[i];
        eventfd_write(shard->wake_fd, 1);
        pthread_join(shard->thread, NULL);
        replies += shard->answered;
        free_shard(shard);
    }
    for (size_t i = 0; i < REPLY_KINDS; i++)
        free(server->replies[i].data);
    lp_closep(&server->reply_fd);
    sem_destroy(&server->started);
    free(server->shards);
    free(server);
    return replies;
}
