/* How far this machine's monotonic clock is from a peer's, such as Redis's. The peer read its clock
 * at some moment of a round trip, so the shortest trip gives the best estimate, and half of it
 * bounds the error. A zeroed struct knows nothing. Never reads a clock itself. */
#pragma once

#include <stdint.h>

struct lp_offset {
    uint64_t ahead_ns; /* The peer's time less ours, modulo 2^64. */
    uint64_t error_ns; /* When it was taken, */
    uint64_t taken_ns; /* by our clock. */
};

void lp_offset_learn(struct lp_offset *offset, uint64_t sent_ns, uint64_t peer_ns,
                     uint64_t answered_ns);
/* The bound grows as the clocks drift, by 100 parts in a million. */
uint64_t lp_offset_error_ns(const struct lp_offset *offset, uint64_t now_ns);
