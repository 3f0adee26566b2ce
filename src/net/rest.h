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
    uint64_t timeout_ns;    /* Of one request. */
    const char *ca_pem;     /* In place of ca_file. */
    const char *proxy;      /* A URL, or "" for none. NULL: as the environment says. */
    const char *connect_to; /* "HOST:PORT" to reach, whatever a URL names; or NULL. */
    bool http1;             /* HTTP/2 is not offered. */
};

/* Takes the body of a 200 as it comes, for as long as the request's timeout allows. */
struct lp_rest_stream {
    void (*opened)(void *context);
    /* False ends the request, which then counts as answered. */
    bool (*received)(void *context, const char *data, size_t size);
    void *context;
    int stop_fd; /* Once it is readable, the request ends with -ECANCELED. */
};

struct lp_rest_request {
    const char *method, *url;
    const char *const *headers; /* "Name: value"; ends with NULL. */
    const char *body;           /* JSON, or NULL. */
    const char *wanted_header;  /* The name of a reply's header to keep, or NULL. */

    const char *content_type;       /* Of the body, if it is not application/json. */
    const char *cert_pem, *key_pem; /* In place of the settings' files. */
    uint64_t timeout_ns;            /* 0 is the settings'. */
    /* It has a body but is safe to send twice, so it too may use a connection that was kept. */
    bool repeatable;
    /* Optional. Asked about once a second unless the request is a POST that has been sent; true
     * ends it with -ECANCELED. */
    bool (*is_cancelled)(const void *context);
    const void *context;
    const struct lp_rest_stream *stream; /* Or NULL. */
};

struct lp_rest_reply {
    int status;
    char *body; /* Followed by a NUL. */
    size_t size;
    char *header;            /* The wanted one's value, or NULL. */
    uint64_t retry_after_ns; /* 0 if the server did not say. */
    uint64_t sent_ns;        /* lp_now_ns() when the connection was ready and the request left. */
    bool resent;             /* A kept connection closed with no answer, and it was sent again. */
};

/* Copies the settings. */
struct lp_rest *lp_rest_open(const struct lp_rest_settings *settings);
void lp_rest_close(struct lp_rest *rest);

/* 0 for a reply of any status. Without one: -ECONNREFUSED if the request cannot have arrived,
 * -ECONNRESET if it may have, and -EPROTO if another try would fare no better. */
int lp_rest_send(struct lp_rest *rest, const struct lp_rest_request *request,
                 struct lp_rest_reply *out, struct lp_error *err);

/* Only connects, with TLS and through any proxy, and gives libcurl's handle for curl_easy_send()
 * and curl_easy_recv(). The caller cleans it up, before the client is closed. */
int lp_rest_connect(struct lp_rest *rest, const struct lp_rest_request *request, void **out_handle,
                    struct lp_error *err);

/* A new copy that is safe in a URL. */
char *lp_rest_escape(const char *text);

static inline void lp_rest_reply_done(struct lp_rest_reply *reply)
{
    free(reply->body);
    free(reply->header);
    *reply = (struct lp_rest_reply){0};
}
