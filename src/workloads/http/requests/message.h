/* Writes a request out from its parts, and works out the request that a redirect asks for. */
#pragma once

#include "base/buffer.h"
#include "workloads/http/exchange.h"

struct lp_http_parts {
    struct lp_slice method, path, authority;
    struct lp_slice headers; /* Whole lines, without Host, Cookie and Content-Length. */
    struct lp_slice cookies; /* The value of Cookie; may be empty. */
    struct lp_slice body;
    bool states_length;
    bool body_lasts; /* As long as the request does, so a large one need not be copied. */
};

/* Sets the request's `wire` and its slices, which point into `text`. No part may lie there. */
void lp_http_message_write(const struct lp_http_parts *parts, struct lp_buffer *text,
                           struct lp_http_request *request);

/* RFC 9110, section 9.2.2. */
bool lp_http_method_is_idempotent(const char *method);

/* A URL that a server or a data file gave, taken apart in place. */
struct lp_http_reference {
    struct lp_slice scheme;    /* Empty if it has none. */
    struct lp_slice authority; /* Without any user; empty if it has none. */
    struct lp_slice path;      /* With the query, and without the fragment. */
};

struct lp_http_reference lp_http_reference_split(struct lp_slice text);
/* Puts in `out` the path and query that the reference stands for, by RFC 3986, section 5.2. `base`
 * starts with a slash. */
void lp_http_reference_resolve(const struct lp_http_reference *reference, struct lp_slice base,
                               struct lp_buffer *out);

static inline bool lp_http_status_redirects(uint16_t status)
{
    return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

/* Sets the method, the headers and the body of the request that follows `previous` after a reply
 * with that status, as browsers do. The headers go in `scratch`; another origin gets none that
 * could be a credential. */
void lp_http_redirect_parts(const struct lp_http_request *previous, uint16_t status,
                            bool same_origin, struct lp_buffer *scratch,
                            struct lp_http_parts *parts);
