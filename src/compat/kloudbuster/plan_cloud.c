/* Where a KloudBuster test's VMs go, and what they are. */
#include <string.h>

#include "compat/kloudbuster/plan.h"
#include "compat/kloudbuster/put.h"
#include "providers/openstack/keys.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

enum {
    DEFAULT_PROXY_TIMEOUT_S = 120,
    CONCURRENCY_MAX = 256,
};

static void put_if_given(struct lp_node *map, const char *path, const char *text,
                         const struct lp_node *from)
{
    if (text)
        lp_put_text(map, path, text, from);
}

static struct lp_node *flavor_node(const struct lp_kb_flavor *flavor, const struct lp_node *specs,
                                   const struct lp_node *from)
{
    struct lp_node *map = lp_node_new(LP_NODE_MAP, from->location);
    lp_kb_put_count(map, "vcpus", flavor->vcpus, from);
    lp_put_integer(map, "ram", flavor->ram_mib * MIB, LP_UNIT_BYTES, from);
    lp_put_integer(map, "disk", flavor->disk_gib * GIB, LP_UNIT_BYTES, from);
    if (specs)
        lp_node_put(map, "extra_specs", lp_node_copy(specs));
    return map;
}

static void put_zones(const struct lp_kb_side *side, const struct lp_node *from,
                      struct lp_node *map)
{
    if (!side->rack && !side->zone)
        return;
    struct lp_node *zones = lp_node_put(map, "zones", lp_node_new(LP_NODE_LIST, from->location));
    if (!side->rack) {
        lp_node_append(zones, lp_node_string(side->zone, from->location));
        return;
    }
    const char *zone = side->zone ? side->zone : "nova";
    for (size_t i = 0; i < side->rack->count; i++) {
        const struct lp_node *host = side->rack->items[i];
        LP_AUTO(lp_freep)
        char *text = lp_format("%.*s:%s", (int)strcspn(zone, ":"), zone, host->text);
        lp_node_append(zones, lp_node_string(text, host->location));
    }
}

static struct lp_node *add_side(const struct lp_kb_config *config, bool is_server,
                                struct lp_node *fleet)
{
    const struct lp_kb_side *side = is_server ? &config->server : &config->client;
    const struct lp_node *from = lp_kb_place(config, is_server ? "server" : "client");
    struct lp_node *map = lp_node_put(fleet, is_server ? "servers" : "clients",
                                      lp_node_new(LP_NODE_MAP, from->location));
    if (config->tenants) {
        lp_put_text(map, "project", config->tenant_name, config->tenants);
        lp_put_text(map, "username", side->username, config->tenants);
        lp_put_text(map, "password_variable",
                    is_server ? LP_KB_SERVER_PASSWORD_VARIABLE : LP_KB_CLIENT_PASSWORD_VARIABLE,
                    config->tenants);
    } else {
        lp_node_put(map, "flavor", flavor_node(&side->flavor, side->flavor.extra_specs, from));
    }
    put_zones(side, from, map);
    if (side->floating_ips)
        lp_put_flag(map, "floating_ips", true, from);
    return map;
}

static void add_servers(const struct lp_kb_config *config, struct lp_node *fleet,
                        struct lp_warnings *warnings)
{
    struct lp_node *map = add_side(config, true, fleet);
    const struct lp_node *tenants = lp_kb_place(config, "server.number_tenants");
    /* One project then has all the routers, so that the test keeps its size. */
    uint32_t folded = config->tenants ? config->projects : 1;
    if (folded > 1)
        lp_warnings_add(
            warnings, "approximated",
            "%s: number_tenants: the tenants file's one project gets the routers of all",
            tenants->location);
    lp_kb_put_count(map, "projects", config->projects / folded, tenants);
    lp_kb_put_count(map, "routers", (uint64_t)config->routers * folded,
                    lp_kb_place(config, "server.routers_per_tenant"));
    lp_kb_put_count(map, "networks", config->networks,
                    lp_kb_place(config, "server.networks_per_router"));
}

static void put_disks(const struct lp_kb_config *config, struct lp_node *clients)
{
    const struct lp_kb_storage *storage = &config->storage;
    lp_put_integer(clients, storage->ephemeral ? "ephemeral" : "volume", storage->disk_gib * GIB,
                   LP_UNIT_BYTES, lp_kb_place(config, LP_KB_STORAGE "disk_size"));
    if (!storage->ephemeral)
        put_if_given(clients, "volume_type", storage->volume_type,
                     lp_kb_place(config, LP_KB_STORAGE "volume_type"));
}

static void put_settings(const struct lp_kb_config *config, struct lp_node *fleet)
{
    put_if_given(fleet, "image", config->image_name, lp_kb_place(config, "image_name"));
    put_if_given(fleet, "public_key", config->public_key_file,
                 lp_kb_place(config, "public_key_file"));
    lp_kb_put_count(fleet, "concurrency", LP_MIN(config->concurrency, CONCURRENCY_MAX),
                    lp_kb_place(config, "vm_creation_concurrency"));
    if (!config->clean_up)
        lp_put_flag(fleet, "keep", true, lp_kb_place(config, "cleanup_resources"));
    /* The default suited an image that had Redis already; a stock one must install it. */
    if (config->proxy_timeout_s > DEFAULT_PROXY_TIMEOUT_S)
        lp_kb_put_seconds(fleet, "join_timeout", config->proxy_timeout_s,
                          lp_kb_place(config, "proxy_timeout_sec"));
    const struct lp_kb_flavor *proxy = &config->proxy_flavor;
    if (!config->tenants)
        lp_node_put(
            fleet, "redis_flavor",
            flavor_node(proxy,
                        proxy->extra_specs ? proxy->extra_specs : config->client.flavor.extra_specs,
                        lp_kb_place(config, "client.proxy_flavor")));
}

void lp_kb_plan_cloud(const struct lp_kb_config *config, const struct lp_kb_venue *venue,
                      struct lp_node *fleet, struct lp_warnings *warnings)
{
    put_settings(config, fleet);
    struct lp_node *clients = add_side(config, false, fleet);
    if (config->is_storage) {
        put_if_given(fleet, "cloud",
                     venue->testing_cloud ? venue->testing_cloud : venue->tested_cloud, fleet);
        put_disks(config, clients);
        return;
    }
    put_if_given(fleet, "cloud", venue->tested_cloud, fleet);
    put_if_given(clients, "cloud", venue->testing_cloud, fleet);
    add_servers(config, fleet, warnings);
    enum lp_os_topology topology = venue->testing_cloud ? LP_OS_TOPOLOGY_NORTH_SOUTH
                                   : config->topology   ? LP_OS_TOPOLOGY_RACK_TO_RACK
                                                        : LP_OS_TOPOLOGY_EAST_WEST;
    lp_put_text(fleet, "topology", lp_os_topology_names[topology], fleet);
}
