#include "workloads/http/replay/access_log.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "text/timestamp.h"

enum {
    TIME_BYTES_MAX = 48
};

/* Moves past the next `mark`. */
static bool skip_past(struct lp_slice *rest, char mark)
{
    const char *at = memchr(rest->data, mark, rest->size);
    if (at)
        *rest = lp_slice_after(*rest, (size_t)(at + 1 - rest->data));
    return at != NULL;
}

/* Earlier brackets may hold an IPv6 address, or the process id in a syslog prefix. */
static bool take_time(struct lp_slice *rest, int64_t *out_ns)
{
    while (skip_past(rest, '[')) {
        const char *end = memchr(rest->data, ']', LP_MIN(rest->size, TIME_BYTES_MAX));
        struct lp_timestamp time;
        if (end &&
            lp_timestamp_parse((struct lp_slice){rest->data, (size_t)(end - rest->data)},
                               LP_DATE_ORDER_AUTO, &time) &&
            time.has_year && time.has_time && !time.ambiguous && time.ns > 0) {
            *out_ns = time.ns;
            return true;
        }
    }
    return false;
}

static bool take_quoted(struct lp_slice *rest, struct lp_slice *out)
{
    if (!skip_past(rest, '"'))
        return false;
    for (size_t at = 0; at < rest->size; at += rest->data[at] == '\\' ? 2 : 1) {
        if (rest->data[at] == '"') {
            *out = (struct lp_slice){rest->data, at};
            *rest = lp_slice_after(*rest, at + 1);
            return true;
        }
    }
    return false;
}

static bool read_status(struct lp_slice rest, uint16_t *out)
{
    rest = lp_slice_trim(rest);
    size_t size = 0;
    for (*out = 0; size < rest.size && size < 3 && lp_is_digit(rest.data[size]); size++)
        *out = (uint16_t)(*out * 10 + rest.data[size] - '0');
    return size == 3 && (rest.size == size || lp_is_space(rest.data[size]));
}

/* nginx writes \x22, or \" and \u0001 with escape=json; Apache writes \", \n and \xe9. */
static char take_escape(struct lp_slice *rest)
{
    size_t prefix = lp_slice_starts(*rest, "x") ? 1 : lp_slice_starts(*rest, "u00") ? 3 : 0;
    if (prefix && rest->size >= prefix + 2 && isxdigit((unsigned char)rest->data[prefix]) &&
        isxdigit((unsigned char)rest->data[prefix + 1])) {
        const char digits[] = {rest->data[prefix], rest->data[prefix + 1], '\0'};
        *rest = lp_slice_after(*rest, prefix + 2);
        return (char)strtol(digits, NULL, 16);
    }
    static const char letters[] = "\"\\bfnrtv";
    static const char bytes[] = "\"\\\b\f\n\r\t\v";
    const char *letter = rest->size ? memchr(letters, rest->data[0], sizeof letters - 1) : NULL;
    if (!letter)
        return '\\';
    *rest = lp_slice_after(*rest, 1);
    return bytes[letter - letters];
}

static struct lp_slice unescape(struct lp_slice text, struct lp_buffer *scratch)
{
    scratch->size = 0;
    for (const char *from = text.data; skip_past(&text, '\\'); from = text.data) {
        lp_buffer_add(scratch, (struct lp_slice){from, (size_t)(text.data - 1 - from)});
        const char byte = take_escape(&text);
        lp_buffer_add(scratch, (struct lp_slice){&byte, 1});
    }
    lp_buffer_add(scratch, text);
    return lp_buffer_slice(scratch);
}

enum lp_replay_omission lp_access_log_parse(struct lp_slice line, struct lp_buffer *scratch,
                                            struct lp_replay_record *out)
{
    *out = (struct lp_replay_record){.headers = lp_slice_of(""), .body = lp_slice_of("")};
    if (!take_time(&line, &out->at_ns))
        return LP_REPLAY_UNREADABLE;
    struct lp_slice request;
    do {
        if (!take_quoted(&line, &request))
            return LP_REPLAY_UNREADABLE;
    } while (!read_status(line, &out->status));

    struct lp_slice target = request;
    if (!skip_past(&target, ' '))
        return LP_REPLAY_BAD_REQUEST;
    out->method = (struct lp_slice){request.data, request.size - target.size - 1};
    const char *space = memrchr(target.data, ' ', target.size);
    if (space) {
        size_t size = (size_t)(space - target.data);
        if (!lp_slice_starts(lp_slice_after(target, size), " HTTP/"))
            return LP_REPLAY_BAD_REQUEST;
        target.size = size;
    }
    out->target = unescape(lp_slice_trim(target), scratch);
    return lp_replay_is_method(out->method) ? LP_REPLAY_KEPT : LP_REPLAY_BAD_REQUEST;
}
