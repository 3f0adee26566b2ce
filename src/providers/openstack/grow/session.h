/* The inside of an lp_openstack_session, shared by session.c and the operations themselves. */
#pragma once

#include "providers/openstack/resource_tracker.h"

struct lp_os_member {
    char *project_id, *user_id;
    struct lp_os_login *login;
};

struct lp_openstack_session {
    char *run_id;
    struct lp_os_tracker ledger;
    struct lp_os_cloud *cloud;
    json_t *made;      /* By id. */
    json_t *looked_up; /* Ids, by "image NAME" and the like. */
    struct lp_os_member *members;
    size_t member_count;
};

/* One run of one operation. */
struct lp_os_request {
    struct lp_openstack_session *session;
    const struct lp_os_operation *operation;
    const struct lp_node *arguments;
    struct lp_os_work work; /* Only what is done on it is timed. */
    char *id;               /* The outcome's. */
};

struct lp_os_operation {
    const char *name;
    int (*run)(struct lp_os_request *request, struct lp_error *err);
    enum lp_os_kind kind;
    /* Names with a space on each side. Those that are kinds take the id of something that the
     * session made, except that `network` may name any where it is only joined. */
    const char *required, *optional;
};

extern const struct lp_os_operation lp_os_operations[]; /* Ends with a row without a name. */
