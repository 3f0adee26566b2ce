#include "providers/openstack/resources/project.h"

#include "providers/openstack/api/redact.h"
#include "providers/redis_acl.h"

int lp_os_role_find(struct lp_os_cloud *cloud, const char *name, char **out, struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep) json_t *roles = NULL;
    int rc = lp_os_list(cloud->login, LP_OS_IDENTITY, "roles", &roles, err, "/roles");
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < json_array_size(roles); i++) {
        const json_t *role = json_array_get(roles, i);
        if (lp_os_is(role, "name", name) && lp_os_id(role)) {
            *out = lp_strdup(lp_os_id(role));
            return 0;
        }
    }
    return lp_error_invalid(err, "the cloud has no role \"%s\"", name);
}

int lp_os_project_create(struct lp_os_work *work, struct lp_os_cloud *cloud, json_t **out,
                         struct lp_error *err)
{
    return lp_os_create(work, cloud->login, LP_OS_PROJECT,
                        json_pack("{ss}", "domain_id", cloud->domain_id), NULL, out, err);
}

int lp_os_project_add_user(struct lp_os_work *work, struct lp_os_cloud *cloud,
                           const char *project_id, const char *role_id, char **out_user_id,
                           struct lp_os_login **out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *random = lp_redis_new_password();
    /* Of every class of character, for clouds with rules about passwords. */
    LP_AUTO(lp_freep) char *password = lp_format("Lp-7%s", random);
    lp_os_redact_add(password);
    LP_AUTO(lp_os_json_freep) json_t *user = NULL;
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
    LP_AUTO(lp_os_json_freep) json_t *groups = NULL;
    int rc = lp_os_list(cloud->login, LP_OS_NETWORKING, "security_groups", &groups, err,
                        "/security-groups?name=default&project_id=%s", project_id);
    for (size_t i = 0; (rc == 0 || rc == -ENOENT) && i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        if (lp_os_is(group, "name", "default") && lp_os_is(group, "project_id", project_id))
            rc = lp_os_send(cloud->login, LP_OS_NETWORKING, "DELETE", NULL, NULL, err,
                            "/security-groups/%s", lp_os_id(group));
    }
    return rc == -ENOENT ? 0 : rc;
}

int lp_os_project_clear(struct lp_os_work *work, struct lp_os_cloud *cloud, const char *project_id,
                        struct lp_error *err)
{
    work->scale = lp_os_tracker_count(work->ledger, LP_OS_PROJECT, 0);
    lp_os_work_begin(work, "quota_delete");
    int rc = lp_os_work_end_call(work, reset_quotas(cloud, project_id, err));
    if (rc < 0)
        return rc;
    lp_os_work_begin(work, "default_group_delete");
    return lp_os_work_end_call(work, delete_default_group(cloud, project_id, err));
}

struct access {
    struct lp_os_login *login;
    const char *flavor_id, *project_id;
};

static int find_access(void *context, json_t **out, struct lp_error *err)
{
    (void)out;
    const struct access *wanted = context;
    LP_AUTO(lp_os_json_freep) json_t *list = NULL;
    int rc = lp_os_list(wanted->login, LP_OS_COMPUTE, "flavor_access", &list, err,
                        "/flavors/%s/os-flavor-access", wanted->flavor_id);
    for (size_t i = 0; rc == 0 && i < json_array_size(list); i++)
        rc = lp_os_is(json_array_get(list, i), "tenant_id", wanted->project_id);
    return rc;
}

int lp_os_flavor_share(struct lp_os_work *work, struct lp_os_cloud *cloud, const char *flavor_id,
                       const char *project_id, struct lp_error *err)
{
    struct access wanted = {cloud->login, flavor_id, project_id};
    LP_AUTO(lp_freep) char *path = lp_format("/flavors/%s/action", flavor_id);
    LP_AUTO(lp_os_json_freep)
    json_t *body = json_pack("{s{ss}}", "addTenantAccess", "tenant", project_id);
    struct lp_os_call call = {.login = cloud->login,
                              .service = LP_OS_COMPUTE,
                              .method = "POST",
                              .path = path,
                              .body = body,
                              .find_done = find_access,
                              .context = &wanted};
    work->scale = 0;
    lp_os_work_begin(work, "flavor_share");
    return lp_os_work_end_call(work, lp_os_call(&call, NULL, err));
}
