/* A connection to Redis as a pipe of bytes, plain or under TLS, in which every wait has a deadline.
 * -EACCES is a certificate that is not trusted; any other failure may pass. */
#pragma once

#include <openssl/ssl.h>

#include "fleet/redis_url.h"

struct lp_wire {
    const struct lp_redis_url *url;
    int fd;             /* Negative while closed. */
    bool interruptible; /* Waits end with -EINTR once lp_interrupt_signal() is set. */
    SSL_CTX *context;
    SSL *ssl;
};

/* Borrows the URL, and reads its `ca` file. */
int lp_wire_init(struct lp_wire *wire, const struct lp_redis_url *url, struct lp_error *err);
void lp_wire_done(struct lp_wire *wire);

int lp_wire_open(struct lp_wire *wire, uint64_t deadline_ns, struct lp_error *err);
void lp_wire_close(struct lp_wire *wire);
/* Both give how many bytes moved, at least one, or a negative errno. */
ssize_t lp_wire_send(struct lp_wire *wire, const char *data, size_t size, uint64_t deadline_ns,
                     struct lp_error *err);
ssize_t lp_wire_receive(struct lp_wire *wire, char *data, size_t size, uint64_t deadline_ns,
                        struct lp_error *err);
