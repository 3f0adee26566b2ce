/* What the parts of a URL mean to Redis: the user, the database, and the options in the query. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct lp_redis_url {
    bool tls;
    char *host;
    uint16_t port;
    char *authority;       /* For messages: "10.0.0.5:6379". */
    char *user, *password; /* Either may be NULL. */
    uint32_t database;
    char *ca_file; /* May be NULL. */
    char *socket;  /* A Unix socket to use in place of the host and port; may be NULL. */
    bool pinned;
    uint8_t pin[32];
};

/* `password` is for a URL that has none, and may be NULL. Messages never repeat the URL. */
int lp_redis_url_parse(const char *text, const char *password, struct lp_redis_url *out,
                       struct lp_error *err);
void lp_redis_url_done(struct lp_redis_url *url);
