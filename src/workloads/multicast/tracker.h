/* One sender's packets as one receiver sees them. Each is either received once or, when it can no
 * longer come in time, missing once; so both add up to what was sent. Reads no clock and does no
 * I/O, and after lp_packet_tracker_init() allocates nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LP_PACKET_MARKS = 32
};

struct lp_packet_stream {
    uint64_t next;       /* One more than its highest sequence number so far, or 0. */
    uint64_t latency_ns; /* Of its last arrival. */
    uint64_t missing;    /* Of the measured ones. */
};

/* What has been given up on. Whoever counts them takes them away. */
struct lp_missing_packets {
    uint64_t warmup, measured;
};

struct lp_packet_tracker {
    uint64_t timeout_ns;
    uint64_t sent, warmup_count; /* As far as is known. */
    uint64_t settled;            /* Those before it have been received or given up on. */
    struct lp_missing_packets missing;

    uint64_t *received; /* A ring of bits, for those from `settled` on. */
    uint64_t capacity;
    struct lp_packet_stream *streams;
    uint32_t stream_count;
    /* A ring of the times by which so many are known to have been sent. */
    struct lp_packet_mark {
        uint64_t at_ns, sent;
    } marks[LP_PACKET_MARKS];
    uint64_t marks_made, marks_used;
};

struct lp_packet_arrival {
    enum {
        LP_ARRIVAL_IN_ORDER,
        LP_ARRIVAL_REORDERED, /* After a later one of its stream, as in RFC 4737. */
        LP_ARRIVAL_DUPLICATE,
        LP_ARRIVAL_LATE, /* It is as if it had never come, as in RFC 7680. */
    } kind;
    /* For the first two kinds, unless it is its stream's first. */
    bool has_jitter;
    uint64_t jitter_ns;
};

/* `in_flight` is the most packets that can be sent within two timeouts. */
void lp_packet_tracker_init(struct lp_packet_tracker *tracker, uint32_t streams, uint64_t in_flight,
                            uint64_t timeout_ns);
void lp_packet_tracker_done(struct lp_packet_tracker *tracker);

/* Takes the sender's own counts. Call it for a data packet too, before the next. */
void lp_packet_tracker_note_sent(struct lp_packet_tracker *tracker, uint64_t sent,
                                 uint64_t warmup_count);
struct lp_packet_arrival lp_packet_tracker_receive(struct lp_packet_tracker *tracker,
                                                   uint64_t sequence, uint64_t latency_ns);
/* Gives up on what is older than the timeout. All that arrived by `read_ns` must have been handed
 * over, so that the receiver's own delay is never taken for loss. */
void lp_packet_tracker_expire(struct lp_packet_tracker *tracker, uint64_t read_ns, uint64_t now_ns);
/* Whether no packet that is known of has still to be received or given up on. */
bool lp_packet_tracker_is_settled(const struct lp_packet_tracker *tracker);
