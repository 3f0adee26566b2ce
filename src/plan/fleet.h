/* A plan's `fleet:`: how many agents, who makes their hosts, and where. */
#pragma once

#include "base/keys.h"

#define LP_AGENTS_MAX 100000

enum lp_provider_kind {
    LP_PROVIDER_LOCAL,
    LP_PROVIDER_STATIC,
    LP_PROVIDER_NETNS,
    LP_PROVIDER_OPENSTACK,
};
extern const char *const lp_provider_names[]; /* Ends with NULL. */

enum lp_topology {
    LP_TOPOLOGY_EAST_WEST,
    LP_TOPOLOGY_RACK_TO_RACK,
    LP_TOPOLOGY_NORTH_SOUTH,
};
extern const char *const lp_topology_names[]; /* Ends with NULL. */

/* Either the name of a flavor that the cloud has, or the size of one. All zero if not given. */
struct lp_flavor {
    const char *name;
    uint32_t vcpus;
    uint64_t ram_bytes, disk_bytes;
    const struct lp_node *extra_specs; /* A map of single values, or NULL. */
};

/* The clients or the servers. Text that was not given is NULL. */
struct lp_fleet_side {
    const char *cloud, *image;      /* The fleet's, unless the side names its own. */
    const char *project, *username; /* Existing ones, in place of the credentials' own. */
    const char *password_variable;  /* Names a variable of the environment. */
    const struct lp_node *flavor_node;
    struct lp_flavor flavor;
    const struct lp_node *zones; /* A list of "ZONE" or "ZONE:HOST", or NULL. */
    const char *network, *external_network;
    bool floating_ips;
    uint64_t volume_bytes, ephemeral_bytes; /* Clients only; at most one is not 0. */
    const char *volume_type;
    uint32_t projects, routers, networks; /* Servers only. */
};

/* Borrows all of its text and nodes from the map that it was read from. */
struct lp_fleet {
    const struct lp_node *node;
    enum lp_provider_kind provider;
    uint32_t agents;
    const char *redis;
    const char *name;
    uint64_t timeout_ns;
    uint64_t join_timeout_ns; /* 0 leaves it to the provider. */
    uint64_t interval_ns;

    enum lp_topology topology;
    const char *cloud, *image;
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
    struct lp_flavor redis_flavor;
    const struct lp_node *client_map, *server_map;
    struct lp_fleet_side clients, servers;
};

/* A row's scope has this bit for each provider that it applies to. */
#define LP_FLEET_SCOPE(provider) (1U << (provider))
/* The scopes of lp_fleet_side_keys. */
enum {
    LP_SIDE_CLIENTS = 1 << 0,
    LP_SIDE_SERVERS = 1 << 1,
};

extern const struct lp_key lp_fleet_keys[];
extern const struct lp_key lp_fleet_side_keys[];
extern const struct lp_key lp_flavor_keys[];

int lp_fleet_read(const struct lp_node *map, struct lp_fleet *out, struct lp_error *err);
/* A new map with every default filled in. */
struct lp_node *lp_fleet_write(const struct lp_fleet *fleet);
/* The place for a message about a key such as "clients.zones", given or not. */
const struct lp_node *lp_fleet_location(const struct lp_fleet *fleet, const char *path);
