/* The lines that the default syntax tags with "instrument:". */
#include "base/memory.h"
#include "scale/readers/call_name.h"
#include "scale/readers/log/duration.h"
#include "text/number.h"

#define TAG "instrument"

/* Gives what follows the tag's colon. */
static bool find_tag(struct lp_slice text, struct lp_slice *out_message, unsigned *out_level)
{
    for (const char *at; (at = memmem(text.data, text.size, TAG, strlen(TAG)));) {
        text = lp_slice_after(text, (size_t)(at - text.data) + strlen(TAG));
        size_t digits = text.size > 0 && lp_is_digit(text.data[0]);
        if (text.size > digits && text.data[digits] == ':') {
            *out_level = digits ? (unsigned)(text.data[0] - '0') : 1;
            *out_message = lp_slice_after(text, digits + 1);
            return true;
        }
    }
    return false;
}

bool lp_log_has_tag(struct lp_slice text)
{
    unsigned level = 0;
    return find_tag(text, &text, &level);
}

/* oslo.log ends a DEBUG line with "FUNCTION FILE:LINE", or "{{(pid=N) FUNCTION FILE:LINE}}". */
static struct lp_slice without_source(struct lp_slice message)
{
    static const char *const starts[] = {" {{(pid=", " from (pid="};
    for (size_t i = 0; i < LP_COUNT(starts); i++) {
        const char *at = memmem(message.data, message.size, starts[i], strlen(starts[i]));
        if (at)
            return (struct lp_slice){message.data, (size_t)(at - message.data)};
    }
    message = lp_slice_trim(message);
    const char *file = memrchr(message.data, ' ', message.size);
    if (!file || !lp_slice_contains(lp_slice_after(message, (size_t)(file - message.data)), ".py:"))
        return message;
    const char *function = memrchr(message.data, ' ', (size_t)(file - message.data));
    return (struct lp_slice){message.data, function ? (size_t)(function - message.data) : 0};
}

static struct lp_slice next_word(struct lp_slice *rest)
{
    struct lp_slice word = lp_log_next_word(rest);
    while (word.size > 1 && strchr(",.:;", word.data[word.size - 1]))
        word.size--;
    return word;
}

static bool is_among(struct lp_slice word, const char *list)
{
    for (struct lp_slice rest = lp_slice_of(list), one; (one = lp_log_next_word(&rest)).size > 0;)
        if (one.size == word.size && strncasecmp(one.data, word.data, one.size) == 0)
            return true;
    return false;
}

static enum lp_log_event_kind kind_of_verb(struct lp_slice word)
{
    if (is_among(word, "enter entering entry start starting begin"))
        return LP_LOG_ENTRY;
    if (is_among(word, "exit exiting leave leaving end finish finished done"))
        return LP_LOG_EXIT;
    return LP_LOG_MALFORMED;
}

static void read_setting(struct lp_slice word, const char *equals, struct lp_log_event *event)
{
    const struct lp_slice name = {word.data, (size_t)(equals - word.data)};
    const struct lp_slice value = lp_slice_after(word, name.size + 1);
    if (is_among(name, "key id"))
        event->key = value;
    else if (is_among(name, "scale n"))
        event->scale = value;
    else if (is_among(name, "at"))
        event->time = value;
}

/* "12ms", "12 ms" or "1m 30s". A word that is no unit is kept as one, so that it is counted. */
static void read_duration(struct lp_slice *rest, struct lp_log_event *event)
{
    const struct lp_slice text = lp_slice_trim(*rest);
    size_t size = lp_log_duration_size(text);
    if (size > 0) {
        event->duration = (struct lp_slice){text.data, size};
        event->kind = LP_LOG_EXIT;
        *rest = lp_slice_after(text, size);
        return;
    }
    event->duration = next_word(rest);
    struct lp_slice after = *rest;
    struct lp_slice word = next_word(&after);
    /* The 500 of "1 500 ms" is no id. */
    bool is_id = lp_call_name_is_id(word) && lp_log_duration_size(lp_slice_trim(*rest)) == 0;
    double number;
    if (lp_number_parse(event->duration, &number) && !lp_slice_contains(word, "=") &&
        !is_among(word, "for with") && !is_id) {
        event->unit = word;
        *rest = after;
    }
    event->kind = event->duration.size > 0 ? LP_LOG_EXIT : LP_LOG_MALFORMED;
}

void lp_log_read_tagged(struct lp_slice line, struct lp_log_event *event)
{
    struct lp_slice rest;
    if (!find_tag(line, &rest, &event->level))
        return;
    rest = without_source(rest);
    event->kind = LP_LOG_MALFORMED;
    struct lp_slice verb = lp_slice_of("");
    bool name_ended = false;
    for (struct lp_slice word; (word = next_word(&rest)).size > 0;) {
        const char *equals = memchr(word.data, '=', word.size);
        if (equals) {
            read_setting(word, equals, event);
        } else if (lp_slice_is_like(word, "took")) {
            read_duration(&rest, event);
            if (event->name.size == 0) /* "start took 3ms" times an operation named "start". */
                event->name = verb;
        } else if (event->kind == LP_LOG_MALFORMED && kind_of_verb(word) != LP_LOG_MALFORMED) {
            event->kind = kind_of_verb(word);
            verb = word;
        } else if (lp_call_name_is_id(word) || lp_slice_starts(word, "req-")) {
            event->key = event->key.size > 0 ? event->key : word;
        } else if (!name_ended && !is_among(word, "for with")) {
            const char *start = event->name.size > 0 ? event->name.data : word.data;
            event->name = (struct lp_slice){start, (size_t)(word.data + word.size - start)};
            continue;
        }
        name_ended = event->name.size > 0;
    }
    if (event->name.size == 0)
        event->kind = LP_LOG_MALFORMED;
}
