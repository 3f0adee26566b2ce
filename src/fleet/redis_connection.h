/* A connection to Redis as a pipe of bytes, plain or under TLS, in which every wait has a deadline.
 * -EACCES is a certificate that is not trusted; any other failure may pass. */
#pragma once

#include <openssl/ssl.h>

#include "fleet/redis_url.h"

struct lp_redis_connection {
    const struct lp_redis_url *url;
    int fd;             /* Negative while closed. */
    bool interruptible; /* Waits end with -EINTR once lp_interrupt_signal() is set. */
    SSL_CTX *context;
    SSL *ssl;
};

/* Borrows the URL, and reads its `ca` file. */
int lp_redis_connection_init(struct lp_redis_connection *wire, const struct lp_redis_url *url,
                             struct lp_error *err);
void lp_redis_connection_done(struct lp_redis_connection *wire);

int lp_redis_connection_open(struct lp_redis_connection *wire, uint64_t deadline_ns,
                             struct lp_error *err);
void lp_redis_connection_close(struct lp_redis_connection *wire);
/* Both give how many bytes moved, at least one, or a negative errno. */
ssize_t lp_redis_connection_send(struct lp_redis_connection *wire, const char *data, size_t size,
                                 uint64_t deadline_ns, struct lp_error *err);
ssize_t lp_redis_connection_receive(struct lp_redis_connection *wire, char *data, size_t size,
                                    uint64_t deadline_ns, struct lp_error *err);
