#include "fleet/protocol.h"

#include <stdlib.h>

static const char *const types[] = {
    "call",     "plan",  "step",  "go",  "halt",   "end", "hello", "beat",
    "prepared", "ready", "began", "lap", "report", "bye", NULL,
};

int lp_message_parse(struct lp_message *message, const char *data, size_t size)
{
    message->reading = (struct lp_json_reading){.err = &message->error};
    message->body = (struct lp_cursor){
        .value = size <= LP_MESSAGE_BYTES_MAX ? json_loadb(data, size, 0, NULL) : NULL,
        .reading = &message->reading,
    };
    if (!json_is_object(message->body.value))
        return lp_error_invalid(&message->error, "not a JSON object");
    message->protocol = lp_message_integer(message, "protocol", UINT32_MAX);
    if (message->reading.rc == 0 && message->protocol != LP_PROTOCOL)
        return -EPROTONOSUPPORT;
    message->type =
        (enum lp_message_type)lp_cursor_choice(lp_cursor_field(message->body, "type"), types);
    return message->reading.rc;
}

void lp_message_done(struct lp_message *message)
{
    json_decref(LP_TAKE(message->body.value));
}

uint64_t lp_message_integer(const struct lp_message *message, const char *key, uint64_t max)
{
    return lp_cursor_integer(lp_cursor_field(message->body, key), max);
}

const char *lp_message_name(const struct lp_message *message, const char *key)
{
    struct lp_cursor at = lp_cursor_field(message->body, key);
    const char *text = lp_cursor_text(at);
    if (lp_redis_is_name(text))
        return text;
    lp_cursor_fail(at, "not a name");
    return "";
}

json_t *lp_message_new(enum lp_message_type type)
{
    json_t *message = json_object();
    lp_message_put_integer(message, "protocol", LP_PROTOCOL);
    lp_json_put(message, "type", lp_json_string(types[type]));
    return message;
}

void lp_message_put_integer(json_t *message, const char *key, uint64_t value)
{
    lp_json_put(message, key, lp_json_integer(value));
}

char *lp_message_text(json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    json_decref(message);
    if (!text)
        abort(); /* Out of memory. */
    return text;
}
