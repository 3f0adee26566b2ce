#include "net/url.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/base64.h"
void lp_url_done(struct lp_url *url)
{
    free(url->userinfo);
    free(url->authority);
    free(url->host);
    free(url->target);
    *url = (struct lp_url){0};
}

bool lp_url_same_origin(const struct lp_url *a, const struct lp_url *b)
{
    return a->tls == b->tls && a->port == b->port && strcasecmp(a->host, b->host) == 0;
}

int lp_url_split_authority(const char *text, char **host, int32_t *port, struct lp_error *err)
{
    size_t bracket = text[0] == '[';
    size_t size = strcspn(text + bracket, bracket ? "]" : ":");
    const char *rest = text + bracket + size;
    if (bracket && *rest++ != ']')
        return lp_error_invalid(err, "the IPv6 address has no closing bracket");
    if (!bracket && strchr(text, ':') != strrchr(text, ':'))
        return lp_error_invalid(err, "an IPv6 address goes in brackets, as in [::1]:8080");
    if (size == 0)
        return lp_error_invalid(err, "the host is missing");
    if (*rest) {
        size_t digits = strspn(rest + 1, "0123456789");
        long number = strtol(rest + 1, NULL, 10);
        if (*rest != ':' || digits == 0 || rest[1 + digits] || number > UINT16_MAX)
            return lp_error_invalid(err, "the port is not a number up to 65535");
        *port = (int32_t)number;
    }
    *host = lp_strndup(text + bracket, size);
    return 0;
}

char *lp_url_decode(const char *text, size_t size)
{
    LP_AUTO(lp_freep) char *encoded = lp_strndup(text, size);
    char *decoded = evhttp_uridecode(encoded, false, NULL);
    if (!decoded)
        abort(); /* Out of memory, as in lp_alloc(). */
    return decoded;
}

/* What follows "SCHEME://", or NULL. */
static const char *after_scheme(const char *text, const char *scheme)
{
    size_t size = strlen(scheme);
    bool matches = strncasecmp(text, scheme, size) == 0 && strncmp(text + size, "://", 3) == 0;
    return matches ? text + size + 3 : NULL;
}

/* Reads the path and query in `rest`, and checks the characters of the host. libevent refuses an
 * IPv6 zone, which getaddrinfo() takes, so it is not shown one. */
static int read_target(const char *rest, struct lp_url *url, struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *reference = url->authority[0] == '['
                          ? lp_format("//[%.*s]%s", (int)strcspn(url->host, "%"), url->host, rest)
                          : lp_format("//%s%s", url->host, rest);
    struct evhttp_uri *uri = evhttp_uri_parse_with_flags(reference, EVHTTP_URI_NONCONFORMANT);
    if (!uri)
        return lp_error_invalid(err, "the host is neither a name nor an address");
    const char *path = evhttp_uri_get_path(uri);
    const char *query = evhttp_uri_get_query(uri);
    url->target = lp_format("%s%s%s", *path ? path : "/", query ? "?" : "", query ? query : "");
    evhttp_uri_free(uri);
    return 0;
}

int lp_url_parse_as(const struct lp_url_scheme *scheme, const char *text, struct lp_url *out,
                    struct lp_error *err)
{
    LP_AUTO(lp_url_done) struct lp_url url = {.tls = after_scheme(text, scheme->tls_name) != NULL};
    const char *start = after_scheme(text, url.tls ? scheme->tls_name : scheme->name);
    if (!start)
        return lp_error_invalid(err, "%s starts with %s:// or %s://", scheme->noun, scheme->name,
                                scheme->tls_name);
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c <= ' ' || *c == 0x7f)
            return lp_error_invalid(err, "a URL holds no space or control character; write %%%02X",
                                    (unsigned char)*c);

    /* The authority is split here, because libevent refuses a password with a bare "@" or "^" and
     * never says what is wrong with a port. */
    const char *end = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(end - start));
    if (at) {
        url.userinfo = lp_url_decode(start, (size_t)(at - start));
        start = at + 1;
    }
    url.authority = lp_strndup(start, (size_t)(end - start));
    int32_t port = url.tls ? scheme->tls_port : scheme->port;
    int rc = lp_url_split_authority(url.authority, &url.host, &port, err);
    if (rc == 0 && port == 0)
        rc = lp_error_invalid(err, "nothing can listen on port 0");
    if (rc == 0)
        rc = read_target(end, &url, err);
    if (rc < 0)
        return rc;
    url.port = (uint16_t)port;
    *out = LP_MOVE(url);
    return 0;
}

int lp_url_parse(const char *text, struct lp_url *out, struct lp_error *err)
{
    static const struct lp_url_scheme http = {"a URL", "http", "https", 80, 443};
    return lp_url_parse_as(&http, text, out, err);
}

char *lp_url_basic_authorization(const char *userinfo)
{
    LP_AUTO(lp_freep) char *encoded = lp_base64_encode((const uint8_t *)userinfo, strlen(userinfo));
    return lp_format("Basic %s", encoded);
}
