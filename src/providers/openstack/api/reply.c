#include "providers/openstack/api/reply.h"

#include <ctype.h>
#include <string.h>

#include "base/sanitize.h"
#include "providers/openstack/api/redact.h"

#define MESSAGE_MAX_BYTES 400

json_t *lp_os_get(const json_t *object, const char *path)
{
    const char *dot = strchr(path, '.');
    if (!dot)
        return json_object_get(object, path);
    LP_AUTO(lp_freep) char *first = lp_strndup(path, (size_t)(dot - path));
    return lp_os_get(json_object_get(object, first), dot + 1);
}

const char *lp_os_text(const json_t *object, const char *path)
{
    return json_string_value(lp_os_get(object, path));
}

bool lp_os_is(const json_t *object, const char *path, const char *text)
{
    const char *value = lp_os_text(object, path);
    return value && text && strcmp(value, text) == 0;
}

void lp_os_json_freep(json_t **value)
{
    json_decref(*value);
}

char *lp_os_escape(const char *text)
{
    char *escaped;
    size_t size;
    FILE *out = lp_memory_stream(&escaped, &size);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (isalnum(*c) || strchr("-._~", *c))
            fputc(*c, out);
        else
            fprintf(out, "%%%02X", *c);
    }
    fclose(out);
    return escaped;
}

/* {"error": {"message": ...}}, {"NeutronError": {...}}, {"badRequest": {...}} and the like. */
static const char *find_message(json_t *body)
{
    const char *message = lp_os_text(body, "message");
    for (void *at = json_object_iter(body); at && !message; at = json_object_iter_next(body, at))
        message = lp_os_text(json_object_iter_value(at), "message");
    return message;
}

/* One line, without the tags of a page of HTML. */
static char *plain_words(const char *text)
{
    LP_AUTO(lp_freep) char *words = lp_os_redact(text);
    bool is_page = words[strspn(words, " \t\r\n")] == '<';
    bool in_tag = false;
    size_t size = 0;
    for (const char *c = words; *c && size < MESSAGE_MAX_BYTES; c++) {
        in_tag |= is_page && *c == '<';
        bool is_gap = in_tag || isspace((unsigned char)*c);
        in_tag &= *c != '>';
        if (!is_gap)
            words[size++] = *c;
        else if (size > 0 && words[size - 1] != ' ')
            words[size++] = ' ';
    }
    while (size > 0 && strchr(" .", words[size - 1])) /* It goes inside a sentence. */
        size--;
    words[size] = '\0';
    return lp_sanitize_line(words);
}

static int code_of(const struct lp_rest_reply *reply, const json_t *body, const char *message)
{
    switch (reply->status) {
    case 401:
        return -EKEYEXPIRED;
    case 403:
        return strcasestr(message, "quota exceeded") ? -EDQUOT : -EACCES;
    case 404:
        return -ENOENT;
    case 409:
        return lp_os_is(body, "NeutronError.type", "OverQuota") ? -EDQUOT : -EBUSY;
    case 413: /* Cinder's, which comes with "Retry-After: 0". */
        return reply->retry_after_ns > 0 ? -EAGAIN : -EDQUOT;
    case 408:
    case 429:
        return -EAGAIN;
    case 501:
        return -ENOSYS;
    default:
        return reply->status >= 500 ? -ECONNRESET : -EBADMSG;
    }
}

static json_t *parse(const struct lp_rest_reply *reply)
{
    if (reply->size == 0)
        return json_null();
    /* Neutron counts the addresses of an IPv6 subnet in more than 64 bits. */
    return json_loadb(reply->body, reply->size, JSON_ALLOW_NUL, NULL)
               ?: json_loadb(reply->body, reply->size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL,
                             NULL);
}

int lp_os_reply_read(const struct lp_rest_reply *reply, json_t **out, struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep)
    json_t *body = parse(reply);
    if (reply->status >= 200 && reply->status <= 299) {
        if (out && !body)
            return lp_error_set(err, -ECONNRESET, "%d, but the reply is not JSON", reply->status);
        if (out)
            *out = LP_TAKE(body);
        return 0;
    }
    const char *message = find_message(body);
    LP_AUTO(lp_freep) char *words = plain_words(message ? message : reply->body);
    return lp_error_set(err, code_of(reply, body, words), "%d%s%s", reply->status,
                        *words ? " " : "", words);
}
