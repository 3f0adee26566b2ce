/* The io_uring back end: one system call a turn of the loop, with registered files and buffers.
 *
 * Sockets use multishot accepts, and multishot receives into a ring of buffers that all of them
 * share. A socket whose messages overflow a buffer is marked bulky: the ring only
 * polls it, and it is read as receive.h describes. */
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/io/io.h"
#include "engine/io/receive.h"

enum {
    REGION_BYTES = 1 << 30, /* The most that one registered buffer may be. */
    BUFFERS_MAX = 1024,
    /* In a buffer, what recvmsg() says of the bytes comes before them. */
    PAYLOAD_AT = sizeof(struct io_uring_recvmsg_out) + LP_ARRIVAL_CONTROL_BYTES,
    BUFFER_BYTES = LP_RECEIVE_FIRST_BYTES + 64,
    BUFFER_GROUP = 0,
    GENERATION_SHIFT = 48
};

/* A completion's user_data: a pointer, with what it was for in the low bits and, for a socket,
 * the generation in the high ones. */
enum tag {
    TAG_FILE,
    TAG_WAKE,
    TAG_CANCEL,
    TAG_ACCEPT,
    TAG_CONNECT,
    TAG_RECEIVE,
    TAG_READABLE,
    TAG_SEND,
};
#define TAG_MASK UINT64_C(7)

struct ring {
    struct lp_io io;
    struct io_uring uring;
    struct lp_socket *sockets; /* All that it has worked for, the newest first. */
    int error;                 /* From a submission outside wait(). */
    uint64_t submission; /* Counts them, to tell whether a socket has entries not yet submitted. */
    uint32_t ready;      /* Completions that the last wait found. */
    uint32_t file_slots, files_added;
    struct io_uring_buf_ring *buffer_ring;
    uint16_t buffer_count;
    char *receive_buffers, *receive_space;
};

static struct ring *ring_of(struct lp_io *io)
{
    return LP_CONTAINER(io, struct ring, io);
}

static void submit(struct ring *ring)
{
    int rc = io_uring_submit(&ring->uring);
    ring->submission++;
    if (rc < 0 && rc != -EINTR && rc != -EAGAIN && rc != -EBUSY)
        ring->error = rc;
}

/* Never NULL: a full queue is submitted first. */
static struct io_uring_sqe *next_entry(struct ring *ring)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring->uring);
    while (!entry) {
        submit(ring);
        if (ring->error)
            abort(); /* A full queue that the kernel will not take: nothing can go on. */
        entry = io_uring_get_sqe(&ring->uring);
    }
    return entry;
}

static uint64_t socket_data(const struct lp_socket *socket, enum tag tag)
{
    return (uint64_t)socket->generation << GENERATION_SHIFT | (uintptr_t)socket | tag;
}

static void tag_entry(struct ring *ring, struct io_uring_sqe *entry, struct lp_socket *socket,
                      enum tag tag)
{
    entry->user_data = socket_data(socket, tag);
    socket->waiting_for |= (uint8_t)(1U << tag);
    socket->queued_in = ring->submission;
    if (!socket->is_listed) {
        socket->is_listed = true;
        socket->next = ring->sockets;
        ring->sockets = socket;
    }
}

static void ring_listen(struct lp_io *io, struct lp_socket *socket)
{
    struct io_uring_sqe *entry = next_entry(ring_of(io));
    io_uring_prep_multishot_accept(entry, socket->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    tag_entry(ring_of(io), entry, socket, TAG_ACCEPT);
}

static void ring_connect(struct lp_io *io, struct lp_socket *socket,
                         const struct lp_address *address)
{
    struct io_uring_sqe *entry = next_entry(ring_of(io));
    io_uring_prep_connect(entry, socket->fd, &address->any, address->size);
    tag_entry(ring_of(io), entry, socket, TAG_CONNECT);
}

static void ring_adopt(struct lp_io *io, struct lp_socket *socket)
{
    struct io_uring_sqe *entry = next_entry(ring_of(io));
    if (socket->is_bulky) {
        io_uring_prep_poll_add(entry, socket->fd, POLLIN);
        tag_entry(ring_of(io), entry, socket, TAG_READABLE);
        return;
    }
    static struct msghdr layout = {.msg_controllen = LP_ARRIVAL_CONTROL_BYTES};
    io_uring_prep_recvmsg_multishot(entry, socket->fd, &layout, 0);
    entry->flags |= IOSQE_BUFFER_SELECT;
    entry->buf_group = BUFFER_GROUP;
    tag_entry(ring_of(io), entry, socket, TAG_RECEIVE);
}

static void ring_send(struct lp_io *io, struct lp_socket *socket, const char *data, size_t size)
{
    struct io_uring_sqe *entry = next_entry(ring_of(io));
    io_uring_prep_send(entry, socket->fd, data, size, MSG_NOSIGNAL | MSG_WAITALL);
    socket->unsent_size = size;
    tag_entry(ring_of(io), entry, socket, TAG_SEND);
}

static void cancel(struct ring *ring, const struct lp_socket *socket, enum tag tag)
{
    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_prep_cancel64(entry, socket_data(socket, tag), 0);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    entry->user_data = TAG_CANCEL;
}

static void cancel_all(struct ring *ring, struct lp_socket *socket)
{
    for (enum tag tag = TAG_ACCEPT; tag <= TAG_SEND; tag++)
        if (socket->waiting_for & 1U << tag)
            cancel(ring, socket, tag);
    socket->waiting_for = 0;
}

static void ring_close_socket(struct lp_io *io, struct lp_socket *socket)
{
    struct ring *ring = ring_of(io);
    /* Entries name the descriptor by number, which the next socket will get. */
    if (socket->queued_in == ring->submission)
        submit(ring);
    cancel_all(ring, socket);
    lp_socket_close(socket);
}

static char *buffer_at(const struct ring *ring, uint32_t id)
{
    return ring->receive_buffers + (size_t)id * BUFFER_BYTES;
}

static void provide_buffer(struct ring *ring, uint16_t id)
{
    io_uring_buf_ring_add(ring->buffer_ring, buffer_at(ring, id), BUFFER_BYTES, id,
                          ring->buffer_count - 1, 0);
    io_uring_buf_ring_advance(ring->buffer_ring, 1);
}

/* Gives what lp_receive_all() does. */
static int take_buffer(struct ring *ring, struct lp_socket *socket, const struct io_uring_cqe *done,
                       uint64_t now_ns)
{
    if (done->res < 0)
        return done->res == -ENOBUFS || done->res == -ECANCELED ? LP_RECEIVE_GOES_ON : -done->res;
    if (done->res <= PAYLOAD_AT)
        return 0;
    const char *buffer = buffer_at(ring, done->flags >> IORING_CQE_BUFFER_SHIFT);
    const struct io_uring_recvmsg_out *out = (const void *)buffer;
    /* Until the receive has ended, a read of our own would take bytes out of order. */
    if (done->res == BUFFER_BYTES && !socket->is_bulky) {
        socket->is_bulky = true;
        if (done->flags & IORING_CQE_F_MORE)
            cancel(ring, socket, TAG_RECEIVE);
    }
    lp_receive_deliver(socket, buffer + PAYLOAD_AT, (size_t)done->res - PAYLOAD_AT,
                       lp_arrival_time(&ring->io.arrivals, out + 1, out->controllen, now_ns));
    return LP_RECEIVE_GOES_ON;
}

static void finish_receive(struct ring *ring, struct lp_socket *socket, enum tag tag,
                           const struct io_uring_cqe *done, uint64_t now_ns)
{
    uint16_t generation = socket->generation;
    int end = tag == TAG_RECEIVE ? take_buffer(ring, socket, done, now_ns)
                                 : lp_receive_all(&ring->io, socket, ring->receive_space);
    if (end != LP_RECEIVE_GOES_ON)
        lp_receive_end(socket, end, lp_now_ns());
    else if (!(done->flags & IORING_CQE_F_MORE) && socket->generation == generation)
        ring_adopt(&ring->io, socket);
}

static void finish_send(struct lp_socket *socket, int32_t result, uint64_t now_ns)
{
    if (result >= 0 && (size_t)result == socket->unsent_size) {
        socket->events->sent(socket);
        return;
    }
    int error = result < 0 ? -result : EPIPE; /* MSG_WAITALL stops short only on an error. */
    if (!(socket->waiting_for & (1U << TAG_RECEIVE | 1U << TAG_READABLE)) ||
        !lp_receive_defer_error(socket, error))
        socket->events->ended(socket, error, now_ns);
}

static void finish_socket(struct ring *ring, struct lp_socket *socket, enum tag tag,
                          const struct io_uring_cqe *done, uint64_t now_ns)
{
    if (!(done->flags & IORING_CQE_F_MORE))
        socket->waiting_for &= (uint8_t) ~(1U << tag);
    if (tag == TAG_RECEIVE || tag == TAG_READABLE) {
        finish_receive(ring, socket, tag, done, now_ns);
    } else if (tag == TAG_ACCEPT) {
        if (done->res >= 0 && !(done->flags & IORING_CQE_F_MORE))
            ring_listen(&ring->io, socket);
        socket->events->accepted(socket, done->res);
    } else if (tag == TAG_SEND) {
        finish_send(socket, done->res, now_ns);
    } else if (done->res < 0) {
        socket->events->ended(socket, -done->res, now_ns);
    } else {
        ring_adopt(&ring->io, socket);
        socket->events->connected(socket, now_ns);
    }
}

static void socket_done(struct ring *ring, const struct io_uring_cqe *done, uint64_t now_ns)
{
    enum tag tag = (enum tag)(done->user_data & TAG_MASK);
    uintptr_t address = done->user_data & ((UINT64_C(1) << GENERATION_SHIFT) - 1) & ~TAG_MASK;
    struct lp_socket *socket = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
    if (done->user_data == socket_data(socket, tag))
        finish_socket(ring, socket, tag, done, now_ns);
    else if (tag == TAG_ACCEPT && done->res >= 0)
        close(done->res);
    if (done->flags & IORING_CQE_F_BUFFER)
        provide_buffer(ring, (uint16_t)(done->flags >> IORING_CQE_BUFFER_SHIFT));
}

static int open_sockets(struct ring *ring, struct lp_error *err)
{
    /* The queue's size, a power of two, follows the number of sockets. Buffers are used in turn,
     * so more than are needed would only miss the cache. */
    ring->buffer_count = (uint16_t)LP_MIN(ring->uring.sq.ring_entries / 2, BUFFERS_MAX);
    size_t page_bytes = (size_t)getpagesize();
    size_t list_bytes = LP_MAX(page_bytes, ring->buffer_count * sizeof(struct io_uring_buf));
    LP_AUTO(lp_freep) struct io_uring_buf_ring *list = aligned_alloc(page_bytes, list_bytes);
    if (!list)
        return lp_error_errno(err, ENOMEM, "make a buffer ring");
    memset(list, 0, list_bytes);
    struct io_uring_buf_reg registration = {
        .ring_addr = (uintptr_t)list, .ring_entries = ring->buffer_count, .bgid = BUFFER_GROUP};
    int rc = io_uring_register_buf_ring(&ring->uring, &registration, 0);
    if (rc < 0)
        return lp_error_errno(err, -rc, "register a buffer ring");
    ring->buffer_ring = LP_TAKE(list);
    ring->receive_buffers = lp_alloc_array(ring->buffer_count, BUFFER_BYTES);
    ring->receive_space = lp_alloc(LP_RECEIVE_SPACE_BYTES);
    for (uint16_t id = 0; id < ring->buffer_count; id++)
        provide_buffer(ring, id);
    return 0;
}

/* The kernel finds one request by its key at once. Asked for any, it searches from the start for
 * each, past all that it has cancelled so far. */
static void cancel_each_socket(struct ring *ring)
{
    for (struct lp_socket *socket = ring->sockets; socket; socket = socket->next) {
        cancel_all(ring, socket);
        if (socket->next && io_uring_sq_space_left(&ring->uring) > TAG_SEND)
            continue;
        io_uring_submit_and_get_events(&ring->uring);
        while (io_uring_cq_ready(&ring->uring) > 0) {
            io_uring_cq_advance(&ring->uring, io_uring_cq_ready(&ring->uring));
            io_uring_get_events(&ring->uring);
        }
    }
}

/* Cancels all socket work and frees its memory. */
static void close_sockets(struct ring *ring)
{
    /* Closing the ring alone would cancel later, while the kernel still holds our memory. */
    if (ring->buffer_ring) {
        struct io_uring_sync_cancel_reg all = {
            .fd = -1, .flags = IORING_ASYNC_CANCEL_ANY, .timeout = {.tv_sec = 1}};
        cancel_each_socket(ring);
        io_uring_register_sync_cancel(&ring->uring, &all);
        io_uring_unregister_buf_ring(&ring->uring, BUFFER_GROUP);
    }
    free(ring->buffer_ring);
    free(ring->receive_buffers);
    free(ring->receive_space);
}

static const struct lp_socket_ops socket_ops = {
    .listen = ring_listen,
    .connect = ring_connect,
    .adopt = ring_adopt,
    .send = ring_send,
    .close = ring_close_socket,
};

static void watch_wake_fd(struct ring *ring)
{
    struct io_uring_sqe *entry = next_entry(ring);
    io_uring_prep_poll_add(entry, ring->io.wake_fd, POLLIN);
    entry->user_data = TAG_WAKE;
}

static void ring_add_file(struct lp_io *io, struct lp_file *file)
{
    struct ring *ring = ring_of(io);
    file->handle = -1;
    if (ring->files_added < ring->file_slots &&
        io_uring_register_files_update(&ring->uring, ring->files_added, &file->fd, 1) == 1)
        file->handle = (int32_t)ring->files_added++;
}

static void ring_call_file(struct lp_io *io, struct lp_file_call *call)
{
    const struct lp_file *file = call->file;
    struct io_uring_sqe *entry = next_entry(ring_of(io));
    *entry = (struct io_uring_sqe){
        .flags = file->handle >= 0 ? IOSQE_FIXED_FILE : 0,
        .fd = file->handle >= 0 ? file->handle : file->fd,
        .user_data = (uintptr_t)call,
    };
    switch (call->op) {
    case LP_FILE_READ:
    case LP_FILE_WRITE: {
        static const uint8_t opcodes[][3] = {
            [LP_FILE_READ] = {IORING_OP_READ, IORING_OP_READ_FIXED, IORING_OP_READV},
            [LP_FILE_WRITE] = {IORING_OP_WRITE, IORING_OP_WRITE_FIXED, IORING_OP_WRITEV},
        };
        entry->opcode = opcodes[call->op][call->segments ? 2 : io->registered_buffers];
        entry->off = call->offset;
        entry->ioprio = call->priority;
        entry->addr = call->segments ? (uintptr_t)call->segments : (uintptr_t)call->buffer;
        entry->len = call->segments ? call->segment_count : call->size;
        break;
    }
    case LP_FILE_FSYNC:
    case LP_FILE_FDATASYNC:
        entry->opcode = IORING_OP_FSYNC;
        entry->fsync_flags = call->op == LP_FILE_FDATASYNC ? IORING_FSYNC_DATASYNC : 0;
        break;
    case LP_FILE_CREATE:
        entry->opcode = IORING_OP_OPENAT;
        entry->addr = (uintptr_t)call->buffer;
        entry->open_flags = LP_FILE_CREATE_FLAGS;
        entry->len = 0600;
        break;
    case LP_FILE_UNLINK:
        entry->opcode = IORING_OP_UNLINKAT;
        entry->addr = (uintptr_t)call->buffer;
        break;
    }
}

static int ring_wait(struct lp_io *io, uint64_t now_ns, uint64_t deadline_ns)
{
    struct ring *ring = ring_of(io);
    struct io_uring_cqe *first = NULL;
    int rc = 0;
    if (lp_io_flush_now(io))
        deadline_ns = now_ns;
    if (ring->buffer_ring && deadline_ns > now_ns) /* Sockets have been written to since. */
        now_ns = lp_now_ns();
    if (deadline_ns <= now_ns) {
        rc = io_uring_submit_and_get_events(&ring->uring);
    } else if (deadline_ns == LP_NEVER) {
        rc = io_uring_submit_and_wait(&ring->uring, 1);
    } else {
        uint64_t sleep_end_ns = lp_io_sleep_end(io, now_ns, deadline_ns);
        uint64_t wait_ns = (sleep_end_ns ? sleep_end_ns : deadline_ns) - now_ns;
        struct __kernel_timespec timeout = {(int64_t)(wait_ns / LP_S), (long long)(wait_ns % LP_S)};
        unsigned count = sleep_end_ns ? ring->uring.cq.ring_entries : 1;
        rc = io_uring_submit_and_wait_timeout(&ring->uring, &first, count, &timeout, NULL);
    }
    ring->ready = io_uring_cq_ready(&ring->uring);
    if (io_uring_sq_ready(&ring->uring) == 0)
        ring->submission++;
    if (rc < 0 && rc != -ETIME && rc != -EINTR && rc != -EAGAIN && rc != -EBUSY)
        return rc;
    return ring->error;
}

static void finish(struct ring *ring, const struct io_uring_cqe *done, uint64_t now_ns)
{
    enum tag tag = (enum tag)(done->user_data & TAG_MASK);
    if (tag == TAG_FILE) {
        struct lp_file_call *call = io_uring_cqe_get_data(done);
        call->done(call, done->res, now_ns);
    } else if (tag == TAG_WAKE) {
        eventfd_read(ring->io.wake_fd, &(eventfd_t){0});
        watch_wake_fd(ring);
    } else if (tag != TAG_CANCEL) {
        socket_done(ring, done, now_ns);
    }
}

static void ring_dispatch(struct lp_io *io, uint64_t now_ns)
{
    struct ring *ring = ring_of(io);
    /* Only what was there when the clock was read: a later completion would be dated too early. */
    struct io_uring_cq *queue = &ring->uring.cq;
    unsigned head = *queue->khead;
    if (ring->sockets && ring->ready > 0)
        lp_arrival_clock_check(&io->arrivals);
    for (unsigned i = 0; i < ring->ready; i++)
        finish(ring, &queue->cqes[(head + i) & queue->ring_mask], now_ns);
    io_uring_cq_advance(&ring->uring, ring->ready);
    ring->ready = 0;
}

static void ring_close(struct lp_io *io)
{
    struct ring *ring = ring_of(io);
    close_sockets(ring);
    /* Locked memory is charged until the ring is gone, which may be after the next step starts. */
    if (io->registered_buffers)
        io_uring_unregister_buffers(&ring->uring);
    if (ring->file_slots)
        io_uring_unregister_files(&ring->uring);
    io_uring_queue_exit(&ring->uring);
    free(ring);
}

static int create(struct ring *ring, const struct lp_io_needs *needs, struct lp_error *err)
{
    /* Linux 6.1, 6.0 (which also brought multishot receives), and 5.11 for files alone. */
    static const unsigned choices[] = {
        IORING_SETUP_SUBMIT_ALL | IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN,
        IORING_SETUP_SUBMIT_ALL | IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_COOP_TASKRUN,
        0,
    };
    uint32_t entries = LP_MIN(needs->file_calls + LP_MIN(2 * needs->sockets, 1024) + 8, 32768);
    int rc = -EINVAL;
    for (size_t i = 0; rc == -EINVAL && i < LP_COUNT(choices) - (needs->sockets > 0); i++) {
        struct io_uring_params params = {
            .flags = choices[i] | IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP,
            .cq_entries = 4 * entries,
        };
        rc = io_uring_queue_init_params(entries, &ring->uring, &params);
        if (rc == 0 && !(params.features & IORING_FEAT_EXT_ARG)) {
            io_uring_queue_exit(&ring->uring);
            rc = -EINVAL;
        }
    }
    if (rc == -EINVAL)
        return lp_error_set(err, rc, "io_uring needs Linux 5.11 for disks and 6.0 for HTTP");
    return rc < 0 ? lp_error_errno(err, -rc, "io_uring_setup") : 0;
}

/* Each of these only saves time, so a refusal is no error. */
static void register_for_files(struct ring *ring, const struct lp_io_needs *needs)
{
    if (needs->files > 0 && io_uring_register_files_sparse(&ring->uring, needs->files) == 0)
        ring->file_slots = needs->files;
    /* The default of four workers for each CPU would cap the depth on FUSE and NFS. */
    if (needs->file_calls > 0)
        io_uring_register_iowq_max_workers(&ring->uring, (unsigned[]){needs->file_calls, 0});
    if (needs->buffer_bytes == 0)
        return;
    const struct iovec region = {needs->buffers, needs->buffer_bytes};
    int rc = needs->buffer_bytes > REGION_BYTES
                 ? -E2BIG
                 : io_uring_register_buffers(&ring->uring, &region, 1);
    ring->io.registered_buffers = rc == 0;
    if (rc < 0)
        lp_io_note_fallback(&ring->io, "io_uring ran with unregistered buffers (%s)",
                            rc == -ENOMEM  ? "raise ulimit -l"
                            : rc == -E2BIG ? "they exceed 1 GiB"
                                           : strerror(-rc));
}

static int ring_open(const struct lp_io_needs *needs, struct lp_io **out, struct lp_error *err)
{
    LP_AUTO(lp_freep) struct ring *fresh = lp_alloc(sizeof *fresh);
    int rc = create(fresh, needs, err);
    if (rc < 0)
        return rc;
    struct ring *ring = LP_TAKE(fresh);
    ring->io.ops = &lp_io_uring;
    ring->io.wake_fd = needs->wake_fd;
    ring->io.calls_files = needs->file_calls > 0;
    ring->submission = 1;
    LP_AUTO(lp_io_closep) struct lp_io *io = &ring->io;

    io_uring_register_ring_fd(&ring->uring);
    register_for_files(ring, needs);
    rc = needs->sockets > 0 ? open_sockets(ring, err) : 0;
    if (rc < 0)
        return rc;
    /* A sandbox may allow the ring and forbid its use. */
    watch_wake_fd(ring);
    rc = io_uring_submit(&ring->uring);
    if (rc < 0)
        return lp_error_errno(err, -rc, "io_uring_enter");
    *out = LP_TAKE(io);
    return 0;
}

const struct lp_io_ops lp_io_uring = {
    .name = "io_uring",
    .open = ring_open,
    .close = ring_close,
    .add_file = ring_add_file,
    .call_file = ring_call_file,
    .sockets = &socket_ops,
    .wait = ring_wait,
    .dispatch = ring_dispatch,
};
