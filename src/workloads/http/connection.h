/* A client's connection as a stream of plain bytes, with or without TLS under it. */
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

struct lp_connection_events {
    /* Connected, and past any handshake. */
    void (*opened)(struct lp_connection *connection, uint64_t now_ns);
    /* As for a socket. */
    void (*received)(struct lp_connection *connection, const char *data, size_t size,
                     uint64_t now_ns);
    /* `failure` is 0 if the peer closed in good order, LP_FAILURE_TRUNCATED if it did so without
     * ending TLS first, LP_FAILURE_TLS, or an errno. The owner must close the connection. */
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

    /* The rest is private. */
    uint32_t sending; /* The size of a send whose end is awaited. */
    const struct lp_message *message;
    uint64_t message_taken;
    uint64_t written, written_before_message;
};

/* Takes ownership of `tls`. The connection's memory must last as long as the loop. */
void lp_connection_init(struct lp_connection *connection, const struct lp_connection_events *events,
                        struct lp_io *io, struct lp_tls *tls);
/* After the loop has been closed. */
void lp_connection_done(struct lp_connection *connection);

/* Borrows `to`; `from` may be NULL. Gives 0 or a negative errno. */
int lp_connection_open(struct lp_connection *connection, const struct lp_address *to,
                       const struct lp_address *from);
/* No event follows. */
void lp_connection_close(struct lp_connection *connection);

/* Borrows the message until the next. The connection must be open, and may end before this returns.
 */
void lp_connection_send(struct lp_connection *connection, const struct lp_message *message);
/* Whether some of the last message has yet to reach the kernel. */
bool lp_connection_is_sending(const struct lp_connection *connection);
/* Whether the peer's machine has acknowledged none of the last message. */
bool lp_connection_is_unacknowledged(const struct lp_connection *connection);
/* Lets the next `size` bytes arrive as a count alone, with NULL for the data. */
void lp_connection_may_discard(struct lp_connection *connection, uint64_t size);
