/* How both back ends take in a long message. Its start is read into a small buffer; from that the
 * owner can tell how much of the rest it has no use for, which the kernel then drops uncopied,
 * and in one call once it has all come. */
#pragma once

#include "engine/io/io.h"

enum {
    LP_RECEIVE_FIRST_BYTES = 4096,
    LP_RECEIVE_SPACE_BYTES = 128 * 1024
};

/* Tells the owner of bytes that have come. */
static inline void lp_receive_deliver(struct lp_socket *socket, const char *data, size_t size,
                                      uint64_t now_ns)
{
    socket->unwanted = 0;
    socket->events->received(socket, data, size, now_ns);
}

/* Reads without waiting and delivers what it gets. It gives LP_RECEIVE_GOES_ON, even if the owner
 * closed the socket meanwhile, or else how the stream ended: 0 or an errno, yet to be told.
 * `space` holds LP_RECEIVE_SPACE_BYTES. */
#define LP_RECEIVE_GOES_ON (-1)
int lp_receive_all(struct lp_io *io, struct lp_socket *socket, char *space);

/* A send that finds the connection broken must not end it before the receive does: the peer may
 * have answered first. Notes the error and gives true if it is of that kind. */
bool lp_receive_defer_error(struct lp_socket *socket, int error);
/* Tells the owner of the end, with the error that was noted if the receive had none. */
void lp_receive_end(struct lp_socket *socket, int error, uint64_t now_ns);
