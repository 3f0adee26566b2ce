/* What the kernel knows of a TCP connection. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the peer has acknowledged no more than the first `bytes` written to a connection that
 * this side opened. A close in good order acknowledges all that the peer ever got, so after one
 * this proves that it saw none of the rest. False when the kernel does not say. */
bool lp_tcp_peer_took_only(int fd, uint64_t bytes);
