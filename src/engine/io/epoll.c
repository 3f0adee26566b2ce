/* The fallback for where io_uring is forbidden: epoll for sockets, a timerfd for deadlines finer
 * than a millisecond, and aio.c for files. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/io/aio.h"
#include "engine/io/receive.h"

enum {
    EVENTS_MAX = 256
};

/* Bits of lp_socket.waiting_for. */
enum {
    ACCEPT = 1,
    CONNECT = 2,
    RECEIVE = 4,
    WRITABLE = 8,
    DEFERRED = 16,
    WATCHED = 32
};

/* An event's data: one of these, or a socket's address with its generation in the high bits. */
enum {
    WAKE,
    TIMER,
    FILES
};
#define GENERATION_SHIFT 48

struct poller {
    struct lp_io io;
    int epoll_fd, timer_fd, files_fd;
    uint64_t timer_ns; /* When the timer goes off; LP_NEVER if it is not set. */
    struct lp_aio *aio;
    struct lp_socket *deferred; /* Sockets with a finished send or a failure to report. */
    struct epoll_event events[EVENTS_MAX];
    int event_count;
    char space[LP_RECEIVE_SPACE_BYTES];
};

static struct poller *poller_of(struct lp_io *io)
{
    return LP_CONTAINER(io, struct poller, io);
}

static uint64_t socket_data(const struct lp_socket *socket)
{
    return (uint64_t)socket->generation << GENERATION_SHIFT | (uintptr_t)socket;
}

/* Callbacks come only from dispatch(), so what is known sooner waits for it. */
static void defer_event(struct poller *poller, struct lp_socket *socket, int error)
{
    socket->error = error;
    socket->has_deferred = true;
    if (socket->waiting_for & DEFERRED)
        return;
    socket->waiting_for |= DEFERRED;
    socket->next = poller->deferred;
    poller->deferred = socket;
}

static void watch(struct poller *poller, struct lp_socket *socket, uint8_t add, uint8_t remove)
{
    uint8_t before = socket->waiting_for;
    uint8_t after = (uint8_t)((before | add) & ~remove);
    if (after == before)
        return;
    struct epoll_event event = {
        .events = (after & (ACCEPT | RECEIVE) ? EPOLLIN : 0U) |
                  (after & (CONNECT | WRITABLE) ? EPOLLOUT : 0U),
        .data.u64 = socket_data(socket),
    };
    int op = !event.events ? EPOLL_CTL_DEL : before & WATCHED ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    socket->waiting_for = (uint8_t)(event.events ? after | WATCHED : after & ~WATCHED);
    if (epoll_ctl(poller->epoll_fd, op, socket->fd, &event) < 0 && event.events)
        defer_event(poller, socket, errno);
}

static void poller_listen(struct lp_io *io, struct lp_socket *socket)
{
    watch(poller_of(io), socket, ACCEPT, 0);
}

static void poller_connect(struct lp_io *io, struct lp_socket *socket,
                           const struct lp_address *address)
{
    if (connect(socket->fd, &address->any, address->size) < 0 && errno != EINPROGRESS)
        defer_event(poller_of(io), socket, errno);
    else
        watch(poller_of(io), socket, CONNECT, 0);
}

static void poller_adopt(struct lp_io *io, struct lp_socket *socket)
{
    watch(poller_of(io), socket, RECEIVE, CONNECT);
}

static void send_more(struct poller *poller, struct lp_socket *socket)
{
    ssize_t sent = send(socket->fd, socket->unsent, socket->unsent_size, MSG_NOSIGNAL);
    int error = sent < 0 && errno != EAGAIN ? errno : 0;
    socket->unsent += LP_MAX(sent, 0);
    socket->unsent_size -= (size_t)LP_MAX(sent, 0);
    if (socket->unsent_size > 0 && !error) {
        watch(poller, socket, WRITABLE, 0);
        return;
    }
    watch(poller, socket, 0, WRITABLE);
    if (socket->waiting_for & RECEIVE && lp_receive_defer_error(socket, error))
        return;
    defer_event(poller, socket, error);
}

static void poller_send(struct lp_io *io, struct lp_socket *socket, const char *data, size_t size)
{
    socket->unsent = data;
    socket->unsent_size = size;
    send_more(poller_of(io), socket);
}

static void poller_close_socket(struct lp_io *io, struct lp_socket *socket)
{
    (void)io;
    lp_socket_close(socket);
    socket->waiting_for &= DEFERRED; /* It stays on the list, with nothing to report. */
}

static void accept_one(struct poller *poller, struct lp_socket *socket)
{
    int fd = accept4(socket->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && errno == EAGAIN)
        return;
    if (fd < 0) {
        fd = -errno;
        watch(poller, socket, 0, ACCEPT);
    }
    socket->events->accepted(socket, fd);
}

static void finish_connect(struct poller *poller, struct lp_socket *socket, uint64_t now_ns)
{
    int error = 0;
    getsockopt(socket->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error) {
        watch(poller, socket, 0, CONNECT);
        socket->events->ended(socket, error, now_ns);
        return;
    }
    poller_adopt(&poller->io, socket);
    socket->events->connected(socket, now_ns);
}

static void receive(struct poller *poller, struct lp_socket *socket)
{
    int end = lp_receive_all(&poller->io, socket, poller->space);
    if (end != LP_RECEIVE_GOES_ON) {
        watch(poller, socket, 0, RECEIVE);
        lp_receive_end(socket, end, lp_now_ns());
    }
}

static void serve_socket(struct poller *poller, const struct epoll_event *event, uint64_t now_ns)
{
    uintptr_t address = event->data.u64 & ((UINT64_C(1) << GENERATION_SHIFT) - 1);
    struct lp_socket *socket = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
    if (event->data.u64 != socket_data(socket))
        return;
    if (socket->waiting_for & ACCEPT) {
        accept_one(poller, socket);
    } else if (socket->waiting_for & CONNECT) {
        finish_connect(poller, socket, now_ns);
    } else {
        if (socket->waiting_for & WRITABLE && event->events != EPOLLIN)
            send_more(poller, socket);
        if (socket->waiting_for & RECEIVE && event->events != EPOLLOUT)
            receive(poller, socket);
    }
}

static void dispatch_deferred(struct poller *poller)
{
    for (struct lp_socket *socket = LP_TAKE(poller->deferred), *next = NULL; socket;
         socket = next) {
        next = socket->next;
        socket->waiting_for &= (uint8_t)~DEFERRED;
        if (!socket->has_deferred)
            continue;
        socket->has_deferred = false;
        if (socket->error)
            socket->events->ended(socket, socket->error, lp_now_ns());
        else
            socket->events->sent(socket);
    }
}

static void poller_add_file(struct lp_io *io, struct lp_file *file)
{
    (void)io;
    file->handle = -1;
}

static void poller_call_file(struct lp_io *io, struct lp_file_call *call)
{
    lp_aio_queue(poller_of(io)->aio, call);
}

static int poller_wait(struct lp_io *io, uint64_t now_ns, uint64_t deadline_ns)
{
    struct poller *poller = poller_of(io);
    if (lp_io_flush_now(io))
        deadline_ns = now_ns;
    bool ready =
        (poller->aio && lp_aio_submit(poller->aio)) || poller->deferred || deadline_ns <= now_ns;
    /* Sockets have been written to since `now_ns`. */
    uint64_t sleep_end_ns = !ready && io->users ? lp_io_sleep_end(io, lp_now_ns(), deadline_ns) : 0;
    if (sleep_end_ns) {
        const struct timespec until = lp_timespec(sleep_end_ns);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        ready = true;
    }
    /* A timer that is set too early costs one empty turn; setting it every turn costs more. */
    if (!ready && deadline_ns < poller->timer_ns) {
        const struct itimerspec when = {.it_value = lp_timespec(deadline_ns)};
        if (timerfd_settime(poller->timer_fd, TFD_TIMER_ABSTIME, &when, NULL) < 0)
            return -errno;
        poller->timer_ns = deadline_ns;
    }
    poller->event_count = epoll_wait(poller->epoll_fd, poller->events, EVENTS_MAX, ready ? 0 : -1);
    if (poller->event_count < 0)
        return errno == EINTR ? 0 : -errno;
    for (int i = 0; i < poller->event_count; i++) {
        if (poller->events[i].data.u64 == FILES)
            lp_aio_reap(poller->aio);
        else if (poller->events[i].data.u64 == TIMER)
            poller->timer_ns = LP_NEVER;
    }
    return 0;
}

static void poller_dispatch(struct lp_io *io, uint64_t now_ns)
{
    struct poller *poller = poller_of(io);
    if (poller->aio)
        lp_aio_dispatch(poller->aio, now_ns);
    dispatch_deferred(poller);
    for (int i = 0; i < poller->event_count; i++)
        if (poller->events[i].data.u64 > FILES)
            serve_socket(poller, &poller->events[i], now_ns);
    poller->event_count = 0;
}

static void poller_close(struct lp_io *io)
{
    struct poller *poller = poller_of(io);
    lp_aio_close(poller->aio);
    lp_closep(&poller->epoll_fd);
    lp_closep(&poller->timer_fd);
    lp_closep(&poller->files_fd);
    free(poller);
}

/* Edge-triggered: each write or expiry is an event, with no need to read the descriptor. */
static bool watch_counter(const struct poller *poller, int fd, uint64_t data)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u64 = data};
    return fd >= 0 && epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static int poller_open(const struct lp_io_needs *needs, struct lp_io **out, struct lp_error *err)
{
    struct poller *poller = lp_alloc(sizeof *poller);
    poller->io.ops = &lp_io_epoll;
    poller->io.calls_files = needs->file_calls > 0;
    poller->io.wake_fd = needs->wake_fd;
    poller->timer_ns = LP_NEVER;
    poller->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    poller->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    poller->files_fd = eventfd(0, EFD_CLOEXEC);
    LP_AUTO(lp_io_closep) struct lp_io *io = &poller->io;
    if (poller->epoll_fd < 0 || !watch_counter(poller, poller->timer_fd, TIMER) ||
        !watch_counter(poller, poller->files_fd, FILES) ||
        !watch_counter(poller, needs->wake_fd, WAKE))
        return lp_error_errno(err, errno, "set up epoll");

    int rc = needs->file_calls ? lp_aio_open(needs, poller->files_fd, io, &poller->aio, err) : 0;
    if (rc == 0)
        *out = LP_TAKE(io);
    return rc;
}

static const struct lp_socket_ops socket_ops = {
    .listen = poller_listen,
    .connect = poller_connect,
    .adopt = poller_adopt,
    .send = poller_send,
    .close = poller_close_socket,
};

const struct lp_io_ops lp_io_epoll = {
    .name = "epoll",
    .open = poller_open,
    .close = poller_close,
    .add_file = poller_add_file,
    .call_file = poller_call_file,
    .sockets = &socket_ops,
    .wait = poller_wait,
    .dispatch = poller_dispatch,
};
