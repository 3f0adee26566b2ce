#include "providers/openstack/foreign.h"

#include <string.h>
#include <time.h>

#include "base/sanitize.h"

#define NAMED_MAX 3
/* Neutron makes a group's first rules in the same transaction as the group. */
#define FIRST_RULES_S 5

struct search {
    const struct lp_tracker *tracker;
    struct lp_os_cloud *cloud;
    const json_t *holder;
    FILE *names;
    size_t count;
    struct lp_error *err;
};

static void note(struct search *search, const char *what, const json_t *object)
{
    if (search->count++ >= NAMED_MAX)
        return;
    const char *label = lp_json_text_at(object, "floating_ip_address")
                            ?: lp_json_text_at(object, "destination")
                                   ?: lp_json_text_at(object, "name") ?: "";
    fprintf(search->names, "%s%s", search->count > 1 ? ", " : "", what);
    if (*label)
        fprintf(search->names, " \"%.60s\"", label);
    if (lp_os_id(object))
        fprintf(search->names, " %.60s", lp_os_id(object));
}

static bool is_own(const struct search *search, enum lp_os_kind kind, const json_t *object)
{
    const struct lp_journal *journal = search->tracker->journal;
    if (lp_os_kind_is_marked(kind, search->cloud, search->tracker->run_id, object))
        return true;
    for (size_t i = 0; journal && i < journal->count; i++)
        if (lp_json_has_text(object, "id", lp_node_text(journal->entries[i].fields, "id")))
            return true;
    return false;
}

static void note_unless_own(struct search *search, enum lp_os_kind kind, const json_t *object)
{
    if (!is_own(search, kind, object))
        note(search, lp_os_kinds[kind].name, object);
}

/* Of Neutron's. A filter may be ignored. */
static int list_where(const struct search *search, enum lp_os_kind kind, const char *key,
                      const char *id, json_t **out)
{
    const struct lp_os_kind_row *row = &lp_os_kinds[kind];
    int rc = lp_os_list(search->cloud->login, row->service, row->plural, out, search->err,
                        "%s?%s=%s", row->path, key, id);
    for (size_t i = rc < 0 ? 0 : json_array_size(*out); i-- > 0;)
        if (!lp_json_has_text(json_array_get(*out, i), key, id))
            json_array_remove(*out, i);
    return rc;
}

/* *out stays NULL if it has gone, or is hidden from this user. */
static int show(const struct search *search, enum lp_os_kind kind, const char *id, json_t **out)
{
    LP_AUTO(lp_freep) char *escaped = lp_rest_escape(id ?: "");
    int rc = id ? lp_os_show(search->cloud->login, kind, escaped, out, search->err) : 0;
    return rc == -ENOENT ? 0 : rc;
}

static int search_network(struct search *search)
{
    json_auto_t *subnets = NULL;
    int rc = list_where(search, LP_OS_SUBNET, "network_id", lp_os_id(search->holder), &subnets);
    for (size_t i = 0; i < json_array_size(subnets); i++)
        note_unless_own(search, LP_OS_SUBNET, json_array_get(subnets, i));
    /* A member may not be shown one that an admin has added, but is told its id. */
    const json_t *ids = lp_json_at(search->holder, "subnets");
    for (size_t i = 0; rc == 0 && i < json_array_size(ids); i++) {
        json_auto_t *unseen = json_pack("{sO}", "id", json_array_get(ids, i));
        if (!lp_os_holds(subnets, lp_os_id(unseen)))
            note_unless_own(search, LP_OS_SUBNET, unseen);
    }
    return rc;
}

static int search_interface(struct search *search)
{
    const json_t *addresses = lp_json_at(search->holder, "fixed_ips");
    int rc = 0;
    if (is_own(search, LP_OS_PORT, search->holder))
        return 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(addresses); i++) {
        const char *id = lp_json_text_at(json_array_get(addresses, i), "subnet_id");
        json_auto_t *subnet = NULL;
        json_auto_t *unseen = json_pack("{ss*}", "id", id);
        rc = show(search, LP_OS_SUBNET, id, &subnet);
        if (rc == 0 && id)
            note_unless_own(search, LP_OS_SUBNET, subnet ?: unseen);
    }
    return rc;
}

/* A run adds no route to a router. */
static int search_router(struct search *search)
{
    const json_t *routes = lp_json_at(search->holder, "routes");
    for (size_t i = 0; i < json_array_size(routes); i++)
        note(search, "route", json_array_get(routes, i));
    return 0;
}

/* 0 if the cloud does not say. */
static time_t creation_time(const json_t *object)
{
    struct tm parts = {0};
    return strptime(lp_json_text_at(object, "created_at") ?: "", "%Y-%m-%dT%H:%M:%S", &parts)
               ? timegm(&parts)
               : 0;
}

/* The stock ones let everything out, or admit the group itself. An operator may define others. */
static bool came_with(const json_t *group, const json_t *rule)
{
    bool is_stock = !lp_json_text_at(rule, "protocol") &&
                    !lp_json_text_at(rule, "remote_ip_prefix") &&
                    (lp_json_has_text(rule, "direction", "egress") ||
                     lp_json_has_text(rule, "remote_group_id", lp_os_id(group)));
    return is_stock ||
           (creation_time(rule) && creation_time(rule) <= creation_time(group) + FIRST_RULES_S);
}

static int search_rules(struct search *search, const json_t *group)
{
    json_auto_t *inside = NULL;
    json_auto_t *admitting = NULL;
    int rc = list_where(search, LP_OS_RULE, "security_group_id", lp_os_id(group), &inside);
    if (rc == 0)
        rc = list_where(search, LP_OS_RULE, "remote_group_id", lp_os_id(group), &admitting);
    for (size_t i = 0; i < json_array_size(inside); i++)
        if (!came_with(group, json_array_get(inside, i)))
            note_unless_own(search, LP_OS_RULE, json_array_get(inside, i));
    for (size_t i = 0; i < json_array_size(admitting); i++)
        if (!lp_json_has_text(json_array_get(admitting, i), "security_group_id", lp_os_id(group)))
            note_unless_own(search, LP_OS_RULE, json_array_get(admitting, i));
    return rc;
}

static int search_group(struct search *search)
{
    return search_rules(search, search->holder);
}

static int search_server(struct search *search)
{
    const json_t *attached = lp_json_at(search->holder, "os-extended-volumes:volumes_attached");
    /* Some clouds turn every root disk into a volume, and the server then shows no image. */
    bool has_root_volume = !lp_json_text_at(search->holder, "image.id");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < json_array_size(attached); i++) {
        const json_t *attachment = json_array_get(attached, i);
        if (!json_is_true(lp_json_at(attachment, "delete_on_termination")))
            continue;
        json_auto_t *volume = NULL; /* A member is not shown another project's. */
        rc = show(search, LP_OS_VOLUME, lp_os_id(attachment), &volume);
        bool may_exist = volume || !search->cloud->is_admin;
        if (rc == 0 && may_exist &&
            !(has_root_volume && lp_json_has_text(volume, "bootable", "true")))
            note_unless_own(search, LP_OS_VOLUME, volume ?: attachment);
    }
    return rc;
}

/* Projects. */

#define NEVER_OURS LP_OS_KIND_COUNT
#define EVERYWHERE "/detail?all_tenants=1&project_id="

/* clang-format off */
static const struct content {
    enum lp_os_service service;
    enum lp_os_kind kind;
    const char *name, *plural;
    const char *query; /* The project's id follows. */
    const char *owner; /* The key that has it. */
} contents[] = {
    {LP_OS_COMPUTE, LP_OS_SERVER, "server", "servers", "/servers" EVERYWHERE, "tenant_id"},
    {LP_OS_NETWORKING, LP_OS_NETWORK, "network", "networks", "/networks?project_id=", "project_id"},
    {LP_OS_NETWORKING, LP_OS_ROUTER, "router", "routers", "/routers?project_id=", "project_id"},
    {LP_OS_NETWORKING, LP_OS_FLOATING_IP, "floating_ip", "floatingips",
     "/floatingips?project_id=", "project_id"},
    {LP_OS_NETWORKING, LP_OS_SUBNET, "subnet", "subnets", "/subnets?project_id=", "project_id"},
    {LP_OS_NETWORKING, LP_OS_PORT, "port", "ports", "/ports?project_id=", "project_id"},
    {LP_OS_NETWORKING, LP_OS_SECURITY_GROUP, "security_group", "security_groups",
     "/security-groups?project_id=", "project_id"},
    {LP_OS_NETWORKING, NEVER_OURS, "subnet_pool", "subnetpools",
     "/subnetpools?project_id=", "project_id"},
    {LP_OS_IMAGES, NEVER_OURS, "image", "images", "/images?owner=", "owner"},
    {LP_OS_IMAGES, NEVER_OURS, "image", "images", "/images?os_hidden=true&owner=", "owner"},
    {LP_OS_IMAGES, NEVER_OURS, "image", "images", "/images?visibility=community&owner=", "owner"},
    {LP_OS_BLOCK_STORAGE, LP_OS_VOLUME, "volume", "volumes",
     "/volumes" EVERYWHERE, "os-vol-tenant-attr:tenant_id"},
    {LP_OS_BLOCK_STORAGE, NEVER_OURS, "snapshot", "snapshots",
     "/snapshots" EVERYWHERE, "os-extended-snapshot-attributes:project_id"},
    {LP_OS_BLOCK_STORAGE, NEVER_OURS, "backup", "backups",
     "/backups" EVERYWHERE, "os-backup-project-attr:project_id"},
};
/* clang-format on */

/* It comes and goes with its network, router or server. */
static bool is_automatic(const json_t *port)
{
    const char *owner = lp_json_text_at(port, "device_owner") ?: "";
    return strncmp(owner, "network:", 8) == 0 || strncmp(owner, "compute:", 8) == 0;
}

static int search_content(struct search *search, const struct content *row)
{
    const char *project_id = lp_os_id(search->holder);
    json_auto_t *objects = NULL;
    int rc = lp_os_list(search->cloud->login, row->service, row->plural, &objects, search->err,
                        "%s%s", row->query, project_id);
    for (size_t i = 0; rc == 0 && i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        /* Cinder tells a backup's project only from microversion 3.18 on, but does filter. */
        const char *owner = lp_json_text_at(object, row->owner);
        bool is_inside = owner ? strcmp(owner, project_id) == 0 : !strcmp(row->name, "backup");
        if (!is_inside || (row->kind == LP_OS_PORT && is_automatic(object)))
            continue;
        if (row->kind == LP_OS_SECURITY_GROUP && lp_json_has_text(object, "name", "default"))
            rc = search_rules(search, object);
        else if (row->kind == NEVER_OURS || !is_own(search, row->kind, object))
            note(search, row->name, object);
    }
    /* The cloud lacks the service or the feature, or keeps it even from an admin. */
    return rc == -ENODEV || rc == -ENOENT || rc == -EACCES || rc == -EBADMSG ? 0 : rc;
}

static int search_project(struct search *search)
{
    for (const struct content *row = contents; row < contents + LP_COUNT(contents); row++) {
        int rc = search_content(search, row);
        /* A run does not depend on a Cinder that it has not used, whose rows are the last. */
        if (rc < 0 && row->service == LP_OS_BLOCK_STORAGE &&
            lp_os_kind_is_unused(search->tracker->journal, LP_OS_VOLUME))
            return 0;
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int (*const searches[LP_OS_KIND_COUNT])(struct search *) = {
    [LP_OS_SERVER] = search_server,        [LP_OS_INTERFACE] = search_interface,
    [LP_OS_ROUTER] = search_router,        [LP_OS_NETWORK] = search_network,
    [LP_OS_SECURITY_GROUP] = search_group, [LP_OS_PROJECT] = search_project,
};

bool lp_os_foreign_is_possible(enum lp_os_kind kind)
{
    return searches[kind] != NULL;
}

int lp_os_foreign_check(const struct lp_tracker *tracker, struct lp_os_cloud *cloud,
                        enum lp_os_kind kind, const json_t *object, struct lp_error *err)
{
    if (!searches[kind])
        return 0;
    LP_AUTO(lp_freep) char *names = NULL;
    size_t size = 0;
    struct search search = {tracker, cloud, object, lp_memory_stream(&names, &size), .err = err};
    int rc = searches[kind](&search);
    if (search.count > NAMED_MAX)
        fprintf(search.names, " and %zu more", search.count - NAMED_MAX);
    fclose(search.names);
    if (search.count == 0)
        return rc;
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(names);
    return lp_error_set(err, -ENOTEMPTY, "it is kept for what the run did not make: %s", plain);
}
