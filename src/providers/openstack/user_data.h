/* The bash scripts that turn a stock cloud image into one of a run's hosts. Each ends by writing
 * one of two marks to the console. They hold secrets, and must never be shown or saved. */
#pragma once

#include "providers/agent_build.h"
#include "providers/openstack/layout.h"
#include "providers/redis_setup.h"

/* It begins each line that a script itself writes. */
#define LP_OS_SCRIPT_MARK "longpole: "
#define LP_OS_READY_MARK LP_OS_SCRIPT_MARK "ready"
#define LP_OS_FAILED_MARK LP_OS_SCRIPT_MARK "boot failed"

/* What the scripts of a run share. */
struct lp_os_guests {
    const struct lp_os_layout *layout;
    const struct lp_redis_setup *redis;
    const char *run_id;
    const struct lp_agent_build *build;
    uint64_t body_bytes;
    const char *const *allowed_hosts; /* That the jobs' URLs name; NULL, or ends with NULL. */
};

struct lp_os_guest {
    const char *name;
    const char *address;       /* Its own; NULL on a routed network, where its host decides it. */
    const char *redis_address; /* As it reaches it. */
    bool tls;                  /* To Redis, which is across an outside network. */
    const char *target;        /* A client's server's address, or NULL. */
    const char *volume_id;     /* A client's, or NULL. */
};

/* New strings. Only the first has more than the agents' own credentials. */
char *lp_os_user_data_redis(const struct lp_os_guests *guests, const struct lp_os_guest *guest);
char *lp_os_user_data_client(const struct lp_os_guests *guests, const struct lp_os_guest *guest);
char *lp_os_user_data_server(const struct lp_os_guests *guests, const struct lp_os_guest *guest);
