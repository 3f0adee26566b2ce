#include "providers/openstack/keys.h"

#define FIELD(member) LP_FIELD(struct lp_os_settings, member)
#define SIDE(member) LP_FIELD(struct lp_os_side_settings, member)
#define FLAVOR(member) LP_FIELD(struct lp_os_flavor_settings, member)

/* The scopes of side_keys. */
enum {
    CLIENTS = 1 << 0,
    SERVERS = 1 << 1,
};

const char *const lp_os_topology_names[] = {"east-west", "rack-to-rack", "north-south", NULL};

/* clang-format off */
static const struct lp_key keys[] = {
    {"topology", FIELD(topology), .choices = lp_os_topology_names, .default_value = "east-west",
     .help = "The path from a client to its server. With no http job there are no servers."},
    {"cloud", FIELD(cloud), .absent = "OS_CLOUD, or the OS_* variables",
     .help = "A name in clouds.yaml or, with a / in it, an openrc file, which is never run."},
    {"region", FIELD(region), .absent = "OS_REGION_NAME, or the cloud's first",
     .help = "The region of the cloud to work in."},
    {"image", FIELD(image), .help = "The image that every server boots."},
    {"external_network", FIELD(external_network), .absent = "the default one, else the first",
     .help = "The network of the routers' gateways and the floating IPs."},
    {"role", FIELD(role), .default_value = "member", .help = "The role of each user that is made."},
    {"public_key", FIELD(public_key),
     .help = "An SSH public key file for the servers, for debugging. A run needs none."},
    {"concurrency", FIELD(concurrency), .default_value = "8", .min = "1", .max = "256",
     .help = "The most resources that are being made or removed at once."},
    {"retries", FIELD(retries), .default_value = "7", .max = "100",
     .help = "How often a call is repeated after 409, 429, 5xx or a lost connection."},
    {"ready_timeout", FIELD(ready_timeout_ns), .unit = LP_UNIT_DURATION, .default_value = "10min",
     .min = "1s", .max = "24h",
     .help = "How long a resource may take to become ready, or to go."},
    {"coordinator", FIELD(coordinator), .absent = "this machine's own address",
     .help = "The address range that the cloud sees this machine in. Redis admits it alone."},
    {"private_range", FIELD(private_range), .default_value = "10.224.0.0/12",
     .help = "The addresses that the run's subnets are cut from."},
    {"dns", FIELD(dns), .absent = "the cloud's own",
     .help = "A name server for the clients' subnet, where redis-server may have to be installed."},
    {"allow", FIELD(allow), .absent = "their own servers, and the hosts of the jobs' URLs",
     .help = "A list of further address ranges that clients may send load to."},
    {"agent_build", FIELD(agent_build), .absent = "longpole-agent, beside longpole",
     .help = "The static build that the servers run."},
    {"boot_retries", FIELD(boot_retries), .default_value = "2", .max = "10",
     .help = "How often a server that fails to boot is replaced."},
    {"keep", FIELD(keep), .default_value = "false",
     .help = "Leave everything standing after the run, until longpole cleanup."},
    {"redis_flavor", FIELD(redis_flavor_node), .absent = "the clients', without the ephemeral disk",
     .help = "The flavor of the server that runs Redis."},
    {"clients", FIELD(client_map), .help = "Where and what the agents' servers are."},
    {"servers", FIELD(server_map), .help = "Where and what the HTTP servers are."},
    {0},
};

static const struct lp_key side_keys[] = {
    {"cloud", SIDE(cloud), .absent = "the fleet's", .help = "This side's own cloud."},
    {"region", SIDE(region), .absent = "the fleet's", .help = "This side's own region."},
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
     .scope = CLIENTS, .help = "The size of each client's Cinder volume, for disk jobs."},
    {"volume_type", SIDE(volume_type), .absent = "the cloud's default", .scope = CLIENTS,
     .help = "The volumes' type."},
    {"ephemeral", SIDE(ephemeral_bytes), .unit = LP_UNIT_BYTES, .min = "1GiB", .max = "64TiB",
     .scope = CLIENTS, .help = "In place of volume: the size of an ephemeral disk."},
    {"projects", SIDE(projects), .default_value = "1", .min = "1", .max = "10000",
     .scope = SERVERS, .help = "Projects that the servers are spread over."},
    {"routers", SIDE(routers), .default_value = "1", .min = "1", .max = "10000",
     .scope = SERVERS, .help = "Routers per project."},
    {"networks", SIDE(networks), .default_value = "1", .min = "1", .max = "10000",
     .scope = SERVERS, .help = "Networks per router."},
    {0},
};

static const struct lp_key flavor_keys[] = {
    {"vcpus", FLAVOR(vcpus), .default_value = "1", .min = "1", .max = "1024", .help = "Virtual CPUs."},
    {"ram", FLAVOR(ram_bytes), .unit = LP_UNIT_BYTES, .default_value = "2GiB", .min = "16MiB",
     .max = "64TiB", .help = "Memory."},
    {"disk", FLAVOR(disk_bytes), .unit = LP_UNIT_BYTES, .default_value = "0", .max = "64TiB",
     .help = "The root disk. 0 is the size of the image."},
    {"extra_specs", FLAVOR(extra_specs), .help = "A map of the flavor's extra specs."},
    {0},
};
/* clang-format on */

static bool holds_only_text(const struct lp_node *node, enum lp_node_kind kind)
{
    for (size_t i = 0; i < node->count; i++)
        if (!node->items[i]->text || !node->items[i]->text[0])
            return false;
    return node->kind == kind;
}

static int read_flavor(const struct lp_node *node, struct lp_os_flavor_settings *flavor,
                       struct lp_error *err)
{
    if (!node || node->text) {
        flavor->name = node ? node->text : NULL;
        return 0;
    }
    int rc = lp_keys_read(flavor_keys, LP_SCOPE_ALL, "a flavor", node, flavor, err);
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

static int read_side(const struct lp_os_settings *settings, const struct lp_node *map,
                     uint32_t scope, struct lp_os_side_settings *side, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *none = lp_node_new(LP_NODE_MAP, "fleet");
    int rc = lp_keys_read(side_keys, scope, scope == CLIENTS ? "clients" : "servers",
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
        side->cloud = settings->cloud;
    if (!side->region)
        side->region = settings->region;
    if (!side->image)
        side->image = settings->image;
    return 0;
}

static int finish(const struct lp_fleet *fleet, void *data, struct lp_error *err)
{
    (void)fleet;
    struct lp_os_settings *settings = data;
    if (settings->allow && !holds_only_text(settings->allow, LP_NODE_LIST))
        return lp_node_invalid(settings->allow, err,
                               "allow: expected a list such as [192.0.2.0/24]");
    int rc = read_flavor(settings->redis_flavor_node, &settings->redis_flavor, err);
    if (rc == 0)
        rc = read_side(settings, settings->client_map, CLIENTS, &settings->clients, err);
    if (rc == 0)
        rc = read_side(settings, settings->server_map, SERVERS, &settings->servers, err);
    return rc;
}

static void write_sides(const void *data, struct lp_node *map)
{
    const struct lp_os_settings *settings = data;
    lp_node_put(map, "clients", lp_keys_write(side_keys, CLIENTS, &settings->clients));
    lp_node_put(map, "servers", lp_keys_write(side_keys, SERVERS, &settings->servers));
}

static const struct lp_fleet_section sections[] = {
    {"OpenStack: `clients` and `servers`", side_keys, "side",
     .held_by = {{"openstack", "clients"}, {"openstack", "servers"}}},
    {"OpenStack: a `flavor` to create", flavor_keys, "flavor",
     .held_by = {{"openstack", "redis_flavor"}, {"side", "flavor"}}, .may_be_text = true},
    {0},
};

const struct lp_fleet_schema lp_os_schema = {
    .keys = keys,
    .settings_size = sizeof(struct lp_os_settings),
    .finish = finish,
    .write = write_sides,
    .sections = sections,
};
