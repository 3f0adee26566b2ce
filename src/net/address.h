/* TCP addresses, and the sockets made for them. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "base/error.h"

struct lp_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t size;
};

/* The name's first address of a family, or of any with AF_UNSPEC. With `probe`, a name that has
 * several gives the first that takes a connection: localhost is often both ::1 and 127.0.0.1, and
 * the server on only one. */
int lp_address_resolve(const char *host, uint16_t port, sa_family_t family, bool probe,
                       struct lp_address *out, struct lp_error *err);
/* The same among those of its addresses that the ranges (allow_list.h) allow; no other is even
 * probed. NULL allows all. */
struct lp_ranges;
int lp_address_resolve_within(const struct lp_ranges *ranges, const char *host, uint16_t port,
                              sa_family_t family, bool probe, struct lp_address *out,
                              struct lp_error *err);
/* A new array of all its addresses, with port 0; empty if it has none. */
struct lp_address *lp_address_resolve_all(const char *host, size_t *count);
/* "ADDR:PORT" to listen on; port 0 leaves the choice to the kernel. */
int lp_address_parse(const char *text, struct lp_address *out, struct lp_error *err);
/* "127.0.0.1", "::1" or "[::1]", with port 0. Names are not looked up. */
int lp_address_parse_numeric(const char *text, struct lp_address *out, struct lp_error *err);
/* "127.0.0.1" or "::1", new. */
char *lp_address_format_host(const struct lp_address *address);
/* "127.0.0.1:80" or "[::1]:80", new. */
char *lp_address_format(const struct lp_address *address);

/* A non-blocking socket with Nagle's algorithm off, or a negative errno. */
int lp_address_socket(const struct lp_address *address);
/* The same, bound to a local address. Its port is chosen when it connects. */
int lp_address_socket_from(const struct lp_address *source);
/* Opens `count` listeners on exactly this address, among which the kernel spreads connections,
 * and fills in the port if it was 0. An address that anyone else listens on is an error. */
int lp_address_listen(struct lp_address *address, int *fds, size_t count, struct lp_error *err);
