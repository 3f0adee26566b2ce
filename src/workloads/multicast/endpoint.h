/* An agent's sockets for one multicast job in one step, on one interface. A sender and a receiver
 * share it, on their shard's thread. */
#pragma once

#include "engine/flow.h"
#include "workloads/multicast/keys.h"
#include "workloads/multicast/packet.h"

struct lp_endpoint {
    struct lp_flow *flow;
    const struct lp_multicast_keys *keys;
    uint64_t id, clock_id;
    uint32_t senders; /* The agents with an index below this. */

    /* The rest is private. */
    int data_fd, control_fd, epoll_fd;
    int *stream_fds; /* By stream, and then the control port's; -1 for one that is not joined. */
    struct epoll_event *events;
    char *payload;
    struct lp_arrival_clock arrivals;
};

struct lp_delivery {
    uint32_t stream;
    uint64_t arrived_ns; /* The kernel's, so it does not matter how long the packet lay unread. */
    uint32_t bytes;
    uint32_t drops; /* The socket's, by then. */
};

typedef void lp_packet_handler(void *context, const struct lp_packet *packet,
                               const struct lp_delivery *delivery);

/* `interface` is an index, or 0 to go by the routes. A mere sender joins only the control port.
 * Close it even after an error. */
int lp_endpoint_open(struct lp_endpoint *endpoint, struct lp_flow *flow, int interface,
                     bool receives, struct lp_error *err);
void lp_endpoint_close(struct lp_endpoint *endpoint);

/* Fills in who sends the packet and, unless that is set, when. Gives 0 or an errno. Never blocks.
 */
int lp_endpoint_send(struct lp_endpoint *endpoint, uint32_t stream, struct lp_packet packet);
static inline int lp_endpoint_send_control(struct lp_endpoint *endpoint, struct lp_packet packet)
{
    return lp_endpoint_send(endpoint, endpoint->keys->streams, packet);
}

struct lp_endpoint_reading {
    uint64_t until_ns; /* Nothing that arrived before this is left. */
    uint32_t count;
};
/* Hands over a bounded number of the job's packets that have come. Never blocks. */
struct lp_endpoint_reading lp_endpoint_read(struct lp_endpoint *endpoint, lp_packet_handler *handle,
                                            void *context);
/* How many packets, of anybody's, the stream's socket has had no room for. It wraps. */
uint32_t lp_endpoint_drops(const struct lp_endpoint *endpoint, uint32_t stream);
