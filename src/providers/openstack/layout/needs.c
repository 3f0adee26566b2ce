#include "providers/openstack/layout/needs.h"

#include "providers/openstack/layout/security_rules.h"

/* Neutron gives each group two that let everything out. */
#define RULES_OF_A_NEW_GROUP 2

/* The first host that lp_os_deal() puts in the project. */
static uint32_t first_host(const struct lp_os_side *side, uint32_t project)
{
    return (uint32_t)(((uint64_t)project * side->hosts + side->projects - 1) / side->projects);
}

static void add_hosts(int64_t *of, const struct lp_os_flavor *flavor, uint32_t count, bool floating)
{
    of[LP_OS_QUOTA_SERVERS] += count;
    of[LP_OS_QUOTA_VCPUS] += (int64_t)(count * flavor->vcpus);
    of[LP_OS_QUOTA_RAM] += (int64_t)(count * flavor->ram_mib);
    of[LP_OS_QUOTA_PORTS] += count;
    of[LP_OS_QUOTA_FLOATING_IPS] += floating ? count : 0;
}

static void add_groups(int64_t *of, const struct lp_os_layout *layout, bool is_clients,
                       uint32_t hosts)
{
    int64_t groups = is_clients ? 2 : 1;
    of[LP_OS_QUOTA_GROUPS] += groups;
    of[LP_OS_QUOTA_RULES] += groups * RULES_OF_A_NEW_GROUP;
    struct lp_os_openings openings = lp_os_openings_list(layout);
    for (size_t i = 0; i < openings.count; i++)
        if ((openings.items[i].group != LP_OS_GROUP_SERVERS) == is_clients)
            of[LP_OS_QUOTA_RULES] += lp_os_opening_rules(&openings.items[i], layout, hosts);
}

void lp_os_needs_add(struct lp_os_needs *needs, const struct lp_os_layout *layout,
                     const struct lp_os_side *side, uint32_t project)
{
    int64_t *of = needs->of;
    bool is_clients = side == &layout->clients;
    uint32_t hosts = first_host(side, project + 1) - first_host(side, project);
    int64_t routers = side->routers / side->projects;
    int64_t networks = side->networks / side->projects;
    add_hosts(of, &side->flavor, hosts, side->floating);
    of[LP_OS_QUOTA_ROUTERS] += routers;
    of[LP_OS_QUOTA_NETWORKS] += networks;
    of[LP_OS_QUOTA_SUBNETS] += networks;
    /* A network has its router's port and, on most clouds, one for DHCP. */
    of[LP_OS_QUOTA_PORTS] += 2 * networks + (!is_clients && layout->linked ? routers : 0);
    if (lp_os_side_is_filtered(side))
        add_groups(of, layout, is_clients, hosts);
    if (!is_clients)
        return;
    add_hosts(of, layout->shares_flavor ? &side->flavor : &layout->redis_flavor, 1,
              !side->provider);
    of[LP_OS_QUOTA_VOLUMES] += layout->volume_gib > 0 ? hosts : 0;
    of[LP_OS_QUOTA_VOLUME_GIB] += (int64_t)(hosts * layout->volume_gib);
}
