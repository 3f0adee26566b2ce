/* A connection as a stream of plain bytes, with or without TLS under it. */
#pragma once

#include "engine/io/io.h"
#include "net/tls.h"

/* Sent as one. A large body stands apart, so that many heads can share it. */
struct lp_message {
    char *head;
    size_t head_size;
    const char *body;
    size_t body_size;
};

struct lp_connection;

/* Events come only from the loop's dispatch, never from a call that is declared here. */
struct lp_connection_events {
    /* Connected, and past any handshake. */
    void (*opened)(struct lp_connection *connection, uint64_t now_ns);
    /* As for a socket. */
    void (*received)(struct lp_connection *connection, const char *data, size_t size,
                     uint64_t now_ns);
    /* The kernel has taken the rest of a message that it did not take at once. May be NULL. */
    void (*sent)(struct lp_connection *connection);
    /* `failure` is 0 if the peer closed in good order, LP_FAILURE_TRUNCATED if it did so without
     * ending TLS first, LP_FAILURE_TLS, or an errno. The owner must close the connection, at once
     * unless `failure` is 0. */
    void (*ended)(struct lp_connection *connection, int failure, uint64_t now_ns);
};

enum lp_connection_state {
    LP_CONNECTION_CLOSED,
    LP_CONNECTION_OPENING,
    LP_CONNECTION_OPEN,
};

struct lp_connection {
    struct lp_socket socket;
    const struct lp_connection_events *events;
    struct lp_io *io;
    struct lp_tls *tls; /* Owned; NULL for none. */
    enum lp_connection_state state;
    uint64_t connected_ns; /* When TCP's handshake ended. */

    /* The rest is private. */
    bool is_accepted, is_corked;
    uint32_t sending;        /* The size of a send whose end is awaited. */
    struct lp_slice left[2]; /* Of the message's head and body. */
    uint64_t written, written_before_message;
};

/* Takes ownership of `tls`. The connection's memory must last as long as the loop. */
void lp_connection_init(struct lp_connection *connection, const struct lp_connection_events *events,
                        struct lp_io *io, struct lp_tls *tls);
/* After the loop has been closed. */
void lp_connection_done(struct lp_connection *connection);

/* Borrows `to`; `from` may be NULL. Gives 0 or a negative errno. Such a connection writes at once,
 * so that a request leaves when it is dated. */
int lp_connection_open(struct lp_connection *connection, const struct lp_address *to,
                       const struct lp_address *from);
/* Takes ownership of a server's end. It leaves writing to the loop, which is cheaper, so every
 * message ends with sent(). Without TLS it is open on return, with no event. */
void lp_connection_adopt(struct lp_connection *connection, int fd);
/* No event follows. */
void lp_connection_close(struct lp_connection *connection);

/* Borrows the message's bytes while lp_connection_is_sending(). The connection must be open. */
void lp_connection_send(struct lp_connection *connection, const struct lp_message *message);
/* Between these two, a message is made ready but not written. The loop must not dispatch meanwhile.
 */
static inline void lp_connection_cork(struct lp_connection *connection)
{
    connection->is_corked = true;
}
void lp_connection_uncork(struct lp_connection *connection);
/* Whether some of the last message has yet to reach the kernel. */
bool lp_connection_is_sending(const struct lp_connection *connection);
/* Whether the peer's machine has acknowledged none of the last message. */
bool lp_connection_is_unacknowledged(const struct lp_connection *connection);

/* Lets the next `size` bytes arrive as a count alone, with NULL for the data. */
static inline void lp_connection_may_discard(struct lp_connection *connection, uint64_t size)
{
    if (!connection->tls)
        connection->socket.unwanted = size;
}
