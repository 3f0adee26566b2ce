/* What the two halves of the io_uring back end share: uring.c has the ring and files,
 * uring_sockets.c the sockets. */
#pragma once

#include <liburing.h>

#include "engine/io/io.h"

/* A completion's user_data: a pointer, with what it was for in the low bits and, for a socket,
 * the generation in the high ones. */
enum lp_ring_tag {
    LP_TAG_FILE,
    LP_TAG_WAKE,
    LP_TAG_CANCEL,
    LP_TAG_ACCEPT,
    LP_TAG_CONNECT,
    LP_TAG_RECEIVE,
    LP_TAG_SEND,
};
#define LP_TAG_MASK UINT64_C(7)

struct lp_ring {
    struct lp_io io;
    struct io_uring uring;
    int wake_fd;
    int error;           /* From a submission outside wait(). */
    uint64_t submission; /* Counts them, to tell whether a socket has entries not yet submitted. */
    uint32_t ready;      /* Completions that the last wait found. */
    uint32_t file_slots, files_added;
    struct io_uring_buf_ring *buffer_ring;
    uint16_t buffer_count;
    char *receive_buffers, *receive_space;
};

static inline struct lp_ring *lp_ring_of(struct lp_io *io)
{
    return LP_CONTAINER(io, struct lp_ring, io);
}

void lp_ring_submit(struct lp_ring *ring);
/* Never NULL: a full queue is submitted first. */
struct io_uring_sqe *lp_ring_entry(struct lp_ring *ring);

int lp_ring_sockets_open(struct lp_ring *ring, struct lp_error *err);
/* Cancels all socket work and frees its memory. */
void lp_ring_sockets_close(struct lp_ring *ring);
void lp_ring_socket_done(struct lp_ring *ring, const struct io_uring_cqe *done, uint64_t now_ns);

extern const struct lp_socket_ops lp_ring_socket_ops;
