#include <string.h>

#include "base/units.h"
#include "providers/openstack/grow/request.h"
#include "providers/openstack/resources/router.h"
#include "providers/openstack/resources/server.h"

static struct lp_os_login *own_login(const struct lp_os_request *request)
{
    return request->session->cloud->login;
}

/* Takes `fields`. With a `status`, waits for it. */
static int make(struct lp_os_request *request, struct lp_os_login *login, const char *project_id,
                json_t *fields, const char *status, struct lp_error *err)
{
    enum lp_os_kind kind = request->operation->kind;
    if (lp_os_kinds[kind].service == LP_OS_NETWORKING)
        lp_json_put(fields, "project_id", lp_json_string(project_id));
    const char *port_id = lp_os_text(fields, "port_id");
    LP_AUTO(lp_freep) char *filter = port_id ? lp_format("port_id=%s", port_id) : NULL;
    LP_AUTO(lp_os_json_freep) json_t *object = NULL;
    int rc = lp_os_create(&request->work, login, kind, fields, filter, &object, err);
    if (rc < 0)
        return rc;
    request->id = lp_strdup(lp_os_id(object));
    lp_json_put(request->session->made, request->id, json_pack("{ss?}", "project_id", project_id));
    LP_AUTO(lp_os_json_freep) json_t *last = NULL;
    rc = status ? lp_os_await(&request->work, login, kind, request->id, status, &last, err) : 0;
    if (rc == -ENOTRECOVERABLE && kind == LP_OS_SERVER) {
        LP_AUTO(lp_freep) char *why = lp_os_server_explain(login, request->id, last);
        return lp_error_set(err, rc, "the server failed to boot: %s", why);
    }
    return rc;
}

static int create_project(struct lp_os_request *request, struct lp_error *err)
{
    const struct lp_os_cloud *cloud = request->session->cloud;
    return make(request, cloud->login, NULL, json_pack("{ss}", "domain_id", cloud->domain_id), NULL,
                err);
}

static int create_plain(struct lp_os_request *request, struct lp_error *err)
{
    const char *project_id = NULL;
    int rc = lp_os_request_project(request, NULL, &project_id, err);
    return rc < 0 ? rc : make(request, own_login(request), project_id, json_object(), NULL, err);
}

static int create_on_network(struct lp_os_request *request, struct lp_error *err)
{
    bool is_subnet = request->operation->kind == LP_OS_SUBNET;
    const char *network_id = NULL;
    const char *project_id = NULL;
    int rc = is_subnet ? lp_os_request_own(request, LP_OS_NETWORK, &network_id, err)
                       : lp_os_request_look_up(request, "network",
                                               lp_os_request_argument(request, "network"),
                                               &network_id, err);
    if (rc == 0)
        rc = lp_os_request_project(request, network_id, &project_id, err);
    if (rc < 0)
        return rc;
    json_t *fields = json_pack("{ss}", "network_id", network_id);
    if (is_subnet) {
        lp_json_put(fields, "ip_version", json_integer(4));
        lp_json_put(fields, "cidr",
                    lp_json_string(lp_os_request_argument(request, "cidr") ?: "192.168.18.0/24"));
    }
    return make(request, own_login(request), project_id, fields, NULL, err);
}

static int create_server(struct lp_os_request *request, struct lp_error *err)
{
    const char *ids[3] = {0};
    static const char *const keys[] = {"network", "image", "flavor"};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < LP_COUNT(keys); i++)
        rc = lp_os_request_look_up(request, keys[i], lp_os_request_argument(request, keys[i]),
                                   &ids[i], err);
    const char *project_id = NULL;
    struct lp_os_login *login = NULL;
    if (rc == 0)
        rc = lp_os_request_project(request, ids[0], &project_id, err);
    if (rc == 0)
        rc = lp_os_request_login(request, project_id, &login, err);
    if (rc < 0)
        return rc;
    json_t *fields = json_pack("{s[{ss}] ss ss ss*}", "networks", "uuid", ids[0], "imageRef",
                               ids[1], "flavorRef", ids[2], "availability_zone",
                               lp_os_request_argument(request, "zone"));
    return make(request, login, project_id, fields, "ACTIVE", err);
}

static int create_volume(struct lp_os_request *request, struct lp_error *err)
{
    uint64_t size_bytes = 0;
    const char *project_id = NULL;
    struct lp_os_login *login = NULL;
    int rc = lp_units_parse_integer(lp_os_request_argument(request, "size") ?: "1G", LP_UNIT_BYTES,
                                    &size_bytes, err);
    if (rc == 0)
        rc = lp_os_request_project(request, NULL, &project_id, err);
    if (rc == 0)
        rc = lp_os_request_login(request, project_id, &login, err);
    if (rc < 0)
        return rc;
    json_t *fields = json_pack("{sI ss*}", "size", (json_int_t)lp_os_gib(size_bytes), "volume_type",
                               lp_os_request_argument(request, "type"));
    return make(request, login, project_id, fields, "available", err);
}

/* The first port of a server or a router that has that owner (any, if it is ""), or NULL. */
static int find_port(const struct lp_os_request *request, const char *device_id, const char *owner,
                     char **out_id, struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep) json_t *ports = NULL;
    int rc = lp_os_device_ports(own_login(request), device_id, &ports, err);
    for (size_t i = 0; !*out_id && i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        if (!*owner || lp_os_is(port, "device_owner", owner))
            *out_id = lp_strdup(lp_os_id(port));
    }
    return rc;
}

static int create_floating_ip(struct lp_os_request *request, struct lp_error *err)
{
    const char *server_id = NULL;
    const char *network_id = NULL;
    const char *project_id = NULL;
    LP_AUTO(lp_freep) char *port_id = NULL;
    int rc = lp_os_request_own(request, LP_OS_SERVER, &server_id, err);
    if (rc == 0)
        rc = lp_os_request_look_up(request, "external", lp_os_request_argument(request, "network"),
                                   &network_id, err);
    if (rc == 0)
        rc = lp_os_request_project(request, server_id, &project_id, err);
    if (rc == 0)
        rc = find_port(request, server_id, "", &port_id, err);
    if (rc < 0 || !port_id)
        return rc < 0 ? rc : lp_error_set(err, -ENOENT, "the server has no port");
    json_t *fields = json_pack("{ss ss}", "floating_network_id", network_id, "port_id", port_id);
    return make(request, own_login(request), project_id, fields, "ACTIVE", err);
}

static int change_interface(struct lp_os_request *request, struct lp_error *err)
{
    struct lp_os_login *login = own_login(request);
    const char *router_id = NULL;
    const char *subnet_id = NULL;
    int rc = lp_os_request_own(request, LP_OS_ROUTER, &router_id, err);
    if (rc == 0)
        rc = lp_os_request_own(request, LP_OS_SUBNET, &subnet_id, err);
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

static int change_gateway(struct lp_os_request *request, struct lp_error *err)
{
    struct lp_os_work *work = &request->work;
    const char *router_id = NULL;
    const char *network_id = NULL;
    int rc = lp_os_request_own(request, LP_OS_ROUTER, &router_id, err);
    if (rc == 0 && strstr(request->operation->name, "_set"))
        rc = lp_os_request_look_up(request, "external", lp_os_request_argument(request, "network"),
                                   &network_id, err);
    if (rc == 0)
        rc = lp_os_router_set_gateway(work, own_login(request), router_id, network_id, NULL, err);
    request->id = lp_strdup(router_id);
    /* A router is ACTIVE from the start. Only its gateway's port tells, and only an admin sees
     * that. */
    if (rc < 0 || !network_id || !request->session->cloud->is_admin)
        return rc;
    LP_AUTO(lp_freep) char *port_id = NULL;
    lp_os_work_begin(work, "router_gateway_wait");
    rc = lp_os_work_end_wait(
        work, find_port(request, router_id, "network:router_gateway", &port_id, err));
    if (rc < 0 || !port_id)
        return rc;
    return lp_os_await(work, own_login(request), LP_OS_PORT, port_id, "ACTIVE", NULL, err);
}

static int stop_server(struct lp_os_request *request, struct lp_error *err)
{
    struct lp_os_login *login = own_login(request);
    const char *id = NULL;
    int rc = lp_os_request_own(request, LP_OS_SERVER, &id, err);
    if (rc == 0)
        rc = lp_os_perform(&request->work, "server_stop", login, LP_OS_COMPUTE, "POST",
                           json_pack("{sn}", "os-stop"), NULL, err, "/servers/%s/action", id);
    request->id = lp_strdup(id);
    return rc < 0 ? rc : lp_os_await(&request->work, login, LP_OS_SERVER, id, "SHUTOFF", NULL, err);
}

static int delete_own(struct lp_os_request *request, struct lp_error *err)
{
    enum lp_os_kind kind = request->operation->kind;
    const char *id = NULL;
    int rc = lp_os_request_own(request, kind, &id, err);
    if (rc == 0 && kind == LP_OS_PROJECT)
        rc = lp_os_request_vacate(request, id, err);
    request->id = lp_strdup(id);
    return rc < 0 ? rc : lp_os_remove(&request->work, own_login(request), kind, id, err);
}

/* clang-format off */
const struct lp_os_operation lp_os_operations[] = {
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
