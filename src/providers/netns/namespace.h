/* A network namespace with no name and no mount. It lasts while a descriptor or a process holds
 * it, so none can outlive a run, and the process that makes it never leaves its own.
 *
 * Neighbour entries are permanent, so that a large fleet cannot overflow the shared ARP table. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct lp_namespace {
    int user_fd;    /* The user namespace that gives the right to it; -1 if none was needed. */
    int net_fd;     /* For setns(). */
    int netlink_fd; /* A routing socket inside it: all that is sent there acts there alone. */
};

#define LP_NAMESPACE_NONE ((struct lp_namespace){-1, -1, -1})

/* Without the privilege, the first is made inside a new user namespace, in which this user stays
 * who they are. Later ones name it as their `sibling`, and share that. */
int lp_namespace_open(const struct lp_namespace *sibling, struct lp_namespace *out,
                      struct lp_error *err);
void lp_namespace_close(struct lp_namespace *space);

/* Devices, addresses and routes inside namespaces of our own, by netlink. Addresses are IPv4, in
 * host order. */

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
int lp_netlink_prepare_router(const struct lp_namespace *router, uint32_t address,
                              struct lp_error *err);
/* Joins the host to the router, as its default route, and has the router forward for it. */
int lp_netlink_connect(const struct lp_namespace *router, const struct lp_namespace *host,
                       const struct lp_veth *veth, struct lp_error *err);

#define LP_BRIDGED_DEVICE "eth1"

/* Adds a bridge to the router, which has no address on it. */
int lp_netlink_add_bridge(const struct lp_namespace *router, struct lp_error *err);
/* Gives the host a second device, on that bridge, with an address in a /16. */
int lp_netlink_connect_to_bridge(const struct lp_namespace *router, const struct lp_namespace *host,
                                 const char *port_name, uint32_t address, struct lp_error *err);
