#include "providers/openstack/resources/router.h"

#include <string.h>

int lp_os_network_find(struct lp_os_login *login, const char *name, bool external, json_t **out,
                       struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep) json_t *networks = NULL;
    int rc = lp_os_list(login, LP_OS_NETWORKING, "networks", &networks, err, "/networks%s",
                        external ? "?router%3Aexternal=true" : "");
    if (rc < 0)
        return rc;
    const char *what = external ? "external network" : "network";
    json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(networks); i++) {
        json_t *network = json_array_get(networks, i);
        bool named = lp_os_is(network, "name", name) || lp_os_is(network, "id", name);
        if (named && found)
            return lp_error_invalid(err, "more than one %s is named \"%s\"; give its id", what,
                                    name);
        if (lp_os_id(network) &&
            (name ? named : !found || json_is_true(lp_os_get(network, "is_default"))))
            found = network;
    }
    if (!found && name)
        return lp_error_invalid(err, "the cloud has no %s \"%s\"", what, name);
    if (!found)
        return lp_error_invalid(err,
                                "the cloud has no external network; name a provider `network`");
    *out = json_incref(found);
    return 0;
}

int lp_os_device_ports(struct lp_os_login *login, const char *device_id, json_t **out,
                       struct lp_error *err)
{
    int rc =
        lp_os_list(login, LP_OS_NETWORKING, "ports", out, err, "/ports?device_id=%s", device_id);
    for (size_t i = rc < 0 ? 0 : json_array_size(*out); i-- > 0;) /* A filter may be ignored. */
        if (!lp_os_is(json_array_get(*out, i), "device_id", device_id))
            json_array_remove(*out, i);
    return rc;
}

bool lp_os_is_interface(const json_t *port)
{
    return lp_os_is(port, "device_owner", "network:router_interface") ||
           lp_os_is(port, "device_owner", "network:router_interface_distributed") ||
           lp_os_is(port, "device_owner", "network:ha_router_replicated_interface");
}

const char *lp_os_first_address(const json_t *fixed_ips)
{
    for (size_t i = 0; i < json_array_size(fixed_ips); i++) {
        const char *address = lp_os_text(json_array_get(fixed_ips, i), "ip_address");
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
    LP_AUTO(lp_os_json_freep) json_t *ports = NULL;
    int rc = lp_os_device_ports(wanted->login, wanted->router_id, &ports, err);
    for (size_t i = 0; rc == 0 && i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        const json_t *address = json_array_get(lp_os_get(port, "fixed_ips"), 0);
        if (lp_os_is_interface(port) && (lp_os_is(port, "id", wanted->port_id) ||
                                         lp_os_is(address, "subnet_id", wanted->subnet_id))) {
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

int lp_os_router_join(struct lp_os_work *work, struct lp_os_login *login, const char *router_id,
                      const char *subnet_id, const char *port_id, char **out_port_id,
                      struct lp_error *err)
{
    size_t entry;
    int rc = lp_os_tracker_intend(work->ledger, login->cloud, LP_OS_INTERFACE, work->subject,
                                  &entry, err);
    if (rc < 0)
        return rc;
    struct interface wanted = {login, router_id, subnet_id, port_id};
    LP_AUTO(lp_freep) char *path = lp_format("/routers/%s/add_router_interface", router_id);
    LP_AUTO(lp_os_json_freep) json_t *body = name_interface(subnet_id, port_id);
    LP_AUTO(lp_os_json_freep) json_t *reply = NULL;
    struct lp_os_call call = {.login = login,
                              .service = LP_OS_NETWORKING,
                              .method = "PUT",
                              .path = path,
                              .body = body,
                              .find_done = find_interface,
                              .context = &wanted};
    work->scale = lp_os_tracker_count(work->ledger, LP_OS_INTERFACE, +1);
    lp_os_work_begin(work, "router_interface_add");
    rc = lp_os_work_end_call(work, lp_os_call(&call, &reply, err));
    if (rc < 0)
        return rc;
    const char *id = lp_os_text(reply, "port_id");
    if (!id)
        return lp_error_set(err, -EPROTO, "Neutron answered without the interface's port");
    *out_port_id = lp_strdup(id);
    /* A port of ours has its own entry. */
    return lp_os_tracker_settle(work->ledger, entry, subnet_id ? id : NULL, err);
}

int lp_os_router_leave(struct lp_os_work *work, struct lp_os_login *login, const char *router_id,
                       const char *subnet_id, const char *port_id, struct lp_error *err)
{
    work->scale = lp_os_tracker_count(work->ledger, LP_OS_INTERFACE, -1);
    lp_os_work_begin(work, "router_interface_remove");
    int rc = lp_os_send(login, LP_OS_NETWORKING, "PUT", name_interface(subnet_id, port_id), NULL,
                        err, "/routers/%s/remove_router_interface", router_id);
    return lp_os_work_end_call(work, rc == -ENOENT ? 0 : rc);
}

int lp_os_router_set_gateway(struct lp_os_work *work, struct lp_os_login *login,
                             const char *router_id, const char *network_id, json_t **out,
                             struct lp_error *err)
{
    json_t *gateway = network_id ? json_pack("{ss}", "network_id", network_id) : json_object();
    LP_AUTO(lp_os_json_freep) json_t *reply = NULL;
    work->scale = 0;
    int rc = lp_os_perform(work, network_id ? "router_gateway_set" : "router_gateway_clear", login,
                           LP_OS_NETWORKING, "PUT",
                           json_pack("{s{so}}", "router", "external_gateway_info", gateway), &reply,
                           err, "/routers/%s", router_id);
    if (rc == 0 && out)
        *out = json_incref(lp_os_get(reply, "router"));
    return rc;
}
