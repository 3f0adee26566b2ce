/* The receiving side of a multicast job. It gives each packet that another agent sent one outcome
 * in the flow's `receive` row; an agent that is alone receives its own. */
#pragma once

#include "workloads/multicast/endpoint.h"

/* How long it waits to hear every stream of every sender. Switches take time to see a join. */
#define LP_RECEIVER_READY_NS (5 * LP_S)

struct lp_receiver;

/* Never NULL. */
struct lp_receiver *lp_receiver_new(struct lp_endpoint *endpoint);
void lp_receiver_free(struct lp_receiver *receiver);

void lp_receiver_handle(struct lp_receiver *receiver, const struct lp_packet *packet,
                        const struct lp_delivery *delivery);
/* Whether it has heard every stream, and knows each sender's clock. */
bool lp_receiver_is_ready(const struct lp_receiver *receiver);
/* After a reading: counts what is lost, and probes clocks. Gives false once every packet has its
 * outcome, or the flow has been aborted because that can never be. */
bool lp_receiver_poll(struct lp_receiver *receiver, uint64_t read_ns, uint64_t now_ns);
/* Completes the `receive` row, to which the flow's counters have just been added. */
void lp_receiver_collect(const struct lp_receiver *receiver, struct lp_row *row);
