#include "providers/openstack/staging.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "providers/openstack/images.h"
#include "providers/openstack/quotas.h"
#include "providers/openstack/readiness.h"

static struct lp_os_part new_part(struct lp_os_staging *staging, struct lp_os_side_parts *owner,
                                  uint32_t index)
{
    return (struct lp_os_part){staging, owner, index, LP_NO_STAGING_TASK, NULL};
}

static struct lp_os_part *new_parts(struct lp_os_staging *staging, struct lp_os_side_parts *owner,
                                    uint32_t count)
{
    struct lp_os_part *parts = lp_alloc_array(count, sizeof(*parts));
    for (uint32_t i = 0; i < count; i++)
        parts[i] = new_part(staging, owner, i);
    return parts;
}

static struct lp_os_host new_host(struct lp_os_part part, char *name)
{
    return (struct lp_os_host){part, part, part, part, LP_NO_STAGING_TASK, .name = name};
}

static void side_parts_init(struct lp_os_staging *staging, struct lp_os_side_parts *owner,
                            const struct lp_os_side *side)
{
    *owner = (struct lp_os_side_parts){
        .side = side,
        .projects = lp_alloc_array(side->projects, sizeof(*owner->projects)),
        .routers = new_parts(staging, owner, side->routers),
        .links = new_parts(staging, owner, side->routers),
        .subnets = new_parts(staging, owner, side->networks),
        .interfaces = new_parts(staging, owner, side->networks),
        .flavor = new_part(staging, owner, 0),
        .hosts = lp_alloc_array(side->hosts, sizeof(*owner->hosts)),
    };
    for (uint32_t i = 0; i < side->projects; i++) {
        struct lp_os_part part = new_part(staging, owner, i);
        owner->projects[i] = (struct lp_os_project){part, part, part, part, NULL};
    }
    for (uint32_t i = 0; i < side->hosts; i++)
        owner->hosts[i] =
            new_host(new_part(staging, owner, i), lp_format("%s-%u", side->role, i + 1));
}

void lp_os_staging_init(struct lp_os_staging *staging, const struct lp_os_guests *guests)
{
    staging->guests = guests;
    staging->layout = guests->layout;
    side_parts_init(staging, &staging->clients, &guests->layout->clients);
    side_parts_init(staging, &staging->servers, &guests->layout->servers);
    staging->redis_group = staging->redis_flavor = new_part(staging, &staging->clients, 0);
    staging->redis = new_host(staging->redis_group, lp_strdup("redis"));
    staging->redis.is_redis = true;
}

static void host_done(struct lp_os_host *host)
{
    free(host->name);
    free(host->bound_address);
}

static void side_parts_done(struct lp_os_side_parts *owner)
{
    for (uint32_t i = 0; i < owner->side->projects; i++)
        lp_os_login_free(owner->projects[i].login);
    for (uint32_t i = 0; i < owner->side->hosts; i++)
        host_done(&owner->hosts[i]);
    free(owner->routers);
    free(owner->links);
    free(owner->subnets);
    free(owner->interfaces);
    free(owner->projects);
    free(owner->hosts);
}

void lp_os_staging_done(struct lp_os_staging *staging)
{
    if (!staging->layout)
        return;
    for (size_t i = 0; i < staging->part_count; i++)
        json_decref(staging->parts[i]->object);
    free(staging->parts);
    side_parts_done(&staging->clients);
    side_parts_done(&staging->servers);
    host_done(&staging->redis);
    for (size_t i = 0; i < staging->rule_count; i++)
        free(staging->rules[i]);
    free(staging->rules);
    lp_staging_graph_done(&staging->graph);
}

/* Its address on its own network. */
static const char *host_address(const struct lp_os_host *host)
{
    return lp_os_first_address(lp_json_at(host->port.object, "fixed_ips")) ?: host->bound_address;
}

const char *lp_os_host_outside_address(const struct lp_os_host *host)
{
    return lp_json_text_at(host->floating_ip.object, "floating_ip_address") ?: host_address(host);
}

static struct lp_os_project *host_project(const struct lp_os_host *host)
{
    const struct lp_os_side_parts *owner = host->server.owner;
    return &owner->projects[lp_os_side_project_of_host(owner->side, host->server.index)];
}

struct lp_os_login *lp_os_host_login(const struct lp_os_host *host)
{
    return host_project(host)->login ?: host->server.owner->side->cloud->login;
}

static const char *id_of_project(const struct lp_os_project *project)
{
    return lp_os_id(project->project.object) ?: project->project.owner->side->cloud->project_id;
}

/* The tasks. Each takes the part that it makes, or the project, host or rule that holds it. First
 * come those for projects, users and flavors. */

static int make_project(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = &((struct lp_os_project *)data)->project;
    const struct lp_os_cloud *cloud = part->owner->side->cloud;
    json_t *fields = json_pack("{ss so*}", "domain_id", cloud->domain_id, "tags",
                               lp_os_image_tags(part->owner->side->image));
    return lp_os_create(work, cloud->login, LP_OS_PROJECT, fields, NULL, &part->object, err);
}

static int make_user(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_project *project = data;
    const struct lp_os_side *side = project->user.owner->side;
    LP_AUTO(lp_freep) char *user_id = NULL;
    int rc = lp_os_project_add_user(work, side->cloud, id_of_project(project), side->role_id,
                                    &user_id, &project->login, err);
    return rc < 0 ? rc
                  : lp_os_image_share(work, side->cloud, side->image, project->project.object, err);
}

static int make_quotas(struct lp_work *work, void *data, struct lp_error *err)
{
    const struct lp_os_project *project = data;
    const struct lp_os_part *part = &project->quotas;
    return lp_os_quotas_set(work, part->staging->layout, part->owner->side, part->index,
                            id_of_project(project), err);
}

static json_t *extra_specs(const struct lp_node *map)
{
    json_t *specs = json_object();
    for (size_t i = 0; i < map->count; i++)
        lp_json_put(specs, map->items[i]->key, lp_json_string(map->items[i]->text));
    return json_pack("{so}", "extra_specs", specs);
}

/* Private, so that no other user of the cloud is offered it. */
static int make_flavor(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    const struct lp_os_side *side = part->owner->side;
    const struct lp_os_flavor *flavor =
        part == &part->staging->redis_flavor ? &part->staging->layout->redis_flavor : &side->flavor;
    json_t *fields = json_pack("{sI sI sI sI sb}", "vcpus", (json_int_t)flavor->vcpus, "ram",
                               (json_int_t)flavor->ram_mib, "disk", (json_int_t)flavor->disk_gib,
                               "OS-FLV-EXT-DATA:ephemeral", (json_int_t)flavor->ephemeral_gib,
                               "os-flavor-access:is_public", false);
    int rc = lp_os_create(work, side->cloud->login, LP_OS_FLAVOR, fields, NULL, &part->object, err);
    if (rc == 0 && flavor->extra_specs)
        rc = lp_os_perform(work, "flavor_specs_set", side->cloud->login, LP_OS_COMPUTE, "POST",
                           extra_specs(flavor->extra_specs), NULL, err,
                           "/flavors/%s/os-extra_specs", lp_os_id(part->object));
    for (uint32_t i = 0; rc == 0 && i < side->projects; i++)
        rc = lp_os_flavor_share(work, side->cloud, lp_os_id(part->object),
                                id_of_project(&part->owner->projects[i]), err);
    return rc;
}

/* The tasks for networks, routers, security groups and addresses. */

static struct lp_os_login *login_of(const struct lp_os_part *part)
{
    return part->owner->side->cloud->login;
}

/* Neutron lets an admin make things in any project. The part is number `index` of `count`. */
static int create(struct lp_work *work, const struct lp_os_part *part, uint32_t count,
                  enum lp_os_kind kind, json_t *fields, const char *filter, json_t **out,
                  struct lp_error *err)
{
    const struct lp_os_side_parts *owner = part->owner;
    const char *project_id =
        id_of_project(&owner->projects[lp_os_group_of(part->index, count, owner->side->projects)]);
    lp_json_put(fields, "project_id", lp_json_string(project_id));
    return lp_os_create(work, login_of(part), kind, fields, filter, out, err);
}

static json_t *subnet_fields(const struct lp_os_part *part, const char *network_id)
{
    const struct lp_os_layout *layout = part->staging->layout;
    const struct lp_os_addresses *addresses = &layout->addresses;
    bool is_clients = part->owner == &part->staging->clients;
    struct lp_os_range range =
        is_clients ? addresses->clients : lp_os_addresses_subnet(addresses, part->index);
    /* The links' addresses are fixed, so nothing else may be given them. */
    uint32_t first =
        is_clients ? lp_os_addresses_link(addresses, addresses->links) : range.first + 2;
    json_t *fields = json_pack("{ss si ss s[{ss ss}]}", "network_id", network_id, "ip_version", 4,
                               "cidr", lp_os_range_text(range).text, "allocation_pools", "start",
                               lp_os_address_text(first).text, "end",
                               lp_os_address_text((uint32_t)(range.first + range.size - 2)).text);
    if (is_clients && layout->settings->dns)
        lp_json_put(fields, "dns_nameservers", json_pack("[s]", layout->settings->dns));
    return fields;
}

static int make_subnet(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    uint32_t count = part->owner->side->networks;
    json_auto_t *network = NULL;
    int rc = create(work, part, count, LP_OS_NETWORK, json_object(), NULL, &network, err);
    if (rc == 0)
        rc = create(work, part, count, LP_OS_SUBNET, subnet_fields(part, lp_os_id(network)), NULL,
                    &part->object, err);
    if (rc == 0)
        lp_json_put(part->object, "network_id", lp_json_string(lp_os_id(network)));
    return rc;
}

static int make_router(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    const struct lp_os_side *side = part->owner->side;
    int rc =
        create(work, part, side->routers, LP_OS_ROUTER, json_object(), NULL, &part->object, err);
    if (rc < 0 || !side->external)
        return rc;
    json_auto_t *router = NULL;
    rc = lp_os_router_set_gateway(work, login_of(part), lp_os_id(part->object),
                                  lp_os_id(side->external), &router, err);
    json_object_set(part->object, "external_gateway_info",
                    lp_json_at(router, "external_gateway_info"));
    return rc;
}

/* Some back ends never mark a router's port ACTIVE. The guests will show whether it works. */
static int join(struct lp_work *work, const struct lp_os_part *router, const char *subnet_id,
                const char *port_id, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *id = NULL;
    int rc = lp_os_router_join(work, login_of(router), lp_os_id(router->object), subnet_id, port_id,
                               &id, err);
    if (rc < 0)
        return rc;
    work->timeout_ns = LP_MIN(work->tracker->retry.timeout_ns, 90 * LP_S);
    rc = lp_os_await(work, login_of(router), LP_OS_INTERFACE, id, "ACTIVE", NULL, err);
    if (rc != -ETIMEDOUT)
        return rc;
    lp_tracker_warn(
        work->tracker, "interface_not_active",
        "a router's port was not shown as ACTIVE in time; staging went on without that");
    return 0;
}

static int make_interface(struct lp_work *work, void *data, struct lp_error *err)
{
    const struct lp_os_part *part = data;
    const struct lp_os_side_parts *owner = part->owner;
    return join(
        work,
        &owner->routers[lp_os_group_of(part->index, owner->side->networks, owner->side->routers)],
        lp_os_id(owner->subnets[part->index].object), NULL, err);
}

static int make_link(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    const json_t *subnet = part->staging->clients.subnets[0].object;
    uint32_t address = lp_os_addresses_link(&part->staging->layout->addresses, part->index);
    json_t *fields =
        json_pack("{ss s[{ss ss}] s[]}", "network_id", lp_json_text_at(subnet, "network_id"),
                  "fixed_ips", "subnet_id", lp_os_id(subnet), "ip_address",
                  lp_os_address_text(address).text, "security_groups");
    int rc = create(work, part, part->owner->side->routers, LP_OS_PORT, fields, NULL, &part->object,
                    err);
    return rc < 0
               ? rc
               : join(work, &part->owner->routers[part->index], NULL, lp_os_id(part->object), err);
}

static int make_group(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    return create(work, part, part->owner->side->projects, LP_OS_SECURITY_GROUP, json_object(),
                  NULL, &part->object, err);
}

static int source_of(const struct lp_os_rule *rule, struct lp_os_range *out, struct lp_error *err)
{
    const struct lp_os_staging *staging = rule->part.staging;
    *out = rule->ingress.range;
    if (rule->ingress.from == LP_OS_FROM_RANGE)
        return 0;
    if (rule->ingress.from == LP_OS_FROM_COORDINATOR)
        return lp_os_coordinator_range(staging, out, err);
    const char *address =
        rule->from ? lp_os_host_outside_address(rule->from)
                   : lp_os_first_address(lp_json_at(staging->clients.routers[0].object,
                                                    "external_gateway_info.external_fixed_ips"));
    if (!address || lp_os_range_parse(address, out, err) < 0)
        return lp_error_set(err, -EPROTO, "Neutron gave no IPv4 address for the rule to admit");
    return 0;
}

static int make_rule(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_rule *rule = data;
    struct lp_os_range source;
    int rc = source_of(rule, &source, err);
    if (rc < 0)
        return rc;
    const char *group_id = lp_os_id(rule->group->object);
    int port = rule->ingress.port;
    const char *protocol = rule->ingress.protocol;
    json_t *fields = json_pack("{ss ss ss ss ss}", "security_group_id", group_id, "direction",
                               "ingress", "ethertype", "IPv4", "protocol", protocol,
                               "remote_ip_prefix", lp_os_range_text(source).text);
    if (port) {
        lp_json_put(fields, "port_range_min", json_integer(port));
        lp_json_put(fields, "port_range_max", json_integer(port));
    }
    LP_AUTO(lp_freep)
    char *which = port ? lp_format("port_range_min=%d", port) : lp_format("protocol=%s", protocol);
    LP_AUTO(lp_freep)
    char *filter = lp_format("security_group_id=%s&%s&remote_ip_prefix=%s", group_id, which,
                             lp_os_range_text(source).text);
    return create(work, &rule->part, rule->part.owner->side->projects, LP_OS_RULE, fields, filter,
                  &rule->part.object, err);
}

static int check_address(const char *address, struct lp_error *err)
{
    struct in_addr parsed; /* It is written into scripts, so it must be an address. */
    if (!address || inet_pton(AF_INET, address, &parsed) != 1)
        return lp_error_set(err, -EPROTO, "Neutron gave it no IPv4 address");
    return 0;
}

static int make_port(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    struct lp_os_part *part = &host->port;
    const struct lp_os_side *side = part->owner->side;
    const char *network_id =
        side->provider
            ? lp_os_id(side->provider)
            : lp_json_text_at(
                  part->owner->subnets[lp_os_group_of(part->index, side->hosts, side->networks)]
                      .object,
                  "network_id");
    const struct lp_os_part *group =
        host->is_redis ? &part->staging->redis_group : &host_project(host)->group;
    json_t *fields = json_pack("{ss}", "network_id", network_id);
    if (group->object)
        lp_json_put(fields, "security_groups", json_pack("[s]", lp_os_id(group->object)));
    int rc = create(work, part, side->hosts, LP_OS_PORT, fields, NULL, &part->object, err);
    if (rc < 0 || (side->provider && lp_json_has_text(part->object, "ip_allocation", "deferred")))
        return rc;
    return check_address(host_address(host), err);
}

/* For a port on a routed network, once its server is running. It keeps the address from then on. */
static int read_bound_address(struct lp_os_host *host, struct lp_error *err)
{
    json_auto_t *port = NULL;
    int rc = lp_os_show(login_of(&host->port), LP_OS_PORT, lp_os_id(host->port.object), &port, err);
    const char *address = lp_os_first_address(lp_json_at(port, "fixed_ips"));
    if (rc == 0)
        rc = check_address(address, err);
    if (rc == 0)
        host->bound_address = lp_strdup(address);
    return rc;
}

static int make_floating_ip(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    struct lp_os_part *part = &host->floating_ip;
    const struct lp_os_side *side = part->owner->side;
    const char *port_id = lp_os_id(host->port.object);
    LP_AUTO(lp_freep) char *filter = lp_format("port_id=%s", port_id);
    json_t *fields =
        json_pack("{ss ss}", "floating_network_id", lp_os_id(side->external), "port_id", port_id);
    int rc = create(work, part, side->hosts, LP_OS_FLOATING_IP, fields, filter, &part->object, err);
    return rc < 0 ? rc : check_address(lp_json_text_at(part->object, "floating_ip_address"), err);
}

/* The tasks for volumes and servers. */

static int make_volume(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    const struct lp_os_layout *layout = host->volume.staging->layout;
    struct lp_os_login *login = lp_os_host_login(host);
    LP_AUTO(lp_freep) char *zone = lp_os_layout_volume_zone(layout, host->volume.index);
    json_t *fields =
        json_pack("{sI ss* ss*}", "size", (json_int_t)layout->volume_gib, "volume_type",
                  layout->clients.plan->volume_type, "availability_zone", zone);
    int rc = lp_os_create(work, login, LP_OS_VOLUME, fields, NULL, &host->volume.object, err);
    json_auto_t *seen = NULL;
    if (rc == 0)
        rc = lp_os_await(work, login, LP_OS_VOLUME, lp_os_id(host->volume.object), "available",
                         &seen, err);
    json_object_update(host->volume.object, seen);
    return rc == -ENOTRECOVERABLE ? lp_error_wrap(err, rc, "Cinder could not make its volume") : rc;
}

static char *script_for(const struct lp_os_host *host)
{
    const struct lp_os_staging *staging = host->server.staging;
    const struct lp_os_layout *layout = staging->layout;
    bool is_server = host->server.owner == &staging->servers;
    struct lp_os_guest guest = {.name = host->name, .address = host_address(host)};
    if (host->is_redis)
        return lp_os_user_data_redis(staging->guests, &guest);
    guest.tls = is_server ? !layout->linked : layout->clients.provider != NULL;
    guest.redis_address =
        guest.tls ? lp_os_host_outside_address(&staging->redis) : host_address(&staging->redis);
    if (is_server)
        return lp_os_user_data_server(staging->guests, &guest);
    if (layout->servers.hosts > 0)
        guest.target = lp_os_host_outside_address(&staging->servers.hosts[host->server.index]);
    guest.volume_id = lp_os_id(host->volume.object);
    return lp_os_user_data_client(staging->guests, &guest);
}

static const char *flavor_id(const struct lp_os_host *host)
{
    const struct lp_os_staging *staging = host->server.staging;
    if (host->is_redis && !staging->layout->shares_flavor)
        return staging->layout->redis_flavor.id ?: lp_os_id(staging->redis_flavor.object);
    return host->server.owner->side->flavor.id ?: lp_os_id(host->server.owner->flavor.object);
}

/* Nova refuses a list of disks that leaves out the one to boot from. */
static json_t *disks(const json_t *image, const json_t *volume)
{
    return json_pack("[{ss ss ss si sb} {ss ss ss si}]", "uuid", lp_os_id(image), "source_type",
                     "image", "destination_type", "local", "boot_index", 0, "delete_on_termination",
                     true, "uuid", lp_os_id(volume), "source_type", "volume", "destination_type",
                     "volume", "boot_index", -1);
}

static json_t *server_fields(const struct lp_os_host *host)
{
    const struct lp_os_side *side = host->server.owner->side;
    LP_AUTO(lp_freep) char *script = script_for(host);
    LP_AUTO(lp_freep) char *user_data = lp_base64_encode((const uint8_t *)script, strlen(script));
    json_t *fields = json_pack(
        "{ss ss s[{ss}] sb ss ss*}", "imageRef", lp_os_id(side->image), "flavorRef",
        flavor_id(host), "networks", "port", lp_os_id(host->port.object), "config_drive", true,
        "user_data", user_data, "availability_zone", lp_os_side_zone(side, host->server.index));
    if (host->volume.object)
        lp_json_put(fields, "block_device_mapping_v2", disks(side->image, host->volume.object));
    return fields;
}

static bool is_boot_failure(int rc)
{
    return rc == -ENOTRECOVERABLE || rc == -ETIMEDOUT;
}

/* Deletes a server that failed to boot, for the reason in `err`; or gives up on it. */
static int host_discard(struct lp_work *work, struct lp_os_host *host, struct lp_error *err)
{
    struct lp_os_login *login = lp_os_host_login(host);
    const char *id = lp_os_id(host->server.object);
    LP_AUTO(lp_freep) char *explained = lp_os_server_explain(login, id, host->server.object);
    LP_AUTO(lp_freep) char *why = lp_format("%s; %s", err->text, explained);
    if (host->boots > host->server.staging->layout->settings->boot_retries)
        return lp_error_set(err, -EIO, "failed to boot %u time%s: %s", host->boots,
                            host->boots == 1 ? "" : "s", why);
    lp_tracker_warn(work->tracker, "server_replaced", "%s failed to boot and was replaced: %s",
                    host->name, why);
    int rc = lp_os_remove(work, login, LP_OS_SERVER, id, err);
    if (rc == 0 && host->volume.object)
        rc = lp_os_volume_release(work, login, lp_os_id(host->volume.object), err);
    return rc;
}

/* A Cinder with one zone serves all of Nova's, whatever it is called. */
static void check_volume_zone(struct lp_tracker *tracker, const struct lp_os_host *host)
{
    const char *ours = lp_json_text_at(host->server.object, "OS-EXT-AZ:availability_zone");
    const char *its = lp_json_text_at(host->volume.object, "availability_zone");
    if (ours && its && strcmp(ours, its) != 0 &&
        json_object_size(host->server.staging->layout->volume_zones) > 1)
        lp_tracker_warn(
            tracker, "volume_in_other_zone",
            "clients in zone \"%s\" have volumes in zone \"%s\", so their I/O may cross "
            "zones; name zones that Nova and Cinder both have in clients.zones",
            ours, its);
}

static int make_server(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    struct lp_os_login *login = lp_os_host_login(host);
    for (;;) {
        host->boots++;
        json_decref(LP_TAKE(host->server.object));
        int rc = lp_os_create(work, login, LP_OS_SERVER, server_fields(host), NULL,
                              &host->server.object, err);
        if (rc < 0)
            return rc;
        json_auto_t *seen = NULL;
        rc = lp_os_await(work, login, LP_OS_SERVER, lp_os_id(host->server.object), "ACTIVE", &seen,
                         err);
        json_object_update(host->server.object, seen);
        if (rc == 0) {
            check_volume_zone(work->tracker, host);
            return host_address(host) ? 0 : read_bound_address(host, err);
        }
        if (!is_boot_failure(rc))
            return rc;
        rc = host_discard(work, host, err);
        if (rc < 0)
            return rc;
    }
}

static int watch_guest(struct lp_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    for (;;) {
        int rc = lp_os_guest_await(work, host, err);
        if (!is_boot_failure(rc))
            return rc;
        rc = host_discard(work, host, err);
        if (rc == 0)
            rc = make_server(work, host, err);
        if (rc < 0)
            return rc;
    }
}

/* Which task needs which. Tasks start in the order that they are added, so the Redis host's come
 * first, and everything else is made while it boots. */

/* Gives the part a task that follows those listed. Takes `subject`. */
#define ADD(part, run, data, subject, ...)                                                         \
    add_part((part), add((part)->staging, (run), (data), (subject), (const size_t[]){__VA_ARGS__}, \
                         sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t)))

static size_t add_part(struct lp_os_part *part, size_t task)
{
    *LP_APPEND(part->staging->parts, part->staging->part_count) = part;
    return part->task = task;
}

static size_t add(struct lp_os_staging *staging, lp_staging_task_run *run, void *data,
                  char *subject, const size_t *before, size_t count)
{
    size_t task = lp_staging_graph_add(&staging->graph, run, data, subject);
    for (size_t i = 0; i < count; i++)
        lp_staging_graph_after(&staging->graph, task, before[i]);
    return task;
}

/* "server-router-2" */
static char *name(const struct lp_os_part *part, const char *what)
{
    return lp_format("%s-%s-%u", part->owner->side->role, what, part->index + 1);
}

static void add_flavor(struct lp_os_part *part, const struct lp_os_flavor *flavor, const char *role)
{
    if (flavor->id)
        return;
    ADD(part, make_flavor, part, lp_format("%s-flavor", role), LP_NO_STAGING_TASK);
    for (uint32_t i = 0; i < part->owner->side->projects; i++)
        lp_staging_graph_after(&part->staging->graph, part->task,
                               part->owner->projects[i].project.task);
}

static void add_projects(struct lp_os_side_parts *owner)
{
    const struct lp_os_side *side = owner->side;
    for (uint32_t i = 0; i < side->projects; i++) {
        struct lp_os_project *it = &owner->projects[i];
        if (side->role_id) {
            ADD(&it->project, make_project, it, name(&it->project, "project"), LP_NO_STAGING_TASK);
            ADD(&it->quotas, make_quotas, it, name(&it->project, "project"), it->project.task);
            ADD(&it->user, make_user, it, name(&it->user, "user"), it->project.task);
        }
        if (lp_os_side_is_filtered(side))
            ADD(&it->group, make_group, &it->group, name(&it->group, "group"), it->quotas.task);
    }
    add_flavor(&owner->flavor, &side->flavor, side->role);
}

static void add_networks(struct lp_os_staging *staging, struct lp_os_side_parts *owner)
{
    const struct lp_os_side *side = owner->side;
    for (uint32_t i = 0; i < side->networks; i++) {
        size_t quotas =
            owner->projects[lp_os_group_of(i, side->networks, side->projects)].quotas.task;
        struct lp_os_part *router =
            &owner->routers[lp_os_group_of(i, side->networks, side->routers)];
        struct lp_os_part *link = &owner->links[router->index];
        struct lp_os_part *subnet = &owner->subnets[i];
        struct lp_os_part *interface = &owner->interfaces[i];
        ADD(subnet, make_subnet, subnet, name(subnet, "network"), quotas);
        if (router->task == LP_NO_STAGING_TASK)
            ADD(router, make_router, router, name(router, "router"), quotas);
        ADD(interface, make_interface, interface, name(subnet, "network"), router->task,
            subnet->task);
        if (owner == &staging->servers && staging->layout->linked &&
            link->task == LP_NO_STAGING_TASK)
            ADD(link, make_link, link, name(link, "link"), router->task,
                staging->clients.subnets[0].task);
    }
}

/* The task of the host's subnet, interface or link, where its side has any. */
static size_t task_among(const struct lp_os_host *host, const struct lp_os_part *parts,
                         uint32_t count)
{
    const struct lp_os_part *part = &host->server;
    return count ? parts[lp_os_group_of(part->index, part->owner->side->hosts, count)].task
                 : LP_NO_STAGING_TASK;
}

/* A host's port, address and volume outlast a server that has to be replaced. */
static void add_attachments(struct lp_os_staging *staging, struct lp_os_host *host)
{
    const struct lp_os_side_parts *owner = host->server.owner;
    const struct lp_os_side *side = owner->side;
    const struct lp_os_project *project = host_project(host);
    ADD(&host->port, make_port, host, lp_strdup(host->name),
        task_among(host, owner->subnets, side->networks),
        host->is_redis ? staging->redis_group.task : project->group.task);
    if (host->is_redis ? !side->provider : side->floating)
        ADD(&host->floating_ip, make_floating_ip, host, lp_strdup(host->name), host->port.task,
            task_among(host, owner->interfaces, side->networks));
    if (owner == &staging->clients && !host->is_redis && staging->layout->volume_gib > 0)
        ADD(&host->volume, make_volume, host, lp_strdup(host->name), project->quotas.task,
            project->user.task);
}

/* The task after which its outside address is known. On a provider network, which may be routed,
 * that is taken to be its server's unless its port has been made and has one. */
static size_t address_task(const struct lp_os_host *host)
{
    if (host->floating_ip.task != LP_NO_STAGING_TASK)
        return host->floating_ip.task;
    return host->server.owner->side->provider && !host_address(host) ? host->server.task
                                                                     : host->port.task;
}

/* `before` is one more task that the server needs. */
static void add_server(struct lp_os_staging *staging, struct lp_os_host *host, size_t before)
{
    const struct lp_os_side_parts *owner = host->server.owner;
    const struct lp_os_project *project = host_project(host);
    bool own_flavor = host->is_redis && !staging->layout->shares_flavor;
    ADD(&host->server, make_server, host, lp_strdup(host->name), host->port.task, host->volume.task,
        project->user.task, own_flavor ? staging->redis_flavor.task : owner->flavor.task, before);
}

static size_t way_out_task(const struct lp_os_host *host)
{
    return task_among(host, host->server.owner->interfaces, host->server.owner->side->networks);
}

/* `peer` is a task that must have ended for the guest to get ready. So must the last rules, from
 * `first_rule` on; a watch that began before them could take the only thread. */
static void add_watch(struct lp_os_staging *staging, struct lp_os_host *host, size_t peer,
                      size_t first_rule)
{
    host->ready_task = add(staging, watch_guest, host, lp_strdup(host->name),
                           (const size_t[]){host->server.task, way_out_task(host), peer}, 3);
    for (size_t i = first_rule; i < staging->rule_count; i++)
        lp_staging_graph_after(&staging->graph, host->ready_task, staging->rules[i]->part.task);
    lp_staging_graph_mark_polling(&staging->graph, host->ready_task);
}

static void add_rule(struct lp_os_staging *staging, const struct lp_os_ingress *ingress,
                     const struct lp_os_part *group, const struct lp_os_host *from)
{
    if (group->task == LP_NO_STAGING_TASK)
        return;
    struct lp_os_rule *rule = lp_alloc(sizeof(*rule));
    *LP_APPEND(staging->rules, staging->rule_count) = rule;
    *rule =
        (struct lp_os_rule){{staging, group->owner, group->index, 0, NULL}, *ingress, group, from};
    size_t source = from ? address_task(from) : LP_NO_STAGING_TASK;
    if (ingress->from == LP_OS_FROM_COORDINATOR)
        source = address_task(&staging->redis);
    else if (ingress->from == LP_OS_FROM_CLIENT_GATEWAY)
        source = staging->clients.routers[0].task;
    ADD(&rule->part, make_rule, rule, lp_format("rule-%zu", staging->rule_count), group->task,
        source);
}

static const struct lp_os_part *group_for(struct lp_os_staging *staging, enum lp_os_group group,
                                          uint32_t project)
{
    if (group == LP_OS_GROUP_REDIS)
        return &staging->redis_group;
    return &(group == LP_OS_GROUP_SERVERS ? &staging->servers : &staging->clients)
                ->projects[project]
                .group;
}

static bool is_for_each_host(const struct lp_os_ingress *ingress)
{
    return ingress->from == LP_OS_FROM_EACH_SERVER || ingress->from == LP_OS_FROM_PAIRED_CLIENTS;
}

static void add_shared_rules(struct lp_os_staging *staging, const struct lp_os_ingress *ingress)
{
    uint32_t count = ingress->group == LP_OS_GROUP_SERVERS ? staging->layout->servers.projects : 1;
    for (uint32_t i = 0; !is_for_each_host(ingress) && i < count; i++)
        add_rule(staging, ingress, group_for(staging, ingress->group, i), NULL);
}

/* The rules that admit this one client or server. */
static void add_host_rules(struct lp_os_staging *staging, const struct lp_os_host *host)
{
    const struct lp_os_layout *layout = staging->layout;
    struct lp_os_ingress_list list = lp_os_layout_ingress(layout);
    enum lp_os_from from = host->server.owner == &staging->servers ? LP_OS_FROM_EACH_SERVER
                                                                   : LP_OS_FROM_PAIRED_CLIENTS;
    for (const struct lp_os_ingress *it = list.items; it < list.items + list.count; it++) {
        uint32_t project = it->group == LP_OS_GROUP_SERVERS
                               ? lp_os_side_project_of_host(&layout->servers, host->server.index)
                               : 0;
        if (it->from == from)
            add_rule(staging, it, group_for(staging, it->group, project), host);
    }
}

static void add_redis(struct lp_os_staging *staging, const struct lp_os_ingress *to_coordinator)
{
    struct lp_os_side_parts *clients = &staging->clients;
    struct lp_os_host *redis = &staging->redis;
    add_projects(clients);
    if (lp_os_side_is_filtered(clients->side))
        ADD(&staging->redis_group, make_group, &staging->redis_group, lp_strdup("redis-group"),
            clients->projects[0].quotas.task);
    if (!staging->layout->shares_flavor)
        add_flavor(&staging->redis_flavor, &staging->layout->redis_flavor, "redis");
    add_networks(staging, clients);
    add_attachments(staging, redis);
    /* It may have to install Redis, and does not wait long for a way out. */
    add_server(staging, redis, way_out_task(redis));
    add_rule(staging, to_coordinator, &staging->redis_group, NULL);
    add_watch(staging, redis, address_task(redis), 0);
    size_t reach =
        add(staging, lp_os_redis_reach, redis, lp_strdup("redis"), &redis->ready_task, 1);
    lp_staging_graph_mark_polling(&staging->graph, reach);
}

/* On a provider network the rules wait for add_host(), since the address may. */
static void prepare_host(struct lp_os_staging *staging, struct lp_os_host *host)
{
    add_attachments(staging, host);
    if (!host->server.owner->side->provider)
        add_host_rules(staging, host);
}

void lp_os_staging_add_infrastructure(struct lp_os_staging *staging)
{
    const struct lp_os_layout *layout = staging->layout;
    struct lp_os_ingress_list list = lp_os_layout_ingress(layout);
    add_redis(staging, &list.items[0]);
    if (layout->servers.hosts > 0) {
        add_projects(&staging->servers);
        add_networks(staging, &staging->servers);
    }
    for (uint32_t i = 0; i < layout->clients.hosts; i++) {
        prepare_host(staging, &staging->clients.hosts[i]);
        if (layout->servers.hosts > 0)
            prepare_host(staging, &staging->servers.hosts[i]);
    }
    for (size_t i = 1; i < list.count; i++)
        add_shared_rules(staging, &list.items[i]);
}

static void add_host(struct lp_os_staging *staging, struct lp_os_host *host, size_t before)
{
    add_server(staging, host, before);
    if (host->server.owner->side->provider)
        add_host_rules(staging, host);
}

void lp_os_staging_add_hosts(struct lp_os_staging *staging)
{
    const struct lp_os_layout *layout = staging->layout;
    /* The Redis host has shown what the console of the clients' image is good for. */
    if (lp_json_has_text(layout->servers.image, "id", lp_os_id(layout->clients.image)) &&
        lp_os_cloud_same(layout->servers.cloud, layout->clients.cloud))
        staging->servers.console = staging->clients.console;
    for (uint32_t i = 0; i < layout->clients.hosts; i++) {
        struct lp_os_host *client = &staging->clients.hosts[i];
        struct lp_os_host *server = layout->servers.hosts > 0 ? &staging->servers.hosts[i] : NULL;
        size_t first_rule = staging->rule_count;
        if (server) {
            add_host(staging, server, LP_NO_STAGING_TASK);
            add_watch(staging, server, LP_NO_STAGING_TASK, first_rule);
        }
        /* A client's script holds its server's address. */
        add_host(staging, client, server ? address_task(server) : LP_NO_STAGING_TASK);
        add_watch(staging, client, server ? server->ready_task : LP_NO_STAGING_TASK, first_rule);
    }
}
