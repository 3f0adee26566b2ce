/* What joins a router to networks. */
#pragma once

#include "providers/openstack/resources/resource.h"

/* The network with that name or id; with NULL, the cloud's default external one, or else its first.
 * -EINVAL if there is none, or if the name is not one network's alone. */
int lp_os_network_find(struct lp_os_login *login, const char *name, bool external, json_t **out,
                       struct lp_error *err);

/* Adds an interface: on `subnet_id`, or else through `port_id`. Gives the port's id, new. */
int lp_os_router_join(struct lp_os_work *work, struct lp_os_login *login, const char *router_id,
                      const char *subnet_id, const char *port_id, char **out_port_id,
                      struct lp_error *err);
/* Removes an interface, and with it its port. One that has gone already is no error. */
int lp_os_router_leave(struct lp_os_work *work, struct lp_os_login *login, const char *router_id,
                       const char *subnet_id, const char *port_id, struct lp_error *err);
/* A NULL network clears the gateway. Gives the router; `out` may be NULL. */
int lp_os_router_set_gateway(struct lp_os_work *work, struct lp_os_login *login,
                             const char *router_id, const char *network_id, json_t **out,
                             struct lp_error *err);
/* A new array of a router's or a server's ports. */
int lp_os_device_ports(struct lp_os_login *login, const char *device_id, json_t **out,
                       struct lp_error *err);
/* Whether a port is an interface of a router, of whatever flavour. */
bool lp_os_is_interface(const json_t *port);
/* The first IPv4 address in a list such as a port's `fixed_ips`, or NULL. */
const char *lp_os_first_address(const json_t *fixed_ips);
