/* The client of OpenStack's REST APIs. It knows no resource; resources.h does.
 *
 * - 409, 429, 5xx, or a lost connection: It tries up to `retries` more times, with pauses that
 *   double from 250 ms to 16 s, or as `Retry-After` asks. That includes logging in.
 * - A create that may have worked: Before each new try, it waits at least 2 s and looks for the
 *   resource by name. If the first create still succeeds later, teardown removes both.
 * - 401, or a token past half its life: It gets a new token.
 * - A list in pages: It reads every page. It uses only the query of a next link and follows no
 *   redirect, so a token goes only to hosts in the catalogue. */
#pragma once

#include <pthread.h>

#include "net/rest.h"
#include "providers/openstack/catalog.h"
#include "providers/retry.h"
#include "text/json/json.h"

/* Keeps passwords and tokens out of what a cloud says: its errors, faults and console logs. The
 * list of secrets is the process's, and any thread may use it. */

/* Accepts NULL. */
void lp_os_redact_add(const char *secret);
/* A new copy with "***" for each secret. A short one is hidden only as a whole word, since gaps in
 * other words would reveal it. */
char *lp_os_redact(const char *text);

/* What a service's answer means. Each service words its errors in its own way. */

/* 0, and the body (null if empty) unless `out` is NULL; or the service's own message, without
 * secrets, and one of:
 *
 *     -EKEYEXPIRED  401             -EDQUOT      over quota
 *     -EACCES       403             -EAGAIN      too many requests; nothing was done
 *     -ENOENT       404             -ECONNRESET  5xx, or a garbled body; it may have been done
 *     -EBUSY        409             -ENOSYS      501
 *     -EBADMSG      any other */
int lp_os_reply_read(const struct lp_rest_reply *reply, json_t **out, struct lp_error *err);

/* A cloud, and users' tokens on it. A login may be used from any thread. */

struct lp_os_cloud;

/* One user in one project. */
struct lp_os_login {
    struct lp_os_cloud *cloud;
    json_t *request; /* What gets a token. */

    pthread_mutex_t lock; /* Of the rest. */
    char *token;
    uint64_t renew_ns;
    json_t *details; /* Of the first token, so it never changes: project, roles, catalog. */
};

struct lp_os_cloud {
    struct lp_os_credentials credentials;
    const struct lp_retry *retry;
    struct lp_rest *rest;
    struct lp_os_login *login; /* The user's own. */

    /* Known once it is open. */
    const char *project_id, *project_name, *domain_id;
    const char *region; /* Nova's, whether or not the user named it; may be NULL. */
    bool is_admin, has_discovered;
    char *discovered[LP_OS_SERVICE_COUNT]; /* The versions of the endpoints that name none. */
    size_t journal_entry;                  /* Its own, once a tracker has it. */
    unsigned compute_version;              /* Nova's microversion is 2.this; 0 sends none. */
};

struct lp_os_login *lp_os_login_as(struct lp_os_cloud *cloud, const char *user_id,
                                   const char *password, const char *project_id);
void lp_os_login_free(struct lp_os_login *login);

/* A new copy of a token that has at least half its life left. One try; the errors are those of
 * lp_os_reply_read() and lp_rest_send(), but a refusal is -EACCES. */
int lp_os_login_token(struct lp_os_login *login, char **out, struct lp_error *err);

/* One call to a service, repeated until it is answered: with a token that is renewed when it
 * expires, and again, after a growing pause, on 409, 429, 5xx and lost connections. */

struct lp_os_call {
    struct lp_os_login *login;
    enum lp_os_service service;
    const char *method;
    const char *path;   /* From the service's URL, with any query: "/servers?name=a". */
    const json_t *body; /* Or NULL. */
    bool unversioned;   /* The path starts from Nova's version document, not from its project. */
    unsigned volume_version; /* Cinder's microversion is 3.this; 0 sends none. */
    bool once;               /* Not retried, except with a new token. */

    /* For a call that must not happen twice. Asked before each repeat that follows a try which may
     * have worked: gives 1, and what the call would have, if it did; else 0 or an error. */
    int (*find_done)(void *context, json_t **out, struct lp_error *err);
    void *context;
};

/* `out` may be NULL. The errors are those of lp_os_reply_read(), net/rest.h and providers/retry.h,
 * and -ENODEV for a service that the cloud lacks; never -EINVAL. */
int lp_os_call(const struct lp_os_call *call, json_t **out, struct lp_error *err);

/* The same with a formatted path. Takes `body`. */
int lp_os_send(struct lp_os_login *login, enum lp_os_service service, const char *method,
               json_t *body, json_t **out, struct lp_error *err, const char *format, ...)
    LP_PRINTF(7, 8);
/* A new array of what is under `plural` in every page of a listing. */
int lp_os_list(struct lp_os_login *login, enum lp_os_service service, const char *plural,
               json_t **out, struct lp_error *err, const char *format, ...) LP_PRINTF(6, 7);

/* Opening a cloud. */

/* Finds the credentials, logs in and agrees on Nova's
 * microversion. Borrows `policy`. -EINVAL if the credentials are missing or are refused. */
int lp_os_cloud_open(const struct lp_os_source *source, const struct lp_retry *policy,
                     struct lp_os_cloud **out, struct lp_error *err);
void lp_os_cloud_close(struct lp_os_cloud *cloud);
/* For messages: its name, its openrc file, or its auth_url. */
const char *lp_os_cloud_name(const struct lp_os_cloud *cloud);
/* Whether two logins lead to one region of one cloud. */
bool lp_os_cloud_same(const struct lp_os_cloud *a, const struct lp_os_cloud *b);
/* Whether they share their projects and users, as the regions of one cloud do. */
bool lp_os_cloud_same_keystone(const struct lp_os_cloud *a, const struct lp_os_cloud *b);
/* Keystone's URL and, after a space, any region that the credentials name. A new string. */
char *lp_os_cloud_address(const struct lp_os_cloud *cloud);
