/* What only an administrator can make: projects, their users, and flavors. */
#pragma once

#include "providers/openstack/resources/resource.h"

/* The id of a role, new. -EINVAL if the cloud has none of that name. */
int lp_os_role_find(struct lp_os_cloud *cloud, const char *name, char **out, struct lp_error *err);

int lp_os_project_create(struct lp_os_work *work, struct lp_os_cloud *cloud, json_t **out,
                         struct lp_error *err);
/* Makes a user with that role in the project, and a password that never leaves the process. Nova
 * and Cinder make things only in the project of the token. The caller frees both results. */
int lp_os_project_add_user(struct lp_os_work *work, struct lp_os_cloud *cloud,
                           const char *project_id, const char *role_id, char **out_user_id,
                           struct lp_os_login **out, struct lp_error *err);
/* Removes what Keystone would leave of an empty project: its quotas, and the default security group
 * that Neutron gave it. */
int lp_os_project_clear(struct lp_os_work *work, struct lp_os_cloud *cloud, const char *project_id,
                        struct lp_error *err);
/* Lets a project use a private flavor. */
int lp_os_flavor_share(struct lp_os_work *work, struct lp_os_cloud *cloud, const char *flavor_id,
                       const char *project_id, struct lp_error *err);
