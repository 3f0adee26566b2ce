#include "providers/openstack/quotas.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "providers/openstack/resources.h"

/* Neutron gives each group two that let everything out. */
#define RULES_OF_A_NEW_GROUP 2
/* The default group has two more, which admit its own members. */
#define RULES_OF_THE_DEFAULT_GROUP 4
#define UNLIMITED (-1)
#define UNKNOWN (-2)

enum lp_os_quota {
    LP_OS_QUOTA_SERVERS,
    LP_OS_QUOTA_VCPUS,
    LP_OS_QUOTA_RAM,
    LP_OS_QUOTA_VOLUMES,
    LP_OS_QUOTA_VOLUME_GIB,
    LP_OS_QUOTA_ROUTERS,
    LP_OS_QUOTA_NETWORKS,
    LP_OS_QUOTA_SUBNETS,
    LP_OS_QUOTA_PORTS,
    LP_OS_QUOTA_FLOATING_IPS,
    LP_OS_QUOTA_GROUPS,
    LP_OS_QUOTA_RULES,
    LP_OS_QUOTA_COUNT,
};

struct needs {
    int64_t of[LP_OS_QUOTA_COUNT];
};

/* The first host that lp_os_group_of() puts in the project. */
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
    struct lp_os_ingress_list list = lp_os_layout_ingress(layout);
    for (size_t i = 0; i < list.count; i++)
        if ((list.items[i].group != LP_OS_GROUP_SERVERS) == is_clients)
            of[LP_OS_QUOTA_RULES] += lp_os_ingress_rule_count(&list.items[i], layout, hosts);
}

/* Neutron gives a project that has no group its default one, with its first network or port. */
static void add_default_group(struct needs *needs)
{
    needs->of[LP_OS_QUOTA_GROUPS] += needs->of[LP_OS_QUOTA_GROUPS] > 0; /* It is never refused. */
    needs->of[LP_OS_QUOTA_RULES] += RULES_OF_THE_DEFAULT_GROUP;
}

/* Adds those of the side's project number `project`. */
static void needs_add(struct needs *needs, const struct lp_os_layout *layout,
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

/* clang-format off */
static const struct quota {
    const char *title;
    enum lp_os_service service;
    const char *key;          /* In a quota set. */
    int64_t extra;            /* For what a new project is given unasked: its default group. */
    const char *limit, *used; /* In Nova's and Cinder's limits. */
} quotas[] = {
    [LP_OS_QUOTA_SERVERS] = {"servers", LP_OS_COMPUTE, "instances", 0, "maxTotalInstances", "totalInstancesUsed"},
    [LP_OS_QUOTA_VCPUS] = {"vCPUs", LP_OS_COMPUTE, "cores", 0, "maxTotalCores", "totalCoresUsed"},
    [LP_OS_QUOTA_RAM] = {"MiB of RAM", LP_OS_COMPUTE, "ram", 0, "maxTotalRAMSize", "totalRAMUsed"},
    [LP_OS_QUOTA_VOLUMES] = {"volumes", LP_OS_BLOCK_STORAGE, "volumes", 0, "maxTotalVolumes", "totalVolumesUsed"},
    [LP_OS_QUOTA_VOLUME_GIB] = {"GiB of volumes", LP_OS_BLOCK_STORAGE, "gigabytes", 0,
                                "maxTotalVolumeGigabytes", "totalGigabytesUsed"},
    [LP_OS_QUOTA_ROUTERS] = {"routers", LP_OS_NETWORKING, .key = "router"},
    [LP_OS_QUOTA_NETWORKS] = {"networks", LP_OS_NETWORKING, .key = "network"},
    [LP_OS_QUOTA_SUBNETS] = {"subnets", LP_OS_NETWORKING, .key = "subnet"},
    [LP_OS_QUOTA_PORTS] = {"ports", LP_OS_NETWORKING, .key = "port"},
    [LP_OS_QUOTA_FLOATING_IPS] = {"floating IPs", LP_OS_NETWORKING, .key = "floatingip"},
    [LP_OS_QUOTA_GROUPS] = {"security groups", LP_OS_NETWORKING, "security_group", .extra = 1},
    [LP_OS_QUOTA_RULES] = {"security group rules", LP_OS_NETWORKING, "security_group_rule", .extra = 32},
};
/* clang-format on */

static const enum lp_os_service services[] = {LP_OS_COMPUTE, LP_OS_BLOCK_STORAGE, LP_OS_NETWORKING};

struct comparison {
    FILE *description; /* Or NULL. */
    FILE *shortfalls;
};

static bool uses(const struct needs *needs, enum lp_os_service service)
{
    return service != LP_OS_BLOCK_STORAGE || needs->of[LP_OS_QUOTA_VOLUMES] > 0;
}

static int64_t number_or(const json_t *object, const char *key, int64_t absent)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? (int64_t)fmax(fmin(json_number_value(value), 1e15), UNLIMITED)
                                 : absent;
}

static void write_heading(const struct comparison *comparison, const char *where, const char *limit)
{
    if (comparison->description)
        fprintf(comparison->description, "use %s\n  %-22s %8s %8s %9s\n", where, "", "needed",
                "in use", limit);
}

static void compare(const struct comparison *comparison, const char *title, const char *where,
                    int64_t needed, int64_t used, int64_t limit)
{
    int64_t free_count = LP_MAX(limit - used, 0);
    bool fits = limit < 0 || needed <= free_count;
    if (!fits)
        fprintf(comparison->shortfalls, "%s%" PRId64 " %s (%" PRId64 " free in %s)",
                ftell(comparison->shortfalls) > 0 ? ", " : "", needed, title, free_count, where);
    FILE *out = comparison->description;
    if (!out)
        return;
    fprintf(out, "  %-22s %8" PRId64, title, needed);
    if (limit == UNKNOWN)
        fprintf(out, " %8s %9s\n", "-", "unknown");
    else if (limit < 0)
        fprintf(out, " %8" PRId64 " %9s\n", used, "unlimited");
    else
        fprintf(out, " %8" PRId64 " %9" PRId64 "%s\n", used, limit, fits ? "" : "  does not fit");
}

/* A cloud may hide its quotas; the run then finds out as it goes. */
static int fetch_limits(const struct lp_os_cloud *cloud, enum lp_os_service service, json_t **out,
                        struct lp_error *err)
{
    int rc = service == LP_OS_NETWORKING
                 ? lp_os_send(cloud->login, service, "GET", NULL, out, err, "/quotas/%s/details",
                              cloud->project_id)
                 : lp_os_send(cloud->login, service, "GET", NULL, out, err, "/limits");
    if (rc == -ENODEV)
        return -EINVAL;
    return rc == -EACCES || rc == -ENOENT ? 0 : rc;
}

static void compare_service(const struct comparison *comparison, const char *where,
                            const struct needs *needs, enum lp_os_service service,
                            const json_t *reply)
{
    for (size_t i = 0; i < LP_OS_QUOTA_COUNT; i++) {
        const struct quota *row = &quotas[i];
        if (row->service != service || needs->of[i] == 0)
            continue;
        const json_t *figures = row->limit ? lp_json_at(reply, "limits.absolute")
                                           : json_object_get(lp_json_at(reply, "quota"), row->key);
        int64_t used =
            number_or(figures, row->used ?: "used", 0) + number_or(figures, "reserved", 0);
        compare(comparison, row->title, where, needs->of[i], used,
                number_or(figures, row->limit ?: "limit", UNKNOWN));
    }
}

/* Cinder also limits each volume's size and each type's share, which its `limits` leave out. */
static int check_volumes(const struct comparison *comparison, const struct lp_os_layout *layout,
                         const char *where, const struct needs *needs, struct lp_error *err)
{
    const struct lp_os_cloud *cloud = layout->clients.cloud;
    json_auto_t *reply = NULL;
    int rc = lp_os_send(cloud->login, LP_OS_BLOCK_STORAGE, "GET", NULL, &reply, err,
                        "/os-quota-sets/%s?usage=true", cloud->project_id);
    const json_t *set = lp_json_at(reply, "quota_set");
    int64_t largest = number_or(lp_json_at(set, "per_volume_gigabytes"), "limit", UNLIMITED);
    if (largest >= 0)
        compare(comparison, "GiB in one volume", where, (int64_t)layout->volume_gib, 0, largest);
    const char *type = lp_json_text_at(layout->volume_type, "name");
    for (size_t i = LP_OS_QUOTA_VOLUMES; type && i <= LP_OS_QUOTA_VOLUME_GIB; i++) {
        LP_AUTO(lp_freep) char *key = lp_format("%s_%s", quotas[i].key, type);
        LP_AUTO(lp_freep) char *title = lp_format("%s of type %s", quotas[i].title, type);
        const json_t *figures = json_object_get(set, key);
        int64_t limit = number_or(figures, "limit", UNLIMITED);
        if (limit >= 0)
            compare(comparison, title, where, needs->of[i],
                    number_or(figures, "in_use", 0) + number_or(figures, "reserved", 0), limit);
    }
    return rc == -EACCES || rc == -ENOENT ? 0 : rc;
}

static const char *user_of(const struct lp_os_cloud *cloud, const char *key)
{
    return lp_json_text_at(lp_json_at(cloud->login->details, "user"), key) ?: "";
}

/* Nova can also limit one user within a project, which its `limits` leave out. It gives a user who
 * has no limit of their own the project's. */
static int check_user(const struct comparison *comparison, const struct lp_os_cloud *cloud,
                      const struct needs *needs, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *id = lp_rest_escape(user_of(cloud, "id"));
    json_auto_t *user = NULL;
    json_auto_t *project = NULL;
    int rc = lp_os_send(cloud->login, LP_OS_COMPUTE, "GET", NULL, &user, err,
                        "/os-quota-sets/%s/detail?user_id=%s", cloud->project_id, id);
    if (rc == 0)
        rc = lp_os_send(cloud->login, LP_OS_COMPUTE, "GET", NULL, &project, err,
                        "/os-quota-sets/%s/detail", cloud->project_id);
    LP_AUTO(lp_freep) char *where = lp_format("the quota of user \"%s\"", user_of(cloud, "name"));
    bool has_heading = false;
    for (size_t i = LP_OS_QUOTA_SERVERS; rc == 0 && i <= LP_OS_QUOTA_RAM; i++) {
        const json_t *own = json_object_get(lp_json_at(user, "quota_set"), quotas[i].key);
        const json_t *all = json_object_get(lp_json_at(project, "quota_set"), quotas[i].key);
        int64_t limit = number_or(own, "limit", UNLIMITED);
        if (limit < 0 || limit == number_or(all, "limit", UNLIMITED))
            continue;
        if (!has_heading)
            write_heading(comparison, where, "quota");
        has_heading = true;
        compare(comparison, quotas[i].title, where, needs->of[i],
                number_or(own, "in_use", 0) + number_or(own, "reserved", 0), limit);
    }
    return rc == -EACCES || rc == -ENOENT || rc == -EBADMSG ? 0 : rc;
}

static int check_existing(const struct comparison *comparison, const struct lp_os_layout *layout,
                          const struct lp_os_cloud *cloud, const struct needs *needs,
                          struct lp_error *err)
{
    LP_AUTO(lp_freep) char *where = lp_format("project \"%s\"", cloud->project_name);
    write_heading(comparison, where, "quota");
    for (size_t i = 0; i < LP_COUNT(services); i++) {
        json_auto_t *reply = NULL;
        int rc = uses(needs, services[i]) ? fetch_limits(cloud, services[i], &reply, err) : 0;
        if (rc < 0)
            return rc;
        struct needs all = *needs;
        if (number_or(lp_json_at(reply, "quota.security_group"), "used", UNKNOWN) == 0)
            add_default_group(&all);
        compare_service(comparison, where, &all, services[i], reply);
    }
    return uses(needs, LP_OS_BLOCK_STORAGE) ? check_volumes(comparison, layout, where, needs, err)
                                            : 0;
}

static int check_new(const struct comparison *comparison, const struct lp_os_side *side,
                     const struct needs *needs, struct lp_error *err)
{
    json_auto_t *reply = NULL; /* Only to see that there is a Cinder. */
    int rc = uses(needs, LP_OS_BLOCK_STORAGE)
                 ? fetch_limits(side->cloud, LP_OS_BLOCK_STORAGE, &reply, err)
                 : 0;
    FILE *out = comparison->description;
    if (rc < 0 || !out)
        return rc;
    fprintf(out, "make %u project%s for the %s, with quotas to fit\n", side->projects,
            side->projects == 1 ? "" : "s", side->key);
    struct needs all = *needs;
    for (uint32_t i = 0; i < side->projects; i++)
        add_default_group(&all);
    for (size_t i = 0; i < LP_OS_QUOTA_COUNT; i++)
        if (all.of[i] > 0)
            fprintf(out, "  %-22s %8" PRId64 "\n", quotas[i].title, all.of[i]);
    return 0;
}

static int64_t outside_addresses(const struct lp_os_layout *layout, const struct lp_os_side *side)
{
    int64_t redis = side == &layout->clients;
    if (side->provider)
        return side->hosts + redis;
    return side->external ? side->routers + redis + (side->floating ? side->hosts : 0) : 0;
}

static const json_t *outside_of(const struct lp_os_side *side)
{
    return side->provider ? side->provider : side->external;
}

/* Only an admin is told how full a network is. */
static int check_outside(const struct comparison *comparison, const struct lp_os_side *side,
                         int64_t needed, struct lp_error *err)
{
    const json_t *network = outside_of(side);
    json_auto_t *reply = NULL;
    int rc = side->cloud->is_admin
                 ? lp_os_send(side->cloud->login, LP_OS_NETWORKING, "GET", NULL, &reply, err,
                              "/network-ip-availabilities/%s", lp_os_id(network))
                 : 0;
    if (rc < 0 && rc != -ENOENT && rc != -EACCES)
        return rc;
    const json_t *subnets = lp_json_at(reply, "network_ip_availability.subnet_ip_availability");
    int64_t used = 0;
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(subnets); i++) {
        const json_t *subnet = json_array_get(subnets, i);
        used += number_or(subnet, "ip_version", 0) == 4 ? number_or(subnet, "used_ips", 0) : 0;
        total += number_or(subnet, "ip_version", 0) == 4 ? number_or(subnet, "total_ips", 0) : 0;
    }
    LP_AUTO(lp_freep)
    char *where = lp_format("network \"%s\"", lp_json_text_at(network, "name") ?: "");
    write_heading(comparison, where, "size");
    compare(comparison, "addresses", where, needed, used, total > 0 ? total : UNKNOWN);
    return 0;
}

/* Those of a side, and of the `other` too unless that is NULL. */
static struct needs needs_of(const struct lp_os_layout *layout, const struct lp_os_side *side,
                             const struct lp_os_side *other)
{
    struct needs needs = other ? needs_of(layout, other, NULL) : (struct needs){0};
    for (uint32_t project = 0; project < side->projects; project++)
        needs_add(&needs, layout, side, project);
    return needs;
}

static int check_projects(const struct comparison *comparison, const struct lp_os_layout *layout,
                          struct lp_error *err)
{
    const struct lp_os_side *sides[] = {&layout->clients, &layout->servers};
    size_t count = sides[1]->hosts > 0 ? 2 : 1;
    bool together = count == 2 && !sides[0]->role_id && !sides[1]->role_id &&
                    lp_os_cloud_same(sides[0]->cloud, sides[1]->cloud) &&
                    strcmp(sides[0]->cloud->project_id, sides[1]->cloud->project_id) == 0;
    bool one_user =
        together && !strcmp(user_of(sides[0]->cloud, "id"), user_of(sides[1]->cloud, "id"));
    int rc = 0;
    for (size_t i = together; rc == 0 && i < count; i++) {
        struct needs needs = needs_of(layout, sides[i], together ? sides[0] : NULL);
        rc = sides[i]->role_id ? check_new(comparison, sides[i], &needs, err)
                               : check_existing(comparison, layout, sides[i]->cloud, &needs, err);
    }
    for (size_t i = one_user; rc == 0 && i < count; i++) {
        struct needs needs = needs_of(layout, sides[i], one_user ? sides[0] : NULL);
        rc = sides[i]->role_id ? 0 : check_user(comparison, sides[i]->cloud, &needs, err);
    }
    return rc;
}

static int check_networks(const struct comparison *comparison, const struct lp_os_layout *layout,
                          struct lp_error *err)
{
    const struct lp_os_side *clients = &layout->clients;
    const struct lp_os_side *servers = &layout->servers;
    int64_t ours = outside_addresses(layout, clients);
    int64_t theirs = outside_addresses(layout, servers);
    if (lp_json_has_text(outside_of(servers), "id", lp_os_id(outside_of(clients))))
        return check_outside(comparison, clients->cloud->is_admin ? clients : servers,
                             ours + theirs, err);
    int rc = check_outside(comparison, clients, ours, err);
    return rc == 0 && theirs > 0 ? check_outside(comparison, servers, theirs, err) : rc;
}

int lp_os_quotas_check(const struct lp_os_layout *layout, FILE *description, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *shortfalls = NULL;
    size_t size;
    struct comparison comparison = {description, lp_memory_stream(&shortfalls, &size)};
    int rc = check_projects(&comparison, layout, err);
    if (rc == 0)
        rc = check_networks(&comparison, layout, err);
    fclose(comparison.shortfalls);
    if (rc == 0 && *shortfalls)
        return lp_node_invalid(
            lp_fleet_location(layout->fleet, "agents"), err,
            "the fleet does not fit the quotas, so nothing was made: it needs %s", shortfalls);
    return rc;
}

/* A cloud's defaults for these may be lower than what the run needs. */
static void put_volume_quotas(json_t *set, const struct lp_os_layout *layout,
                              const struct needs *needs)
{
    lp_json_put(set, "per_volume_gigabytes", lp_json_integer(layout->volume_gib));
    const char *type = lp_json_text_at(layout->volume_type, "name");
    for (size_t i = LP_OS_QUOTA_VOLUMES; type && i <= LP_OS_QUOTA_VOLUME_GIB; i++) {
        LP_AUTO(lp_freep) char *key = lp_format("%s_%s", quotas[i].key, type);
        lp_json_put(set, key, json_integer(needs->of[i]));
    }
}

int lp_os_quotas_set(struct lp_work *work, const struct lp_os_layout *layout,
                     const struct lp_os_side *side, uint32_t project, const char *project_id,
                     struct lp_error *err)
{
    struct needs needs = {0};
    needs_add(&needs, layout, side, project);
    /* Clouds differ in what they add for DHCP and for distributed or standby routers. And Neutron
     * counts what is being made twice, as reserved and as used. */
    needs.of[LP_OS_QUOTA_PORTS] +=
        4 * (needs.of[LP_OS_QUOTA_NETWORKS] + needs.of[LP_OS_QUOTA_ROUTERS]);
    for (size_t i = 0; i < LP_OS_QUOTA_COUNT; i++)
        needs.of[i] *= quotas[i].service == LP_OS_NETWORKING ? 2 : 1;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < LP_COUNT(services); i++) {
        if (!uses(&needs, services[i]))
            continue;
        json_t *set = json_object();
        for (size_t k = 0; k < LP_OS_QUOTA_COUNT; k++)
            if (quotas[k].service == services[i])
                lp_json_put(set, quotas[k].key, json_integer(needs.of[k] + quotas[k].extra));
        if (services[i] == LP_OS_BLOCK_STORAGE)
            put_volume_quotas(set, layout, &needs);
        bool is_neutron = services[i] == LP_OS_NETWORKING;
        rc = lp_os_perform(work, "quota_set", side->cloud->login, services[i], "PUT",
                           json_pack("{so}", is_neutron ? "quota" : "quota_set", set), NULL, err,
                           "/%s/%s", is_neutron ? "quotas" : "os-quota-sets", project_id);
    }
    return rc;
}
