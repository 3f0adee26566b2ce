/* The keys that a plan's `fleet:` has with `provider: openstack`, and the settings that they give.
 */
#pragma once

#include "plan/fleet.h"

enum lp_os_topology {
    LP_OS_TOPOLOGY_EAST_WEST,
    LP_OS_TOPOLOGY_RACK_TO_RACK,
    LP_OS_TOPOLOGY_NORTH_SOUTH,
};
extern const char *const lp_os_topology_names[]; /* Ends with NULL. */

/* Either the name of a flavor that the cloud has, or the size of one. All zero if not given. */
struct lp_os_flavor_settings {
    const char *name;
    uint32_t vcpus;
    uint64_t ram_bytes, disk_bytes;
    const struct lp_node *extra_specs; /* A map of single values, or NULL. */
};

/* The clients or the servers. Text that was not given is NULL. */
struct lp_os_side_settings {
    const char *cloud, *region, *image; /* The fleet's, unless the side names its own. */
    const char *project, *username;     /* Existing ones, in place of the credentials' own. */
    const char *password_variable;      /* Names a variable of the environment. */
    const struct lp_node *flavor_node;
    struct lp_os_flavor_settings flavor;
    const struct lp_node *zones; /* A list of "ZONE" or "ZONE:HOST", or NULL. */
    const char *network, *external_network;
    bool floating_ips;
    uint64_t volume_bytes, ephemeral_bytes; /* Clients only; at most one is not 0. */
    const char *volume_type;
    uint32_t projects, routers, networks; /* Servers only. */
};

/* Borrows all of its text and nodes from the fleet's map. */
struct lp_os_settings {
    enum lp_os_topology topology;
    const char *cloud, *region, *image;
    const char *external_network;
    const char *role;
    const char *public_key;
    uint32_t concurrency, retries, boot_retries;
    uint64_t ready_timeout_ns;
    const char *coordinator, *private_range, *dns;
    const struct lp_node *allow; /* A list of ranges, or NULL. */
    const char *agent_build;
    bool keep;
    const struct lp_node *redis_flavor_node;
    struct lp_os_flavor_settings redis_flavor;
    const struct lp_node *client_map, *server_map;
    struct lp_os_side_settings clients, servers;
};

extern const struct lp_fleet_schema lp_os_schema;
