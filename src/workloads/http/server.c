#include "workloads/http/server.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "workloads/http/server_shard.h"

/* Sizes the loop's queues; more connections than this only share them. */
enum {
    SOCKETS_EXPECTED = 512
};

struct worker {
    struct lp_server *server;
    pthread_t thread;
    int listener_fd, wake_fd;
    uint64_t answered;
    int rc;
    struct lp_error error;
};

struct lp_server {
    struct lp_server_config config;
    struct lp_replies replies;
    const char *backend;
    sem_t started;
    atomic_bool stopping;
    struct worker *workers;
    uint32_t worker_count;
};

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct lp_server *server = worker->server;
    const struct lp_io_needs needs = {.wake_fd = worker->wake_fd, .sockets = SOCKETS_EXPECTED};
    struct lp_io *io = NULL;
    int rc = worker->rc = lp_io_open(server->config.backend, &needs, &io, &worker->error);
    if (rc == 0)
        server->backend = io->ops->name;
    sem_post(&server->started);
    if (rc < 0)
        return NULL;

    struct lp_responder *responder =
        lp_responder_new(io, &server->replies, worker->listener_fd, server->config.idle_ns);
    while (rc == 0 && !atomic_load_explicit(&server->stopping, memory_order_relaxed))
        rc = lp_responder_turn(responder);
    /* If the loop broke, its share of new connections must go to the other shards. */
    shutdown(worker->listener_fd, SHUT_RDWR);
    lp_io_closep(&io);
    worker->answered = lp_responder_answered(responder);
    lp_responder_free(responder);
    return NULL;
}

static int start_worker(struct lp_server *server, int listener_fd, struct lp_error *err)
{
    struct worker *worker = &server->workers[server->worker_count];
    *worker = (struct worker){.server = server, .listener_fd = listener_fd};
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
    lp_replies_init(&server->replies, config->body_bytes);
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
        close(worker->listener_fd);
        replies += worker->answered;
    }
    lp_replies_done(&server->replies);
    sem_destroy(&server->started);
    free(server->workers);
    free(server);
    return replies;
}
