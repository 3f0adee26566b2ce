#include "fleet/redis_url.h"

#include <stdlib.h>
#include <string.h>

#include "net/url.h"

void lp_redis_url_done(struct lp_redis_url *url)
{
    free(url->host);
    free(url->authority);
    free(url->user);
    free(url->password);
    free(url->ca_file);
    free(url->socket);
    *url = (struct lp_redis_url){0};
}

static int read_option(const char *option, struct lp_redis_url *url, struct lp_error *err)
{
    if (strncmp(option, "socket=", 7) == 0 && option[7] && !url->socket) {
        url->socket = lp_strdup(option + 7);
        return 0;
    }
    if (!url->tls)
        return lp_error_invalid(
            err, "a redis:// URL takes only the option socket=PATH; TLS is rediss://");
    if (url->pinned || url->ca_file)
        return lp_error_invalid(err, "give one of ca and pin");
    if (strncmp(option, "ca=", 3) == 0 && option[3]) {
        url->ca_file = lp_strdup(option + 3);
        return 0;
    }
    if (strncmp(option, "pin=", 4) != 0)
        return lp_error_invalid(err, "the options are ca=FILE, pin=SHA256 and socket=PATH");
    const char *hex = option + 4;
    if (strspn(hex, "0123456789abcdefABCDEF") != 2 * sizeof url->pin || hex[2 * sizeof url->pin])
        return lp_error_invalid(err, "pin is the certificate's SHA-256, as 64 hex digits");
    for (size_t i = 0; i < sizeof url->pin; i++)
        url->pin[i] = (uint8_t)strtoul((const char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    url->pinned = true;
    return 0;
}

static int read_target(char *target, struct lp_redis_url *url, struct lp_error *err)
{
    const char *path = strsep(&target, "?") + 1;
    size_t digits = strspn(path, "0123456789");
    if (path[digits] || digits > 6)
        return lp_error_invalid(err, "after the port comes only a database number; in a password, "
                                     "write \"/\" as %%2F");
    url->database = (uint32_t)strtoul(path, NULL, 10);
    int rc = 0;
    while (rc == 0 && target)
        rc = read_option(strsep(&target, "&"), url, err);
    return rc;
}

/* As redis-cli does, a lone word is the password, unless that came from elsewhere. */
static void read_userinfo(const char *userinfo, const char *password, struct lp_redis_url *url)
{
    const char *colon = strchr(userinfo, ':');
    size_t user_size = colon ? (size_t)(colon - userinfo) : password ? strlen(userinfo) : 0;
    url->user = user_size ? lp_strndup(userinfo, user_size) : NULL;
    if (colon && colon[1])
        password = colon + 1;
    else if (!colon && !password && *userinfo)
        password = userinfo;
    url->password = lp_strdup(password);
}

int lp_redis_url_parse(const char *text, const char *password, struct lp_redis_url *out,
                       struct lp_error *err)
{
    static const struct lp_url_scheme redis = {"a Redis URL", "redis", "rediss", 6379, 6379};
    LP_AUTO(lp_url_done) struct lp_url parts = {0};
    int rc = lp_url_parse_as(&redis, text, &parts, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_redis_url_done)
    struct lp_redis_url url = {.tls = parts.tls,
                               .host = LP_TAKE(parts.host),
                               .port = parts.port,
                               .authority = LP_TAKE(parts.authority)};
    rc = read_target(parts.target, &url, err);
    if (rc < 0)
        return rc;
    read_userinfo(parts.userinfo ? parts.userinfo : "", password && *password ? password : NULL,
                  &url);
    *out = LP_MOVE(url);
    return 0;
}
