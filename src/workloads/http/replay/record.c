#include "workloads/http/replay/record.h"

enum {
    METHOD_BYTES_MAX = 24
};

const char *const lp_replay_header_names[LP_REPLAY_HEADERS] = {
    "Accept", "Accept-Encoding",   "Accept-Language", "Content-Type",
    "Range",  "If-Modified-Since", "If-None-Match",   "X-Requested-With",
};

bool lp_replay_is_method(struct lp_slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if ((text.data[i] < 'A' || text.data[i] > 'Z') && (i == 0 || text.data[i] != '-'))
            return false;
    return text.size > 0 && text.size <= METHOD_BYTES_MAX;
}

static bool take_scheme(struct lp_slice *url, const char *scheme)
{
    size_t size = strlen(scheme);
    if (url->size < size || strncasecmp(url->data, scheme, size) != 0)
        return false;
    *url = lp_slice_after(*url, size);
    return true;
}

static struct lp_slice take_host(struct lp_slice *url)
{
    struct lp_slice host = {url->data, 0};
    while (host.size < url->size && !strchr("/?#", host.data[host.size]))
        host.size++;
    *url = lp_slice_after(*url, host.size);
    const char *user_end = memrchr(host.data, '@', host.size);
    if (user_end)
        host = lp_slice_after(host, (size_t)(user_end + 1 - host.data));
    const char *colon = memrchr(host.data, ':', host.size);
    if (colon && host.data[host.size - 1] != ']')
        host.size = (size_t)(colon - host.data);
    return host;
}

enum lp_replay_omission lp_replay_target(struct lp_slice url, struct lp_buffer *target,
                                         struct lp_slice *host)
{
    target->size = 0;
    *host = lp_slice_of("");
    if (take_scheme(&url, "http://") || take_scheme(&url, "https://")) {
        *host = take_host(&url);
        if (!lp_slice_starts(url, "/"))
            lp_buffer_add(target, lp_slice_of("/"));
    } else if (!lp_slice_starts(url, "/") && !lp_slice_is(url, "*")) {
        return memchr(url.data, ':', url.size) ? LP_REPLAY_NOT_HTTP : LP_REPLAY_BAD_REQUEST;
    }

    /* A space or a line break would let a recording write a request of its own. */
    size_t from = 0;
    size_t at = 0;
    for (; at < url.size && url.data[at] != '#'; at++) {
        unsigned char byte = (unsigned char)url.data[at];
        if (byte > ' ' && byte != 0x7f)
            continue;
        static const char digits[] = "0123456789ABCDEF";
        const char escape[] = {'%', digits[byte >> 4], digits[byte & 15]};
        lp_buffer_add(target, (struct lp_slice){url.data + from, at - from});
        lp_buffer_add(target, (struct lp_slice){escape, sizeof escape});
        from = at + 1;
    }
    lp_buffer_add(target, (struct lp_slice){url.data + from, at - from});
    return LP_REPLAY_KEPT;
}
