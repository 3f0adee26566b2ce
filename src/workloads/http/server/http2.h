/* The target's side of one HTTP/2 connection, over memory. nghttp2 does all of the protocol. A gRPC
 * call is answered with one message, whose field 1 holds the body. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct lp_server_http2;

/* The body is `piece` over and over, to `body_bytes`. Borrows the piece, and the count to which
 * each reply that begins is added. */
struct lp_server_http2 *lp_server_http2_new(struct lp_slice piece, uint64_t body_bytes,
                                            uint64_t *answered);
/* Accepts NULL. */
void lp_server_http2_free(struct lp_server_http2 *server);
/* False if the connection must be closed. */
bool lp_server_http2_receive(struct lp_server_http2 *server, struct lp_slice input);
/* The next bytes to send, which last until the next call. There may be none. */
struct lp_slice lp_server_http2_output(struct lp_server_http2 *server);
/* Whether there is nothing more to read or to send. */
bool lp_server_http2_has_ended(const struct lp_server_http2 *server);
