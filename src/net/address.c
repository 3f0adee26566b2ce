#include "net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/allow_list.h"
#include "net/tcp.h"
#include "net/url.h"

static int switch_on(int fd, int level, int option)
{
    const int on = 1;
    return setsockopt(fd, level, option, &on, sizeof on);
}

int lp_address_socket(const struct lp_address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    switch_on(fd, IPPROTO_TCP, TCP_NODELAY);
    return fd;
}

int lp_address_socket_from(const struct lp_address *source)
{
    LP_AUTO(lp_closep) int fd = lp_address_socket(source);
    if (fd < 0)
        return fd;
    /* bind() alone would want a port that is free towards every server, and search long for it. */
    switch_on(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
    return bind(fd, &source->any, source->size) < 0 ? -errno : lp_take_fd(&fd);
}

static bool takes_connections(const struct lp_address *address)
{
    LP_AUTO(lp_closep) int fd = lp_tcp_connect(address, lp_now_ns() + LP_S, false);
    return fd >= 0;
}

static struct lp_address from_entry(const struct addrinfo *entry)
{
    struct lp_address address = {.size = entry->ai_addrlen};
    memcpy(&address.v6, entry->ai_addr, LP_MIN(entry->ai_addrlen, sizeof address.v6));
    return address;
}

static const char *family_word(sa_family_t family)
{
    if (family == AF_UNSPEC)
        return "";
    return family == AF_INET6 ? "IPv6 " : "IPv4 ";
}

/* Gives why the last was refused, if all were. */
static const char *choose(const struct addrinfo *entries, const struct lp_ranges *ranges,
                          bool probe, struct lp_address *out)
{
    const char *refusal = NULL;
    bool found = false;
    for (const struct addrinfo *entry = entries; entry; entry = entry->ai_next) {
        struct lp_address address = from_entry(entry);
        refusal = ranges ? lp_ranges_refusal(ranges, &address) : NULL;
        bool answers = !refusal && probe && entries->ai_next && takes_connections(&address);
        if (!found || answers)
            *out = address;
        found |= !refusal;
        if (answers)
            break;
    }
    return found ? NULL : refusal;
}

int lp_address_resolve(const char *host, uint16_t port, sa_family_t family, bool probe,
                       struct lp_address *out, struct lp_error *err)
{
    return lp_address_resolve_within(NULL, host, port, family, probe, out, err);
}

int lp_address_resolve_within(const struct lp_ranges *ranges, const char *host, uint16_t port,
                              sa_family_t family, bool probe, struct lp_address *out,
                              struct lp_error *err)
{
    LP_AUTO(lp_freep) char *service = lp_format("%u", port);
    const struct addrinfo hints = {
        .ai_family = family, .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *entries = NULL;
    int rc = getaddrinfo(host, service, &hints, &entries);
    if (rc != 0)
        return lp_error_invalid(err, "find the %saddress of %s: %s", family_word(family), host,
                                gai_strerror(rc));

    const char *refusal = choose(entries, ranges, probe, out);
    freeaddrinfo(entries);
    if (!refusal)
        return 0;
    LP_AUTO(lp_freep) char *name = lp_address_format_host(out);
    return lp_error_invalid(err, "%s %s", name, refusal);
}

struct lp_address *lp_address_resolve_all(const char *host, size_t *count)
{
    struct lp_address *all = NULL;
    struct addrinfo *entries = NULL;
    *count = 0;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &entries) != 0)
        return NULL;
    for (const struct addrinfo *entry = entries; entry; entry = entry->ai_next)
        *LP_APPEND(all, *count) = from_entry(entry);
    freeaddrinfo(entries);
    return all;
}

int lp_address_parse(const char *text, struct lp_address *out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *host = NULL;
    int32_t port = -1;
    int rc = lp_url_split_authority(text, &host, &port, err);
    if (rc == 0 && port < 0)
        rc = lp_error_invalid(err, "the port is missing");
    if (rc < 0)
        return lp_error_wrap(err, rc, "\"%s\" is not ADDR:PORT, such as 127.0.0.1:8080", text);
    return lp_address_resolve(host, (uint16_t)port, AF_UNSPEC, false, out, err);
}

int lp_address_parse_numeric(const char *text, struct lp_address *out, struct lp_error *err)
{
    size_t size = strlen(text);
    size_t brackets = size > 2 && text[0] == '[' && text[size - 1] == ']';
    LP_AUTO(lp_freep) char *bare = lp_strndup(text + brackets, size - 2 * brackets);
    struct lp_address v4 = {.v4.sin_family = AF_INET, .size = sizeof v4.v4};
    struct lp_address v6 = {.v6.sin6_family = AF_INET6, .size = sizeof v6.v6};
    if (inet_pton(AF_INET, text, &v4.v4.sin_addr) == 1)
        *out = v4;
    else if (inet_pton(AF_INET6, bare, &v6.v6.sin6_addr) == 1)
        *out = v6;
    else
        return lp_error_invalid(err, "\"%s\" is not an address such as 10.0.0.2 or fd00::2", text);
    return 0;
}

char *lp_address_format_host(const struct lp_address *address)
{
    char text[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6)
        return lp_strdup(inet_ntop(AF_INET6, &address->v6.sin6_addr, text, sizeof text));
    return lp_strdup(inet_ntop(AF_INET, &address->v4.sin_addr, text, sizeof text));
}

char *lp_address_format(const struct lp_address *address)
{
    LP_AUTO(lp_freep) char *host = lp_address_format_host(address);
    if (address->any.sa_family == AF_INET6)
        return lp_format("[%s]:%u", host, ntohs(address->v6.sin6_port));
    return lp_format("%s:%u", host, ntohs(address->v4.sin_port));
}

static int bind_socket(struct lp_address *address, bool shared)
{
    LP_AUTO(lp_closep) int fd = lp_address_socket(address);
    if (fd < 0)
        return fd;
    if (switch_on(fd, SOL_SOCKET, SO_REUSEADDR) < 0 ||
        (shared && switch_on(fd, SOL_SOCKET, SO_REUSEPORT) < 0) ||
        (address->any.sa_family == AF_INET6 && switch_on(fd, IPPROTO_IPV6, IPV6_V6ONLY) < 0) ||
        bind(fd, &address->any, address->size) < 0 ||
        getsockname(fd, &address->any, &address->size) < 0 || (shared && listen(fd, 65535) < 0))
        return -errno;
    return lp_take_fd(&fd);
}

int lp_address_listen(struct lp_address *address, int *fds, size_t count, struct lp_error *err)
{
    /* SO_REUSEPORT would quietly join another server of ours; a plain bind finds it first. */
    LP_AUTO(lp_closep) int claim = bind_socket(address, false);
    int rc = claim;
    size_t opened = 0;
    while (rc >= 0 && opened < count && (rc = bind_socket(address, true)) >= 0)
        fds[opened++] = rc;
    if (rc >= 0)
        return 0;
    while (opened > 0)
        close(fds[--opened]);
    LP_AUTO(lp_freep) char *name = lp_address_format(address);
    return lp_error_errno(err, -rc, "listen on %s", name);
}
