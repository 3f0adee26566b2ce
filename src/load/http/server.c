#include "load/http/server.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "load/http/parser.h"

/* How long to leave the listener alone after running out of descriptors. */
#define ACCEPT_PAUSE_NS (50 * LP_MS)

enum reply_kind {
    KEEP,
    KEEP_OLD,
    CLOSE,
    BAD_REQUEST,
    REPLY_KINDS
};

struct reply {
    char *data;
    size_t head_size, size;
};

struct connection {
    struct lp_socket socket;
    struct worker *worker;
    struct connection *next_free, *next_made;
    /* Pipelined requests are only counted, so they cannot grow it. Bit i of `heads` says that the
     * i-th reply owed has no body. */
    uint64_t owed, heads;
    enum reply_kind last_kind;
    bool sending, finishing;
    struct lp_http_parser parser;
};

struct worker {
    struct lp_socket listener;
    struct lp_server *server;
    pthread_t thread;
    int wake_fd;
    struct lp_io *io;
    struct connection *free, *made;
    uint64_t listen_at_ns;
    uint64_t replies;
    int rc;
    struct lp_error error;
};

struct lp_server {
    struct lp_server_config config;
    struct reply replies[REPLY_KINDS];
    const char *backend;
    sem_t started;
    atomic_bool stopping;
    struct worker *workers;
    uint32_t worker_count;
};

static struct connection *connection_of(struct lp_socket *socket)
{
    return LP_CONTAINER(socket, struct connection, socket);
}

static void drop(struct connection *connection)
{
    struct worker *worker = connection->worker;
    worker->io->ops->sockets->hang_up(worker->io, &connection->socket);
    connection->next_free = worker->free;
    worker->free = connection;
}

static void reply_if_owed(struct connection *connection)
{
    if (connection->sending)
        return;
    if (connection->owed == 0) {
        if (connection->finishing)
            drop(connection);
        return;
    }
    struct worker *worker = connection->worker;
    connection->owed--;
    const struct reply *reply =
        &worker->server->replies[connection->owed ? KEEP : connection->last_kind];
    size_t size = connection->heads & 1 ? reply->head_size : reply->size;
    connection->heads >>= 1;
    connection->sending = true;
    worker->replies++;
    worker->io->ops->sockets->send(worker->io, &connection->socket, reply->data, size, true);
}

static void owe_reply(struct connection *connection, enum lp_http_progress progress)
{
    const struct lp_http_parser *parser = &connection->parser;
    if (progress != LP_HTTP_DONE || (parser->is_head && connection->owed >= 64)) {
        connection->last_kind = BAD_REQUEST;
    } else {
        connection->last_kind = !parser->keep_alive ? CLOSE : parser->is_old ? KEEP_OLD : KEEP;
        if (parser->is_head)
            connection->heads |= UINT64_C(1) << connection->owed;
    }
    connection->finishing = connection->last_kind >= CLOSE;
    connection->owed++;
}

static void on_received(struct lp_socket *socket, const char *data, size_t size, uint64_t now_ns)
{
    (void)now_ns;
    struct connection *connection = connection_of(socket);
    for (const char *end = data + size; data < end && !connection->finishing;) {
        enum lp_http_progress progress = lp_http_parse(&connection->parser, &data, end);
        if (progress != LP_HTTP_MORE) {
            owe_reply(connection, progress);
            lp_http_parser_start(&connection->parser, LP_HTTP_REQUEST);
        }
    }
    reply_if_owed(connection);
}

static void on_sent(struct lp_socket *socket)
{
    connection_of(socket)->sending = false;
    reply_if_owed(connection_of(socket));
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
    reply_if_owed(connection);
}

static void on_accepted(struct lp_socket *listener, int fd)
{
    static const struct lp_socket_events events = {
        .received = on_received, .sent = on_sent, .ended = on_ended};
    struct worker *worker = LP_CONTAINER(listener, struct worker, listener);
    if (fd < 0) {
        worker->listen_at_ns = fd == -ECONNABORTED ? 0 : lp_now_ns() + ACCEPT_PAUSE_NS;
        return;
    }
    struct connection *connection = worker->free;
    if (connection) {
        worker->free = connection->next_free;
    } else {
        connection = lp_alloc(sizeof *connection);
        connection->socket.events = &events;
        connection->worker = worker;
        connection->next_made = worker->made;
        worker->made = connection;
    }
    connection->socket.fd = fd;
    connection->owed = connection->heads = 0;
    connection->sending = connection->finishing = false;
    lp_http_parser_start(&connection->parser, LP_HTTP_REQUEST);
    worker->io->ops->sockets->adopt(worker->io, &connection->socket);
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct lp_server *server = worker->server;
    const struct lp_io_needs needs = {.wake_fd = worker->wake_fd, .sockets = 512};
    int rc = worker->rc = lp_io_open(server->config.backend, &needs, &worker->io, &worker->error);
    struct lp_io *io = worker->io;
    if (rc == 0)
        server->backend = io->ops->name;
    sem_post(&server->started);

    while (rc == 0 && !atomic_load_explicit(&server->stopping, memory_order_relaxed)) {
        uint64_t now_ns = worker->listen_at_ns == LP_NEVER ? 0 : lp_now_ns();
        if (now_ns >= worker->listen_at_ns) {
            worker->listen_at_ns = LP_NEVER;
            io->ops->sockets->listen(io, &worker->listener);
        }
        rc = io->ops->wait(io, now_ns, worker->listen_at_ns);
        io->ops->dispatch(io, 0);
    }
    lp_io_closep(&worker->io);
    while (worker->made) {
        LP_AUTO(lp_freep) struct connection *connection = worker->made;
        worker->made = connection->next_made;
        lp_closep(&connection->socket.fd);
    }
    return NULL;
}

static struct reply make_reply(const char *status, const char *header, uint64_t body_bytes)
{
    static const char line[] = "longpole target: this line is repeated to make up the body size\n";
    char *head = lp_format("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %" PRIu64
                           "\r\n%s\r\n",
                           status, body_bytes, header);
    struct reply reply = {.head_size = strlen(head), .size = strlen(head) + body_bytes};
    reply.data = lp_resize(head, reply.size, 1);
    for (size_t at = reply.head_size; at < reply.size; at += sizeof line - 1)
        memcpy(reply.data + at, line, LP_MIN(sizeof line - 1, reply.size - at));
    return reply;
}

static int start_worker(struct lp_server *server, int listener_fd, struct lp_error *err)
{
    static const struct lp_socket_events events = {.accepted = on_accepted};
    struct worker *worker = &server->workers[server->worker_count];
    *worker = (struct worker){.listener = {.events = &events, .fd = listener_fd}, .server = server};
    LP_AUTO(lp_closep) int wake_fd = worker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int rc =
        wake_fd < 0 ? -errno : lp_interrupt_start_thread(&worker->thread, "target", serve, worker);
    if (rc < 0) {
        close(listener_fd);
        return lp_error_errno(err, -rc, "start a thread");
    }
    lp_take_fd(&wake_fd);
    server->worker_count++;
    while (sem_wait(&server->started) < 0)
        continue;
    return worker->rc < 0 ? lp_error_set(err, worker->rc, "%s", worker->error.text) : 0;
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
    server->workers = lp_alloc_array(config->shards, sizeof *server->workers);
    server->replies[KEEP] = make_reply("200 OK", "", config->body_bytes);
    server->replies[KEEP_OLD] =
        make_reply("200 OK", "Connection: keep-alive\r\n", config->body_bytes);
    server->replies[CLOSE] = make_reply("200 OK", "Connection: close\r\n", config->body_bytes);
    server->replies[BAD_REQUEST] = make_reply("400 Bad Request", "Connection: close\r\n", 0);
    sem_init(&server->started, 0, 0);
    for (uint32_t i = 0; i < config->shards; i++) {
        if (rc == 0)
            rc = start_worker(server, fds[i], err);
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
    for (struct worker *worker = server->workers; worker < server->workers + server->worker_count;
         worker++) {
        eventfd_write(worker->wake_fd, 1);
        pthread_join(worker->thread, NULL);
        close(worker->wake_fd);
        close(worker->listener.fd);
        replies += worker->replies;
    }
    for (size_t i = 0; i < REPLY_KINDS; i++)
        free(server->replies[i].data);
    sem_destroy(&server->started);
    free(server->workers);
    free(server);
    return replies;
}
