/* Sockets on io_uring: multishot accepts, and multishot receives into a ring of buffers that all
 * sockets share. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "load/io/uring.h"

enum {
    RECEIVE_BUFFERS = 64,
    RECEIVE_BYTES = 64 * 1024,
    BUFFER_GROUP = 0,
    GENERATION_SHIFT = 48
};

static uint64_t socket_data(const struct lp_socket *socket, enum lp_ring_tag tag)
{
    return (uint64_t)socket->generation << GENERATION_SHIFT | (uintptr_t)socket | tag;
}

static void label(struct lp_ring *ring, struct io_uring_sqe *entry, struct lp_socket *socket,
                  enum lp_ring_tag tag)
{
    entry->user_data = socket_data(socket, tag);
    socket->waiting_for |= (uint8_t)(1U << tag);
    socket->queued_in = ring->submission;
}

static void ring_listen(struct lp_io *io, struct lp_socket *socket)
{
    struct io_uring_sqe *entry = lp_ring_entry(lp_ring_of(io));
    io_uring_prep_multishot_accept(entry, socket->fd, NULL, NULL, SOCK_CLOEXEC);
    label(lp_ring_of(io), entry, socket, LP_TAG_ACCEPT);
}

static void ring_connect(struct lp_io *io, struct lp_socket *socket,
                         const struct lp_address *address)
{
    struct io_uring_sqe *entry = lp_ring_entry(lp_ring_of(io));
    io_uring_prep_connect(entry, socket->fd, &address->any, address->size);
    label(lp_ring_of(io), entry, socket, LP_TAG_CONNECT);
}

static void ring_adopt(struct lp_io *io, struct lp_socket *socket)
{
    struct io_uring_sqe *entry = lp_ring_entry(lp_ring_of(io));
    io_uring_prep_recv_multishot(entry, socket->fd, NULL, 0, 0);
    entry->flags |= IOSQE_BUFFER_SELECT;
    entry->buf_group = BUFFER_GROUP;
    label(lp_ring_of(io), entry, socket, LP_TAG_RECEIVE);
}

static void ring_send(struct lp_io *io, struct lp_socket *socket, const char *data, size_t size,
                      bool tell_sent)
{
    struct io_uring_sqe *entry = lp_ring_entry(lp_ring_of(io));
    io_uring_prep_send(entry, socket->fd, data, size, MSG_NOSIGNAL | MSG_WAITALL);
    /* A completion that nobody wants would end the next wait at once. */
    if (!tell_sent)
        entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    socket->tell_sent = tell_sent;
    socket->unsent_size = size;
    label(lp_ring_of(io), entry, socket, LP_TAG_SEND);
}

static void ring_hang_up(struct lp_io *io, struct lp_socket *socket)
{
    struct lp_ring *ring = lp_ring_of(io);
    /* Entries name the descriptor by number, which the next socket will get. */
    if (socket->queued_in == ring->submission)
        lp_ring_submit(ring);
    for (enum lp_ring_tag tag = LP_TAG_ACCEPT; tag <= LP_TAG_SEND; tag++) {
        if (socket->waiting_for & 1U << tag) {
            struct io_uring_sqe *entry = lp_ring_entry(ring);
            io_uring_prep_cancel64(entry, socket_data(socket, tag), 0);
            entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
            entry->user_data = LP_TAG_CANCEL;
        }
    }
    close(socket->fd);
    socket->fd = -1;
    socket->waiting_for = 0;
    socket->generation++;
}

static void lend_buffer(struct lp_ring *ring, uint16_t id)
{
    io_uring_buf_ring_add(ring->buffer_ring, ring->receive_buffers + (size_t)id * RECEIVE_BYTES,
                          RECEIVE_BYTES, id, RECEIVE_BUFFERS - 1, 0);
    io_uring_buf_ring_advance(ring->buffer_ring, 1);
}

static void finish_receive(struct lp_ring *ring, struct lp_socket *socket,
                           const struct io_uring_cqe *done, uint64_t now_ns)
{
    uint16_t generation = socket->generation;
    if (done->res > 0) {
        size_t id = done->flags >> IORING_CQE_BUFFER_SHIFT;
        socket->events->received(socket, ring->receive_buffers + id * RECEIVE_BYTES,
                                 (size_t)done->res, now_ns);
    } else if (done->res != -ENOBUFS) {
        socket->events->ended(socket, -done->res, now_ns);
        return;
    }
    if (!(done->flags & IORING_CQE_F_MORE) && socket->generation == generation)
        ring_adopt(&ring->io, socket);
}

static void finish_socket(struct lp_ring *ring, struct lp_socket *socket, enum lp_ring_tag tag,
                          const struct io_uring_cqe *done, uint64_t now_ns)
{
    if (!(done->flags & IORING_CQE_F_MORE))
        socket->waiting_for &= (uint8_t) ~(1U << tag);
    if (tag == LP_TAG_RECEIVE) {
        finish_receive(ring, socket, done, now_ns);
    } else if (tag == LP_TAG_ACCEPT) {
        if (done->res >= 0 && !(done->flags & IORING_CQE_F_MORE))
            ring_listen(&ring->io, socket);
        socket->events->accepted(socket, done->res);
    } else if (done->res < 0) {
        socket->events->ended(socket, -done->res, now_ns);
    } else if (tag == LP_TAG_CONNECT) {
        ring_adopt(&ring->io, socket);
        socket->events->connected(socket, now_ns);
    } else if ((size_t)done->res < socket->unsent_size) {
        socket->events->ended(socket, EPIPE, now_ns); /* MSG_WAITALL stops short only on error. */
    } else if (socket->tell_sent) {
        socket->events->sent(socket);
    }
}

void lp_ring_socket_done(struct lp_ring *ring, const struct io_uring_cqe *done, uint64_t now_ns)
{
    enum lp_ring_tag tag = (enum lp_ring_tag)(done->user_data & LP_TAG_MASK);
    uintptr_t address = done->user_data & ((UINT64_C(1) << GENERATION_SHIFT) - 1) & ~LP_TAG_MASK;
    struct lp_socket *socket = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
    if (done->user_data == socket_data(socket, tag))
        finish_socket(ring, socket, tag, done, now_ns);
    else if (tag == LP_TAG_ACCEPT && done->res >= 0)
        close(done->res);
    if (done->flags & IORING_CQE_F_BUFFER)
        lend_buffer(ring, (uint16_t)(done->flags >> IORING_CQE_BUFFER_SHIFT));
}

int lp_ring_sockets_open(struct lp_ring *ring, struct lp_error *err)
{
    size_t page_bytes = (size_t)getpagesize();
    LP_AUTO(lp_freep) struct io_uring_buf_ring *list = aligned_alloc(page_bytes, page_bytes);
    if (!list)
        return lp_error_errno(err, ENOMEM, "make a buffer ring");
    memset(list, 0, page_bytes);
    struct io_uring_buf_reg registration = {
        .ring_addr = (uintptr_t)list, .ring_entries = RECEIVE_BUFFERS, .bgid = BUFFER_GROUP};
    int rc = io_uring_register_buf_ring(&ring->uring, &registration, 0);
    if (rc < 0)
        return lp_error_errno(err, -rc, "register a buffer ring");
    ring->buffer_ring = LP_TAKE(list);
    ring->receive_buffers = lp_alloc_array(RECEIVE_BUFFERS, RECEIVE_BYTES);
    for (uint16_t id = 0; id < RECEIVE_BUFFERS; id++)
        lend_buffer(ring, id);
    return 0;
}

void lp_ring_sockets_close(struct lp_ring *ring)
{
    /* Closing the ring alone would cancel later, while the kernel still holds our memory. */
    if (ring->buffer_ring) {
        struct io_uring_sync_cancel_reg all = {
            .fd = -1, .flags = IORING_ASYNC_CANCEL_ANY, .timeout = {.tv_sec = 1}};
        lp_ring_submit(ring);
        io_uring_register_sync_cancel(&ring->uring, &all);
        io_uring_unregister_buf_ring(&ring->uring, BUFFER_GROUP);
    }
    free(ring->buffer_ring);
    free(ring->receive_buffers);
}

const struct lp_socket_ops lp_ring_socket_ops = {
    .listen = ring_listen,
    .connect = ring_connect,
    .adopt = ring_adopt,
    .send = ring_send,
    .hang_up = ring_hang_up,
};
