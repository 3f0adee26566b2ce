#include "providers/openstack/layout/security_rules.h"

#define SSH_PORT 22

static void add(struct lp_os_openings *openings, enum lp_os_group group, uint16_t port,
                enum lp_os_from from, struct lp_os_range range)
{
    openings->items[openings->count++] = (struct lp_os_opening){group, port, from, range};
}

static void add_servers(struct lp_os_openings *openings, const struct lp_os_layout *layout)
{
    const struct lp_os_side *clients = &layout->clients;
    enum lp_os_from from = LP_OS_FROM_CLIENT_GATEWAY;
    if (layout->linked)
        from = LP_OS_FROM_RANGE;
    else if (clients->floating || clients->provider)
        from = LP_OS_FROM_PAIRED_CLIENTS;
    add(openings, LP_OS_GROUP_SERVERS, LP_OS_HTTP_PORT, from, layout->addresses.clients);
    if (!layout->linked) /* They fetch the agent build. */
        add(openings, LP_OS_GROUP_REDIS, LP_OS_REDIS_TLS_PORT, LP_OS_FROM_EACH_SERVER,
            (struct lp_os_range){0});
}

/* From the coordinator where it has a way in, else by way of the Redis host. */
static void add_ssh(struct lp_os_openings *openings, const struct lp_os_layout *layout,
                    enum lp_os_group group, bool reachable)
{
    add(openings, group, SSH_PORT, reachable ? LP_OS_FROM_COORDINATOR : LP_OS_FROM_RANGE,
        layout->addresses.clients);
}

struct lp_os_openings lp_os_openings_list(const struct lp_os_layout *layout)
{
    const struct lp_os_side *clients = &layout->clients;
    const struct lp_os_addresses *addresses = &layout->addresses;
    struct lp_os_openings openings = {0};
    add(&openings, LP_OS_GROUP_REDIS, LP_OS_REDIS_TLS_PORT, LP_OS_FROM_COORDINATOR,
        addresses->used);
    if (clients->provider)
        add(&openings, LP_OS_GROUP_REDIS, LP_OS_REDIS_TLS_PORT, LP_OS_FROM_PAIRED_CLIENTS,
            addresses->used);
    else
        add(&openings, LP_OS_GROUP_REDIS, LP_OS_REDIS_PORT, LP_OS_FROM_RANGE,
            layout->linked ? addresses->used : addresses->clients);
    if (layout->servers.hosts > 0)
        add_servers(&openings, layout);
    if (layout->public_key) {
        add_ssh(&openings, layout, LP_OS_GROUP_REDIS, true);
        add_ssh(&openings, layout, LP_OS_GROUP_CLIENTS, clients->floating || clients->provider);
    }
    if (layout->public_key && layout->servers.hosts > 0)
        add_ssh(&openings, layout, LP_OS_GROUP_SERVERS, !layout->linked);
    return openings;
}

uint32_t lp_os_opening_rules(const struct lp_os_opening *opening, const struct lp_os_layout *layout,
                             uint32_t hosts_in_project)
{
    if (opening->from == LP_OS_FROM_EACH_SERVER)
        return layout->servers.hosts;
    return opening->from == LP_OS_FROM_PAIRED_CLIENTS ? hosts_in_project : 1;
}
