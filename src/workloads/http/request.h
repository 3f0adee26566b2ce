/* A job's request, written out once so that sending it costs nothing but the send. */
#pragma once

#include "workloads/http/connection.h"
#include "workloads/http/keys.h"

/* Borrowed. `data` is NULL for no body. */
struct lp_http_body {
    const char *data;
    size_t size;
};

/* Refuses a Content-Length header that is not the body's. */
int lp_http_request_check(const struct lp_job *job, struct lp_http_body body, struct lp_error *err);
/* The message may borrow the body. The caller frees its `head`. */
struct lp_message lp_http_request(const struct lp_job *job, const struct lp_url *url,
                                  struct lp_http_body body);
