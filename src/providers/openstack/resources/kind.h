/* The kinds of thing that a run makes in a cloud, and how each carries the run's id. */
#pragma once

#include "providers/openstack/api/cloud.h"

/* In the order of teardown. */
enum lp_os_kind {
    LP_OS_FLOATING_IP,
    LP_OS_SERVER,
    LP_OS_PORT,
    LP_OS_INTERFACE, /* A router's port. */
    LP_OS_VOLUME,
    LP_OS_ROUTER,
    LP_OS_SUBNET,
    LP_OS_NETWORK,
    LP_OS_RULE,
    LP_OS_SECURITY_GROUP,
    LP_OS_FLAVOR,
    LP_OS_USER,
    LP_OS_PROJECT,
    LP_OS_KIND_COUNT,
};

struct lp_os_kind_row {
    const char *name; /* In journals, messages and operations: "floating_ip". */
    const char *path;
    const char *singular, *plural; /* The API's own words. */
    enum lp_os_service service;
    bool nameless;
    bool implied;    /* It goes when what holds it does. */
    bool admin_only; /* Nobody else can have made one. */
};

extern const struct lp_os_kind_row lp_os_kinds[LP_OS_KIND_COUNT];

/* LP_OS_KIND_COUNT for a name that is not one. */
enum lp_os_kind lp_os_kind_find(const char *name);
/* "longpole-RUN_ID-SUBJECT", new. */
char *lp_os_kind_name(const char *run_id, const char *subject);
/* Puts the name and the run's mark into the fields of a new one. */
void lp_os_kind_mark(enum lp_os_kind kind, const struct lp_os_cloud *cloud, const char *run_id,
                     const char *subject, json_t *fields);
/* A new array of those that carry the run's name and mark. A service may ignore a filter that it
 * does not know, so each is checked here too. `filter` is more of a query, or NULL. */
int lp_os_kind_list(enum lp_os_kind kind, struct lp_os_login *login, const char *run_id,
                    const char *filter, json_t **out, struct lp_error *err);
/* The id of the project that one belongs to, or NULL. */
const char *lp_os_project_of(const json_t *object);
