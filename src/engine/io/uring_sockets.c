/* Sockets on io_uring: multishot accepts, and multishot receives into a ring of buffers that all
 * sockets share. A socket whose messages overflow a buffer turns bulky: it receives a first piece
 * at a time, and the rest as receive.h has it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "engine/io/receive.h"
#include "engine/io/uring.h"

enum {
    BUFFERS_MAX = 1024,
    BULKY_FIRST_BYTES = 1024, /* Room for most heads. */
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
    io_uring_prep_recv(entry, socket->fd, NULL, socket->is_bulky ? BULKY_FIRST_BYTES : 0, 0);
    entry->ioprio = socket->is_bulky ? IORING_RECVSEND_POLL_FIRST : IORING_RECV_MULTISHOT;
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

static void cancel(struct lp_ring *ring, const struct lp_socket *socket, enum lp_ring_tag tag)
{
    struct io_uring_sqe *entry = lp_ring_entry(ring);
    io_uring_prep_cancel64(entry, socket_data(socket, tag), 0);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
    entry->user_data = LP_TAG_CANCEL;
}

static void ring_hang_up(struct lp_io *io, struct lp_socket *socket)
{
    struct lp_ring *ring = lp_ring_of(io);
    /* Entries name the descriptor by number, which the next socket will get. */
    if (socket->queued_in == ring->submission)
        lp_ring_submit(ring);
    for (enum lp_ring_tag tag = LP_TAG_ACCEPT; tag <= LP_TAG_SEND; tag++)
        if (socket->waiting_for & 1U << tag)
            cancel(ring, socket, tag);
    socket->waiting_for = 0;
    lp_socket_close(socket);
}

static char *buffer_at(const struct lp_ring *ring, uint32_t id)
{
    return ring->receive_buffers + (size_t)id * LP_RECEIVE_FIRST_BYTES;
}

static void lend_buffer(struct lp_ring *ring, uint16_t id)
{
    io_uring_buf_ring_add(ring->buffer_ring, buffer_at(ring, id), LP_RECEIVE_FIRST_BYTES, id,
                          ring->buffer_count - 1, 0);
    io_uring_buf_ring_advance(ring->buffer_ring, 1);
}

/* Gives what lp_receive_rest() does. */
static int take_overflow(struct lp_ring *ring, struct lp_socket *socket, bool still_receiving)
{
    bool was_bulky = socket->is_bulky;
    socket->is_bulky = true;
    if (!still_receiving)
        return lp_receive_rest(socket, ring->receive_space);
    if (!was_bulky) /* Until that takes effect, a read of our own would jump the queue. */
        cancel(ring, socket, LP_TAG_RECEIVE);
    return LP_RECEIVE_GOES_ON;
}

static void finish_receive(struct lp_ring *ring, struct lp_socket *socket,
                           const struct io_uring_cqe *done, uint64_t now_ns)
{
    uint16_t generation = socket->generation;
    bool still_receiving = done->flags & IORING_CQE_F_MORE;
    bool filled = done->res >= (socket->is_bulky ? BULKY_FIRST_BYTES : LP_RECEIVE_FIRST_BYTES);
    int end = LP_RECEIVE_GOES_ON;
    if (done->res > 0)
        lp_receive_deliver(socket, buffer_at(ring, done->flags >> IORING_CQE_BUFFER_SHIFT),
                           (size_t)done->res, now_ns);
    else if (done->res != -ENOBUFS && done->res != -ECANCELED)
        end = -done->res;
    if (filled && socket->generation == generation)
        end = take_overflow(ring, socket, still_receiving);

    if (end != LP_RECEIVE_GOES_ON)
        lp_receive_end(socket, end, lp_now_ns());
    else if (!still_receiving && socket->generation == generation)
        ring_adopt(&ring->io, socket);
}

static void finish_send(struct lp_socket *socket, int32_t result, uint64_t now_ns)
{
    if (result >= 0 && (size_t)result == socket->unsent_size) {
        if (socket->tell_sent)
            socket->events->sent(socket);
        return;
    }
    int error = result < 0 ? -result : EPIPE; /* MSG_WAITALL stops short only on an error. */
    if (!(socket->waiting_for & 1U << LP_TAG_RECEIVE) || !lp_receive_defer_error(socket, error))
        socket->events->ended(socket, error, now_ns);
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
    } else if (tag == LP_TAG_SEND) {
        finish_send(socket, done->res, now_ns);
    } else if (done->res < 0) {
        socket->events->ended(socket, -done->res, now_ns);
    } else {
        ring_adopt(&ring->io, socket);
        socket->events->connected(socket, now_ns);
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
    /* The queue's size, a power of two, follows the number of sockets. Buffers are used in turn,
     * so more than are needed would only be colder. */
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
    ring->receive_buffers = lp_alloc_array(ring->buffer_count, LP_RECEIVE_FIRST_BYTES);
    ring->receive_space = lp_alloc(LP_RECEIVE_SPACE_BYTES);
    for (uint16_t id = 0; id < ring->buffer_count; id++)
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
    free(ring->receive_space);
}

const struct lp_socket_ops lp_ring_socket_ops = {
    .listen = ring_listen,
    .connect = ring_connect,
    .adopt = ring_adopt,
    .send = ring_send,
    .close = ring_hang_up,
};
