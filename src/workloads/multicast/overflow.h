/* Which of one sender's missing packets a receiver's own sockets had no room for. The kernel counts
 * a socket's drops, whoever sent them, and tells the count with each packet. So a drop explains
 * only a gap in its own stream that spans it, and only one sender's. Does no I/O. */
#pragma once

#include <stdint.h>

struct lp_overflow_stream {
    uint64_t from;       /* The sequence number from which gaps are still to be explained. */
    uint32_t drops_seen; /* The socket's drops that came before that packet, or explain a gap. */
    uint64_t overflowed;
};

struct lp_overflows {
    struct lp_overflow_stream *streams;
    uint32_t stream_count;
    uint32_t *drops_used; /* By stream, and shared by all senders. Borrowed. */
    uint64_t uncounted;   /* Whoever counts them takes them away. */
};

/* How many of the packets before number `end` go to this stream. */
static inline uint64_t lp_stream_packets_before(uint32_t stream, uint32_t streams, uint64_t end)
{
    return (end + streams - 1 - stream) / streams;
}

void lp_overflows_init(struct lp_overflows *overflows, uint32_t streams, uint32_t *drops_used);
void lp_overflows_done(struct lp_overflows *overflows);

/* `drops` is the socket's count when this packet was queued. */
void lp_overflows_note_arrival(struct lp_overflows *overflows, uint64_t sequence, uint32_t drops);
/* For the stream's packets before `end` that no later one has followed. `drops` is of now. */
void lp_overflows_note_silence(struct lp_overflows *overflows, uint32_t stream, uint64_t end,
                               uint32_t drops);
/* How many of `drops` may be of packets that are not yet known to be missing. */
uint32_t lp_overflows_unexplained(const struct lp_overflows *overflows, uint32_t stream,
                                  uint32_t drops);
