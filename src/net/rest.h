/* Requests to REST services, over libcurl. Any number of threads may share a client, whose
 * connections are kept for later requests. Redirects are not followed, since a token would go with
 * them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/error.h"

struct lp_rest;

struct lp_rest_settings {
    const char *ca_file;              /* NULL: the system's certificates. */
    const char *cert_file, *key_file; /* The client's own, or NULL. */
    bool insecure;
    uint64_t timeout_ns; /* Of one request. */
};

struct lp_rest_request {
    const char *method, *url;
    const char *const *headers; /* "Name: value"; ends with NULL. */
    const char *body;           /* JSON, or NULL. */
    const char *wanted_header;  /* The name of a reply's header to keep, or NULL. */
};

struct lp_rest_reply {
    int status;
    char *body; /* Followed by a NUL. */
    size_t size;
    char *header;            /* The wanted one's value, or NULL. */
    uint64_t retry_after_ns; /* 0 if the server did not say. */
};

/* Copies the settings. */
struct lp_rest *lp_rest_open(const struct lp_rest_settings *settings);
void lp_rest_close(struct lp_rest *rest);

/* 0 for a reply of any status. Without one: -ECONNREFUSED if the request cannot have arrived,
 * -ECONNRESET if it may have, and -EPROTO if another try would fare no better. */
int lp_rest_send(struct lp_rest *rest, const struct lp_rest_request *request,
                 struct lp_rest_reply *out, struct lp_error *err);

static inline void lp_rest_reply_done(struct lp_rest_reply *reply)
{
    free(reply->body);
    free(reply->header);
    *reply = (struct lp_rest_reply){0};
}
