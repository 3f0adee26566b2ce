/* Finds the groups, ports and senders that lose far more than the others, at one receiver. */
#pragma once

#include "load/load.h"
#include "workloads/multicast/keys.h"

struct lp_loss {
    uint64_t expected, lost;
};

/* `losses` has the streams of each sender in turn. Appends to the packets' `lossy`. */
void lp_multicast_find_lossy(const struct lp_multicast_keys *keys, const struct lp_loss *losses,
                             uint32_t senders, struct lp_packets *packets);
