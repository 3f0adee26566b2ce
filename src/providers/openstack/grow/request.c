#include "providers/openstack/grow/request.h"

#include <string.h>

#include "providers/openstack/resources/project.h"
#include "providers/openstack/resources/router.h"
#include "providers/openstack/resources/server.h"

const char *lp_os_request_argument(const struct lp_os_request *request, const char *key)
{
    return lp_node_text(request->arguments, key);
}

int lp_os_request_own(const struct lp_os_request *request, enum lp_os_kind kind,
                      const char **out_id, struct lp_error *err)
{
    const char *key = lp_os_kinds[kind].name;
    *out_id = lp_os_request_argument(request, key);
    if (!lp_os_tracker_owns(&request->session->ledger, kind, *out_id))
        return lp_error_invalid(err, "\"%s\" is not the id of a %s that this run has made", *out_id,
                                key);
    return 0;
}

int lp_os_request_project(const struct lp_os_request *request, const char *within_id,
                          const char **out_id, struct lp_error *err)
{
    if (lp_os_request_argument(request, "project"))
        return lp_os_request_own(request, LP_OS_PROJECT, out_id, err);
    const json_t *within = within_id ? json_object_get(request->session->made, within_id) : NULL;
    *out_id = lp_os_project_of(within) ?: request->session->cloud->project_id;
    return 0;
}

static int fetch_id(struct lp_os_cloud *cloud, const char *what, const char *name, char **out,
                    struct lp_error *err)
{
    if (strcmp(what, "role") == 0)
        return lp_os_role_find(cloud, name, out, err);
    LP_AUTO(lp_os_json_freep) json_t *found = NULL;
    const json_t *flavor = NULL;
    int rc;
    if (strcmp(what, "image") == 0)
        rc = lp_os_image_find(cloud->login, name, &found, err);
    else if (strcmp(what, "flavor") != 0)
        rc = lp_os_network_find(cloud->login, name, strcmp(what, "external") == 0, &found, err);
    else if ((rc = lp_os_flavors_list(cloud->login, &found, err)) == 0)
        rc = lp_os_flavor_find(found, name, &flavor, err);
    *out = lp_strdup(lp_os_id(flavor ? flavor : found));
    return rc;
}

int lp_os_request_look_up(const struct lp_os_request *request, const char *what, const char *name,
                          const char **out_id, struct lp_error *err)
{
    struct lp_openstack_session *session = request->session;
    *out_id = name;
    if (name && json_object_get(session->made, name))
        return 0;
    LP_AUTO(lp_freep) char *key = lp_format("%s %s", what, name ? name : "");
    if (!json_object_get(session->looked_up, key)) {
        LP_AUTO(lp_freep) char *id = NULL;
        int rc = fetch_id(session->cloud, what, name, &id, err);
        if (rc < 0)
            return rc;
        lp_json_put(session->looked_up, key, lp_json_string(id));
    }
    *out_id = json_string_value(json_object_get(session->looked_up, key));
    return 0;
}

static struct lp_os_member *member_of(struct lp_openstack_session *session, const char *project_id)
{
    for (size_t i = 0; i < session->member_count; i++)
        if (strcmp(session->members[i].project_id, project_id) == 0)
            return &session->members[i];
    return NULL;
}

int lp_os_request_login(const struct lp_os_request *request, const char *project_id,
                        struct lp_os_login **out, struct lp_error *err)
{
    struct lp_openstack_session *session = request->session;
    const struct lp_os_member *member = member_of(session, project_id);
    *out = member ? member->login : session->cloud->login;
    if (member || strcmp(project_id, session->cloud->project_id) == 0)
        return 0;
    LP_AUTO(lp_freep) char *subject = lp_format("user-%zu", session->member_count + 1);
    struct lp_os_work untimed = {.ledger = &session->ledger, .subject = subject};
    const char *role_id = NULL;
    char *user_id = NULL;
    int rc = lp_os_request_look_up(
        request, "role", lp_os_request_argument(request, "role") ?: "member", &role_id, err);
    if (rc == 0)
        rc = lp_os_project_add_user(&untimed, session->cloud, project_id, role_id, &user_id, out,
                                    err);
    if (rc < 0)
        return rc;
    *LP_APPEND(session->members, session->member_count) =
        (struct lp_os_member){lp_strdup(project_id), user_id, *out};
    LP_AUTO(lp_freep) char *token = NULL; /* Nor is its first login; a failure shows in the call. */
    lp_os_login_token(*out, &token, err);
    return 0;
}

int lp_os_request_vacate(const struct lp_os_request *request, const char *project_id,
                         struct lp_error *err)
{
    struct lp_openstack_session *session = request->session;
    struct lp_os_work untimed = {.ledger = &session->ledger};
    const struct lp_os_member *member = member_of(session, project_id);
    int rc = lp_os_project_clear(&untimed, session->cloud, project_id, err);
    if (rc == 0 && member)
        rc = lp_os_remove(&untimed, session->cloud->login, LP_OS_USER, member->user_id, err);
    return rc;
}
