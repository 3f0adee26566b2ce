/* The IPv4 addresses of a run's own networks. They are cut from one range by arithmetic, so that a
 * guest can work out its routes from a few numbers, however many routers there are:
 *
 *     the clients' subnet: its gateway, a link to each servers' router, then the hosts
 *     a block for each servers' router, which holds the subnets of its networks */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct lp_os_range {
    uint32_t first;
    uint64_t size; /* A power of two. */
};

struct lp_os_address {
    char text[20];
};

struct lp_os_addresses {
    struct lp_os_range used; /* Covers all the rest. */
    struct lp_os_range clients;
    struct lp_os_range first_block;
    uint64_t subnet_size;
    uint32_t links, networks_per_router;
};

/* "10.0.0.0/8", or one address. */
int lp_os_range_parse(const char *text, struct lp_os_range *out, struct lp_error *err);
struct lp_os_address lp_os_range_text(struct lp_os_range range);
struct lp_os_address lp_os_address_text(uint32_t address);
bool lp_os_range_overlaps(struct lp_os_range a, struct lp_os_range b);

/* `routers` is 0 where the servers have none; `linked` gives each a port on the clients' subnet. */
int lp_os_addresses_plan(struct lp_os_range range, uint32_t hosts, uint32_t routers,
                         uint32_t networks_per_router, bool linked, struct lp_os_addresses *out,
                         struct lp_error *err);
uint32_t lp_os_addresses_link(const struct lp_os_addresses *addresses, uint32_t router);
/* Networks are numbered through all the routers. */
struct lp_os_range lp_os_addresses_subnet(const struct lp_os_addresses *addresses,
                                          uint32_t network);
