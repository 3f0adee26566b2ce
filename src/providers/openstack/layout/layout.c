#include "providers/openstack/layout/layout.h"

#include <string.h>

#include "providers/openstack/resources/project.h"
#include "providers/openstack/resources/server.h"

#define DEFAULT_VOLUME_GIB 10
#define NETWORKS_MAX 65536

uint32_t lp_os_side_project_of_host(const struct lp_os_side *side, uint32_t host)
{
    return lp_os_deal(host, side->hosts, side->projects);
}

const char *lp_os_side_zone(const struct lp_os_side *side, uint32_t host)
{
    const struct lp_node *zones = side->plan->zones;
    return zones ? zones->items[host % zones->count]->text : NULL;
}

bool lp_os_side_is_filtered(const struct lp_os_side *side)
{
    return !json_is_false(lp_os_get(side->provider, "port_security_enabled"));
}

int lp_os_layout_blame(const struct lp_os_layout *layout, const struct lp_os_side *side,
                       const char *key, int rc, struct lp_error *err)
{
    if (rc != -EINVAL)
        return rc;
    const struct lp_node *own =
        side ? lp_node_get(lp_node_get(layout->fleet->node, side->key), key) : NULL;
    return lp_error_wrap(err, rc, "%s: %s",
                         (own ? own : lp_fleet_location(layout->fleet, key))->location, key);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static int open_side(struct lp_os_layout *layout, struct lp_os_side *side,
                     struct lp_os_tracker *ledger, struct lp_error *err)
{
    const struct lp_os_side_settings *plan = side->plan;
    const struct lp_os_side_settings *first = layout->clients.plan;
    side->source = (struct lp_os_source){.cloud = plan->cloud,
                                         .project = plan->project,
                                         .username = plan->username,
                                         .password_variable = plan->password_variable};
    if (side == &layout->servers && same_text(plan->cloud, first->cloud) &&
        same_text(plan->project, first->project) && same_text(plan->username, first->username)) {
        side->cloud = layout->clients.cloud;
        return 0;
    }
    return lp_os_layout_blame(layout, side, "cloud",
                              lp_os_tracker_open(ledger, &side->source, &side->cloud, err), err);
}

static int check_plan(const struct lp_os_layout *layout, struct lp_error *err)
{
    const struct lp_os_settings *settings = layout->settings;
    const struct lp_os_side *servers = &layout->servers;
    bool has_servers = servers->hosts > 0;
    struct lp_os_range range;
    if (!settings->clients.image || (has_servers && !settings->servers.image))
        return lp_os_layout_refuse(layout, NULL, "image", err,
                                   "name the image that the servers boot, such as a "
                                   "stock Debian 12 cloud image");
    if (settings->coordinator && lp_os_range_parse(settings->coordinator, &range, err) < 0)
        return lp_os_layout_blame(layout, NULL, "coordinator", -EINVAL, err);
    if (settings->dns &&
        (lp_os_range_parse(settings->dns, &range, err) < 0 || strchr(settings->dns, '/')))
        return lp_os_layout_refuse(layout, NULL, "dns", err, "expected one IPv4 address");
    for (size_t i = 0; settings->allow && i < settings->allow->count; i++)
        if (lp_os_range_parse(settings->allow->items[i]->text, &range, err) < 0)
            return lp_os_layout_blame(layout, NULL, "allow", -EINVAL, err);
    if (!has_servers)
        return 0;
    if (settings->topology == LP_OS_TOPOLOGY_RACK_TO_RACK &&
        (!settings->clients.zones || !settings->servers.zones))
        return lp_os_layout_refuse(layout, NULL, "topology", err,
                                   "rack-to-rack needs clients.zones and servers.zones");
    const struct lp_os_side_settings *plan = servers->plan;
    uint64_t networks = (uint64_t)plan->projects * plan->routers * plan->networks;
    if (networks > NETWORKS_MAX)
        return lp_os_layout_refuse(layout, servers, "networks", err, "more than %d in all",
                                   NETWORKS_MAX);
    if (plan->network && networks > 1)
        return lp_os_layout_refuse(
            layout, servers, "network", err,
            "no projects, routers or networks are made beside a provider network");
    return 0;
}

/* The path between the sides, and from it who needs gateways and floating IPs. */
static int choose_path(struct lp_os_layout *layout, struct lp_error *err)
{
    struct lp_os_side *clients = &layout->clients;
    struct lp_os_side *servers = &layout->servers;
    clients->floating = clients->plan->floating_ips;
    if (servers->hosts == 0)
        return 0;
    bool north_south = layout->settings->topology == LP_OS_TOPOLOGY_NORTH_SOUTH;
    servers->floating = servers->plan->floating_ips ||
                        (!servers->plan->network && (north_south || clients->plan->network));
    layout->linked = !servers->floating && !servers->plan->network;
    if (!north_south && !lp_os_cloud_same(clients->cloud, servers->cloud))
        return lp_os_layout_refuse(layout, servers, "cloud", err,
                                   "two clouds need `topology: north-south`");
    /* A router can join only a network that its user may use. */
    if (layout->linked && clients->cloud != servers->cloud && !servers->cloud->is_admin &&
        (clients->role_id || strcmp(clients->cloud->project_id, servers->cloud->project_id) != 0))
        return lp_os_layout_refuse(
            layout, servers, "cloud", err,
            "the servers' routers cannot join a network of another project; use one "
            "project, an admin, or servers.floating_ips");
    return 0;
}

static int choose_projects(struct lp_os_layout *layout, struct lp_os_side *side,
                           struct lp_os_tracker *ledger, struct lp_error *err)
{
    const struct lp_os_side_settings *plan = side->plan;
    bool pinned = false;
    int rc = lp_os_layout_check_zones(side, &pinned, err);
    if (rc < 0)
        return rc;
    uint32_t projects = LP_MAX(plan->projects, 1);
    side->routers = plan->network ? 0 : projects * LP_MAX(plan->routers, 1);
    side->networks = side->routers * LP_MAX(plan->networks, 1);
    side->projects = 1;
    if (side->cloud->is_admin && !plan->project && !plan->username && !plan->network) {
        side->projects = projects;
        /* Only an admin may name a server's host. */
        rc = lp_os_role_find(side->cloud, pinned ? "admin" : layout->settings->role, &side->role_id,
                             err);
    } else if (projects > 1) {
        lp_os_tracker_warn(ledger, "one_project",
                           "the servers' %u routers are all in project \"%s\": only an admin who "
                           "names no project makes %u projects",
                           side->routers, side->cloud->project_name, projects);
    }
    return lp_os_layout_blame(layout, side, "role", rc, err);
}

static int plan_addresses(struct lp_os_layout *layout, struct lp_error *err)
{
    const struct lp_os_side *servers = &layout->servers;
    struct lp_os_range range;
    int rc = lp_os_range_parse(layout->settings->private_range, &range, err);
    if (rc == 0)
        rc = lp_os_addresses_plan(range, layout->clients.hosts, servers->routers,
                                  servers->plan->networks, layout->linked, &layout->addresses, err);
    return lp_os_layout_blame(layout, NULL, "private_range", rc, err);
}

static int read_public_key(struct lp_os_layout *layout, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    if (lp_input_read(layout->settings->public_key, 16384, &input, err) < 0)
        return lp_os_layout_blame(layout, NULL, "public_key", -EINVAL, err);
    if (strncmp(input.data, "ssh-", 4) != 0 && strncmp(input.data, "ecdsa-", 6) != 0 &&
        strncmp(input.data, "sk-", 3) != 0)
        return lp_os_layout_refuse(layout, NULL, "public_key", err, "%s is not an SSH public key",
                                   input.name);
    layout->public_key = lp_strndup(input.data, strcspn(input.data, "'\r\n"));
    return 0;
}

static int equip(struct lp_os_layout *layout, struct lp_os_side *side, struct lp_os_tracker *ledger,
                 struct lp_error *err)
{
    int rc = lp_os_image_find(side->cloud->login, side->plan->image, &side->image, err);
    if (rc == 0 && side->role_id && lp_os_is(side->image, "visibility", "private"))
        rc = lp_error_invalid(err,
                              "it is private, so a new project cannot boot it; make it public, "
                              "or name its owner as %s.project",
                              side->key);
    if (rc < 0)
        return lp_os_layout_blame(layout, side, "image", rc, err);
    rc = lp_os_layout_pick_flavors(layout, side, ledger, err);
    return rc < 0 ? rc : lp_os_layout_find_networks(layout, side, ledger, err);
}

int lp_os_layout_preflight(struct lp_os_layout *layout, const struct lp_stage *stage,
                           struct lp_os_tracker *ledger, struct lp_error *err)
{
    const struct lp_os_settings *settings = stage->settings;
    const struct lp_needs *needs = &stage->needs;
    *layout = (struct lp_os_layout){
        .fleet = stage->fleet,
        .settings = settings,
        .clients = {"client", "clients", &settings->clients, .hosts = needs->agents},
        .servers = {"server", "servers", &settings->servers,
                    .hosts = needs->servers ? needs->agents : 0},
        .ephemeral = needs->storage && settings->clients.ephemeral_bytes > 0,
    };
    if (needs->storage && !layout->ephemeral)
        layout->volume_gib = lp_os_gib(settings->clients.volume_bytes) ?: DEFAULT_VOLUME_GIB;
    struct lp_os_side *sides[] = {&layout->clients, &layout->servers};
    size_t side_count = needs->servers ? 2 : 1;

    int rc = check_plan(layout, err);
    if (rc == 0 && settings->public_key)
        rc = read_public_key(layout, err);
    for (size_t i = 0; rc == 0 && i < side_count; i++) {
        rc = open_side(layout, sides[i], ledger, err);
        if (rc == 0)
            rc = choose_projects(layout, sides[i], ledger, err);
    }
    if (rc == 0)
        rc = choose_path(layout, err);
    if (rc == 0)
        rc = plan_addresses(layout, err);
    for (size_t i = 0; rc == 0 && i < side_count; i++)
        rc = equip(layout, sides[i], ledger, err);
    return rc;
}

static void flavor_done(struct lp_os_flavor *flavor)
{
    free(flavor->id);
    free(flavor->name);
}

static void side_done(struct lp_os_side *side)
{
    free(side->role_id);
    json_decref(side->image);
    json_decref(side->provider);
    json_decref(side->external);
    flavor_done(&side->flavor);
}

void lp_os_layout_done(struct lp_os_layout *layout)
{
    side_done(&layout->clients);
    side_done(&layout->servers);
    flavor_done(&layout->redis_flavor);
    free(layout->public_key);
}
