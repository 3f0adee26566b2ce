/* What a fleet will be made of, worked out from the plan and from what its clouds have, before
 * anything is made. The two sides are alike: projects hold routers, routers hold networks, and
 * networks hold hosts. The clients have one of each, and the Redis host is beside them.
 *
 * A plan is refused for these faults:
 *
 * - Quotas: The run does not fit, including Cinder's limits for one volume and for its type.
 * - Image: It is missing, ambiguous or not active, or it is private and the run makes projects.
 * - Flavor: It has less memory or disk than the image needs. Or it has no root disk, and the
 *   user who boots it is not an admin.
 * - Volume type: It is missing, or it is private and the run makes projects.
 * - Zones and networks: They are missing, or a network overlaps `private_range`. */
#pragma once

#include "providers/openstack/addresses.h"
#include "providers/openstack/keys.h"
#include "providers/openstack/resources.h"
#include "providers/provider.h"

#define LP_OS_REDIS_PORT 6379
#define LP_OS_REDIS_TLS_PORT 6380
#define LP_OS_HTTP_PORT 8080

struct lp_os_flavor {
    char *id; /* NULL for one that is to be made. */
    char *name;
    uint64_t vcpus, ram_mib, disk_gib, ephemeral_gib;
    const struct lp_node *extra_specs;
};

struct lp_os_side {
    const char *role; /* "client" or "server" */
    const char *key;  /* "clients" or "servers" */
    const struct lp_os_side_settings *plan;
    struct lp_os_source source;
    struct lp_os_cloud *cloud;

    uint32_t hosts;                       /* 0 for servers that no job needs. */
    uint32_t projects, routers, networks; /* In all. */
    char *role_id; /* Of the users to make; NULL to work in the login's own project. */
    bool boots_as_admin;
    json_t *image;
    struct lp_os_flavor flavor;

    json_t *provider; /* An existing network, in place of routers and networks; or NULL. */
    json_t *external; /* The network of the routers' gateways; NULL if they have none. */
    bool floating;    /* Each host has a floating IP. */
};

struct lp_os_layout {
    const struct lp_fleet *fleet;
    const struct lp_os_settings *settings;
    struct lp_os_side clients, servers;
    struct lp_os_flavor redis_flavor;
    bool shares_flavor; /* The Redis host has the clients'. */
    /* The servers' routers are on the clients' network. Else traffic goes by an outside one. */
    bool linked;
    struct lp_os_addresses addresses;
    uint64_t volume_gib;  /* For each client, or 0. */
    json_t *volume_type;  /* The one that is named, else the default; NULL if that is hidden. */
    json_t *volume_zones; /* Cinder's zones, as keys: true for each that has that type. */
    bool ephemeral;
    bool allows_scripts;
    const char *const *multicast_groups; /* CIDRs, ending with NULL; NULL if there are none. */
    char *public_key;                    /* One line, or NULL. */
};

/* Opens the clouds on the tracker and only reads from them. -EINVAL if the plan is at fault. Call
 * lp_os_layout_done() on the zeroed layout afterwards, whether or not this succeeds. */
int lp_os_layout_preflight(struct lp_os_layout *layout, const struct lp_stage *stage,
                           struct lp_tracker *tracker, struct lp_error *err);
void lp_os_layout_done(struct lp_os_layout *layout);

/* The group of item `index`, when `count` items are split evenly and in order into `groups`. */
static inline uint32_t lp_os_group_of(uint32_t index, uint32_t count, uint32_t groups)
{
    return (uint32_t)((uint64_t)index * groups / count);
}
uint32_t lp_os_side_project_of_host(const struct lp_os_side *side, uint32_t host);
/* "ZONE", "ZONE:HOST" or NULL. */
const char *lp_os_side_zone(const struct lp_os_side *side, uint32_t host);
/* The zone for a client's volume, new: its server's if Cinder has that zone, else NULL. */
char *lp_os_layout_volume_zone(const struct lp_os_layout *layout, uint32_t host);
/* Whether security groups apply: a provider network may have port security off. */
bool lp_os_side_is_filtered(const struct lp_os_side *side);

/* Writes what a layout is, in a few lines, for a dry run. */
void lp_os_layout_describe(const struct lp_os_layout *layout, FILE *out);

/* What the security groups let in, and from whom. Staging makes the rules, and the quotas count
 * them, from this one list. Nothing else gets in; what goes out is left to the cloud's default. */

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
    LP_OS_FROM_PAIRED_CLIENTS, /* Likewise of each client whose pair has a host in the project. */
};

struct lp_os_ingress {
    enum lp_os_group group;
    const char *protocol; /* As Neutron names it. */
    uint16_t port;        /* 0 for all. */
    enum lp_os_from from;
    struct lp_os_range range;
};

struct lp_os_ingress_list {
    struct lp_os_ingress items[10];
    size_t count;
};

/* The first lets the coordinator reach Redis. */
struct lp_os_ingress_list lp_os_layout_ingress(const struct lp_os_layout *layout);
/* How many rules an ingress needs, in a project with so many of its side's hosts. */
uint32_t lp_os_ingress_rule_count(const struct lp_os_ingress *ingress,
                                  const struct lp_os_layout *layout, uint32_t hosts_in_project);
