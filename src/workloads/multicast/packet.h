/* What a multicast job's agents send each other. All of it goes to the job's groups, so no address
 * is ever taken from a packet. Times are on the monotonic clock of whoever made the packet. */
#pragma once

#include <endian.h>
#include <stdint.h>

enum lp_packet_type {
    LP_PACKET_DATA,
    LP_PACKET_HELLO, /* To each stream before the load, to show that its group has been joined. */
    /* The rest go to the control port. */
    LP_PACKET_STATUS,
    LP_PACKET_END,   /* A status after which no data follows. */
    LP_PACKET_PROBE, /* From a receiver, which asks every sender for the time. */
    LP_PACKET_REPLY,
};

struct lp_packet {
    uint64_t id; /* Of the job in this step. Any other packet is ignored. */
    uint32_t type;
    uint32_t agent;
    uint64_t clock_id; /* The same wherever the monotonic clock is. */
    uint64_t sent_ns;
    union {
        struct {
            /* How many data packets were sent before it. One that could not be sent takes no
             * number, so a gap is never the sender's. Packet n goes to stream n modulo their count.
             */
            uint64_t sequence;
            uint64_t warmup_count; /* How many of the first are the warm-up's, so far. */
        };
        struct {               /* In a reply. */
            uint64_t asked_ns; /* The probe's sent_ns, which the asker knows it by. */
            uint64_t held_ns;  /* From the probe's arrival until sent_ns. */
        };
    };
};
_Static_assert(sizeof(struct lp_packet) == 48, "it is the least packet_size");

/* To little-endian, or back. */
static inline struct lp_packet lp_packet_swap(const struct lp_packet *packet)
{
    return (struct lp_packet){.id = htole64(packet->id),
                              .type = htole32(packet->type),
                              .agent = htole32(packet->agent),
                              .clock_id = htole64(packet->clock_id),
                              .sent_ns = htole64(packet->sent_ns),
                              .sequence = htole64(packet->sequence),
                              .warmup_count = htole64(packet->warmup_count)};
}
