#include "providers/openstack/networks.h"

#include <string.h>

#include "base/sanitize.h"

/* An admin sees every tenant's networks, so they are never all listed. */
static int list_networks(struct lp_os_login *login, const char *name, bool external, json_t **out,
                         struct lp_error *err)
{
    if (external)
        return lp_os_list(login, LP_OS_NETWORKING, "networks", out, err,
                          "/networks?router%%3Aexternal=true");
    LP_AUTO(lp_freep) char *escaped = lp_rest_escape(name);
    int rc = lp_os_list(login, LP_OS_NETWORKING, "networks", out, err, "/networks?id=%s", escaped);
    if (rc < 0 || json_array_size(*out) > 0)
        return rc;
    json_decref(LP_TAKE(*out));
    return lp_os_list(login, LP_OS_NETWORKING, "networks", out, err, "/networks?name=%s", escaped);
}

/* 1 if the network may be taken without its id. An admin is shown every tenant's, and a tenant can
 * make its own `shared` or external for one project, but only an admin can for all. */
static int is_trusted(struct lp_os_login *login, const json_t *network, struct lp_error *err)
{
    if (!login->cloud->is_admin ||
        strcmp(lp_os_project_of(network) ?: "", login->cloud->project_id) == 0)
        return 1;
    if (!json_is_true(lp_json_at(network, "shared")) &&
        !json_is_true(lp_json_at(network, "router:external")))
        return 0;
    LP_AUTO(lp_freep) char *id = lp_rest_escape(lp_os_id(network));
    json_auto_t *policies = NULL;
    int rc = lp_os_list(login, LP_OS_NETWORKING, "rbac_policies", &policies, err,
                        "/rbac-policies?object_id=%s", id);
    for (size_t i = 0; i < json_array_size(policies); i++) {
        const json_t *policy = json_array_get(policies, i);
        if (lp_json_has_text(policy, "object_id", lp_os_id(network)) &&
            lp_json_has_text(policy, "target_tenant", "*"))
            return 1;
    }
    return rc == -ENOENT ? 1 : rc; /* Without such policies, only an admin can set either flag. */
}

static int explain_no_network(struct lp_os_login *login, const char *what, const char *name,
                              const json_t *theirs, struct lp_error *err)
{
    if (theirs) {
        LP_AUTO(lp_freep) char *owner = lp_os_project_label(login, lp_os_project_of(theirs));
        LP_AUTO(lp_freep) char *its = lp_sanitize_line(lp_json_text_at(theirs, "name") ?: "");
        return lp_error_invalid(err,
                                "the %s \"%s\" is of project %s and is not open to all; if you "
                                "trust that project, give the network's id, %s",
                                what, its, owner, lp_os_id(theirs));
    }
    return name ? lp_error_invalid(err, "the cloud has no %s \"%s\"", what, name)
                : lp_error_invalid(err,
                                   "the cloud has no external network; name a provider `network`");
}

int lp_os_network_find(struct lp_os_login *login, const char *name, bool external, json_t **out,
                       struct lp_error *err)
{
    json_auto_t *networks = NULL;
    int rc = list_networks(login, name, external, &networks, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < json_array_size(networks); i++) {
        if (lp_json_has_text(json_array_get(networks, i), "id", name)) {
            *out = json_incref(json_array_get(networks, i));
            return 0;
        }
    }
    const char *what = external ? "external network" : "network";
    json_t *found = NULL;
    const json_t *theirs = NULL;
    for (size_t i = 0; i < json_array_size(networks); i++) {
        json_t *network = json_array_get(networks, i);
        if (!lp_os_id(network) || (name && !lp_json_has_text(network, "name", name)))
            continue;
        if ((rc = is_trusted(login, network, err)) < 0)
            return rc;
        if (rc == 0)
            theirs = network;
        else if (name && found)
            return lp_error_invalid(err, "more than one %s is named \"%s\"; give its id", what,
                                    name);
        else if (!found || json_is_true(lp_json_at(network, "is_default")))
            found = network;
    }
    if (!found)
        return explain_no_network(login, what, name, theirs, err);
    *out = json_incref(found);
    return 0;
}
