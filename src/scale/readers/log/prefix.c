#include "scale/readers/log/prefix.h"

#include <ctype.h>

#include "base/memory.h"

/* Words that may stand before a stamp: a file's name; a runtime's "stderr F"; a host and a unit. */
enum {
    WORDS_BEFORE_MAX = 2
};

struct lp_slice lp_log_next_word(struct lp_slice *rest)
{
    *rest = lp_slice_trim(*rest);
    struct lp_slice word = {rest->data, 0};
    while (word.size < rest->size && !lp_is_space(rest->data[word.size]))
        word.size++;
    *rest = lp_slice_after(*rest, word.size);
    return word;
}

struct lp_slice lp_log_plain_line(struct lp_slice line, char **buffer)
{
    if (!memchr(line.data, '\033', line.size) && !lp_slice_contains(line, LP_NO_BREAK_SPACE))
        return line;
    *buffer = lp_resize(*buffer, line.size, 1);
    size_t size = 0;
    for (size_t i = 0; i < line.size; i++) {
        if (lp_slice_starts(lp_slice_after(line, i), LP_NO_BREAK_SPACE)) {
            (*buffer)[size++] = ' ';
            i++;
        } else if (line.data[i] == '\033') {
            while (i < line.size && !isalpha((unsigned char)line.data[i]))
                i++;
        } else {
            (*buffer)[size++] = line.data[i];
        }
    }
    return (struct lp_slice){*buffer, size};
}

bool lp_log_timestamp_parse(struct lp_slice text, enum lp_date_order order,
                            struct lp_timestamp *out)
{
    *out = (struct lp_timestamp){.has_year = true, .has_time = true};
    return lp_timestamp_parse_number(text, &out->ns) ||
           (lp_timestamp_parse(text, order, out) && out->has_time);
}

static bool is_number(struct lp_slice word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!lp_is_digit(word.data[i]))
            return false;
    return word.size > 0;
}

static struct lp_slice without_bracket(struct lp_slice text)
{
    text = lp_slice_trim(text);
    return lp_slice_starts(text, "[") ? lp_slice_trim(lp_slice_after(text, 1)) : text;
}

/* Takes a stamp, and the few words before it, off `rest`. */
static bool take_stamp(struct lp_slice *rest, enum lp_date_order order, struct lp_timestamp *out)
{
    struct lp_slice at = *rest;
    for (int skipped = 0; skipped <= WORDS_BEFORE_MAX; skipped++, lp_log_next_word(&at)) {
        at = without_bracket(at);
        size_t size = lp_timestamp_scan(at, order, out);
        if (size > 0 && out->has_time) {
            *rest = lp_slice_after(at, size);
            return true;
        }
    }
    return false;
}

/* Seconds with a fraction, as journalctl's short-unix and short-monotonic have. */
static bool take_seconds(struct lp_slice *rest, struct lp_timestamp *out)
{
    struct lp_slice at = without_bracket(*rest);
    struct lp_slice word = lp_log_next_word(&at);
    if (word.size > 0 && (word.data[word.size - 1] == ']' || word.data[word.size - 1] == ':'))
        word.size--;
    *out = (struct lp_timestamp){.has_year = true, .has_time = true};
    if (!lp_slice_contains(word, ".") || !lp_timestamp_parse_number(word, &out->ns))
        return false;
    *rest = at;
    return true;
}

static struct lp_slice process_of(struct lp_slice rest)
{
    struct lp_slice first = lp_log_next_word(&rest);
    if (is_number(first))
        return first;
    struct lp_slice unit = lp_log_next_word(&rest);
    if (lp_slice_contains(unit, "[") && lp_slice_contains(unit, "]:"))
        return (struct lp_slice){first.data, (size_t)(unit.data + unit.size - first.data)};
    return lp_slice_of("");
}

/* Newer releases put a global id before the request's own. */
static struct lp_slice request_of(struct lp_slice rest)
{
    struct lp_slice found = lp_slice_of("");
    const char *open = memmem(rest.data, rest.size, " [", 2);
    const char *close = open ? memchr(open, ']', (size_t)(rest.data + rest.size - open)) : NULL;
    if (!close)
        return found;
    struct lp_slice context = {open + 2, (size_t)(close - open - 2)};
    for (struct lp_slice word; (word = lp_log_next_word(&context)).size > 0;)
        if (lp_slice_starts(word, "req-"))
            found = word;
    rest = lp_slice_after(rest, (size_t)(close + 1 - rest.data));
    if (found.size == 0 && lp_slice_is(lp_log_next_word(&rest), "[instance:"))
        found = lp_log_next_word(&rest);
    return found;
}

struct lp_log_prefix lp_log_prefix_read(struct lp_slice line, enum lp_date_order order)
{
    struct lp_log_prefix prefix = {.process = lp_slice_of("")};
    struct lp_slice rest = line;
    prefix.has_stamp =
        take_seconds(&rest, &prefix.stamp) || take_stamp(&rest, order, &prefix.stamp);
    if (prefix.has_stamp)
        prefix.process = process_of(rest);

    /* The program's own stamp is nearer the event than that of whatever collected the line. */
    struct lp_timestamp inner;
    struct lp_slice after = rest;
    if (prefix.has_stamp && take_stamp(&after, order, &inner) && is_number(process_of(after))) {
        prefix.stamp = inner;
        if (prefix.process.size == 0)
            prefix.process = process_of(after);
        rest = after;
    }
    prefix.request = request_of(rest);
    return prefix;
}
