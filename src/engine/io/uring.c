/* The tuned path: one system call a turn of the loop, with registered files and buffers. */
#include "engine/io/uring.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"

/* The most that one registered buffer may be. */
enum {
    REGION_BYTES = 1 << 30
};

void lp_ring_submit(struct lp_ring *ring)
{
    int rc = io_uring_submit(&ring->uring);
    ring->submission++;
    if (rc < 0 && rc != -EINTR && rc != -EAGAIN && rc != -EBUSY)
        ring->error = rc;
}

struct io_uring_sqe *lp_ring_entry(struct lp_ring *ring)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring->uring);
    while (!entry) {
        lp_ring_submit(ring);
        if (ring->error)
            abort(); /* A full queue that the kernel will not take: nothing can go on. */
        entry = io_uring_get_sqe(&ring->uring);
    }
    return entry;
}

static void watch_wake_fd(struct lp_ring *ring)
{
    struct io_uring_sqe *entry = lp_ring_entry(ring);
    io_uring_prep_poll_add(entry, ring->wake_fd, POLLIN);
    entry->user_data = LP_TAG_WAKE;
}

static void ring_add_file(struct lp_io *io, struct lp_file *file)
{
    struct lp_ring *ring = lp_ring_of(io);
    file->handle = -1;
    if (ring->files_added < ring->file_slots &&
        io_uring_register_files_update(&ring->uring, ring->files_added, &file->fd, 1) == 1)
        file->handle = (int32_t)ring->files_added++;
}

static void ring_call_file(struct lp_io *io, struct lp_file_call *call)
{
    const struct lp_file *file = call->file;
    struct io_uring_sqe *entry = lp_ring_entry(lp_ring_of(io));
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
    struct lp_ring *ring = lp_ring_of(io);
    struct io_uring_cqe *first = NULL;
    int rc = 0;
    if (deadline_ns <= now_ns) {
        rc = io_uring_submit_and_get_events(&ring->uring);
    } else if (deadline_ns == LP_NEVER) {
        rc = io_uring_submit_and_wait(&ring->uring, 1);
    } else {
        uint64_t wait_ns = deadline_ns - now_ns;
        struct __kernel_timespec timeout = {(int64_t)(wait_ns / LP_S), (long long)(wait_ns % LP_S)};
        rc = io_uring_submit_and_wait_timeout(&ring->uring, &first, 1, &timeout, NULL);
    }
    ring->ready = io_uring_cq_ready(&ring->uring);
    if (io_uring_sq_ready(&ring->uring) == 0)
        ring->submission++;
    if (rc < 0 && rc != -ETIME && rc != -EINTR && rc != -EAGAIN && rc != -EBUSY)
        return rc;
    return ring->error;
}

static void finish(struct lp_ring *ring, const struct io_uring_cqe *done, uint64_t now_ns)
{
    enum lp_ring_tag tag = (enum lp_ring_tag)(done->user_data & LP_TAG_MASK);
    if (tag == LP_TAG_FILE) {
        struct lp_file_call *call = io_uring_cqe_get_data(done);
        call->done(call, done->res, now_ns);
    } else if (tag == LP_TAG_WAKE) {
        eventfd_read(ring->wake_fd, &(eventfd_t){0});
        watch_wake_fd(ring);
    } else if (tag != LP_TAG_CANCEL) {
        lp_ring_socket_done(ring, done, now_ns);
    }
}

static void ring_dispatch(struct lp_io *io, uint64_t now_ns)
{
    struct lp_ring *ring = lp_ring_of(io);
    /* Only what was there when the clock was read: a later completion would be dated too early. */
    struct io_uring_cq *queue = &ring->uring.cq;
    unsigned head = *queue->khead;
    for (unsigned i = 0; i < ring->ready; i++)
        finish(ring, &queue->cqes[(head + i) & queue->ring_mask], now_ns);
    io_uring_cq_advance(&ring->uring, ring->ready);
    ring->ready = 0;
}

static void ring_close(struct lp_io *io)
{
    struct lp_ring *ring = lp_ring_of(io);
    lp_ring_sockets_close(ring);
    /* Locked memory is charged until the ring is gone, which may be after the next step starts. */
    if (io->registered_buffers)
        io_uring_unregister_buffers(&ring->uring);
    if (ring->file_slots)
        io_uring_unregister_files(&ring->uring);
    io_uring_queue_exit(&ring->uring);
    free(ring);
}

static int create(struct lp_ring *ring, const struct lp_io_needs *needs, struct lp_error *err)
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
static void register_for_files(struct lp_ring *ring, const struct lp_io_needs *needs)
{
    if (needs->files > 0 && io_uring_register_files_sparse(&ring->uring, needs->files) == 0)
        ring->file_slots = needs->files;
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
    LP_AUTO(lp_freep) struct lp_ring *fresh = lp_alloc(sizeof *fresh);
    int rc = create(fresh, needs, err);
    if (rc < 0)
        return rc;
    struct lp_ring *ring = LP_TAKE(fresh);
    ring->io.ops = &lp_io_uring;
    ring->wake_fd = needs->wake_fd;
    ring->submission = 1;
    LP_AUTO(lp_io_closep) struct lp_io *io = &ring->io;

    io_uring_register_ring_fd(&ring->uring);
    register_for_files(ring, needs);
    rc = needs->sockets > 0 ? lp_ring_sockets_open(ring, err) : 0;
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
    .sockets = &lp_ring_socket_ops,
    .wait = ring_wait,
    .dispatch = ring_dispatch,
};
