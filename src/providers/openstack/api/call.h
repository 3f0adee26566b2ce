/* One call to a service, seen through to an answer: with a token that is renewed when it expires,
 * and again, after a growing pause, on 409, 429, 5xx and lost connections. */
#pragma once

#include "providers/openstack/api/login.h"
#include "providers/openstack/api/reply.h"

struct lp_os_call {
    struct lp_os_login *login;
    enum lp_os_service service;
    const char *method;
    const char *path;   /* From the service's URL, with any query: "/servers?name=a". */
    const json_t *body; /* Or NULL. */
    bool unversioned;   /* The path starts from Nova's version document, not from its project. */
    bool once;          /* Not worth a retry, save with a new token. */

    /* For a call that must not happen twice. Asked before each repeat that follows a try which may
     * have worked: gives 1, and what the call would have, if it did; else 0 or an error. */
    int (*find_done)(void *context, json_t **out, struct lp_error *err);
    void *context;
};

/* `out` may be NULL. The errors are those of api/reply.h, net/rest.h and api/patience.h, and
 * -ENODEV for a service that the cloud lacks; never -EINVAL. */
int lp_os_call(const struct lp_os_call *call, json_t **out, struct lp_error *err);

/* The same with a formatted path. Takes `body`. */
int lp_os_send(struct lp_os_login *login, enum lp_os_service service, const char *method,
               json_t *body, json_t **out, struct lp_error *err, const char *format, ...)
    LP_PRINTF(7, 8);
/* A new array of what is under `plural` in every page of a listing. */
int lp_os_list(struct lp_os_login *login, enum lp_os_service service, const char *plural,
               json_t **out, struct lp_error *err, const char *format, ...) LP_PRINTF(6, 7);
