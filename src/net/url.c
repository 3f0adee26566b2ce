#include "net/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
    char *result = lp_alloc(size + 1);
    for (size_t i = 0, end = 0; i < size; i++, end++) {
        result[end] = text[i];
        if (text[i] == '%' && i + 2 < size && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2])) {
            result[end] = (char)strtol((const char[]){text[i + 1], text[i + 2], 0}, NULL, 16);
            i += 2;
        }
    }
    return result;
}

int lp_url_parse(const char *text, struct lp_url *out, struct lp_error *err)
{
    bool tls = strncasecmp(text, "https:", strlen("https:")) == 0;
    const char *scheme = tls ? "https://" : "http://";
    if (strncasecmp(text, scheme, strlen(scheme)) != 0)
        return lp_error_invalid(err, "a URL starts with http:// or https://");
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c <= ' ' || *c == 0x7f)
            return lp_error_invalid(err, "a URL holds no space or control character; write %%%02X",
                                    (unsigned char)*c);

    struct lp_url url = {.tls = tls};
    const char *start = text + strlen(scheme);
    const char *end = start + strcspn(start, "/?#");
    const char *at = memrchr(start, '@', (size_t)(end - start));
    if (at) {
        url.userinfo = lp_url_decode(start, (size_t)(at - start));
        start = at + 1;
    }
    url.authority = lp_strndup(start, (size_t)(end - start));
    url.target = lp_format("%s%.*s", *end == '/' ? "" : "/", (int)strcspn(end, "#"), end);

    int32_t port = tls ? 443 : 80;
    int rc = lp_url_split_authority(url.authority, &url.host, &port, err);
    if (rc == 0 && port == 0)
        rc = lp_error_invalid(err, "nothing can listen on port 0");
    url.port = (uint16_t)port;
    if (rc < 0)
        lp_url_done(&url);
    else
        *out = url;
    return rc;
}
