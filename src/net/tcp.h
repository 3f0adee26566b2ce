/* TCP outside an event loop: waits that have a deadline, and what the kernel knows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "net/address.h"

/* Waits for poll()'s `events`. Gives 0, -ETIME at the deadline, or another negative errno. If it is
 * `interruptible`, it gives -EINTR soon after lp_interrupt_signal() is set, on any thread. */
int lp_tcp_wait(int fd, short events, uint64_t deadline_ns, bool interruptible);
/* Gives a connected, non-blocking socket, or a negative errno as lp_tcp_wait() does. */
int lp_tcp_connect(const struct lp_address *address, uint64_t deadline_ns, bool interruptible);

/* Whether the peer has acknowledged no more than the first `bytes` written to a connection that
 * this side opened. A close in good order acknowledges all that the peer ever got, so after one
 * this proves that it saw none of the rest. False when the kernel does not say. */
bool lp_tcp_peer_took_only(int fd, uint64_t bytes);
