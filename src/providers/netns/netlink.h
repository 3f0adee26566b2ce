/* Devices, addresses and routes inside namespaces of our own, by netlink. Addresses are IPv4, in
 * host order. */
#pragma once

#include <stdint.h>

#include "providers/netns/namespace.h"

/* A host's own link to the router, which is a /30 network. */
struct lp_veth {
    const char *port;    /* The router's device. The host's is eth0. */
    uint32_t port_index; /* From 1, and different for each of a router's ports. */
    uint32_t network;    /* The router has the address after it, and the host the next. */
};

static inline uint32_t lp_veth_host_address(const struct lp_veth *veth)
{
    return veth->network + 2;
}

/* Brings up the router's loopback device, with one more address. */
int lp_wiring_prepare_router(const struct lp_namespace *router, uint32_t address,
                             struct lp_error *err);
/* Joins the host to the router, as its default route, and has the router forward for it. */
int lp_wiring_connect(const struct lp_namespace *router, const struct lp_namespace *host,
                      const struct lp_veth *veth, struct lp_error *err);
