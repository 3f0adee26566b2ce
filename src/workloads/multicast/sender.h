/* The sending side of a multicast job. Besides the data it says how much it has sent, so that
 * receivers know of packets that were lost at the very end. It starts zeroed but for its endpoint.
 */
#pragma once

#include "workloads/multicast/endpoint.h"

struct lp_sender {
    struct lp_endpoint *endpoint;
    uint64_t sent, warmup_count;
    uint64_t opened_ns, ended_ns;
    uint64_t next_hello_ns, next_status_ns;
    uint32_t next_hello; /* Its stream. */
};

/* Sends a data packet, and ends the request. */
void lp_sender_send(struct lp_sender *sender, struct lp_request *request);
void lp_sender_answer_probe(struct lp_sender *sender, const struct lp_packet *probe,
                            uint64_t arrived_ns);
/* Sends what control packets are due. Gives false once it has nothing more to say. */
bool lp_sender_poll(struct lp_sender *sender, uint64_t now_ns);
