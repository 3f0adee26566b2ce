#include "providers/openstack/layout.h"

#include <inttypes.h>
#include <string.h>

#include "base/suggest.h"
#include "providers/openstack/images.h"
#include "providers/openstack/networks.h"
#include "report/words.h"

#define DEFAULT_RAM_MIB 1024
/* Enough for any stock image whose size Glance does not give. */
#define DEFAULT_DISK_GIB 10
#define DEFAULT_VOLUME_GIB 10
#define NETWORKS_MAX 65536
#define SSH_PORT 22

/* Puts the place of the side's `key`, or else of the fleet's, before the message of an -EINVAL. */
static int locate_error(const struct lp_os_layout *layout, const struct lp_os_side *side,
                        const char *key, int rc, struct lp_error *err)
{
    if (rc != -EINVAL)
        return rc;
    const struct lp_node *own =
        side ? lp_node_get(lp_node_get(layout->fleet->node, side->key), key) : NULL;
    return lp_error_wrap(err, rc, "%s: %s",
                         (own ? own : lp_fleet_location(layout->fleet, key))->location, key);
}

#define REFUSE(layout, side, key, err, ...)                                                        \
    locate_error((layout), (side), (key), lp_error_invalid((err), __VA_ARGS__), (err))

/* Zones and hosts. */

static const json_t *find_zone(const json_t *zones, const char *name, struct lp_error *err)
{
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < json_array_size(zones); i++) {
        const json_t *zone = json_array_get(zones, i);
        if (!json_is_true(lp_json_at(zone, "zoneState.available")) ||
            !lp_json_text_at(zone, "zoneName"))
            continue;
        if (lp_json_has_text(zone, "zoneName", name))
            return zone;
        lp_suggest_offer(&suggestion, lp_json_text_at(zone, "zoneName"));
    }
    lp_error_write(err, 0, "no zone \"%s\" is available; the nearest is \"%s\"", name,
                   suggestion.nearest ?: "none");
    return NULL;
}

static int check_host(const json_t *zone, const char *name, struct lp_error *err)
{
    json_t *hosts = lp_json_at(zone, "hosts");
    if (json_object_get(hosts, name))
        return 0;
    struct lp_suggestion suggestion = {.typed = name};
    for (void *at = json_object_iter(hosts); at; at = json_object_iter_next(hosts, at))
        lp_suggest_offer(&suggestion, json_object_iter_key(at));
    return lp_error_invalid(err, "zone \"%s\" has no host \"%s\"; the nearest is \"%s\"",
                            lp_json_text_at(zone, "zoneName"), name, suggestion.nearest ?: "none");
}

/* ZONE, ZONE:HOST, or Nova's ZONE:HOST:NODE and ZONE::NODE, whose node is left for it to check. */
static int check_place(const struct lp_os_side *side, const json_t *zones, const char *location,
                       struct lp_error *err)
{
    size_t length = strcspn(location, ":");
    LP_AUTO(lp_freep) char *name = lp_strndup(location, length);
    const json_t *zone = find_zone(zones, name, err);
    if (!zone || !location[length])
        return zone ? 0 : -EINVAL;
    if (!side->cloud->is_admin)
        return lp_error_invalid(err, "only an admin may name a host, as \"%s\" does", location);
    LP_AUTO(lp_freep)
    char *host = lp_strndup(location + length + 1, strcspn(location + length + 1, ":"));
    return *host ? check_host(zone, host, err) : 0;
}

/* Checks the side's zones and hosts. Gives whether any host is named. */
static int check_zones(const struct lp_os_side *side, bool *out_pinned, struct lp_error *err)
{
    const struct lp_node *places = side->plan->zones;
    if (!places)
        return 0;
    json_auto_t *zones = NULL;
    int rc = lp_os_list(side->cloud->login, LP_OS_COMPUTE, "availabilityZoneInfo", &zones, err,
                        "/os-availability-zone%s", side->cloud->is_admin ? "/detail" : "");
    for (size_t i = 0; rc == 0 && i < places->count; i++) {
        *out_pinned |= strchr(places->items[i]->text, ':') != NULL;
        if (check_place(side, zones, places->items[i]->text, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: zones", places->items[i]->location);
    }
    return rc;
}

/* Flavors. */

static uint64_t number(const json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value > 0 ? (uint64_t)value : 0;
}

static struct lp_os_flavor size_of(const json_t *flavor)
{
    return (struct lp_os_flavor){.vcpus = number(flavor, "vcpus"),
                                 .ram_mib = number(flavor, "ram"),
                                 .disk_gib = number(flavor, "disk"),
                                 .ephemeral_gib = number(flavor, "OS-FLV-EXT-DATA:ephemeral")};
}

static uint64_t least_disk_gib(const json_t *image)
{
    uint64_t size_bytes = LP_MAX(number(image, "virtual_size"), number(image, "size"));
    return LP_MAX(lp_os_gib(size_bytes), number(image, "min_disk"));
}

/* Nova lets only an admin boot an image with a disk of 0, so the image's own size is asked for. */
static struct lp_os_flavor least_size(const struct lp_os_flavor_settings *asked,
                                      const json_t *image, uint64_t ephemeral_gib)
{
    uint64_t ram_mib = asked->ram_bytes >> 20 ?: DEFAULT_RAM_MIB;
    uint64_t disk_gib = lp_os_gib(asked->disk_bytes);
    if (disk_gib == 0 && number(image, "virtual_size") == 0)
        disk_gib = DEFAULT_DISK_GIB;
    return (struct lp_os_flavor){
        .vcpus = LP_MAX(asked->vcpus, 1),
        .ram_mib = LP_MAX(ram_mib, number(image, "min_ram")),
        .disk_gib = LP_MAX(disk_gib, least_disk_gib(image)),
        .ephemeral_gib = ephemeral_gib,
        .extra_specs = asked->extra_specs,
    };
}

static bool is_smaller(struct lp_os_flavor a, struct lp_os_flavor b)
{
    if (a.vcpus != b.vcpus)
        return a.vcpus < b.vcpus;
    if (a.ram_mib != b.ram_mib)
        return a.ram_mib < b.ram_mib;
    return a.disk_gib + a.ephemeral_gib < b.disk_gib + b.ephemeral_gib;
}

static bool is_usable(const struct lp_os_side *side, const json_t *flavor)
{
    return lp_os_id(flavor) && !json_is_true(json_object_get(flavor, "OS-FLV-DISABLED:disabled")) &&
           !(side->role_id && json_is_false(json_object_get(flavor, "os-flavor-access:is_public")));
}

static const json_t *smallest_fit(const struct lp_os_side *side, const json_t *flavors,
                                  struct lp_os_flavor least)
{
    const json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(flavors); i++) {
        const json_t *flavor = json_array_get(flavors, i);
        struct lp_os_flavor size = size_of(flavor);
        if (is_usable(side, flavor) && size.vcpus >= least.vcpus && size.ram_mib >= least.ram_mib &&
            size.disk_gib >= least.disk_gib && size.ephemeral_gib >= least.ephemeral_gib &&
            (!best || is_smaller(size, size_of(best))))
            best = flavor;
    }
    return best;
}

/* What Nova would refuse, but only once the networks had been made. */
static int check_boots(const struct lp_os_side *side, const char *name, struct lp_os_flavor size,
                       struct lp_error *err)
{
    if (size.ram_mib < number(side->image, "min_ram"))
        return lp_error_invalid(err, "\"%s\" has %" PRIu64 " MiB, and the image needs %" PRIu64,
                                name, size.ram_mib, number(side->image, "min_ram"));
    if (size.disk_gib == 0 && !side->boots_as_admin)
        return lp_error_invalid(
            err, "\"%s\" has no root disk, so it is only for booting from a volume", name);
    if (size.disk_gib > 0 && size.disk_gib < least_disk_gib(side->image))
        return lp_error_invalid(
            err, "\"%s\" has a disk of %" PRIu64 " GiB, and the image needs %" PRIu64, name,
            size.disk_gib, least_disk_gib(side->image));
    return 0;
}

static int find_named(const struct lp_os_side *side, const json_t *flavors, const char *name,
                      uint64_t ephemeral_gib, const json_t **out, struct lp_error *err)
{
    int rc = lp_os_flavor_find(flavors, name, out, err);
    if (rc == 0 && !is_usable(side, *out))
        return lp_error_invalid(
            err, "\"%s\" is disabled, or private and so closed to a new project", name);
    if (rc == 0 && size_of(*out).ephemeral_gib < ephemeral_gib)
        return lp_error_invalid(err, "\"%s\" has no ephemeral disk of %" PRIu64 " GiB", name,
                                ephemeral_gib);
    return rc < 0 ? rc : check_boots(side, name, size_of(*out), err);
}

static struct lp_os_flavor existing(const json_t *flavor)
{
    struct lp_os_flavor size = size_of(flavor);
    size.id = lp_strdup(lp_os_id(flavor));
    size.name = lp_strdup(lp_json_text_at(flavor, "name") ?: size.id);
    return size;
}

static int pick(const struct lp_os_side *side, const json_t *flavors,
                const struct lp_os_flavor_settings *asked, uint64_t ephemeral_gib,
                struct lp_os_flavor *out, struct lp_error *err)
{
    struct lp_os_flavor least = least_size(asked, side->image, ephemeral_gib);
    bool is_admin = side->cloud->is_admin;
    const json_t *found = NULL;
    if (asked->name && find_named(side, flavors, asked->name, ephemeral_gib, &found, err) < 0)
        return -EINVAL;
    if (!asked->name && !(is_admin && asked->vcpus > 0))
        found = smallest_fit(side, flavors, least);
    if (!found && !is_admin)
        return lp_error_invalid(err,
                                "none has %" PRIu64 " vCPUs, %" PRIu64 " MiB, a disk of %" PRIu64
                                " GiB and an ephemeral one of %" PRIu64
                                " GiB, and only an admin can make one",
                                least.vcpus, least.ram_mib, least.disk_gib, least.ephemeral_gib);
    *out = found ? existing(found) : least;
    return 0;
}

/* The Redis host has no use for the clients' ephemeral disk, which may be most of a hypervisor's.
 * Gives whether there is a flavor like theirs with less of one. */
static bool pick_without_ephemeral(const struct lp_os_side *side, const json_t *flavors,
                                   struct lp_os_flavor *out)
{
    const struct lp_os_flavor *theirs = &side->flavor;
    if (!theirs->id) {
        *out = *theirs;
        out->ephemeral_gib = 0;
        return true;
    }
    struct lp_os_flavor least = least_size(&side->plan->flavor, side->image, 0);
    if (side->plan->flavor.name) {
        least.vcpus = theirs->vcpus;
        least.ram_mib = theirs->ram_mib;
    }
    const json_t *found = smallest_fit(side, flavors, least);
    struct lp_os_flavor size = size_of(found);
    if (!found || size.vcpus > theirs->vcpus || size.ram_mib > theirs->ram_mib ||
        size.ephemeral_gib >= theirs->ephemeral_gib)
        return false;
    *out = existing(found);
    return true;
}

/* Picks the side's flavor, and for the clients also the Redis host's. */
static int pick_flavors(struct lp_os_layout *layout, struct lp_os_side *side,
                        struct lp_tracker *tracker, struct lp_error *err)
{
    bool is_clients = side == &layout->clients;
    uint64_t ephemeral_gib =
        is_clients && layout->ephemeral ? lp_os_gib(side->plan->ephemeral_bytes) : 0;
    json_auto_t *flavors = NULL;
    int rc = lp_os_flavors_list(side->cloud->login, &flavors, err);
    if (rc == 0)
        rc = pick(side, flavors, &side->plan->flavor, ephemeral_gib, &side->flavor, err);
    if (rc == 0 && side->plan->flavor.extra_specs && side->flavor.id)
        lp_tracker_warn(tracker, "extra_specs_ignored",
                        "only an admin can make a flavor, so the %s have \"%s\" and not the "
                        "extra_specs asked for",
                        side->key, side->flavor.name);
    if (rc < 0 || !is_clients)
        return locate_error(layout, side, "flavor", rc, err);
    if (layout->settings->redis_flavor_node)
        rc = pick(side, flavors, &layout->settings->redis_flavor, 0, &layout->redis_flavor, err);
    else
        layout->shares_flavor =
            !layout->ephemeral || !pick_without_ephemeral(side, flavors, &layout->redis_flavor);
    return locate_error(layout, NULL, "redis_flavor", rc, err);
}

/* Volumes. */

/* A cloud may hide these from its users, or lack Cinder, which the check of quotas reports. */
static bool is_hidden(int rc)
{
    return rc == -EACCES || rc == -ENOENT || rc == -ENODEV;
}

static int find_volume_type(struct lp_os_layout *layout, struct lp_error *err)
{
    const struct lp_os_side *side = &layout->clients;
    const char *name = side->plan->volume_type;
    json_auto_t *reply = NULL;
    int rc = name ? lp_os_list(side->cloud->login, LP_OS_BLOCK_STORAGE, "volume_types", &reply, err,
                               "/types?is_public=None")
                  : lp_os_send(side->cloud->login, LP_OS_BLOCK_STORAGE, "GET", NULL, &reply, err,
                               "/types/default");
    /* A project may have a default of its own, so the admin's says nothing of a new one's. */
    if (!name && !side->role_id)
        layout->volume_type = json_incref(lp_json_at(reply, "volume_type"));
    if (rc < 0 || !name)
        return is_hidden(rc) ? 0 : rc;
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < json_array_size(reply); i++) {
        json_t *type = json_array_get(reply, i);
        if (lp_json_text_at(type, "name"))
            lp_suggest_offer(&suggestion, lp_json_text_at(type, "name"));
        if (!lp_json_has_text(type, "name", name) && !lp_json_has_text(type, "id", name))
            continue;
        if (!side->boots_as_admin && side->role_id && json_is_false(lp_json_at(type, "is_public")))
            return lp_error_invalid(err, "\"%s\" is private and so closed to a new project", name);
        layout->volume_type = json_incref(type);
        return 0;
    }
    return lp_error_invalid(err, "the cloud has no volume type \"%s\"; the nearest is \"%s\"", name,
                            suggestion.nearest ?: "none");
}

static bool type_is_in_zone(const json_t *type, const char *zone)
{
    LP_AUTO(lp_freep)
    char *zones = lp_strdup(lp_json_text_at(type, "extra_specs.RESKEY:availability_zones"));
    if (!zones)
        return true;
    char *rest = NULL;
    for (char *each = strtok_r(zones, ", ", &rest); each; each = strtok_r(NULL, ", ", &rest))
        if (strcmp(each, zone) == 0)
            return true;
    return false;
}

static int plan_volumes(struct lp_os_layout *layout, struct lp_error *err)
{
    int rc = find_volume_type(layout, err);
    if (rc < 0)
        return locate_error(layout, &layout->clients, "volume_type", rc, err);
    json_auto_t *zones = NULL;
    rc = lp_os_list(layout->clients.cloud->login, LP_OS_BLOCK_STORAGE, "availabilityZoneInfo",
                    &zones, err, "/os-availability-zone");
    layout->volume_zones = json_object();
    for (size_t i = 0; i < json_array_size(zones); i++) {
        const json_t *zone = json_array_get(zones, i);
        const char *name = lp_json_text_at(zone, "zoneName");
        if (name && json_is_true(lp_json_at(zone, "zoneState.available")))
            lp_json_put(layout->volume_zones, name,
                        json_boolean(type_is_in_zone(layout->volume_type, name)));
    }
    return is_hidden(rc) ? 0 : rc;
}

char *lp_os_layout_volume_zone(const struct lp_os_layout *layout, uint32_t host)
{
    const char *place = lp_os_side_zone(&layout->clients, host);
    LP_AUTO(lp_freep) char *zone = place ? lp_strndup(place, strcspn(place, ":")) : NULL;
    return zone && json_is_true(json_object_get(layout->volume_zones, zone)) ? LP_TAKE(zone) : NULL;
}

/* The cloud's own networks: a provider network, or an external one. */

/* The ranges of a network's IPv4 subnets that this user can see: checks them against the run's own,
 * and gives one that covers them all. */
static int read_ranges(const struct lp_os_layout *layout, const struct lp_os_side *side,
                       const json_t *network, struct lp_os_range *out, struct lp_error *err)
{
    json_auto_t *subnets = NULL;
    int rc = lp_os_list(side->cloud->login, LP_OS_NETWORKING, "subnets", &subnets, err,
                        "/subnets?network_id=%s", lp_os_id(network));
    *out = (struct lp_os_range){0};
    for (size_t i = 0; i < json_array_size(subnets); i++) {
        struct lp_os_range range;
        if (lp_os_range_parse(lp_json_text_at(json_array_get(subnets, i), "cidr") ?: "", &range,
                              err) < 0)
            continue;
        if (layout->clients.networks + layout->servers.networks > 0 &&
            lp_os_range_overlaps(range, layout->addresses.used))
            return REFUSE(layout, NULL, "private_range", err, "%s overlaps %s of network \"%s\"",
                          lp_os_range_text(layout->addresses.used).text,
                          lp_os_range_text(range).text, lp_json_text_at(network, "name") ?: "");
        if (out->size == 0)
            *out = range;
        while (out->size < range.size || !lp_os_range_overlaps(*out, range))
            *out =
                (struct lp_os_range){(uint32_t)(out->first & ~(2 * out->size - 1)), 2 * out->size};
    }
    return rc;
}

static int find_provider(struct lp_os_layout *layout, struct lp_os_side *side,
                         struct lp_tracker *tracker, struct lp_error *err)
{
    if (side->plan->floating_ips)
        return REFUSE(layout, side, "floating_ips", err, "a provider network needs none");
    int rc =
        lp_os_network_find(side->cloud->login, side->plan->network, false, &side->provider, err);
    if (rc < 0)
        return locate_error(layout, side, "network", rc, err);
    struct lp_os_range range;
    rc = read_ranges(layout, side, side->provider, &range, err);
    if (rc == 0 && range.size == 0)
        return REFUSE(layout, side, "network", err,
                      "it has no IPv4 subnet that this user can see; it may not be shared");
    if (!lp_os_side_is_filtered(side))
        lp_tracker_warn(tracker, "no_port_security",
                        "network \"%s\" has port security off, so no security group guards the %s",
                        side->plan->network, side->key);
    return rc;
}

/* Finds the side's provider network, or the external one of its routers. */
static int find_networks(struct lp_os_layout *layout, struct lp_os_side *side,
                         struct lp_tracker *tracker, struct lp_error *err)
{
    if (side->plan->network)
        return find_provider(layout, side, tracker, err);
    if (side == &layout->servers && layout->linked)
        return 0;
    const char *name = side->plan->external_network ?: layout->settings->external_network;
    int rc = lp_os_network_find(side->cloud->login, name, true, &side->external, err);
    struct lp_os_range range;
    return rc < 0 ? locate_error(layout, side, "external_network", rc, err)
                  : read_ranges(layout, side, side->external, &range, err);
}

/* The preflight. */

uint32_t lp_os_side_project_of_host(const struct lp_os_side *side, uint32_t host)
{
    return lp_os_group_of(host, side->hosts, side->projects);
}

const char *lp_os_side_zone(const struct lp_os_side *side, uint32_t host)
{
    const struct lp_node *zones = side->plan->zones;
    return zones ? zones->items[host % zones->count]->text : NULL;
}

bool lp_os_side_is_filtered(const struct lp_os_side *side)
{
    return !json_is_false(lp_json_at(side->provider, "port_security_enabled"));
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static int open_side(struct lp_os_layout *layout, struct lp_os_side *side,
                     struct lp_tracker *tracker, struct lp_error *err)
{
    const struct lp_os_side_settings *plan = side->plan;
    const struct lp_os_side_settings *first = layout->clients.plan;
    side->source = (struct lp_os_source){.cloud = plan->cloud,
                                         .region = plan->region,
                                         .project = plan->project,
                                         .username = plan->username,
                                         .password_variable = plan->password_variable};
    if (side == &layout->servers && same_text(plan->cloud, first->cloud) &&
        same_text(plan->region, first->region) && same_text(plan->project, first->project) &&
        same_text(plan->username, first->username)) {
        side->cloud = layout->clients.cloud;
        return 0;
    }
    return locate_error(layout, side, "cloud",
                        lp_os_tracker_open(tracker, &side->source, &side->cloud, err), err);
}

static int check_plan(const struct lp_os_layout *layout, struct lp_error *err)
{
    const struct lp_os_settings *settings = layout->settings;
    const struct lp_os_side *servers = &layout->servers;
    bool has_servers = servers->hosts > 0;
    struct lp_os_range range;
    if (!settings->clients.image || (has_servers && !settings->servers.image))
        return REFUSE(layout, NULL, "image", err,
                      "name the image that the servers boot, such as a "
                      "stock Debian 12 cloud image");
    if (settings->coordinator && lp_os_range_parse(settings->coordinator, &range, err) < 0)
        return locate_error(layout, NULL, "coordinator", -EINVAL, err);
    if (settings->dns &&
        (lp_os_range_parse(settings->dns, &range, err) < 0 || strchr(settings->dns, '/')))
        return REFUSE(layout, NULL, "dns", err, "expected one IPv4 address");
    for (size_t i = 0; settings->allow && i < settings->allow->count; i++)
        if (lp_os_range_parse(settings->allow->items[i]->text, &range, err) < 0)
            return locate_error(layout, NULL, "allow", -EINVAL, err);
    if (!has_servers)
        return 0;
    if (settings->topology == LP_OS_TOPOLOGY_RACK_TO_RACK &&
        (!settings->clients.zones || !settings->servers.zones))
        return REFUSE(layout, NULL, "topology", err,
                      "rack-to-rack needs clients.zones and servers.zones");
    const struct lp_os_side_settings *plan = servers->plan;
    uint64_t networks = (uint64_t)plan->projects * plan->routers * plan->networks;
    if (networks > NETWORKS_MAX)
        return REFUSE(layout, servers, "networks", err, "more than %d in all", NETWORKS_MAX);
    if (plan->network && networks > 1)
        return REFUSE(layout, servers, "network", err,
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
        return REFUSE(layout, servers, "cloud", err,
                      "two clouds or regions need `topology: north-south`");
    /* A router can join only a network that its user may use. */
    if (layout->linked && clients->cloud != servers->cloud && !servers->cloud->is_admin &&
        (clients->role_id || strcmp(clients->cloud->project_id, servers->cloud->project_id) != 0))
        return REFUSE(layout, servers, "cloud", err,
                      "the servers' routers cannot join a network of another project; use one "
                      "project, an admin, or servers.floating_ips");
    return 0;
}

static int choose_projects(struct lp_os_layout *layout, struct lp_os_side *side,
                           struct lp_tracker *tracker, struct lp_error *err)
{
    const struct lp_os_side_settings *plan = side->plan;
    bool pinned = false;
    int rc = check_zones(side, &pinned, err);
    if (rc < 0)
        return rc;
    uint32_t projects = LP_MAX(plan->projects, 1);
    side->routers = plan->network ? 0 : projects * LP_MAX(plan->routers, 1);
    side->networks = side->routers * LP_MAX(plan->networks, 1);
    side->projects = 1;
    side->boots_as_admin = side->cloud->is_admin;
    if (side->cloud->is_admin && !plan->project && !plan->username && !plan->network) {
        side->projects = projects;
        /* Only an admin may name a server's host. */
        const char *role = pinned ? "admin" : layout->settings->role;
        side->boots_as_admin = strcmp(role, "admin") == 0;
        rc = lp_os_role_find(side->cloud, role, &side->role_id, err);
    } else if (projects > 1) {
        lp_tracker_warn(tracker, "one_project",
                        "the servers' %u routers are all in project \"%s\": only an admin who "
                        "names no project makes %u projects",
                        side->routers, side->cloud->project_name, projects);
    }
    return locate_error(layout, side, "role", rc, err);
}

static int plan_addresses(struct lp_os_layout *layout, struct lp_error *err)
{
    const struct lp_os_side *servers = &layout->servers;
    struct lp_os_range range;
    int rc = lp_os_range_parse(layout->settings->private_range, &range, err);
    if (rc == 0)
        rc = lp_os_addresses_plan(range, layout->clients.hosts, servers->routers,
                                  servers->plan->networks, layout->linked, &layout->addresses, err);
    return locate_error(layout, NULL, "private_range", rc, err);
}

static int read_public_key(struct lp_os_layout *layout, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    if (lp_input_read(layout->settings->public_key, 16384, &input, err) < 0)
        return locate_error(layout, NULL, "public_key", -EINVAL, err);
    if (strncmp(input.data, "ssh-", 4) != 0 && strncmp(input.data, "ecdsa-", 6) != 0 &&
        strncmp(input.data, "sk-", 3) != 0)
        return REFUSE(layout, NULL, "public_key", err, "%s is not an SSH public key", input.name);
    layout->public_key = lp_strndup(input.data, strcspn(input.data, "'\r\n"));
    return 0;
}

static int find_resources(struct lp_os_layout *layout, struct lp_os_side *side,
                          struct lp_tracker *tracker, struct lp_error *err)
{
    int rc = lp_os_image_find(side->cloud->login, side->plan->image, &side->image, err);
    if (rc == 0 && side->role_id && lp_json_has_text(side->image, "visibility", "private"))
        rc = lp_error_invalid(err,
                              "it is private, so a new project cannot boot it; make it shared, "
                              "or name its owner as %s.project",
                              side->key);
    if (rc < 0)
        return locate_error(layout, side, "image", rc, err);
    rc = pick_flavors(layout, side, tracker, err);
    return rc < 0 ? rc : find_networks(layout, side, tracker, err);
}

int lp_os_layout_preflight(struct lp_os_layout *layout, const struct lp_stage *stage,
                           struct lp_tracker *tracker, struct lp_error *err)
{
    const struct lp_os_settings *settings = stage->settings;
    const struct lp_needs *needs = &stage->needs;
    *layout = (struct lp_os_layout){
        .fleet = stage->fleet,
        .settings = settings,
        .clients = {"client", "clients", &settings->clients, .hosts = needs->agents},
        .servers = {"server", "servers", &settings->servers,
                    .hosts = needs->servers ? needs->agents : 0},
        .allows_scripts = needs->scripts,
        .multicast_groups = lp_needs_multicast(needs) ? needs->groups : NULL,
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
        rc = open_side(layout, sides[i], tracker, err);
        if (rc == 0)
            rc = choose_projects(layout, sides[i], tracker, err);
    }
    if (rc == 0)
        rc = choose_path(layout, err);
    if (rc == 0)
        rc = plan_addresses(layout, err);
    for (size_t i = 0; rc == 0 && i < side_count; i++)
        rc = find_resources(layout, sides[i], tracker, err);
    if (rc == 0 && layout->volume_gib > 0)
        rc = plan_volumes(layout, err);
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
    json_decref(layout->volume_type);
    json_decref(layout->volume_zones);
    free(layout->public_key);
}

/* Security group rules. */

static void admit(struct lp_os_ingress_list *list, enum lp_os_group group, uint16_t port,
                  enum lp_os_from from, struct lp_os_range range)
{
    list->items[list->count++] = (struct lp_os_ingress){group, "tcp", port, from, range};
}

/* A network that snoops drops a membership whose host cannot hear the querier. */
static void admit_multicast(struct lp_os_ingress_list *list, const struct lp_os_layout *layout)
{
    const struct lp_os_range anywhere = {.size = UINT64_C(1) << 32};
    enum lp_os_from from = layout->clients.provider ? LP_OS_FROM_PAIRED_CLIENTS : LP_OS_FROM_RANGE;
    list->items[list->count++] =
        (struct lp_os_ingress){LP_OS_GROUP_CLIENTS, "udp", 0, from, layout->addresses.clients};
    list->items[list->count++] =
        (struct lp_os_ingress){LP_OS_GROUP_CLIENTS, "igmp", 0, LP_OS_FROM_RANGE, anywhere};
}

static void admit_to_servers(struct lp_os_ingress_list *list, const struct lp_os_layout *layout)
{
    const struct lp_os_side *clients = &layout->clients;
    enum lp_os_from from = LP_OS_FROM_CLIENT_GATEWAY;
    if (layout->linked)
        from = LP_OS_FROM_RANGE;
    else if (clients->floating || clients->provider)
        from = LP_OS_FROM_PAIRED_CLIENTS;
    admit(list, LP_OS_GROUP_SERVERS, LP_OS_HTTP_PORT, from, layout->addresses.clients);
    if (!layout->linked) /* They fetch the agent build. */
        admit(list, LP_OS_GROUP_REDIS, LP_OS_REDIS_TLS_PORT, LP_OS_FROM_EACH_SERVER,
              (struct lp_os_range){0});
}

/* From the coordinator where it has a way in, else by way of the Redis host. */
static void admit_ssh(struct lp_os_ingress_list *list, const struct lp_os_layout *layout,
                      enum lp_os_group group, bool reachable)
{
    admit(list, group, SSH_PORT, reachable ? LP_OS_FROM_COORDINATOR : LP_OS_FROM_RANGE,
          layout->addresses.clients);
}

struct lp_os_ingress_list lp_os_layout_ingress(const struct lp_os_layout *layout)
{
    const struct lp_os_side *clients = &layout->clients;
    const struct lp_os_addresses *addresses = &layout->addresses;
    struct lp_os_ingress_list list = {0};
    admit(&list, LP_OS_GROUP_REDIS, LP_OS_REDIS_TLS_PORT, LP_OS_FROM_COORDINATOR, addresses->used);
    if (clients->provider)
        admit(&list, LP_OS_GROUP_REDIS, LP_OS_REDIS_TLS_PORT, LP_OS_FROM_PAIRED_CLIENTS,
              addresses->used);
    else
        admit(&list, LP_OS_GROUP_REDIS, LP_OS_REDIS_PORT, LP_OS_FROM_RANGE,
              layout->linked ? addresses->used : addresses->clients);
    if (layout->servers.hosts > 0)
        admit_to_servers(&list, layout);
    if (layout->multicast_groups)
        admit_multicast(&list, layout);
    if (layout->public_key) {
        admit_ssh(&list, layout, LP_OS_GROUP_REDIS, true);
        admit_ssh(&list, layout, LP_OS_GROUP_CLIENTS, clients->floating || clients->provider);
    }
    if (layout->public_key && layout->servers.hosts > 0)
        admit_ssh(&list, layout, LP_OS_GROUP_SERVERS, !layout->linked);
    return list;
}

uint32_t lp_os_ingress_rule_count(const struct lp_os_ingress *ingress,
                                  const struct lp_os_layout *layout, uint32_t hosts_in_project)
{
    if (ingress->from == LP_OS_FROM_EACH_SERVER)
        return layout->servers.hosts;
    return ingress->from == LP_OS_FROM_PAIRED_CLIENTS ? hosts_in_project : 1;
}

/* The dry run. */

static void describe_flavor(const struct lp_os_flavor *flavor, FILE *out)
{
    fprintf(out, "  flavor   %s: %" PRIu64 " vCPU, %" PRIu64 " MiB, %" PRIu64 " GiB",
            flavor->id ? flavor->name : "a new one", flavor->vcpus, flavor->ram_mib,
            flavor->disk_gib);
    if (flavor->ephemeral_gib > 0)
        fprintf(out, " and %" PRIu64 " ephemeral", flavor->ephemeral_gib);
    fputc('\n', out);
}

static void describe_side(const struct lp_os_side *side, FILE *out)
{
    fprintf(out, "boot %u %s%s on the cloud %s\n", side->hosts, side->role,
            lp_words_plural(side->hosts), lp_os_cloud_name(side->cloud));
    if (side->cloud->region)
        fprintf(out, "  region   %s\n", side->cloud->region);
    LP_AUTO(lp_freep)
    char *owner =
        lp_os_image_is_public_or_own(side->cloud, side->image)
            ? NULL
            : lp_os_project_label(side->cloud->login, lp_json_text_at(side->image, "owner"));
    fprintf(out, "  image    %s%s%s%s\n", side->plan->image, owner ? ", of project " : "",
            owner ?: "",
            side->role_id && lp_json_has_text(side->image, "visibility", "shared")
                ? ", shared with each new project while that lasts"
                : "");
    describe_flavor(&side->flavor, out);
    if (side->provider)
        fprintf(out, "  network  the provider network %s\n", side->plan->network);
    else
        fprintf(out, "  network  %u new, behind %u router%s%s\n", side->networks, side->routers,
                lp_words_plural(side->routers),
                side->floating ? ", and a floating IP for each host" : "");
    const struct lp_node *zones = side->plan->zones;
    for (size_t i = 0; zones && i < zones->count; i++)
        fprintf(out, "%s%s%s", i == 0 ? "  zones    " : ", ", zones->items[i]->text,
                i + 1 == zones->count ? "\n" : "");
}

static void describe_volumes(const struct lp_os_layout *layout, FILE *out)
{
    const char *type = lp_json_text_at(layout->volume_type, "name");
    uint32_t placed = 0;
    for (uint32_t i = 0; i < layout->clients.hosts; i++) {
        LP_AUTO(lp_freep) char *zone = lp_os_layout_volume_zone(layout, i);
        placed += zone != NULL;
    }
    fprintf(out, "  volume   %" PRIu64 " GiB for each%s%s", layout->volume_gib,
            type ? ", of type " : "", type ?: "");
    if (placed == layout->clients.hosts)
        fputs(", in its server's zone", out);
    else if (layout->clients.plan->zones)
        fprintf(out, "; Cinder picks the zone of %u, since it lacks the server's",
                layout->clients.hosts - placed);
    fputc('\n', out);
}

void lp_os_layout_describe(const struct lp_os_layout *layout, FILE *out)
{
    describe_side(&layout->clients, out);
    if (layout->volume_gib > 0)
        describe_volumes(layout, out);
    fprintf(out, "boot a Redis host beside them%s\n",
            layout->clients.provider ? "" : ", with a floating IP");
    if (!layout->shares_flavor)
        describe_flavor(&layout->redis_flavor, out);
    if (layout->servers.hosts == 0)
        return;
    describe_side(&layout->servers, out);
    fprintf(out, "  reached  %s\n",
            layout->linked ? "through their routers' ports on the clients' network"
                           : "across the outside network");
}
