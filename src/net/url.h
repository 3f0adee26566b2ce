/* URLs of servers, taken apart. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct lp_url {
    bool tls;
    char *userinfo;  /* "user:password", decoded; NULL if there is none. */
    char *authority; /* As the Host header has it: "[::1]:8080". */
    char *host;      /* Without brackets. */
    uint16_t port;
    char *target; /* Path and query, at least "/". */
};

struct lp_url_scheme {
    const char *noun; /* For messages: "a Redis URL". */
    const char *name, *tls_name;
    uint16_t port, tls_port; /* The defaults. */
};

/* Messages never repeat the URL, which may hold a password. */
int lp_url_parse_as(const struct lp_url_scheme *scheme, const char *text, struct lp_url *out,
                    struct lp_error *err);
/* The same for http:// and https://. */
int lp_url_parse(const char *text, struct lp_url *out, struct lp_error *err);
void lp_url_done(struct lp_url *url);
/* Whether one connection would serve both. */
bool lp_url_same_origin(const struct lp_url *a, const struct lp_url *b);

/* Splits "host:port" or "[v6]:port". *port is left alone when the text has none. */
int lp_url_split_authority(const char *text, char **host, int32_t *port, struct lp_error *err);
/* A new string, with each %XX of the first `size` bytes made the byte that it stands for. */
char *lp_url_decode(const char *text, size_t size);
/* A new string: the value of the Authorization header for a URL's `userinfo`. */
char *lp_url_basic_authorization(const char *userinfo);
