/* A cloud, and users' tokens on it. A login may be used from any thread. */
#pragma once

#include <pthread.h>

#include "net/rest.h"
#include "providers/openstack/api/catalog.h"
#include "providers/retry.h"

struct lp_os_cloud;

/* One user in one project. */
struct lp_os_login {
    struct lp_os_cloud *cloud;
    json_t *request; /* What gets a token. */

    pthread_mutex_t lock; /* Of the rest. */
    char *token;
    uint64_t renew_ns;
    json_t *details; /* Of the first token, so it stays put: project, roles, catalog. */
};

struct lp_os_cloud {
    struct lp_os_credentials credentials;
    const struct lp_retry *patience;
    struct lp_rest *rest;
    struct lp_os_login *login; /* The user's own. */

    /* Known once it is open; see api/cloud.h. */
    const char *project_id, *project_name, *domain_id;
    bool is_admin;
    size_t journal_entry;     /* Its own, once a ledger has it. */
    unsigned compute_version; /* Nova's microversion is 2.this; 0 sends none. */
};

/* Neither asks the cloud for anything yet. */
struct lp_os_login *lp_os_login_own(struct lp_os_cloud *cloud);
struct lp_os_login *lp_os_login_as(struct lp_os_cloud *cloud, const char *user_id,
                                   const char *password, const char *project_id);
void lp_os_login_free(struct lp_os_login *login);

/* A new copy of a token that has at least half its life left. One try; the errors are those of
 * lp_os_reply_read() and lp_rest_send(), but a refusal is -EACCES. */
int lp_os_login_token(struct lp_os_login *login, char **out, struct lp_error *err);
/* Has the next call get a new token, unless another thread has already replaced this one. */
void lp_os_login_discard(struct lp_os_login *login, const char *token);
