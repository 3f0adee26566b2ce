#include "text/json/token.h"

#include <inttypes.h>
#include <stdlib.h>

#include "text/encoding.h"

#define LONGEST_ESCAPE 6

static uint64_t offset_of(const struct lp_stream *stream, const char *at)
{
    return stream->end_offset - (uint64_t)(stream->end - at);
}

static void stop(struct lp_pull *pull, int rc)
{
    pull->rc = rc;
    pull->value_due = false;
    pull->stream->at = pull->stream->end;
}

void lp_pull_fail(struct lp_pull *pull, const char *format, ...)
{
    if (pull->rc < 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *message = lp_vformat(format, arguments);
    va_end(arguments);
    const struct lp_stream *stream = pull->stream;
    uint64_t column = offset_of(stream, stream->at) - pull->line_offset + 1;
    stop(pull, lp_error_invalid(pull->err, "%s:%" PRIu64 ":%" PRIu64 ": %s", stream->name,
                                stream->line + 1, column, message));
}

bool lp_token_expected(struct lp_pull *pull, const char *what)
{
    if (pull->stream->at == pull->stream->end)
        lp_pull_fail(pull, "the file is cut short: it ends where %s should be", what);
    else
        lp_pull_fail(pull, "expected %s", what);
    return false;
}

/* False if nothing can be added. The buffer may move even so. */
static bool refill(struct lp_pull *pull)
{
    if (pull->rc < 0 || pull->stream->ended)
        return false;
    int rc = lp_stream_fill(pull->stream, "value", pull->err);
    if (rc < 0)
        stop(pull, rc);
    return rc == 0;
}

char lp_token_next_slowly(struct lp_pull *pull)
{
    struct lp_stream *stream = pull->stream;
    do {
        const char *at = stream->at;
        for (; *at == ' ' || *at == '\n' || *at == '\t'; at++) {
            if (*at == '\n') {
                stream->line++;
                pull->line_offset = offset_of(stream, at + 1);
            }
        }
        stream->at = at;
    } while (stream->at == stream->end && refill(pull));
    return *stream->at;
}

static char *reserve(struct lp_pull_buffer *buffer, size_t size)
{
    if (size + LP_STREAM_PADDING > buffer->capacity) {
        buffer->capacity = 2 * size + LP_STREAM_PADDING;
        buffer->data = lp_resize(buffer->data, buffer->capacity, 1);
    }
    return buffer->data;
}

struct lp_slice lp_token_keep(struct lp_pull_buffer *buffer, struct lp_slice text)
{
    return (struct lp_slice){memcpy(reserve(buffer, text.size), text.data, text.size), text.size};
}

/* Whether a \u escape is at `at`, and its value. */
static bool read_unit(const char *at, unsigned *out)
{
    if (at[0] != '\\' || at[1] != 'u')
        return false;
    *out = 0;
    for (int i = 2; i < LONGEST_ESCAPE; i++) {
        int letter = at[i] | 0x20;
        if (!lp_is_digit(at[i]) && (letter < 'a' || letter > 'f'))
            return false;
        *out = 16 * *out + (unsigned)(lp_is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return true;
}

/* What a backslash and this letter stand for; 0 if nothing. */
static char unescape_letter(char letter, char quote)
{
    static const char meanings[128] = {['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r',
                                       ['t'] = '\t', ['/'] = '/',  ['"'] = '"',  ['\\'] = '\\'};
    unsigned char index = (unsigned char)letter;
    return (char)(letter == quote ? quote : index < sizeof meanings ? meanings[index] : 0);
}

/* The escapes have been checked. */
static struct lp_slice unescape(struct lp_pull *pull, struct lp_slice text, char quote)
{
    char *start = reserve(&pull->text, text.size), *out = start;
    for (const char *at = text.data; at < text.data + text.size;) {
        unsigned unit, low;
        if (read_unit(at, &unit)) {
            at += LONGEST_ESCAPE;
            unsigned pair = read_unit(at, &low) ? lp_utf16_pair(unit, low) : 0;
            at += pair ? LONGEST_ESCAPE : 0;
            out = lp_utf8_put(out, pair ? pair : unit);
        } else if (*at == '\\') {
            *out++ = unescape_letter(at[1], quote);
            at += 2;
        } else {
            *out++ = *at++;
        }
    }
    return (struct lp_slice){start, (size_t)(out - start)};
}

static bool fail_in_string(struct lp_pull *pull, const char *at)
{
    struct lp_stream *stream = pull->stream;
    bool cut = at == stream->end || (*at == '\\' && stream->end - at < LONGEST_ESCAPE);
    stream->at = at;
    lp_pull_fail(pull, "%s",
                 cut           ? "the file is cut short: it ends inside a string"
                 : *at == '\\' ? "this is not one of JSON's escapes"
                 : *at == '\n' ? "the line ends inside a string"
                               : "a control character in a string must be escaped");
    return false;
}

bool lp_token_string_slowly(struct lp_pull *pull, struct lp_slice *out)
{
    struct lp_stream *stream = pull->stream;
    char quote = *stream->at;
    bool escaped = false;
    const char *at = stream->at + 1;
    while (*(at = lp_scan_string(at, quote)) != quote) {
        unsigned unit;
        if (stream->end - at < LONGEST_ESCAPE && !stream->ended) {
            ptrdiff_t done = at - stream->at;
            if (!refill(pull))
                return false;
            at = stream->at + done;
        } else if (*at == '\\' && (unescape_letter(at[1], quote) || read_unit(at, &unit))) {
            escaped = true;
            at += 2;
        } else {
            return fail_in_string(pull, at);
        }
    }
    struct lp_slice text = {stream->at + 1, (size_t)(at - stream->at - 1)};
    stream->at = at + 1;
    if (out)
        *out = escaped ? unescape(pull, text, quote) : text;
    return true;
}

struct lp_slice lp_token_word(struct lp_pull *pull)
{
    static const bool in_word[256] = {
        ['0' ... '9'] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['-'] = 1,
        ['+'] = 1,         ['.'] = 1,         ['_'] = 1,         ['$'] = 1};
    const struct lp_stream *stream = pull->stream;
    for (;;) {
        const char *at = stream->at;
        while (in_word[(unsigned char)*at])
            at++;
        if (at < stream->end || !refill(pull))
            return (struct lp_slice){stream->at, pull->rc < 0 ? 0 : (size_t)(at - stream->at)};
    }
}

/* NULL if there are none. */
static const char *pass_digits(const char *at)
{
    const char *start = at;
    while (lp_is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

static bool is_number(struct lp_slice word)
{
    const char *at = word.data + (*word.data == '-');
    at = *at == '0' ? at + 1 : pass_digits(at);
    if (at && *at == '.')
        at = pass_digits(at + 1);
    if (at && (*at | 0x20) == 'e')
        at = pass_digits(at + 1 + (at[1] == '-' || at[1] == '+'));
    return at == word.data + word.size;
}

enum lp_pull_kind lp_token_word_kind(const struct lp_pull *pull, struct lp_slice word)
{
    if (lp_slice_is(word, "false") || lp_slice_is(word, "true"))
        return LP_PULL_BOOL;
    if (lp_slice_is(word, "null"))
        return LP_PULL_NULL;
    if (is_number(word) || lp_slice_is(word, "NaN") || lp_slice_is(word, "Infinity") ||
        lp_slice_is(word, "-Infinity"))
        return LP_PULL_NUMBER;
    if (!pull->shell || word.size == 0)
        return LP_PULL_NOTHING;
    if (lp_slice_is(word, "undefined"))
        return LP_PULL_NULL;
    bool is_call = word.data[word.size] == '(' || lp_slice_is(word, "new");
    return is_call ? LP_PULL_STRING : LP_PULL_NOTHING;
}

/* From after the opening bracket. Gives the first string or word among the arguments. */
static bool take_arguments(struct lp_pull *pull, struct lp_slice *out)
{
    struct lp_stream *stream = pull->stream;
    /* Reading on may move the text, or reuse the buffer for escapes. */
    struct lp_pull_buffer first = {0};
    *out = lp_slice_of("");
    for (char next; pull->rc == 0 && (next = lp_token_next(pull)) != ')';) {
        struct lp_slice argument = lp_token_word(pull);
        stream->at += argument.size;
        if (next == '"' || next == '\'')
            lp_token_string(pull, &argument);
        else if (next && strchr(",:{}", next))
            stream->at++;
        else if (argument.size == 0)
            lp_token_expected(pull, "\")\"");
        if (!first.data && argument.size > 0 && *stream->at != ':') {
            if (argument.data != pull->text.data)
                argument = lp_token_keep(&pull->text, argument);
            *out = argument;
            first = LP_MOVE(pull->text);
        }
    }
    free(pull->text.data);
    pull->text = first;
    stream->at += pull->rc == 0;
    return pull->rc == 0;
}

enum lp_pull_kind lp_token_take_word(struct lp_pull *pull, struct lp_slice *out)
{
    struct lp_stream *stream = pull->stream;
    *out = lp_token_word(pull);
    enum lp_pull_kind kind = lp_token_word_kind(pull, *out);
    if (kind != LP_PULL_NOTHING || stream->at + out->size == stream->end)
        stream->at += out->size;
    if (kind == LP_PULL_NOTHING)
        lp_token_expected(pull, "a value");
    if (kind != LP_PULL_STRING)
        return kind;

    if (lp_slice_is(*out, "new") && lp_token_next(pull)) {
        size_t size = lp_token_word(pull).size;
        stream->at += size;
    }
    if (*stream->at != '(') {
        lp_token_expected(pull, "\"(\"");
        return LP_PULL_NOTHING;
    }
    stream->at++;
    return take_arguments(pull, out) ? kind : LP_PULL_NOTHING;
}
