#include "fleet/protocol.h"

#include <stdlib.h>

static const char *const types[] = {
    "call",     "plan",  "step",  "go",  "halt",   "end", "hello", "beat",
    "prepared", "ready", "began", "lap", "report", "bye", NULL,
};

int lp_heard_parse(struct lp_heard *heard, const char *data, size_t size)
{
    heard->reading = (struct lp_json_reading){.err = &heard->error};
    heard->body = (struct lp_cursor){
        .value = size <= LP_MESSAGE_BYTES_MAX ? json_loadb(data, size, 0, NULL) : NULL,
        .reading = &heard->reading,
    };
    if (!json_is_object(heard->body.value))
        return lp_error_invalid(&heard->error, "not a JSON object");
    heard->protocol = lp_heard_whole(heard, "protocol", UINT32_MAX);
    if (heard->reading.rc == 0 && heard->protocol != LP_PROTOCOL)
        return -EPROTONOSUPPORT;
    heard->type =
        (enum lp_message_type)lp_cursor_choice(lp_cursor_field(heard->body, "type"), types);
    return heard->reading.rc;
}

void lp_heard_done(struct lp_heard *heard)
{
    json_decref(LP_TAKE(heard->body.value));
}

uint64_t lp_heard_whole(const struct lp_heard *heard, const char *key, uint64_t max)
{
    return lp_cursor_integer(lp_cursor_field(heard->body, key), max);
}

const char *lp_heard_name(const struct lp_heard *heard, const char *key)
{
    struct lp_cursor at = lp_cursor_field(heard->body, key);
    const char *text = lp_cursor_text(at);
    if (lp_redis_is_name(text))
        return text;
    lp_cursor_fail(at, "not a name");
    return "";
}

json_t *lp_say(enum lp_message_type type)
{
    json_t *message = json_object();
    lp_say_whole(message, "protocol", LP_PROTOCOL);
    lp_json_put(message, "type", lp_json_string(types[type]));
    return message;
}

void lp_say_whole(json_t *message, const char *key, uint64_t value)
{
    lp_json_put(message, key, lp_json_integer(value));
}

char *lp_say_text(json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    json_decref(message);
    if (!text)
        abort(); /* Out of memory. */
    return text;
}
