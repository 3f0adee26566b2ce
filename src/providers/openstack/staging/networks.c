#include <arpa/inet.h>
#include <string.h>

#include "base/clock.h"
#include "providers/openstack/resources/router.h"
#include "providers/openstack/staging/staging.h"

static struct lp_os_login *login_of(const struct lp_os_part *part)
{
    return part->half->side->cloud->login;
}

/* Neutron lets an admin make things in any project. The part is number `index` of `count`. */
static int create(struct lp_os_work *work, const struct lp_os_part *part, uint32_t count,
                  enum lp_os_kind kind, json_t *fields, const char *filter, json_t **out,
                  struct lp_error *err)
{
    const struct lp_os_half *half = part->half;
    const char *project_id =
        lp_os_project_id(&half->projects[lp_os_deal(part->index, count, half->side->projects)]);
    lp_json_put(fields, "project_id", lp_json_string(project_id));
    return lp_os_create(work, login_of(part), kind, fields, filter, out, err);
}

static json_t *subnet_fields(const struct lp_os_part *part, const char *network_id)
{
    const struct lp_os_layout *layout = part->staging->layout;
    const struct lp_os_addresses *addresses = &layout->addresses;
    bool is_clients = part->half == &part->staging->clients;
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

int lp_os_make_subnet(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    uint32_t count = part->half->side->networks;
    LP_AUTO(lp_os_json_freep) json_t *network = NULL;
    int rc = create(work, part, count, LP_OS_NETWORK, json_object(), NULL, &network, err);
    if (rc == 0)
        rc = create(work, part, count, LP_OS_SUBNET, subnet_fields(part, lp_os_id(network)), NULL,
                    &part->object, err);
    if (rc == 0)
        lp_json_put(part->object, "network_id", lp_json_string(lp_os_id(network)));
    return rc;
}

int lp_os_make_router(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    const struct lp_os_side *side = part->half->side;
    int rc =
        create(work, part, side->routers, LP_OS_ROUTER, json_object(), NULL, &part->object, err);
    if (rc < 0 || !side->external)
        return rc;
    LP_AUTO(lp_os_json_freep) json_t *router = NULL;
    rc = lp_os_router_set_gateway(work, login_of(part), lp_os_id(part->object),
                                  lp_os_id(side->external), &router, err);
    json_object_set(part->object, "external_gateway_info",
                    lp_os_get(router, "external_gateway_info"));
    return rc;
}

/* Some back ends never mark a router's port ACTIVE. The guests will show whether it works. */
static int join(struct lp_os_work *work, const struct lp_os_part *router, const char *subnet_id,
                const char *port_id, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *id = NULL;
    int rc = lp_os_router_join(work, login_of(router), lp_os_id(router->object), subnet_id, port_id,
                               &id, err);
    if (rc < 0)
        return rc;
    work->timeout_ns = LP_MIN(work->ledger->patience.timeout_ns, 90 * LP_S);
    rc = lp_os_await(work, login_of(router), LP_OS_INTERFACE, id, "ACTIVE", NULL, err);
    if (rc != -ETIMEDOUT)
        return rc;
    lp_os_tracker_warn(
        work->ledger, "interface_not_active",
        "a router's port was not shown as ACTIVE in time; staging went on without that");
    return 0;
}

int lp_os_make_interface(struct lp_os_work *work, void *data, struct lp_error *err)
{
    const struct lp_os_part *part = data;
    const struct lp_os_half *half = part->half;
    return join(work,
                &half->routers[lp_os_deal(part->index, half->side->networks, half->side->routers)],
                lp_os_id(half->subnets[part->index].object), NULL, err);
}

int lp_os_make_link(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    const json_t *subnet = part->staging->clients.subnets[0].object;
    uint32_t address = lp_os_addresses_link(&part->staging->layout->addresses, part->index);
    json_t *fields =
        json_pack("{ss s[{ss ss}] s[]}", "network_id", lp_os_text(subnet, "network_id"),
                  "fixed_ips", "subnet_id", lp_os_id(subnet), "ip_address",
                  lp_os_address_text(address).text, "security_groups");
    int rc =
        create(work, part, part->half->side->routers, LP_OS_PORT, fields, NULL, &part->object, err);
    return rc < 0
               ? rc
               : join(work, &part->half->routers[part->index], NULL, lp_os_id(part->object), err);
}

int lp_os_make_group(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_part *part = data;
    return create(work, part, part->half->side->projects, LP_OS_SECURITY_GROUP, json_object(), NULL,
                  &part->object, err);
}

int lp_os_coordinator_range(const struct lp_os_staging *staging, struct lp_os_range *out,
                            struct lp_error *err)
{
    if (staging->layout->settings->coordinator)
        return lp_os_range_parse(staging->layout->settings->coordinator, out, err);
    /* To connect a UDP socket sends nothing, and has the kernel pick the address to send from. */
    const char *redis = lp_os_host_outside_address(&staging->redis);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(LP_OS_REDIS_TLS_PORT)};
    socklen_t size = sizeof(address);
    inet_pton(AF_INET, redis, &address.sin_addr);
    LP_AUTO(lp_closep) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return lp_error_set(err, -EHOSTUNREACH, "this machine has no route to the Redis host, %s",
                            redis);
    *out = (struct lp_os_range){ntohl(address.sin_addr.s_addr), 1};
    return 0;
}

static int source_of(const struct lp_os_rule *rule, struct lp_os_range *out, struct lp_error *err)
{
    const struct lp_os_staging *staging = rule->part.staging;
    *out = rule->opening.range;
    if (rule->opening.from == LP_OS_FROM_RANGE)
        return 0;
    if (rule->opening.from == LP_OS_FROM_COORDINATOR)
        return lp_os_coordinator_range(staging, out, err);
    const char *address =
        rule->from ? lp_os_host_outside_address(rule->from)
                   : lp_os_first_address(lp_os_get(staging->clients.routers[0].object,
                                                   "external_gateway_info.external_fixed_ips"));
    if (!address || lp_os_range_parse(address, out, err) < 0)
        return lp_error_set(err, -EPROTO, "Neutron gave no IPv4 address for the rule to admit");
    return 0;
}

int lp_os_make_rule(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_rule *rule = data;
    struct lp_os_range source;
    int rc = source_of(rule, &source, err);
    if (rc < 0)
        return rc;
    const char *group_id = lp_os_id(rule->group->object);
    int port = rule->opening.port;
    json_t *fields =
        json_pack("{ss ss ss ss si si ss}", "security_group_id", group_id, "direction", "ingress",
                  "ethertype", "IPv4", "protocol", "tcp", "port_range_min", port, "port_range_max",
                  port, "remote_ip_prefix", lp_os_range_text(source).text);
    LP_AUTO(lp_freep)
    char *filter = lp_format("security_group_id=%s&port_range_min=%d&remote_ip_prefix=%s", group_id,
                             port, lp_os_range_text(source).text);
    return create(work, &rule->part, rule->part.half->side->projects, LP_OS_RULE, fields, filter,
                  &rule->part.object, err);
}

static int check_address(const char *address, struct lp_error *err)
{
    struct in_addr parsed; /* It goes into scripts. */
    if (!address || inet_pton(AF_INET, address, &parsed) != 1)
        return lp_error_set(err, -EPROTO, "Neutron gave it no IPv4 address");
    return 0;
}

int lp_os_make_port(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    struct lp_os_part *part = &host->port;
    const struct lp_os_side *side = part->half->side;
    const char *network_id =
        side->provider
            ? lp_os_id(side->provider)
            : lp_os_text(
                  part->half->subnets[lp_os_deal(part->index, side->hosts, side->networks)].object,
                  "network_id");
    const struct lp_os_part *group =
        host->is_redis ? &part->staging->redis_group : &lp_os_host_project(host)->group;
    json_t *fields = json_pack("{ss}", "network_id", network_id);
    if (group->object)
        lp_json_put(fields, "security_groups", json_pack("[s]", lp_os_id(group->object)));
    int rc = create(work, part, side->hosts, LP_OS_PORT, fields, NULL, &part->object, err);
    return rc < 0 ? rc : check_address(lp_os_host_address(host), err);
}

int lp_os_make_floating_ip(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    struct lp_os_part *part = &host->floating_ip;
    const struct lp_os_side *side = part->half->side;
    const char *port_id = lp_os_id(host->port.object);
    LP_AUTO(lp_freep) char *filter = lp_format("port_id=%s", port_id);
    json_t *fields =
        json_pack("{ss ss}", "floating_network_id", lp_os_id(side->external), "port_id", port_id);
    int rc = create(work, part, side->hosts, LP_OS_FLOATING_IP, fields, filter, &part->object, err);
    return rc < 0 ? rc : check_address(lp_os_text(part->object, "floating_ip_address"), err);
}
