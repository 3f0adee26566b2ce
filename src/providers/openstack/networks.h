/* Finding a network that the cloud already has. */
#pragma once

#include "providers/openstack/resources.h"

/* The network with that name or id; with NULL, the cloud's default external one, or else its first.
 * Except by its id, an admin gets only one of its own project's or one that is open to all.
 * -EINVAL if there is none, or if the name is not one network's alone. */
int lp_os_network_find(struct lp_os_login *login, const char *name, bool external, json_t **out,
                       struct lp_error *err);
