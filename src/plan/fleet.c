#include "plan/fleet.h"

#include <string.h>

#include "providers/redis_acl.h"

#define FLEET(member) LP_FIELD(struct lp_fleet, member)
#define SIDE(member) LP_FIELD(struct lp_fleet_side, member)
#define FLAVOR(member) LP_FIELD(struct lp_flavor, member)
#define STATIC .scope = LP_FLEET_SCOPE(LP_PROVIDER_STATIC)
#define CLOUD .scope = LP_FLEET_SCOPE(LP_PROVIDER_OPENSTACK)

const char *const lp_provider_names[] = {"local", "static", "netns", "openstack", NULL};
const char *const lp_topology_names[] = {"east-west", "rack-to-rack", "north-south", NULL};

/* clang-format off */
const struct lp_key lp_fleet_keys[] = {
    {"provider", FLEET(provider), .choices = lp_provider_names, .default_value = "local",
     .help = "Who makes the agents' hosts. With static, you start the agents."},
    {"agents", FLEET(agents), .default_value = "1", .min = "1", .max = "100000",
     .help = "How many agents run the jobs, each one all of them."},
    {"redis", FLEET(redis), .absent = "a private one; static needs it",
     .scope = LP_FLEET_SCOPE(LP_PROVIDER_STATIC) | LP_FLEET_SCOPE(LP_PROVIDER_LOCAL),
     .help = "The URL of the Redis that the agents connect to."},
    {"name", FLEET(name), .default_value = "default", STATIC,
     .help = "Which static fleet: the agents' --fleet."},
    {"timeout", FLEET(timeout_ns), .unit = LP_UNIT_DURATION, .default_value = "15s", .min = "500ms",
     .max = "1h", .help = "The silence after which an agent is lost, or takes itself for an orphan."},
    {"join_timeout", FLEET(join_timeout_ns), .unit = LP_UNIT_DURATION, .min = "100ms", .max = "24h",
     .absent = "set by the provider", .help = "How long the agents may take to register."},
    {"interval", FLEET(interval_ns), .unit = LP_UNIT_DURATION, .default_value = "1s", .min = "50ms",
     .max = "1h", .help = "How often each agent sends what it has measured."},
    {"topology", FLEET(topology), .choices = lp_topology_names, .default_value = "east-west", CLOUD,
     .help = "The path from a client to its server. With no http job there are no servers."},
    {"cloud", FLEET(cloud), .absent = "OS_CLOUD, or the OS_* variables", CLOUD,
     .help = "A name in clouds.yaml or, with a / in it, an openrc file, which is never run."},
    {"image", FLEET(image), CLOUD, .help = "The image that every server boots."},
    {"external_network", FLEET(external_network), .absent = "the default one, else the first", CLOUD,
     .help = "The network of the routers' gateways and the floating IPs."},
    {"role", FLEET(role), .default_value = "member", CLOUD, .help = "The role of each user that is made."},
    {"public_key", FLEET(public_key), CLOUD,
     .help = "An SSH public key file for the servers, for debugging. A run needs none."},
    {"concurrency", FLEET(concurrency), .default_value = "8", .min = "1", .max = "256", CLOUD,
     .help = "The most resources that are being made or removed at once."},
    {"retries", FLEET(retries), .default_value = "7", .max = "100", CLOUD,
     .help = "How often a call is repeated after 409, 429, 5xx or a lost connection."},
    {"ready_timeout", FLEET(ready_timeout_ns), .unit = LP_UNIT_DURATION, .default_value = "10min",
     .min = "1s", .max = "24h", CLOUD,
     .help = "How long a resource may take to become ready, or to go."},
    {"coordinator", FLEET(coordinator), .absent = "this machine's own address", CLOUD,
     .help = "The address range that the cloud sees this machine in. Redis admits it alone."},
    {"private_range", FLEET(private_range), .default_value = "10.224.0.0/12", CLOUD,
     .help = "The addresses that the run's subnets are cut from."},
    {"dns", FLEET(dns), .absent = "the cloud's own", CLOUD,
     .help = "A name server for the clients' subnet, where redis-server may have to be installed."},
    {"allow", FLEET(allow), .absent = "only their own servers", CLOUD,
     .help = "A list of address ranges that clients may send load to, for jobs that have a url."},
    {"agent_build", FLEET(agent_build), .absent = "longpole-agent, beside longpole", CLOUD,
     .help = "The static build that the servers run."},
    {"boot_retries", FLEET(boot_retries), .default_value = "2", .max = "10", CLOUD,
     .help = "How often a server that fails to boot is replaced."},
    {"keep", FLEET(keep), .default_value = "false", CLOUD,
     .help = "Leave everything standing after the run, until longpole cleanup."},
    {"redis_flavor", FLEET(redis_flavor_node), .absent = "the clients'", CLOUD,
     .help = "The flavor of the server that runs Redis."},
    {"clients", FLEET(client_map), CLOUD, .help = "Where and what the agents' servers are."},
    {"servers", FLEET(server_map), CLOUD, .help = "Where and what the HTTP servers are."},
    {0},
};

const struct lp_key lp_fleet_side_keys[] = {
    {"cloud", SIDE(cloud), .absent = "the fleet's", .help = "This side's own cloud."},
    {"project", SIDE(project), .absent = "that of the credentials",
     .help = "An existing project to work in. No project or user is then made."},
    {"username", SIDE(username), .absent = "that of the credentials",
     .help = "An existing user to work as."},
    {"password_variable", SIDE(password_variable), .absent = "the credentials' own password",
     .help = "The environment variable that holds the password."},
    {"image", SIDE(image), .absent = "the fleet's", .help = "The image that this side boots."},
    {"flavor", SIDE(flavor_node), .absent = "the smallest that fits",
     .help = "A flavor's name, or a map that gives the size of one."},
    {"zones", SIDE(zones), .holds_text = true, .absent = "anywhere",
     .help = "A list of ZONE or ZONE:HOST, which the servers go to in turn."},
    {"network", SIDE(network), .absent = "networks are made",
     .help = "An existing provider network to use."},
    {"external_network", SIDE(external_network), .absent = "the fleet's",
     .help = "The network of this side's gateways and floating IPs."},
    {"floating_ips", SIDE(floating_ips), .default_value = "false",
     .help = "Give each server of this side a floating IP. Clients then reach servers by theirs."},
    {"volume", SIDE(volume_bytes), .unit = LP_UNIT_BYTES, .min = "1GiB", .max = "64TiB",
     .scope = LP_SIDE_CLIENTS, .help = "The size of each client's Cinder volume, for disk jobs."},
    {"volume_type", SIDE(volume_type), .absent = "the cloud's default", .scope = LP_SIDE_CLIENTS,
     .help = "The volumes' type."},
    {"ephemeral", SIDE(ephemeral_bytes), .unit = LP_UNIT_BYTES, .min = "1GiB", .max = "64TiB",
     .scope = LP_SIDE_CLIENTS, .help = "In place of volume: the size of an ephemeral disk."},
    {"projects", SIDE(projects), .default_value = "1", .min = "1", .max = "10000",
     .scope = LP_SIDE_SERVERS, .help = "Projects that the servers are spread over."},
    {"routers", SIDE(routers), .default_value = "1", .min = "1", .max = "10000",
     .scope = LP_SIDE_SERVERS, .help = "Routers per project."},
    {"networks", SIDE(networks), .default_value = "1", .min = "1", .max = "10000",
     .scope = LP_SIDE_SERVERS, .help = "Networks per router."},
    {0},
};

const struct lp_key lp_flavor_keys[] = {
    {"vcpus", FLAVOR(vcpus), .default_value = "1", .min = "1", .max = "1024", .help = "Virtual CPUs."},
    {"ram", FLAVOR(ram_bytes), .unit = LP_UNIT_BYTES, .default_value = "2GiB", .min = "16MiB",
     .max = "64TiB", .help = "Memory."},
    {"disk", FLAVOR(disk_bytes), .unit = LP_UNIT_BYTES, .default_value = "0", .max = "64TiB",
     .help = "The root disk. 0 is the size of the image."},
    {"extra_specs", FLAVOR(extra_specs), .help = "A map of the flavor's extra specs."},
    {0},
};
/* clang-format on */

const struct lp_node *lp_fleet_location(const struct lp_fleet *fleet, const char *path)
{
    const struct lp_node *node = lp_node_get_path(fleet->node, path);
    return node ? node : fleet->node;
}

static bool holds_only_text(const struct lp_node *node, enum lp_node_kind kind)
{
    for (size_t i = 0; i < node->count; i++)
        if (!node->items[i]->text || !node->items[i]->text[0])
            return false;
    return node->kind == kind;
}

static int read_flavor(const struct lp_node *node, struct lp_flavor *flavor, struct lp_error *err)
{
    if (!node || node->text) {
        flavor->name = node ? node->text : NULL;
        return 0;
    }
    int rc = lp_keys_read(lp_flavor_keys, LP_SCOPE_ALL, "a flavor", node, flavor, err);
    if (rc == 0 && flavor->extra_specs && !holds_only_text(flavor->extra_specs, LP_NODE_MAP))
        return lp_node_invalid(flavor->extra_specs, err,
                               "extra_specs: expected a map of single values");
    return rc;
}

static int refuse_both(const struct lp_node *map, const char *one, const char *other,
                       struct lp_error *err)
{
    if (lp_node_text(map, one) && lp_node_text(map, other))
        return lp_node_invalid(lp_node_get(map, other), err, "give %s or %s, not both", one, other);
    return 0;
}

static int read_side(const struct lp_fleet *fleet, const struct lp_node *map, uint32_t scope,
                     struct lp_fleet_side *side, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *none = lp_node_new(LP_NODE_MAP, fleet->node->location);
    int rc =
        lp_keys_read(lp_fleet_side_keys, scope, scope == LP_SIDE_CLIENTS ? "clients" : "servers",
                     map ? map : none, side, err);
    if (rc == 0)
        rc = refuse_both(map, "volume", "ephemeral", err);
    if (rc == 0)
        rc = read_flavor(side->flavor_node, &side->flavor, err);
    if (rc < 0)
        return rc;
    if (side->zones && (!holds_only_text(side->zones, LP_NODE_LIST) || side->zones->count == 0))
        return lp_node_invalid(side->zones, err,
                               "zones: expected a list such as [rack1, \"rack2:host7\"]");
    if (!side->cloud)
        side->cloud = fleet->cloud;
    if (!side->image)
        side->image = fleet->image;
    return 0;
}

static int read_cloud(struct lp_fleet *fleet, struct lp_error *err)
{
    if (fleet->allow && !holds_only_text(fleet->allow, LP_NODE_LIST))
        return lp_node_invalid(fleet->allow, err, "allow: expected a list such as [192.0.2.0/24]");
    int rc = read_flavor(fleet->redis_flavor_node, &fleet->redis_flavor, err);
    if (rc == 0)
        rc = read_side(fleet, fleet->client_map, LP_SIDE_CLIENTS, &fleet->clients, err);
    if (rc == 0)
        rc = read_side(fleet, fleet->server_map, LP_SIDE_SERVERS, &fleet->servers, err);
    return rc;
}

static int check_static(const struct lp_fleet *fleet, struct lp_error *err)
{
    if (!fleet->redis)
        return lp_node_invalid(fleet->node, err,
                               "a static fleet needs the key \"redis\": the URL that its agents "
                               "were given");
    if (!lp_redis_is_name(fleet->name))
        return lp_node_invalid(lp_fleet_location(fleet, "name"), err,
                               "name: use up to %d letters, digits, \".\", \"_\" and \"-\"",
                               LP_AGENT_NAME_MAX);
    return 0;
}

int lp_fleet_read(const struct lp_node *map, struct lp_fleet *out, struct lp_error *err)
{
    struct lp_fleet fleet = {.node = map};
    /* Which keys apply depends on the provider, so that one is read ahead of the rest. */
    const struct lp_node *provider = lp_node_get(map, "provider");
    int rc =
        provider ? lp_key_read(lp_keys_find(lp_fleet_keys, "provider"), provider, &fleet, err) : 0;
    if (rc < 0)
        return rc;
    LP_AUTO(lp_freep) char *name = lp_format("the %s provider", lp_provider_names[fleet.provider]);
    rc = lp_keys_read(lp_fleet_keys, LP_FLEET_SCOPE(fleet.provider),
                      map->kind == LP_NODE_MAP ? name : "fleet", map, &fleet, err);
    if (rc == 0 && fleet.provider == LP_PROVIDER_STATIC)
        rc = check_static(&fleet, err);
    if (rc == 0 && fleet.provider == LP_PROVIDER_OPENSTACK)
        rc = read_cloud(&fleet, err);
    if (rc == 0)
        *out = fleet;
    return rc;
}

struct lp_node *lp_fleet_write(const struct lp_fleet *fleet)
{
    struct lp_node *map = lp_keys_write(lp_fleet_keys, LP_FLEET_SCOPE(fleet->provider), fleet);
    if (fleet->provider == LP_PROVIDER_OPENSTACK) {
        lp_node_put(map, "clients",
                    lp_keys_write(lp_fleet_side_keys, LP_SIDE_CLIENTS, &fleet->clients));
        lp_node_put(map, "servers",
                    lp_keys_write(lp_fleet_side_keys, LP_SIDE_SERVERS, &fleet->servers));
    }
    return map;
}
