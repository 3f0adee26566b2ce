/* What servers are made from, and what they have to say. */
#pragma once

#include "providers/openstack/resources/resource.h"

/* By name or id. -EINVAL if the cloud has none, or several of the name, or it is not active. */
int lp_os_image_find(struct lp_os_login *login, const char *name, json_t **out,
                     struct lp_error *err);
/* A new array of the flavors that the login can use. */
int lp_os_flavors_list(struct lp_os_login *login, json_t **out, struct lp_error *err);
/* One of that array by name or id, borrowed; -EINVAL, with the nearest name. */
int lp_os_flavor_find(const json_t *flavors, const char *name, const json_t **out,
                      struct lp_error *err);

/* The end of a server's console log, without secrets; a new string. */
int lp_os_server_console(struct lp_os_login *login, const char *id, char **out,
                         struct lp_error *err);
/* One new line for a message: its fault, if `server` (which may be NULL) has one, and the last
 * lines of its console log. Without secrets. */
char *lp_os_server_explain(struct lp_os_login *login, const char *id, const json_t *server);
