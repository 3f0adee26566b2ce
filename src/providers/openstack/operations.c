#include "providers/openstack/operations.h"

#include <string.h>

#include "base/suggest.h"
#include "base/units.h"
#include "providers/openstack/foreign.h"
#include "providers/openstack/images.h"
#include "providers/openstack/networks.h"
#include "providers/openstack/teardown.h"

struct member {
    char *project_id, *user_id;
    struct lp_os_login *login;
};

struct lp_openstack_session {
    char *run_id;
    struct lp_tracker *tracker;
    struct lp_os_cloud *cloud;
    json_t *made;      /* By id. */
    json_t *looked_up; /* What the cloud had already, by "image NAME" and the like. */
    json_t *shared;    /* A key "PROJECT IMAGE" for each new project that may boot an image. */
    struct member *members;
    size_t member_count;
};

/* One run of one operation. */
struct request {
    struct lp_openstack_session *session;
    const struct operation *operation;
    const struct lp_node *arguments;
    struct lp_work work; /* Only what is done on it is timed. */
    char *id;            /* The outcome's. */
};

struct operation {
    const char *name;
    int (*run)(struct request *request, struct lp_error *err);
    enum lp_os_kind kind;
    /* Names with a space on each side. Those that are kinds take the id of something that the
     * session made, except that `network` may name any where it is only joined. */
    const char *required, *optional;
};

/* What an operation needs before its call. None of it is timed, and what it gives is borrowed. */

/* NULL if it was not given. */
static const char *argument_of(const struct request *request, const char *key)
{
    return lp_node_text(request->arguments, key);
}

/* The argument that is named after a kind, which must be the session's own. */
static int find_own_id(const struct request *request, enum lp_os_kind kind, const char **out_id,
                       struct lp_error *err)
{
    const char *key = lp_os_kinds[kind].name;
    *out_id = argument_of(request, key);
    if (!lp_tracker_owns(request->session->tracker, key, *out_id))
        return lp_error_invalid(err, "\"%s\" is not the id of a %s that this run has made", *out_id,
                                key);
    return 0;
}

/* The `project` argument, else the project of what `within_id` names, else the user's own. */
static int find_project(const struct request *request, const char *within_id, const char **out_id,
                        struct lp_error *err)
{
    if (argument_of(request, "project"))
        return find_own_id(request, LP_OS_PROJECT, out_id, err);
    const json_t *within = within_id ? json_object_get(request->session->made, within_id) : NULL;
    *out_id = lp_os_project_of(within) ?: request->session->cloud->project_id;
    return 0;
}

/* Gives an object that has at least an id. */
static int fetch(struct lp_os_cloud *cloud, const char *what, const char *name, json_t **out,
                 struct lp_error *err)
{
    if (strcmp(what, "image") == 0)
        return lp_os_image_find(cloud->login, name, out, err);
    if (strcmp(what, "network") == 0 || strcmp(what, "external") == 0)
        return lp_os_network_find(cloud->login, name, strcmp(what, "external") == 0, out, err);
    LP_AUTO(lp_freep) char *role_id = NULL;
    json_auto_t *flavors = NULL;
    const json_t *flavor = NULL;
    int rc;
    if (strcmp(what, "role") == 0)
        rc = lp_os_role_find(cloud, name, &role_id, err);
    else if ((rc = lp_os_flavors_list(cloud->login, &flavors, err)) == 0)
        rc = lp_os_flavor_find(flavors, name, &flavor, err);
    if (rc == 0)
        *out = json_pack("{ss}", "id", role_id ?: lp_os_id(flavor));
    return rc;
}

/* The id of a "role", "image", "flavor", "network" or "external" network, asked for only once. */
static int look_up(const struct request *request, const char *what, const char *name,
                   const char **out_id, struct lp_error *err)
{
    struct lp_openstack_session *session = request->session;
    *out_id = name;
    if (name && json_object_get(session->made, name))
        return 0;
    LP_AUTO(lp_freep) char *key = lp_format("%s %s", what, name ? name : "");
    if (!json_object_get(session->looked_up, key)) {
        json_t *found = NULL;
        int rc = fetch(session->cloud, what, name, &found, err);
        if (rc < 0)
            return rc;
        lp_json_put(session->looked_up, key, found);
    }
    *out_id = lp_os_id(json_object_get(session->looked_up, key));
    return 0;
}

/* Lets a new project see the `image` argument, which has been looked up. */
static int share_image(const struct request *request, const char *project_id, struct lp_error *err)
{
    struct lp_openstack_session *session = request->session;
    LP_AUTO(lp_freep) char *name = lp_format("image %s", argument_of(request, "image"));
    const json_t *image = json_object_get(session->looked_up, name);
    LP_AUTO(lp_freep) char *key = lp_format("%s %s", project_id, lp_os_id(image) ?: "");
    if (!json_object_get(session->made, project_id) || json_object_get(session->shared, key))
        return 0;
    struct lp_work untimed = {.tracker = session->tracker};
    json_auto_t *project = json_pack("{ss}", "id", project_id);
    int rc = lp_os_image_share(&untimed, session->cloud, image, project, err);
    if (rc == 0)
        lp_json_put(session->shared, key, json_true());
    return rc;
}

static struct member *member_of(struct lp_openstack_session *session, const char *project_id)
{
    for (size_t i = 0; i < session->member_count; i++)
        if (strcmp(session->members[i].project_id, project_id) == 0)
            return &session->members[i];
    return NULL;
}

/* A login in the project, for Nova and Cinder. A new project is given a user for it. */
static int find_login(const struct request *request, const char *project_id,
                      struct lp_os_login **out, struct lp_error *err)
{
    struct lp_openstack_session *session = request->session;
    const struct member *member = member_of(session, project_id);
    *out = member ? member->login : session->cloud->login;
    if (member || strcmp(project_id, session->cloud->project_id) == 0)
        return 0;
    LP_AUTO(lp_freep) char *subject = lp_format("user-%zu", session->member_count + 1);
    struct lp_work untimed = {.tracker = session->tracker, .subject = subject};
    const char *role_id = NULL;
    char *user_id = NULL;
    int rc = look_up(request, "role", argument_of(request, "role") ?: "member", &role_id, err);
    if (rc == 0)
        rc = lp_os_project_add_user(&untimed, session->cloud, project_id, role_id, &user_id, out,
                                    err);
    if (rc < 0)
        return rc;
    *LP_APPEND(session->members, session->member_count) =
        (struct member){lp_strdup(project_id), user_id, *out};
    /* Logs in now, so that the login is not timed. A failure shows in the call that follows. */
    LP_AUTO(lp_freep) char *token = NULL;
    lp_os_login_token(*out, &token, err);
    return 0;
}

/* Removes what a project was given besides the operations' own work: quotas, a group and a user. */
static int empty_project(const struct request *request, const char *project_id,
                         struct lp_error *err)
{
    struct lp_openstack_session *session = request->session;
    struct lp_work untimed = {.tracker = session->tracker};
    const struct member *member = member_of(session, project_id);
    int rc = lp_os_project_clear(&untimed, session->cloud, project_id, err);
    if (rc == 0 && member)
        rc = lp_os_remove(&untimed, session->cloud->login, LP_OS_USER, member->user_id, err);
    return rc;
}

/* Fails, untimed, if something that is not the run's would go with it. */
static int check_foreign(const struct request *request, enum lp_os_kind kind, const char *id,
                         struct lp_error *err)
{
    struct lp_openstack_session *session = request->session;
    if (!lp_os_foreign_is_possible(kind))
        return 0;
    json_auto_t *object = NULL;
    int rc = lp_os_show(session->cloud->login, kind, id, &object, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    return lp_os_foreign_check(session->tracker, session->cloud, kind, object, err);
}

/* The operations. */

static struct lp_os_login *own_login(const struct request *request)
{
    return request->session->cloud->login;
}

/* Takes `fields`. With a `status`, waits for it. */
static int make(struct request *request, struct lp_os_login *login, const char *project_id,
                json_t *fields, const char *status, struct lp_error *err)
{
    enum lp_os_kind kind = request->operation->kind;
    if (lp_os_kinds[kind].service == LP_OS_NETWORKING)
        lp_json_put(fields, "project_id", lp_json_string(project_id));
    const char *port_id = lp_json_text_at(fields, "port_id");
    LP_AUTO(lp_freep) char *filter = port_id ? lp_format("port_id=%s", port_id) : NULL;
    json_auto_t *object = NULL;
    int rc = lp_os_create(&request->work, login, kind, fields, filter, &object, err);
    if (rc < 0)
        return rc;
    request->id = lp_strdup(lp_os_id(object));
    lp_json_put(request->session->made, request->id, json_pack("{ss?}", "project_id", project_id));
    json_auto_t *last = NULL;
    rc = status ? lp_os_await(&request->work, login, kind, request->id, status, &last, err) : 0;
    if (rc == -ENOTRECOVERABLE && kind == LP_OS_SERVER) {
        LP_AUTO(lp_freep) char *why = lp_os_server_explain(login, request->id, last);
        return lp_error_set(err, rc, "the server failed to boot: %s", why);
    }
    return rc;
}

static int create_project(struct request *request, struct lp_error *err)
{
    const struct lp_os_cloud *cloud = request->session->cloud;
    return make(request, cloud->login, NULL, json_pack("{ss}", "domain_id", cloud->domain_id), NULL,
                err);
}

static int create_plain(struct request *request, struct lp_error *err)
{
    const char *project_id = NULL;
    int rc = find_project(request, NULL, &project_id, err);
    return rc < 0 ? rc : make(request, own_login(request), project_id, json_object(), NULL, err);
}

static int create_on_network(struct request *request, struct lp_error *err)
{
    bool is_subnet = request->operation->kind == LP_OS_SUBNET;
    const char *network_id = NULL;
    const char *project_id = NULL;
    int rc = is_subnet
                 ? find_own_id(request, LP_OS_NETWORK, &network_id, err)
                 : look_up(request, "network", argument_of(request, "network"), &network_id, err);
    if (rc == 0)
        rc = find_project(request, network_id, &project_id, err);
    if (rc < 0)
        return rc;
    json_t *fields = json_pack("{ss}", "network_id", network_id);
    if (is_subnet) {
        lp_json_put(fields, "ip_version", json_integer(4));
        lp_json_put(fields, "cidr",
                    lp_json_string(argument_of(request, "cidr") ?: "192.168.18.0/24"));
    }
    return make(request, own_login(request), project_id, fields, NULL, err);
}

static int create_server(struct request *request, struct lp_error *err)
{
    const char *ids[3] = {0};
    static const char *const keys[] = {"network", "image", "flavor"};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < LP_COUNT(keys); i++)
        rc = look_up(request, keys[i], argument_of(request, keys[i]), &ids[i], err);
    const char *project_id = NULL;
    struct lp_os_login *login = NULL;
    if (rc == 0)
        rc = find_project(request, ids[0], &project_id, err);
    if (rc == 0)
        rc = find_login(request, project_id, &login, err);
    if (rc == 0)
        rc = share_image(request, project_id, err);
    if (rc < 0)
        return rc;
    json_t *fields =
        json_pack("{s[{ss}] ss ss ss*}", "networks", "uuid", ids[0], "imageRef", ids[1],
                  "flavorRef", ids[2], "availability_zone", argument_of(request, "zone"));
    return make(request, login, project_id, fields, "ACTIVE", err);
}

static int create_volume(struct request *request, struct lp_error *err)
{
    uint64_t size_bytes = 0;
    const char *project_id = NULL;
    struct lp_os_login *login = NULL;
    int rc = lp_units_parse_integer(argument_of(request, "size") ?: "1G", LP_UNIT_BYTES,
                                    &size_bytes, err);
    if (rc == 0)
        rc = find_project(request, NULL, &project_id, err);
    if (rc == 0)
        rc = find_login(request, project_id, &login, err);
    if (rc < 0)
        return rc;
    json_t *fields = json_pack("{sI ss*}", "size", (json_int_t)lp_os_gib(size_bytes), "volume_type",
                               argument_of(request, "type"));
    return make(request, login, project_id, fields, "available", err);
}

/* The first port of a server or a router that has that owner (any, if it is ""), or NULL. */
static int find_port(const struct request *request, const char *device_id, const char *owner,
                     char **out_id, struct lp_error *err)
{
    json_auto_t *ports = NULL;
    int rc = lp_os_device_ports(own_login(request), device_id, &ports, err);
    for (size_t i = 0; !*out_id && i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        if (!*owner || lp_json_has_text(port, "device_owner", owner))
            *out_id = lp_strdup(lp_os_id(port));
    }
    return rc;
}

static int create_floating_ip(struct request *request, struct lp_error *err)
{
    const char *server_id = NULL;
    const char *network_id = NULL;
    const char *project_id = NULL;
    LP_AUTO(lp_freep) char *port_id = NULL;
    int rc = find_own_id(request, LP_OS_SERVER, &server_id, err);
    if (rc == 0)
        rc = look_up(request, "external", argument_of(request, "network"), &network_id, err);
    if (rc == 0)
        rc = find_project(request, server_id, &project_id, err);
    if (rc == 0)
        rc = find_port(request, server_id, "", &port_id, err);
    if (rc < 0 || !port_id)
        return rc < 0 ? rc : lp_error_set(err, -ENOENT, "the server has no port");
    json_t *fields = json_pack("{ss ss}", "floating_network_id", network_id, "port_id", port_id);
    return make(request, own_login(request), project_id, fields, "ACTIVE", err);
}

static int change_interface(struct request *request, struct lp_error *err)
{
    struct lp_os_login *login = own_login(request);
    const char *router_id = NULL;
    const char *subnet_id = NULL;
    int rc = find_own_id(request, LP_OS_ROUTER, &router_id, err);
    if (rc == 0)
        rc = find_own_id(request, LP_OS_SUBNET, &subnet_id, err);
    if (rc < 0)
        return rc;
    if (strstr(request->operation->name, "remove")) {
        request->id = lp_strdup(router_id);
        return lp_os_router_leave(&request->work, login, router_id, subnet_id, NULL, err);
    }
    rc = lp_os_router_join(&request->work, login, router_id, subnet_id, NULL, &request->id, err);
    return rc < 0 ? rc
                  : lp_os_await(&request->work, login, LP_OS_INTERFACE, request->id, "ACTIVE", NULL,
                                err);
}

static int change_gateway(struct request *request, struct lp_error *err)
{
    struct lp_work *work = &request->work;
    const char *router_id = NULL;
    const char *network_id = NULL;
    int rc = find_own_id(request, LP_OS_ROUTER, &router_id, err);
    if (rc == 0 && strstr(request->operation->name, "_set"))
        rc = look_up(request, "external", argument_of(request, "network"), &network_id, err);
    if (rc == 0)
        rc = lp_os_router_set_gateway(work, own_login(request), router_id, network_id, NULL, err);
    request->id = lp_strdup(router_id);
    /* A router is ACTIVE from the start. Only its gateway's port tells, and only an admin sees
     * that. */
    if (rc < 0 || !network_id || !request->session->cloud->is_admin)
        return rc;
    LP_AUTO(lp_freep) char *port_id = NULL;
    lp_work_begin(work, "router_gateway_wait");
    rc = lp_work_end_wait(work,
                          find_port(request, router_id, "network:router_gateway", &port_id, err));
    if (rc < 0 || !port_id)
        return rc;
    return lp_os_await(work, own_login(request), LP_OS_PORT, port_id, "ACTIVE", NULL, err);
}

static int stop_server(struct request *request, struct lp_error *err)
{
    struct lp_os_login *login = own_login(request);
    const char *id = NULL;
    int rc = find_own_id(request, LP_OS_SERVER, &id, err);
    if (rc == 0)
        rc = lp_os_perform(&request->work, "server_stop", login, LP_OS_COMPUTE, "POST",
                           json_pack("{sn}", "os-stop"), NULL, err, "/servers/%s/action", id);
    request->id = lp_strdup(id);
    return rc < 0 ? rc : lp_os_await(&request->work, login, LP_OS_SERVER, id, "SHUTOFF", NULL, err);
}

static int delete_own(struct request *request, struct lp_error *err)
{
    enum lp_os_kind kind = request->operation->kind;
    const char *id = NULL;
    int rc = find_own_id(request, kind, &id, err);
    if (rc == 0)
        rc = check_foreign(request, kind, id, err);
    if (rc == 0 && kind == LP_OS_PROJECT)
        rc = empty_project(request, id, err);
    request->id = lp_strdup(id);
    return rc < 0 ? rc : lp_os_remove(&request->work, own_login(request), kind, id, err);
}

/* clang-format off */
static const struct operation operations[] = {
    {"project_create", create_project, LP_OS_PROJECT, " ", " "},
    {"network_create", create_plain, LP_OS_NETWORK, " ", " project "},
    {"subnet_create", create_on_network, LP_OS_SUBNET, " network ", " cidr project "},
    {"port_create", create_on_network, LP_OS_PORT, " network ", " project "},
    {"security_group_create", create_plain, LP_OS_SECURITY_GROUP, " ", " project "},
    {"router_create", create_plain, LP_OS_ROUTER, " ", " project "},
    {"router_interface_add", change_interface, LP_OS_INTERFACE, " router subnet ", " "},
    {"router_gateway_set", change_gateway, LP_OS_ROUTER, " router ", " network "},
    {"server_create", create_server, LP_OS_SERVER, " network image flavor ", " zone project role "},
    {"volume_create", create_volume, LP_OS_VOLUME, " ", " size type project role "},
    {"floating_ip_create", create_floating_ip, LP_OS_FLOATING_IP, " server ", " network project "},
    {"floating_ip_delete", delete_own, LP_OS_FLOATING_IP, " floating_ip ", " "},
    {"volume_delete", delete_own, LP_OS_VOLUME, " volume ", " "},
    {"server_stop", stop_server, LP_OS_SERVER, " server ", " "},
    {"server_delete", delete_own, LP_OS_SERVER, " server ", " "},
    {"router_gateway_clear", change_gateway, LP_OS_ROUTER, " router ", " "},
    {"router_interface_remove", change_interface, LP_OS_INTERFACE, " router subnet ", " "},
    {"router_delete", delete_own, LP_OS_ROUTER, " router ", " "},
    {"security_group_delete", delete_own, LP_OS_SECURITY_GROUP, " security_group ", " "},
    {"port_delete", delete_own, LP_OS_PORT, " port ", " "},
    {"subnet_delete", delete_own, LP_OS_SUBNET, " subnet ", " "},
    {"network_delete", delete_own, LP_OS_NETWORK, " network ", " "},
    {"project_delete", delete_own, LP_OS_PROJECT, " project ", " "},
    {0},
};
/* clang-format on */

/* Sessions. */

static const struct operation *find_operation(const char *name)
{
    for (const struct operation *row = operations; row->name; row++)
        if (strcmp(row->name, name) == 0)
            return row;
    return NULL;
}

static int check_arguments(const struct operation *row, const struct lp_node *name,
                           const struct lp_node *arguments, struct lp_error *err)
{
    int rc = lp_operation_check_keys(name, row->required, row->optional, arguments, err);
    for (size_t i = 0; rc == 0 && arguments && i < arguments->count; i++)
        if (!arguments->items[i]->text)
            rc = lp_node_invalid(arguments->items[i], err, "%s: expected a single value",
                                 arguments->items[i]->key);
    return rc;
}

int lp_openstack_operation_check(const struct lp_node *name, const struct lp_node *arguments,
                                 struct lp_error *err)
{
    if (!name->text)
        return lp_node_invalid(name, err, "expected an operation's name, such as router_create");
    const struct operation *row = find_operation(name->text);
    if (!row) {
        struct lp_suggestion suggestion = {.typed = name->text};
        for (row = operations; row->name; row++)
            lp_suggest_offer(&suggestion, row->name);
        return lp_node_invalid(name, err, "unknown operation \"%s\"; the nearest is \"%s\"",
                               name->text, suggestion.nearest);
    }
    if (arguments && arguments->kind != LP_NODE_MAP && arguments->kind != LP_NODE_NULL)
        return lp_node_invalid(arguments, err, "expected a map of arguments");
    return check_arguments(row, name, arguments, err);
}

static void session_free(struct lp_openstack_session *session)
{
    for (size_t i = 0; i < session->member_count; i++) {
        free(session->members[i].project_id);
        free(session->members[i].user_id);
        lp_os_login_free(session->members[i].login);
    }
    free(session->members);
    json_decref(session->made);
    json_decref(session->looked_up);
    json_decref(session->shared);
    lp_journal_free(session->tracker->journal);
    lp_os_tracker_freep(&session->tracker);
    free(session->run_id);
    free(session);
}

int lp_openstack_session_open(const char *cloud, const char *run_id,
                              struct lp_openstack_session **out, struct lp_error *err)
{
    struct lp_openstack_session *session = lp_alloc(sizeof(*session));
    session->run_id = lp_strdup(run_id);
    session->made = json_object();
    session->looked_up = json_object();
    session->shared = json_object();
    struct lp_tracker *tracker = session->tracker = lp_os_tracker_new(session->run_id);
    struct lp_os_source source = {.cloud = cloud};
    int rc = lp_os_tracker_open(tracker, &source, &session->cloud, err);
    if (rc == 0)
        rc = lp_journal_create(run_id, "openstack", &tracker->journal, err);
    if (rc == 0)
        rc = lp_os_tracker_note_cloud(tracker, session->cloud, &source, err);
    if (rc < 0) {
        session_free(session);
        return rc;
    }
    *out = session;
    return 0;
}

void lp_openstack_session_describe(const struct lp_openstack_session *session,
                                   struct lp_staging *staging)
{
    lp_os_cloud_record(session->cloud, "operations", staging);
}

int lp_openstack_session_run(struct lp_openstack_session *session, const char *name,
                             const struct lp_node *arguments, bool undoing,
                             struct lp_operation_outcome *out, struct lp_error *err)
{
    const struct operation *row = find_operation(name);
    /* The journal's length makes each name new. */
    LP_AUTO(lp_freep)
    char *subject =
        lp_format("%s-%zu", lp_os_kinds[row->kind].name, session->tracker->journal->count);
    struct request request = {
        .session = session,
        .operation = row,
        .arguments = arguments,
        .work = {.tracker = session->tracker, .subject = subject},
    };
    session->tracker->retry.uninterruptible = undoing;
    int rc = lp_retry_check(&session->tracker->retry, err);
    if (rc == 0)
        rc = row->run(&request, err);
    *out = (struct lp_operation_outcome){.id = request.id,
                                         .call_ns = request.work.call_ns,
                                         .waited = request.work.wait_ns > 0,
                                         .wait_ns = request.work.wait_ns};
    return rc;
}

int lp_openstack_session_close(struct lp_openstack_session *session, struct lp_progress *progress,
                               struct lp_error *err)
{
    if (!session)
        return 0;
    struct lp_os_teardown how = {.concurrency = LP_OS_TEARDOWN_CONCURRENCY, .progress = progress};
    int rc = lp_os_tear_down(session->tracker, &how, err);
    if (rc == 0)
        lp_journal_delete(session->tracker->journal);
    else
        lp_error_prefix(err, "some of what was made remains (longpole cleanup %s removes it)",
                        session->run_id);
    session_free(session);
    return rc;
}
