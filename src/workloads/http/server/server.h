/* The HTTP target: answers every request with the same reply, on threads that share nothing. It
 * speaks HTTP/2 to a client that starts with that, and otherwise HTTP/1. */
#pragma once

#include "engine/io/io.h"
#include "net/tls.h"

struct lp_server_config {
    struct lp_address address; /* Port 0 leaves the choice to the kernel. */
    uint64_t body_bytes;
    uint64_t idle_ns; /* How long a connection may make no progress; 0 is for ever. */
    uint32_t shards;
    enum lp_backend backend;
    const struct lp_tls_context *tls; /* Borrowed; NULL for none. */
};

struct lp_server;

/* Returns once every shard is serving. */
int lp_server_start(const struct lp_server_config *config, struct lp_server **out,
                    struct lp_error *err);
const struct lp_address *lp_server_address(const struct lp_server *server);
const char *lp_server_backend(const struct lp_server *server);
/* Closes every connection and frees the server; gives the replies that it began. Accepts NULL. */
uint64_t lp_server_stop(struct lp_server *server);
