/* What an operation needs before its call: its arguments as ids, and a login. None of it is timed,
 * and what it gives is borrowed. */
#pragma once

#include "providers/openstack/grow/session.h"

/* NULL if it was not given. */
const char *lp_os_request_argument(const struct lp_os_request *request, const char *key);
/* The argument that is named after a kind, which must be the session's own. */
int lp_os_request_own(const struct lp_os_request *request, enum lp_os_kind kind,
                      const char **out_id, struct lp_error *err);
/* The `project` argument, else the project of what `within_id` names, else the user's own. */
int lp_os_request_project(const struct lp_os_request *request, const char *within_id,
                          const char **out_id, struct lp_error *err);
/* The id of a "role", "image", "flavor", "network" or "external" network, asked for only once. */
int lp_os_request_look_up(const struct lp_os_request *request, const char *what, const char *name,
                          const char **out_id, struct lp_error *err);
/* A login in the project, for Nova and Cinder. A new project is given a user for it. */
int lp_os_request_login(const struct lp_os_request *request, const char *project_id,
                        struct lp_os_login **out, struct lp_error *err);
/* Removes what was put into a project unasked. */
int lp_os_request_vacate(const struct lp_os_request *request, const char *project_id,
                         struct lp_error *err);
