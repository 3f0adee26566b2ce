#include "providers/openstack/resources.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/sanitize.h"
#include "base/suggest.h"
#include "providers/openstack/images.h"
#include "providers/redis_acl.h"

#define MARK_KEY "longpole_run"
#define FLAVOR_DESCRIPTION_VERSION 55
#define FORCE_DELETE_VERSION 23
#define ATTACHMENTS_VERSION 27
/* Nova lets a volume go before its server is shown as gone, so this is only a margin. */
#define DETACH_NS (10 * LP_S)
#define KEYSTONE .service = LP_OS_IDENTITY
#define NOVA .service = LP_OS_COMPUTE
#define NEUTRON .service = LP_OS_NETWORKING
#define CINDER .service = LP_OS_BLOCK_STORAGE
/* cloud-init prints some fifty lines after it has run the user-data. */
#define CONSOLE_LINES 200
#define SHOWN_BYTES 480

/* Kinds, and the marks of a run. */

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

/* Puts the name and the run's mark into the fields of a new one. */
static void kind_mark(enum lp_os_kind kind, const struct lp_os_cloud *cloud, const char *run_id,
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

/* "client-flavor". Where a name is the only mark, an id that is the start of another run's must not
 * match. */
static bool is_flavor_subject(const char *text)
{
    return strcmp(text + strcspn(text, "-"), "-flavor") == 0;
}

bool lp_os_kind_is_marked(enum lp_os_kind kind, const struct lp_os_cloud *cloud, const char *run_id,
                          const json_t *object)
{
    LP_AUTO(lp_freep) char *prefix = lp_os_kind_name(run_id, "");
    LP_AUTO(lp_freep) char *description = description_of(run_id);
    const char *name = lp_json_text_at(object, "name");
    if (!lp_json_text_at(object, "id") ||
        (!lp_os_kinds[kind].nameless && (!name || strncmp(name, prefix, strlen(prefix)) != 0)))
        return false;
    if (kind == LP_OS_SERVER || kind == LP_OS_VOLUME)
        return lp_json_has_text(object, "metadata." MARK_KEY, run_id);
    if (kind == LP_OS_FLAVOR && cloud->compute_version < FLAVOR_DESCRIPTION_VERSION)
        return lp_json_has_text(object, "id", name) && is_flavor_subject(name + strlen(prefix));
    return lp_json_has_text(object, "description", description);
}

bool lp_os_kind_is_unused(const struct lp_journal *journal, enum lp_os_kind kind)
{
    for (size_t i = 0; journal && i < journal->count; i++)
        if (lp_os_kind_find(journal->entries[i].kind) == kind)
            return false;
    return journal != NULL;
}

/* More of a query to Nova or Cinder. */
static const char *all_projects(const struct lp_os_login *login)
{
    return login == login->cloud->login && login->cloud->is_admin ? "&all_tenants=1" : "";
}

static char *listing_query(enum lp_os_kind kind, const struct lp_os_login *login,
                           const char *run_id)
{
    const char *everywhere = all_projects(login);
    LP_AUTO(lp_freep) char *id = lp_rest_escape(run_id);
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
    json_auto_t *all = NULL;
    int rc = lp_os_list(login, row->service, row->plural, &all, err, "%s%s%s%s", row->path, query,
                        filter ? "&" : "", filter ? filter : "");
    if (rc < 0)
        return rc;
    *out = json_array();
    for (size_t i = 0; i < json_array_size(all); i++)
        if (lp_os_kind_is_marked(kind, login->cloud, run_id, json_array_get(all, i)))
            json_array_append(*out, json_array_get(all, i));
    return 0;
}

const char *lp_os_project_of(const json_t *object)
{
    return lp_json_text_at(object, "project_id")
               ?: lp_json_text_at(object, "tenant_id")
                      ?: lp_json_text_at(object, "os-vol-tenant-attr:tenant_id");
}

bool lp_os_holds(const json_t *objects, const char *id)
{
    for (size_t i = 0; i < json_array_size(objects); i++)
        if (lp_json_has_text(json_array_get(objects, i), "id", id))
            return true;
    return false;
}

/* The tracker. */

struct cloud_tracker {
    struct lp_tracker tracker;
    struct lp_os_clouds clouds;
};

struct lp_tracker *lp_os_tracker_new(const char *run_id)
{
    struct cloud_tracker *whole = lp_alloc(sizeof *whole);
    lp_tracker_init(&whole->tracker, run_id);
    return &whole->tracker;
}

struct lp_os_clouds *lp_os_tracker_clouds(struct lp_tracker *tracker)
{
    return &LP_CONTAINER(tracker, struct cloud_tracker, tracker)->clouds;
}

void lp_os_tracker_freep(struct lp_tracker **tracker)
{
    struct cloud_tracker *whole = LP_CONTAINER(*tracker, struct cloud_tracker, tracker);
    for (size_t i = 0; i < whole->clouds.count; i++)
        lp_os_cloud_close(whole->clouds.items[i]);
    free(whole->clouds.items);
    lp_tracker_done(&whole->tracker);
    free(whole);
}

int lp_os_tracker_open(struct lp_tracker *tracker, const struct lp_os_source *source,
                       struct lp_os_cloud **out, struct lp_error *err)
{
    struct lp_os_clouds *clouds = lp_os_tracker_clouds(tracker);
    int rc = lp_os_cloud_open(source, &tracker->retry, out, err);
    if (rc == 0)
        *LP_APPEND(clouds->items, clouds->count) = *out;
    return rc;
}

int lp_os_tracker_note_cloud(struct lp_tracker *tracker, struct lp_os_cloud *cloud,
                             const struct lp_os_source *source, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *address = lp_os_cloud_address(cloud);
    return lp_tracker_add(tracker, "cloud",
                          LP_FIELDS("address", address, "project_id", cloud->project_id, "region",
                                    cloud->region, "admin", cloud->is_admin ? "yes" : NULL, "cloud",
                                    cloud->credentials.source, "file", cloud->credentials.file,
                                    "project", source->project, "username", source->username,
                                    "password_variable", source->password_variable),
                          &cloud->journal_entry, err);
}

void lp_os_cloud_record(const struct lp_os_cloud *cloud, const char *side,
                        struct lp_staging *staging)
{
    *LP_APPEND(staging->clouds, staging->cloud_count) = (struct lp_staging_cloud){
        lp_strdup(side), lp_strdup(lp_os_cloud_name(cloud)), lp_strdup(cloud->region)};
}

/* Journals a resource before it is asked for. */
static int journal_request(struct lp_tracker *tracker, const struct lp_os_cloud *cloud,
                           enum lp_os_kind kind, const char *subject, size_t *out_entry,
                           struct lp_error *err)
{
    LP_AUTO(lp_freep) char *name = lp_os_kind_name(tracker->run_id, subject);
    LP_AUTO(lp_freep) char *where = lp_format("%zu", cloud->journal_entry);
    return lp_tracker_add(tracker, lp_os_kinds[kind].name, LP_FIELDS("name", name, "in", where),
                          out_entry, err);
}

/* Counts one more, one fewer or neither, and makes that count the scale of the work's records. */
static void count_kind(struct lp_work *work, enum lp_os_kind kind, int change)
{
    work->scale = lp_tracker_count(work->tracker, lp_os_kinds[kind].name, change);
}

/* Any resource. */

struct wanted {
    struct lp_os_login *login;
    enum lp_os_kind kind;
    const char *run_id, *name, *filter;
    const char *project_id; /* Or NULL. An admin is shown every project's. */
};

static int find_made(void *context, json_t **out, struct lp_error *err)
{
    const struct wanted *wanted = context;
    json_auto_t *found = NULL;
    int rc =
        lp_os_kind_list(wanted->kind, wanted->login, wanted->run_id, wanted->filter, &found, err);
    for (size_t i = 0; rc == 0 && i < json_array_size(found); i++) {
        json_t *object = json_array_get(found, i);
        if ((!wanted->name || lp_json_has_text(object, "name", wanted->name)) &&
            (!wanted->project_id || lp_json_has_text(object, "project_id", wanted->project_id))) {
            *out = json_pack("{sO}", lp_os_kinds[wanted->kind].singular, object);
            return 1;
        }
    }
    return rc;
}

/* An id is written into paths, so one that could change a path is refused. */
static int take_object(const json_t *reply, enum lp_os_kind kind, json_t **out,
                       struct lp_error *err)
{
    json_t *object = lp_json_at(reply, lp_os_kinds[kind].singular);
    const char *id = lp_os_id(object);
    if (!id || !*id || strpbrk(id, "/?#% '"))
        return lp_error_set(err, -EPROTO, "%s answered without the %s's id",
                            lp_os_service_name(lp_os_kinds[kind].service), lp_os_kinds[kind].name);
    *out = json_incref(object);
    return 0;
}

static bool is_refusal(int rc)
{
    return rc == -EDQUOT || rc == -EACCES || rc == -EBADMSG || rc == -ENOENT;
}

int lp_os_create(struct lp_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 json_t *fields, const char *filter, json_t **out, struct lp_error *err)
{
    struct lp_tracker *tracker = work->tracker;
    const struct lp_os_kind_row *row = &lp_os_kinds[kind];
    kind_mark(kind, login->cloud, tracker->run_id, work->subject, fields);
    json_auto_t *body = json_pack("{so}", row->singular, fields);
    size_t entry = 0;
    int rc = lp_retry_check(&tracker->retry, err);
    if (rc == 0)
        rc = journal_request(tracker, login->cloud, kind, work->subject, &entry, err);
    if (rc < 0)
        return rc;

    struct wanted wanted = {login,           kind,
                            tracker->run_id, lp_json_text_at(fields, "name"),
                            filter,          lp_json_text_at(fields, "project_id")};
    struct lp_os_call call = {login,
                              row->service,
                              "POST",
                              row->path,
                              .body = body,
                              .find_done = find_made,
                              .context = &wanted};
    json_auto_t *reply = NULL;
    count_kind(work, kind, +1);
    lp_work_begin(work, "%s_create", row->name);
    rc = lp_work_end_call(work, lp_os_call(&call, &reply, err));
    if (is_refusal(rc))
        lp_tracker_set_id(tracker, entry, NULL, err);
    if (rc == 0)
        rc = take_object(reply, kind, out, err);
    return rc < 0 ? rc : lp_tracker_set_id(tracker, entry, lp_os_id(*out), err);
}

int lp_os_show(struct lp_os_login *login, enum lp_os_kind kind, const char *id, json_t **out,
               struct lp_error *err)
{
    const struct lp_os_kind_row *row = &lp_os_kinds[kind];
    json_auto_t *reply = NULL;
    int rc = lp_os_send(login, row->service, "GET", NULL, &reply, err, "%s/%s", row->path, id);
    return rc < 0 ? rc : take_object(reply, kind, out, err);
}

static const char *status_of(const json_t *object)
{
    return lp_json_text_at(object, "status") ?: "unknown";
}

/* Polls until `judge` gives 1 or an error. It is given NULL for a thing that is not there. */
typedef int judge_status(const json_t *object, const void *context, struct lp_error *err);

static int watch(const struct lp_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 const char *id, judge_status *judge, const void *context, json_t **last,
                 struct lp_error *err)
{
    const struct lp_retry *policy = &work->tracker->retry;
    uint64_t since_ns = lp_now_ns();
    for (;;) {
        json_decref(LP_TAKE(*last));
        int rc = lp_os_show(login, kind, id, last, err);
        if (rc == 0 || rc == -ENOENT)
            rc = judge(*last, context, err);
        if (rc == 0)
            rc = lp_retry_poll(policy, since_ns, work->timeout_ns ?: policy->timeout_ns, err);
        if (rc == -ETIMEDOUT)
            return lp_error_wrap(err, rc, "the %s is still %s", lp_os_kinds[kind].name,
                                 status_of(*last));
        if (rc != 0)
            return LP_MIN(rc, 0);
    }
}

static int has_status(const json_t *object, const void *status, struct lp_error *err)
{
    if (!object)
        return lp_error_set(err, -ENOTRECOVERABLE, "it has vanished");
    if (strncasecmp(status_of(object), "error", 5) == 0)
        return lp_error_set(err, -ENOTRECOVERABLE, "its status is %s", status_of(object));
    return strcmp(status_of(object), status) == 0;
}

int lp_os_await(struct lp_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                const char *id, const char *status, json_t **out, struct lp_error *err)
{
    json_auto_t *last = NULL;
    lp_work_begin(work, "%s_wait", lp_os_kinds[kind].name);
    int rc = lp_work_end_wait(work, watch(work, login, kind, id, has_status, status, &last, err));
    if (out)
        *out = LP_TAKE(last);
    return rc;
}

/* Cinder refuses to delete a volume that is being made, or that a server has yet to let go. */
static int is_free(const json_t *object, const void *unused, struct lp_error *err)
{
    (void)unused, (void)err;
    const char *status = status_of(object);
    return !object || !strcmp(status, "available") || !strcmp(status, "deleting") ||
           !strncmp(status, "error", 5);
}

static bool is_held(const json_t *volume)
{
    const char *status = status_of(volume);
    return !strcmp(status, "reserved") || !strcmp(status, "attaching") ||
           !strcmp(status, "in-use") || !strcmp(status, "detaching");
}

static int is_settled(const json_t *object, const void *unused, struct lp_error *err)
{
    return is_held(object) || is_free(object, unused, err);
}

/* -EBUSY if any of the attachments is to a server that exists. */
static int check_orphaned(struct lp_os_login *login, const json_t *attachments, const char *key,
                          struct lp_error *err)
{
    for (size_t i = 0; i < json_array_size(attachments); i++) {
        LP_AUTO(lp_freep)
        char *id = lp_rest_escape(lp_json_text_at(json_array_get(attachments, i), key) ?: "");
        json_auto_t *server = NULL;
        int rc = *id ? lp_os_show(login, LP_OS_SERVER, id, &server, err) : -ENOENT;
        if (rc == 0)
            return lp_error_set(err, -EBUSY, "the volume is attached to the server %s", id);
        if (rc != -ENOENT)
            return rc;
    }
    return 0;
}

/* Nova can leave an attachment behind when a build fails. The volume itself does not list one that
 * is only reserved. */
static int delete_attachments(struct lp_os_login *login, const json_t *volume, struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *query = lp_format("/attachments?volume_id=%s%s", lp_os_id(volume), all_projects(login));
    struct lp_os_call call = {login, LP_OS_BLOCK_STORAGE, "GET", query,
                              .volume_version = ATTACHMENTS_VERSION};
    json_auto_t *reply = NULL;
    int rc = check_orphaned(login, lp_json_at(volume, "attachments"), "server_id", err);
    if (rc < 0)
        return rc;
    rc = lp_os_call(&call, &reply, err);
    if (rc < 0)
        return is_refusal(rc) ? 0 : rc;
    json_t *attachments = lp_json_at(reply, "attachments");
    for (size_t i = json_array_size(attachments); i-- > 0;) /* A filter may be ignored. */
        if (!lp_json_has_text(json_array_get(attachments, i), "volume_id", lp_os_id(volume)))
            json_array_remove(attachments, i);
    rc = check_orphaned(login, attachments, "instance", err);
    for (size_t i = 0; rc == 0 && i < json_array_size(attachments); i++) {
        LP_AUTO(lp_freep) char *id = lp_rest_escape(lp_os_id(json_array_get(attachments, i)) ?: "");
        LP_AUTO(lp_freep) char *path = lp_format("/attachments/%s", id);
        call.method = "DELETE";
        call.path = path;
        rc = lp_os_call(&call, NULL, err);
        rc = is_refusal(rc) ? 0 : rc;
    }
    return rc;
}

/* Waits until a volume whose server has gone is free, or is still held when all has been tried. */
static int release_volume(struct lp_work *work, struct lp_os_login *login, const char *id,
                          json_t **last, struct lp_error *err)
{
    const struct lp_work brief = {work->tracker,
                                  .timeout_ns = LP_MIN(work->tracker->retry.timeout_ns, DETACH_NS)};
    lp_work_begin(work, "volume_detach_wait");
    int rc = watch(work, login, LP_OS_VOLUME, id, is_settled, NULL, last, err);
    if (rc == 0 && is_held(*last))
        rc = watch(&brief, login, LP_OS_VOLUME, id, is_free, NULL, last, err);
    if (rc != -ETIMEDOUT || !is_held(*last))
        return lp_work_end_wait(work, rc);
    lp_work_end_wait(work, rc);
    lp_work_begin(work, "volume_release");
    rc = delete_attachments(login, *last, err);
    json_decref(LP_TAKE(*last));
    return lp_work_end_call(work, rc < 0 ? rc : lp_os_show(login, LP_OS_VOLUME, id, last, err));
}

int lp_os_volume_release(struct lp_work *work, struct lp_os_login *login, const char *id,
                         struct lp_error *err)
{
    json_auto_t *last = NULL;
    int rc = release_volume(work, login, id, &last, err);
    if (rc == 0 && !lp_json_has_text(last, "status", "available"))
        return lp_error_set(err, -EIO, "its volume is %s, so no other server can have it",
                            last ? status_of(last) : "gone");
    return rc;
}

/* By default only an admin may. */
static int force_delete(struct lp_work *work, struct lp_os_login *login, const json_t *volume,
                        struct lp_error *err)
{
    LP_AUTO(lp_freep) char *path = lp_format("/volumes/%s?force=true", lp_os_id(volume));
    struct lp_os_call call = {login, LP_OS_BLOCK_STORAGE, "DELETE", path,
                              .volume_version = FORCE_DELETE_VERSION};
    lp_work_begin(work, "volume_force_delete");
    int rc = lp_os_call(&call, NULL, err);
    rc = lp_work_end_call(work, rc == -ENOENT ? 0 : rc);
    if (!is_refusal(rc))
        return rc;
    return lp_error_wrap(err, -ETIMEDOUT,
                         "the volume stays %s with no server, and an admin must reset it",
                         status_of(volume));
}

static int is_gone(const json_t *object, const void *login, struct lp_error *err)
{
    if (lp_json_has_text(object, "status", "error_deleting"))
        return lp_error_set(err, -ENOTRECOVERABLE, "its status is error_deleting");
    /* A cloud that keeps deleted servers for a while keeps their ports and volumes too. */
    if (!lp_json_has_text(object, "status", "SOFT_DELETED"))
        return !object;
    int rc = lp_os_send((struct lp_os_login *)login, LP_OS_COMPUTE, "POST",
                        json_pack("{sn}", "forceDelete"), NULL, err, "/servers/%s/action",
                        lp_os_id(object));
    return rc == -ENOENT ? 1 : rc;
}

/* Cinder answers a second DELETE with 400. */
static int find_deleting(void *context, json_t **out, struct lp_error *err)
{
    (void)out;
    const struct wanted *wanted = context;
    json_auto_t *object = NULL;
    int rc = lp_os_show(wanted->login, wanted->kind, wanted->name, &object, err);
    return rc < 0 ? rc : lp_json_has_text(object, "status", "deleting");
}

static int ask_to_delete(struct lp_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                         const char *id, struct lp_error *err)
{
    const struct lp_os_kind_row *row = &lp_os_kinds[kind];
    LP_AUTO(lp_freep) char *path = lp_format("%s/%s", row->path, id);
    struct wanted wanted = {.login = login, .kind = kind, .name = id};
    struct lp_os_call call = {login,
                              row->service,
                              "DELETE",
                              path,
                              .find_done = kind == LP_OS_VOLUME ? find_deleting : NULL,
                              .context = &wanted};
    lp_work_begin(work, "%s_delete", row->name);
    int rc = lp_os_call(&call, NULL, err);
    return lp_work_end_call(work, rc == -ENOENT ? 0 : rc);
}

int lp_os_remove(struct lp_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 const char *id, struct lp_error *err)
{
    json_auto_t *last = NULL;
    count_kind(work, kind, -1);
    int rc = kind == LP_OS_VOLUME ? release_volume(work, login, id, &last, err) : 0;
    if (rc == 0 && is_held(last))
        rc = force_delete(work, login, last, err);
    else if (rc == 0 && !lp_json_has_text(last, "status", "deleting"))
        rc = ask_to_delete(work, login, kind, id, err);
    if (rc == 0 && (kind == LP_OS_SERVER || kind == LP_OS_VOLUME)) {
        lp_work_begin(work, "%s_delete_wait", lp_os_kinds[kind].name);
        rc = lp_work_end_wait(work, watch(work, login, kind, id, is_gone, login, &last, err));
    }
    if (rc == 0)
        lp_tracker_gone(work->tracker, id);
    return rc;
}

/* Projects, users and flavors. */

char *lp_os_project_label(struct lp_os_login *login, const char *project_id)
{
    LP_AUTO(lp_freep) char *id = lp_rest_escape(project_id ?: "unknown");
    json_auto_t *project = NULL;
    if (project_id && login->cloud->is_admin)
        lp_os_show(login, LP_OS_PROJECT, id, &project, &(struct lp_error){0});
    const char *name = lp_json_text_at(project, "name");
    LP_AUTO(lp_freep) char *label = name ? lp_format("\"%s\" (%s)", name, id) : lp_strdup(id);
    return lp_sanitize_line(label);
}

int lp_os_role_find(struct lp_os_cloud *cloud, const char *name, char **out, struct lp_error *err)
{
    json_auto_t *roles = NULL;
    int rc = lp_os_list(cloud->login, LP_OS_IDENTITY, "roles", &roles, err, "/roles");
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < json_array_size(roles); i++) {
        const json_t *role = json_array_get(roles, i);
        if (lp_json_has_text(role, "name", name) && lp_os_id(role)) {
            *out = lp_strdup(lp_os_id(role));
            return 0;
        }
    }
    return lp_error_invalid(err, "the cloud has no role \"%s\"", name);
}

int lp_os_project_add_user(struct lp_work *work, struct lp_os_cloud *cloud, const char *project_id,
                           const char *role_id, char **out_user_id, struct lp_os_login **out,
                           struct lp_error *err)
{
    LP_AUTO(lp_freep) char *random = lp_redis_new_password();
    /* Of every class of character, for clouds with rules about passwords. */
    LP_AUTO(lp_freep) char *password = lp_format("Lp-7%s", random);
    lp_os_redact_add(password);
    json_auto_t *user = NULL;
    json_t *fields = json_pack("{ss ss s{sb}}", "domain_id", cloud->domain_id, "password", password,
                               "options", "ignore_change_password_upon_first_use", true);
    int rc = lp_os_create(work, cloud->login, LP_OS_USER, fields, NULL, &user, err);
    if (rc == 0)
        rc =
            lp_os_perform(work, "role_assign", cloud->login, LP_OS_IDENTITY, "PUT", NULL, NULL, err,
                          "/projects/%s/users/%s/roles/%s", project_id, lp_os_id(user), role_id);
    if (rc < 0)
        return rc;
    *out_user_id = lp_strdup(lp_os_id(user));
    *out = lp_os_login_as(cloud, lp_os_id(user), password, project_id);
    return 0;
}

/* Neutron answers 404 for quotas that were never set, and a cloud may lack Cinder. */
static int reset_quotas(struct lp_os_cloud *cloud, const char *project_id, struct lp_error *err)
{
    static const enum lp_os_service services[] = {LP_OS_COMPUTE, LP_OS_BLOCK_STORAGE,
                                                  LP_OS_NETWORKING};
    for (size_t i = 0; i < LP_COUNT(services); i++) {
        int rc =
            lp_os_send(cloud->login, services[i], "DELETE", NULL, NULL, err, "/%s/%s",
                       services[i] == LP_OS_NETWORKING ? "quotas" : "os-quota-sets", project_id);
        if (rc < 0 && rc != -ENOENT && rc != -ENODEV)
            return rc;
    }
    return 0;
}

static int delete_default_group(struct lp_os_cloud *cloud, const char *project_id,
                                struct lp_error *err)
{
    json_auto_t *groups = NULL;
    int rc = lp_os_list(cloud->login, LP_OS_NETWORKING, "security_groups", &groups, err,
                        "/security-groups?name=default&project_id=%s", project_id);
    for (size_t i = 0; (rc == 0 || rc == -ENOENT) && i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        if (lp_json_has_text(group, "name", "default") &&
            lp_json_has_text(group, "project_id", project_id))
            rc = lp_os_send(cloud->login, LP_OS_NETWORKING, "DELETE", NULL, NULL, err,
                            "/security-groups/%s", lp_os_id(group));
    }
    return rc == -ENOENT ? 0 : rc;
}

int lp_os_project_clear(struct lp_work *work, struct lp_os_cloud *cloud, const char *project_id,
                        struct lp_error *err)
{
    count_kind(work, LP_OS_PROJECT, 0);
    lp_work_begin(work, "quota_delete");
    int rc = lp_work_end_call(work, reset_quotas(cloud, project_id, err));
    if (rc == 0)
        rc = lp_os_images_unshare(cloud, project_id, err);
    if (rc < 0)
        return rc;
    lp_work_begin(work, "default_group_delete");
    return lp_work_end_call(work, delete_default_group(cloud, project_id, err));
}

struct access {
    struct lp_os_login *login;
    const char *flavor_id, *project_id;
};

static int find_access(void *context, json_t **out, struct lp_error *err)
{
    (void)out;
    const struct access *wanted = context;
    json_auto_t *list = NULL;
    int rc = lp_os_list(wanted->login, LP_OS_COMPUTE, "flavor_access", &list, err,
                        "/flavors/%s/os-flavor-access", wanted->flavor_id);
    for (size_t i = 0; rc == 0 && i < json_array_size(list); i++)
        rc = lp_json_has_text(json_array_get(list, i), "tenant_id", wanted->project_id);
    return rc;
}

int lp_os_flavor_share(struct lp_work *work, struct lp_os_cloud *cloud, const char *flavor_id,
                       const char *project_id, struct lp_error *err)
{
    struct access wanted = {cloud->login, flavor_id, project_id};
    LP_AUTO(lp_freep) char *path = lp_format("/flavors/%s/action", flavor_id);
    json_auto_t *body = json_pack("{s{ss}}", "addTenantAccess", "tenant", project_id);
    struct lp_os_call call = {
        cloud->login,      LP_OS_COMPUTE, "POST", path, .body = body, .find_done = find_access,
        .context = &wanted};
    work->scale = 0;
    lp_work_begin(work, "flavor_share");
    return lp_work_end_call(work, lp_os_call(&call, NULL, err));
}

/* Ports and routers. */

int lp_os_device_ports(struct lp_os_login *login, const char *device_id, json_t **out,
                       struct lp_error *err)
{
    int rc =
        lp_os_list(login, LP_OS_NETWORKING, "ports", out, err, "/ports?device_id=%s", device_id);
    for (size_t i = rc < 0 ? 0 : json_array_size(*out); i-- > 0;) /* A filter may be ignored. */
        if (!lp_json_has_text(json_array_get(*out, i), "device_id", device_id))
            json_array_remove(*out, i);
    return rc;
}

bool lp_os_is_interface(const json_t *port)
{
    return lp_json_has_text(port, "device_owner", "network:router_interface") ||
           lp_json_has_text(port, "device_owner", "network:router_interface_distributed") ||
           lp_json_has_text(port, "device_owner", "network:ha_router_replicated_interface");
}

const char *lp_os_first_address(const json_t *fixed_ips)
{
    for (size_t i = 0; i < json_array_size(fixed_ips); i++) {
        const char *address = lp_json_text_at(json_array_get(fixed_ips, i), "ip_address");
        if (address && *address && !address[strspn(address, "0123456789.")])
            return address;
    }
    return NULL;
}

struct interface {
    struct lp_os_login *login;
    const char *router_id, *subnet_id, *port_id;
};

static int find_interface(void *context, json_t **out, struct lp_error *err)
{
    const struct interface *wanted = context;
    json_auto_t *ports = NULL;
    int rc = lp_os_device_ports(wanted->login, wanted->router_id, &ports, err);
    for (size_t i = 0; rc == 0 && i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        const json_t *address = json_array_get(lp_json_at(port, "fixed_ips"), 0);
        if (lp_os_is_interface(port) &&
            (lp_json_has_text(port, "id", wanted->port_id) ||
             lp_json_has_text(address, "subnet_id", wanted->subnet_id))) {
            *out = json_pack("{ss?}", "port_id", lp_os_id(port));
            return 1;
        }
    }
    return rc;
}

static json_t *name_interface(const char *subnet_id, const char *port_id)
{
    return json_pack("{ss}", subnet_id ? "subnet_id" : "port_id", subnet_id ? subnet_id : port_id);
}

int lp_os_router_join(struct lp_work *work, struct lp_os_login *login, const char *router_id,
                      const char *subnet_id, const char *port_id, char **out_port_id,
                      struct lp_error *err)
{
    size_t entry;
    int rc =
        journal_request(work->tracker, login->cloud, LP_OS_INTERFACE, work->subject, &entry, err);
    if (rc < 0)
        return rc;
    struct interface wanted = {login, router_id, subnet_id, port_id};
    LP_AUTO(lp_freep) char *path = lp_format("/routers/%s/add_router_interface", router_id);
    json_auto_t *body = name_interface(subnet_id, port_id);
    json_auto_t *reply = NULL;
    struct lp_os_call call = {login,
                              LP_OS_NETWORKING,
                              "PUT",
                              path,
                              .body = body,
                              .find_done = find_interface,
                              .context = &wanted};
    count_kind(work, LP_OS_INTERFACE, +1);
    lp_work_begin(work, "router_interface_add");
    rc = lp_work_end_call(work, lp_os_call(&call, &reply, err));
    if (rc < 0)
        return rc;
    const char *id = lp_json_text_at(reply, "port_id");
    if (!id)
        return lp_error_set(err, -EPROTO, "Neutron answered without the interface's port");
    *out_port_id = lp_strdup(id);
    /* A port of ours has its own entry. */
    return lp_tracker_set_id(work->tracker, entry, subnet_id ? id : NULL, err);
}

int lp_os_router_leave(struct lp_work *work, struct lp_os_login *login, const char *router_id,
                       const char *subnet_id, const char *port_id, struct lp_error *err)
{
    count_kind(work, LP_OS_INTERFACE, -1);
    lp_work_begin(work, "router_interface_remove");
    int rc = lp_os_send(login, LP_OS_NETWORKING, "PUT", name_interface(subnet_id, port_id), NULL,
                        err, "/routers/%s/remove_router_interface", router_id);
    return lp_work_end_call(work, rc == -ENOENT ? 0 : rc);
}

int lp_os_router_set_gateway(struct lp_work *work, struct lp_os_login *login, const char *router_id,
                             const char *network_id, json_t **out, struct lp_error *err)
{
    json_t *gateway = network_id ? json_pack("{ss}", "network_id", network_id) : json_object();
    json_auto_t *reply = NULL;
    work->scale = 0;
    int rc = lp_os_perform(work, network_id ? "router_gateway_set" : "router_gateway_clear", login,
                           LP_OS_NETWORKING, "PUT",
                           json_pack("{s{so}}", "router", "external_gateway_info", gateway), &reply,
                           err, "/routers/%s", router_id);
    if (rc == 0 && out)
        *out = json_incref(lp_json_at(reply, "router"));
    return rc;
}

/* Flavors, and the console logs of servers. */

int lp_os_flavors_list(struct lp_os_login *login, json_t **out, struct lp_error *err)
{
    return lp_os_list(login, LP_OS_COMPUTE, "flavors", out, err, "/flavors/detail");
}

int lp_os_flavor_find(const json_t *flavors, const char *name, const json_t **out,
                      struct lp_error *err)
{
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < json_array_size(flavors); i++) {
        const json_t *flavor = json_array_get(flavors, i);
        if (lp_os_id(flavor) &&
            (lp_json_has_text(flavor, "name", name) || lp_json_has_text(flavor, "id", name))) {
            *out = flavor;
            return 0;
        }
        if (lp_json_text_at(flavor, "name"))
            lp_suggest_offer(&suggestion, lp_json_text_at(flavor, "name"));
    }
    return lp_error_invalid(err, "the cloud has no flavor \"%s\"; the nearest is \"%s\"", name,
                            suggestion.nearest ? suggestion.nearest : "none");
}

int lp_os_server_console(struct lp_os_login *login, const char *id, char **out,
                         struct lp_error *err)
{
    LP_AUTO(lp_freep) char *path = lp_format("/servers/%s/action", id);
    json_auto_t *body = json_pack("{s{si}}", "os-getConsoleOutput", "length", CONSOLE_LINES);
    json_auto_t *reply = NULL;
    /* A server that never ran always gives 409, so a retry is of no use. */
    struct lp_os_call call = {login, LP_OS_COMPUTE, "POST", path, .body = body, .once = true};
    int rc = lp_os_call(&call, &reply, err);
    if (rc < 0)
        return rc;
    const json_t *output = lp_json_at(reply, "output");
    size_t size = json_string_length(output);
    LP_AUTO(lp_freep) char *text = lp_alloc(size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(json_string_value(output)[i] ?: ' ');
    *out = lp_os_redact(text);
    return 0;
}

/* The last lines up to the script's own failure message, if any, joined by " | ". */
static char *last_lines(char *log)
{
    char *ours = NULL;
    for (char *at = log; (at = strstr(at, "longpole: boot failed")); at++)
        ours = at;
    if (ours)
        ours[strcspn(ours, "\r\n")] = '\0';
    size_t size = strlen(log);
    char *start = log + (size > SHOWN_BYTES ? size - SHOWN_BYTES : 0);
    char *whole = start > log ? strchr(start, '\n') : NULL;
    LP_AUTO(lp_freep) char *joined = NULL;
    FILE *out = lp_memory_stream(&joined, &size);
    char *rest = NULL;
    for (char *line = strtok_r(whole && whole[1] ? whole : start, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest))
        fprintf(out, "%s%s", ftell(out) > 0 ? " | " : "", line);
    fclose(out);
    return lp_sanitize_line(joined);
}

char *lp_os_server_explain(struct lp_os_login *login, const char *id, const json_t *server)
{
    LP_AUTO(lp_freep) char *fault = lp_os_redact(lp_json_text_at(server, "fault.message") ?: "");
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(fault);
    LP_AUTO(lp_freep) char *log = NULL;
    struct lp_error ignored;
    LP_AUTO(lp_freep)
    char *lines = lp_os_server_console(login, id, &log, &ignored) == 0 ? last_lines(log) : NULL;
    return lp_format("%s%.300s%s%s%s", *plain ? "fault: " : "", plain, *plain ? "; " : "",
                     lines && *lines ? "console log: " : "no console log", lines ? lines : "");
}
