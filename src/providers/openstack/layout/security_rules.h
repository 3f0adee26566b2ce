/* What the security groups let in, and from whom. Staging makes the rules, and the quotas count
 * them, from this one list. Nothing else gets in; what goes out is left to the cloud's default. */
#pragma once

#include "providers/openstack/layout/layout.h"

enum lp_os_group {
    LP_OS_GROUP_REDIS,
    LP_OS_GROUP_CLIENTS,
    LP_OS_GROUP_SERVERS, /* One in each of their projects. */
};

enum lp_os_from {
    LP_OS_FROM_RANGE,
    LP_OS_FROM_COORDINATOR,
    LP_OS_FROM_CLIENT_GATEWAY, /* The outside address of the clients' router. */
    LP_OS_FROM_EACH_SERVER,    /* A rule for the outside address of each. */
    LP_OS_FROM_PAIRED_CLIENTS, /* Likewise, of each client that, or whose server, is in the project.
                                */
};

struct lp_os_opening {
    enum lp_os_group group;
    uint16_t port; /* TCP. */
    enum lp_os_from from;
    struct lp_os_range range;
};

struct lp_os_openings {
    struct lp_os_opening items[10];
    size_t count;
};

/* The first lets the coordinator reach Redis. */
struct lp_os_openings lp_os_openings_list(const struct lp_os_layout *layout);
/* How many rules an opening is, in a project with so many of its side's hosts. */
uint32_t lp_os_opening_rules(const struct lp_os_opening *opening, const struct lp_os_layout *layout,
                             uint32_t hosts_in_project);
