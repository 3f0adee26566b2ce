/* One user's cookies, by RFC 6265. A jar is an lp_buffer: emptying that empties the jar, and a copy
 * of its bytes is a copy of the jar. There is no list of public suffixes, but a Domain with no dot
 * counts as one. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* The request that cookies are set by, or sent with. */
struct lp_cookie_request {
    struct lp_slice authority; /* A port is ignored. */
    struct lp_slice path;      /* So is a query. */
    bool is_secure;
    int64_t now_ms; /* Since 1970. */
};

/* Takes the value of one Set-Cookie header. */
void lp_cookies_set(struct lp_buffer *jar, const struct lp_cookie_request *request,
                    struct lp_slice header);
/* Appends to the value of a Cookie header, which may be empty so far. */
void lp_cookies_get(const struct lp_buffer *jar, const struct lp_cookie_request *request,
                    struct lp_buffer *header);
