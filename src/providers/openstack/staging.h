/* Makes a layout. Each part of it has a task in the graph, and keeps what that task made for the
 * tasks that come after it. */
#pragma once

#include "providers/openstack/layout.h"
#include "providers/openstack/user_data.h"
#include "providers/task_graph.h"

struct lp_os_staging;
struct lp_os_side_parts;

struct lp_os_part {
    struct lp_os_staging *staging;
    struct lp_os_side_parts *owner;
    uint32_t index;
    size_t task;    /* LP_NO_STAGING_TASK for a part that there is no need to make. */
    json_t *object; /* The cloud's description of it, once its task has succeeded. */
};

struct lp_os_project {
    struct lp_os_part project, user, quotas;
    struct lp_os_part group;
    struct lp_os_login *login; /* Of its own user, or NULL. */
};

struct lp_os_host {
    struct lp_os_part server; /* Its index is the host's. */
    struct lp_os_part port, floating_ip, volume;
    size_t ready_task;
    bool is_redis;
    char
        *bound_address; /* On a routed network a port has no address until its server has a host. */
    uint32_t boots;
    char *name; /* "client-3" */
};

struct lp_os_rule {
    struct lp_os_part part;
    struct lp_os_ingress ingress;
    const struct lp_os_part *group;
    /* The host that it admits, where an ingress has a rule for each. */
    const struct lp_os_host *from;
};

/* Whether the console logs of a side's servers show what their scripts write. */
enum lp_os_console {
    LP_OS_CONSOLE_UNKNOWN,
    LP_OS_CONSOLE_WORKS,
    LP_OS_CONSOLE_USELESS,
};

/* All the parts of the clients' side, or of the servers'. */
struct lp_os_side_parts {
    const struct lp_os_side *side;
    struct lp_os_project *projects;
    struct lp_os_part *routers, *subnets, *interfaces, *links;
    struct lp_os_part flavor;
    struct lp_os_host *hosts;
    _Atomic enum lp_os_console console;
};

struct lp_os_staging {
    const struct lp_os_layout *layout;
    const struct lp_os_guests *guests;
    struct lp_staging_graph graph;
    struct lp_os_side_parts clients, servers;
    struct lp_os_host redis;
    struct lp_os_part redis_group, redis_flavor;
    struct lp_os_rule **rules;
    size_t rule_count;
    struct lp_os_part **parts; /* All that have a task. */
    size_t part_count;
    uint64_t redis_boot_ns; /* When the wait for its script began. */
};

/* Borrows the guests and their layout; the caller then fills in the graph's settings. */
void lp_os_staging_init(struct lp_os_staging *staging, const struct lp_os_guests *guests);
void lp_os_staging_done(struct lp_os_staging *staging);
/* Adds the tasks for all but the clients and the servers, which need what Redis will hold. */
void lp_os_staging_add_infrastructure(struct lp_os_staging *staging);
void lp_os_staging_add_hosts(struct lp_os_staging *staging);

/* Its floating IP if it has one, else its address on its own network; NULL until it has one. */
const char *lp_os_host_outside_address(const struct lp_os_host *host);
/* The login that its server is made with. */
struct lp_os_login *lp_os_host_login(const struct lp_os_host *host);
