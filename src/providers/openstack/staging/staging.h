/* A layout as it is being made: a task of the graph for each part, which keeps what it made for the
 * tasks that come after it. */
#pragma once

#include "providers/openstack/layout/security_rules.h"
#include "providers/openstack/staging/user_data.h"
#include "providers/task_graph.h"

struct lp_os_staging;
struct lp_os_half;

struct lp_os_part {
    struct lp_os_staging *staging;
    struct lp_os_half *half;
    uint32_t index;
    size_t task;    /* LP_OS_NO_TASK for a part that there is no need to make. */
    json_t *object; /* The cloud's account of it, once its task has succeeded. */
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
    uint32_t boots;
    char *name; /* "client-3" */
};

struct lp_os_rule {
    struct lp_os_part part;
    struct lp_os_opening opening;
    const struct lp_os_part *group;
    const struct lp_os_host *from; /* Where the opening is to each of several hosts. */
};

/* The clients' or the servers'. */
struct lp_os_half {
    const struct lp_os_side *side;
    struct lp_os_project *projects;
    struct lp_os_part *routers, *subnets, *interfaces, *links;
    struct lp_os_part flavor;
    struct lp_os_host *hosts;
};

struct lp_os_staging {
    const struct lp_os_layout *layout;
    const struct lp_os_guests *guests;
    struct lp_os_graph graph;
    struct lp_os_half clients, servers;
    struct lp_os_host redis;
    struct lp_os_part redis_group, redis_flavor;
    struct lp_os_rule **rules;
    size_t rule_count;
    atomic_bool console_unreadable;
};

/* Borrows the guests and their layout; the caller then fills in the graph's settings. */
void lp_os_staging_init(struct lp_os_staging *staging, const struct lp_os_guests *guests);
void lp_os_staging_done(struct lp_os_staging *staging);
/* Adds the tasks for all but the clients and the servers, which need what Redis will hold. */
void lp_os_staging_add_groundwork(struct lp_os_staging *staging);
void lp_os_staging_add_hosts(struct lp_os_staging *staging);

/* Its address on its own network; and its floating IP if it has one, else the same. */
const char *lp_os_host_address(const struct lp_os_host *host);
const char *lp_os_host_outside_address(const struct lp_os_host *host);
/* In which its server is made. */
struct lp_os_login *lp_os_host_login(const struct lp_os_host *host);
struct lp_os_project *lp_os_host_project(const struct lp_os_host *host);
const char *lp_os_project_id(const struct lp_os_project *project);

/* The tasks. Each takes the part that it makes, or the project, host or rule that holds it. */
/* tenants.c */
lp_os_task_run lp_os_make_project, lp_os_make_user, lp_os_make_quotas, lp_os_make_flavor;
/* networks.c */
lp_os_task_run lp_os_make_subnet, lp_os_make_router, lp_os_make_interface, lp_os_make_link,
    lp_os_make_group, lp_os_make_rule, lp_os_make_port, lp_os_make_floating_ip;
/* hosts.c */
lp_os_task_run lp_os_make_volume, lp_os_make_server;
/* guests.c */
lp_os_task_run lp_os_watch_guest, lp_os_reach_redis;

static inline bool lp_os_is_boot_failure(int rc)
{
    return rc == -ENOTRECOVERABLE || rc == -ETIMEDOUT;
}
/* hosts.c: deletes a server that failed to boot, for the reason in `err`; or gives up on it. */
int lp_os_host_discard(struct lp_os_work *work, struct lp_os_host *host, struct lp_error *err);
/* networks.c: the range in which the cloud is taken to see this machine. */
int lp_os_coordinator_range(const struct lp_os_staging *staging, struct lp_os_range *out,
                            struct lp_error *err);
