/* What a fleet will be made of, settled from the plan and from what its clouds have, before
 * anything is made. The two sides are alike: projects hold routers, routers hold networks, and
 * networks hold hosts. The clients have one of each, and the Redis host is beside them. */
#pragma once

#include "providers/openstack/keys.h"
#include "providers/openstack/layout/addresses.h"
#include "providers/openstack/resource_tracker.h"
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
    json_t *image;
    struct lp_os_flavor flavor;

    json_t *provider; /* An existing network, in place of routers and networks; or NULL. */
    struct lp_os_range provider_range;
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
    uint64_t volume_gib; /* For each client, or 0. */
    bool ephemeral;
    char *public_key; /* One line, or NULL. */
};

/* Opens the clouds on the ledger and only reads from them. -EINVAL if the plan is at fault. Call
 * lp_os_layout_done() on the zeroed layout afterwards, whether or not this succeeds. */
int lp_os_layout_preflight(struct lp_os_layout *layout, const struct lp_stage *stage,
                           struct lp_os_tracker *ledger, struct lp_error *err);
void lp_os_layout_done(struct lp_os_layout *layout);

/* Which of `groups` thing number `index` of `count` is in, when they are dealt out in runs. */
static inline uint32_t lp_os_deal(uint32_t index, uint32_t count, uint32_t groups)
{
    return (uint32_t)((uint64_t)index * groups / count);
}
uint32_t lp_os_side_project_of_host(const struct lp_os_side *side, uint32_t host);
/* "ZONE", "ZONE:HOST" or NULL. */
const char *lp_os_side_zone(const struct lp_os_side *side, uint32_t host);
/* Whether security groups apply: a provider network may have port security off. */
bool lp_os_side_is_filtered(const struct lp_os_side *side);

/* flavors.c: picks the side's flavor, and for the clients also the Redis host's. */
int lp_os_layout_pick_flavors(struct lp_os_layout *layout, struct lp_os_side *side,
                              struct lp_os_tracker *ledger, struct lp_error *err);
/* outside.c: finds the side's provider network, or the external one of its routers. */
int lp_os_layout_find_networks(struct lp_os_layout *layout, struct lp_os_side *side,
                               struct lp_os_tracker *ledger, struct lp_error *err);
/* placement.c: checks the side's zones and hosts. Gives whether any host is named. */
int lp_os_layout_check_zones(const struct lp_os_side *side, bool *out_pinned, struct lp_error *err);
/* Makes bad input of an -EINVAL about the side's `key`, which the fleet may have given instead. */
int lp_os_layout_blame(const struct lp_os_layout *layout, const struct lp_os_side *side,
                       const char *key, int rc, struct lp_error *err);
#define lp_os_layout_refuse(layout, side, key, err, ...)                                           \
    lp_os_layout_blame((layout), (side), (key), lp_error_invalid((err), __VA_ARGS__), (err))
