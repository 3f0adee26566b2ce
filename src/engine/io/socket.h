/* TCP sockets on an event loop (io.h). */
#pragma once

#include "net/address.h"

struct lp_io;
struct lp_socket;

struct lp_socket_events {
    /* On a listener: a new connection, or a negative errno, which ends the listening until
     * listen() is called again. */
    void (*accepted)(struct lp_socket *socket, int fd);
    void (*connected)(struct lp_socket *socket, uint64_t now_ns);
    /* The bytes are valid during the call only. `data` may be NULL for those that the owner
     * called `unwanted`. If the socket has SO_TIMESTAMPNS on, `now_ns` is when the last of them
     * arrived, so it need not rise from one call to the next. */
    void (*received)(struct lp_socket *socket, const char *data, size_t size, uint64_t now_ns);
    /* All of a send has been written. */
    void (*sent)(struct lp_socket *socket);
    /* The peer closed (`error` is 0) or the connection failed (an errno). All that it sent
     * before has been received. The socket stays open until the owner closes it. */
    void (*ended)(struct lp_socket *socket, int error, uint64_t now_ns);
};

/* Lives in its owner's memory, which must last until the loop is closed: completions for a closed
 * connection may still arrive, and are told apart by `generation`. It may be reused at once. */
struct lp_socket {
    const struct lp_socket_events *events;
    int fd; /* -1 when closed. */
    /* The owner may set this in received(): so many of the next bytes need only be counted. */
    uint64_t unwanted;

    /* The rest is the back end's. */
    uint16_t generation;
    uint8_t waiting_for;
    bool has_deferred, is_bulky, is_listed;
    int error, send_error;
    int low_water; /* Its SO_RCVLOWAT, or 0 for the default. */
    const char *unsent;
    size_t unsent_size;
    uint64_t queued_in;
    struct lp_socket *next;
};

/* Writes what the kernel takes at once, outside the loop, and gives how much that was. No send may
 * be out. If the connection is broken it gives `size`, and ended() follows. */
size_t lp_socket_send_now(struct lp_socket *socket, const char *data, size_t size);
/* Makes ended() follow, with this error. */
void lp_socket_fail(struct lp_socket *socket, int error);

static inline bool lp_socket_has_failed(const struct lp_socket *socket)
{
    return socket->send_error != 0;
}

/* For a back end's close(): closes the descriptor and forgets the connection. */
static inline void lp_socket_close(struct lp_socket *socket)
{
    lp_closep(&socket->fd);
    socket->fd = -1;
    socket->unwanted = 0;
    socket->has_deferred = socket->is_bulky = false;
    socket->send_error = socket->low_water = 0;
    socket->generation++;
}

struct lp_socket_ops {
    /* Each takes a socket whose `fd` and `events` are set. Connected sockets receive until they
     * end. The address and the data are borrowed until the work is done; a socket has one send
     * out at a time. */
    void (*listen)(struct lp_io *io, struct lp_socket *socket);
    void (*connect)(struct lp_io *io, struct lp_socket *socket, const struct lp_address *address);
    void (*adopt)(struct lp_io *io, struct lp_socket *socket);
    void (*send)(struct lp_io *io, struct lp_socket *socket, const char *data, size_t size);
    /* Closes the descriptor. No event follows. */
    void (*close)(struct lp_io *io, struct lp_socket *socket);
};
