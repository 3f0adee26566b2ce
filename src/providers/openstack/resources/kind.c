#include "providers/openstack/resources/kind.h"

#include <string.h>

#define MARK_KEY "longpole_run"
#define FLAVOR_DESCRIPTION_VERSION 55

#define KEYSTONE .service = LP_OS_IDENTITY
#define NOVA .service = LP_OS_COMPUTE
#define NEUTRON .service = LP_OS_NETWORKING
#define CINDER .service = LP_OS_BLOCK_STORAGE

/* clang-format off */
const struct lp_os_kind_row lp_os_kinds[] = {
    [LP_OS_FLOATING_IP] = {"floating_ip", "/floatingips", "floatingip", "floatingips", NEUTRON,
                           .nameless = true},
    [LP_OS_SERVER] = {"server", "/servers", "server", "servers", NOVA},
    [LP_OS_PORT] = {"port", "/ports", "port", "ports", NEUTRON},
    [LP_OS_INTERFACE] = {"router_interface", "/ports", "port", "ports", NEUTRON, .implied = true},
    [LP_OS_VOLUME] = {"volume", "/volumes", "volume", "volumes", CINDER},
    [LP_OS_ROUTER] = {"router", "/routers", "router", "routers", NEUTRON},
    [LP_OS_SUBNET] = {"subnet", "/subnets", "subnet", "subnets", NEUTRON, .implied = true},
    [LP_OS_NETWORK] = {"network", "/networks", "network", "networks", NEUTRON},
    [LP_OS_RULE] = {"security_group_rule", "/security-group-rules", "security_group_rule",
                    "security_group_rules", NEUTRON, .nameless = true, .implied = true},
    [LP_OS_SECURITY_GROUP] = {"security_group", "/security-groups", "security_group",
                              "security_groups", NEUTRON},
    [LP_OS_FLAVOR] = {"flavor", "/flavors", "flavor", "flavors", NOVA, .admin_only = true},
    [LP_OS_USER] = {"user", "/users", "user", "users", KEYSTONE, .admin_only = true},
    [LP_OS_PROJECT] = {"project", "/projects", "project", "projects", KEYSTONE, .admin_only = true},
};
/* clang-format on */

enum lp_os_kind lp_os_kind_find(const char *name)
{
    enum lp_os_kind kind = 0;
    while (kind < LP_OS_KIND_COUNT && strcmp(lp_os_kinds[kind].name, name) != 0)
        kind++;
    return kind;
}

char *lp_os_kind_name(const char *run_id, const char *subject)
{
    return lp_format("longpole-%s-%s", run_id, subject);
}

static char *description_of(const char *run_id)
{
    return lp_format("longpole run %s", run_id);
}

void lp_os_kind_mark(enum lp_os_kind kind, const struct lp_os_cloud *cloud, const char *run_id,
                     const char *subject, json_t *fields)
{
    LP_AUTO(lp_freep) char *name = lp_os_kind_name(run_id, subject);
    LP_AUTO(lp_freep) char *description = description_of(run_id);
    if (!lp_os_kinds[kind].nameless)
        lp_json_put(fields, "name", lp_json_string(name));
    if (kind == LP_OS_SERVER || kind == LP_OS_VOLUME)
        lp_json_put(fields, "metadata", json_pack("{ss}", MARK_KEY, run_id));
    else if (kind != LP_OS_FLAVOR || cloud->compute_version >= FLAVOR_DESCRIPTION_VERSION)
        lp_json_put(fields, "description", lp_json_string(description));
    if (kind == LP_OS_FLAVOR)
        lp_json_put(fields, "id", lp_json_string(name));
}

/* "client-flavor". Where a name is the only mark, the start of a run's id must not pass for it. */
static bool is_flavor_subject(const char *text)
{
    return strcmp(text + strcspn(text, "-"), "-flavor") == 0;
}

static bool is_marked(enum lp_os_kind kind, const struct lp_os_cloud *cloud, const char *run_id,
                      const json_t *object)
{
    LP_AUTO(lp_freep) char *prefix = lp_os_kind_name(run_id, "");
    LP_AUTO(lp_freep) char *description = description_of(run_id);
    const char *name = lp_os_text(object, "name");
    if (!lp_os_text(object, "id") ||
        (!lp_os_kinds[kind].nameless && (!name || strncmp(name, prefix, strlen(prefix)) != 0)))
        return false;
    if (kind == LP_OS_SERVER || kind == LP_OS_VOLUME)
        return lp_os_is(object, "metadata." MARK_KEY, run_id);
    if (kind == LP_OS_FLAVOR && cloud->compute_version < FLAVOR_DESCRIPTION_VERSION)
        return lp_os_is(object, "id", name) && is_flavor_subject(name + strlen(prefix));
    return lp_os_is(object, "description", description);
}

static char *listing_query(enum lp_os_kind kind, const struct lp_os_login *login,
                           const char *run_id)
{
    bool sees_all = login == login->cloud->login && login->cloud->is_admin;
    const char *everywhere = sees_all ? "&all_tenants=1" : "";
    LP_AUTO(lp_freep) char *id = lp_os_escape(run_id);
    switch (kind) {
    case LP_OS_SERVER:
        return lp_format("/detail?name=longpole-%s-%s", id, everywhere);
    case LP_OS_VOLUME:
        return lp_format("/detail?metadata=%%7B%%22" MARK_KEY "%%22%%3A%%22%s%%22%%7D%s", id,
                         everywhere);
    case LP_OS_FLAVOR:
        return lp_strdup("/detail?is_public=None");
    case LP_OS_USER:
    case LP_OS_PROJECT:
        return lp_format("?name__startswith=longpole-%s-", id);
    default:
        return lp_format("?description=longpole%%20run%%20%s", id);
    }
}

int lp_os_kind_list(enum lp_os_kind kind, struct lp_os_login *login, const char *run_id,
                    const char *filter, json_t **out, struct lp_error *err)
{
    const struct lp_os_kind_row *row = &lp_os_kinds[kind];
    LP_AUTO(lp_freep) char *query = listing_query(kind, login, run_id);
    LP_AUTO(lp_os_json_freep) json_t *all = NULL;
    int rc = lp_os_list(login, row->service, row->plural, &all, err, "%s%s%s%s", row->path, query,
                        filter ? "&" : "", filter ? filter : "");
    if (rc < 0)
        return rc;
    *out = json_array();
    for (size_t i = 0; i < json_array_size(all); i++)
        if (is_marked(kind, login->cloud, run_id, json_array_get(all, i)))
            json_array_append(*out, json_array_get(all, i));
    return 0;
}

const char *lp_os_project_of(const json_t *object)
{
    return lp_os_text(object, "project_id")
               ?: lp_os_text(object, "tenant_id")
                      ?: lp_os_text(object, "os-vol-tenant-attr:tenant_id");
}
