#include "text/json/pull.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "text/encoding.h"
#include "text/number.h"
#include "text/scan.h"

/* Tokens: white space, strings and bare words, across refills of the buffer. After an error the
 * stream is at its end, so the fast paths need no check for one. */

static char next_char_slow(struct lp_pull *pull);
static bool take_string_slow(struct lp_pull *pull, struct lp_slice *out);

/* Moves to the next character that is not white space and gives it; 0 at the end. */
static inline char next_char(struct lp_pull *pull)
{
    struct lp_stream *stream = pull->stream;
    const unsigned char *at = (const unsigned char *)stream->at;
    if (at[0] > ' ')
        return (char)at[0];
    if (at[0] == ' ' && at[1] > ' ')
        return *++stream->at;
    return next_char_slow(pull);
}

/* Takes the string whose opening quote is next. `out` may be NULL. */
static inline bool take_string(struct lp_pull *pull, struct lp_slice *out)
{
    const char *start = pull->stream->at + 1;
    const char *end = lp_scan_string(start, '"');
    if (*end != '"' || start[-1] != '"')
        return take_string_slow(pull, out);
    pull->stream->at = end + 1;
    if (out)
        *out = (struct lp_slice){start, (size_t)(end - start)};
    return true;
}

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

/* Fails at the next character: "expected WHAT", or that the file is cut short. Gives false. */
static bool fail_expected(struct lp_pull *pull, const char *what)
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

static char next_char_slow(struct lp_pull *pull)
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

/* Copies the text to the buffer, which it must not be in, and gives the copy. */
static struct lp_slice copy_to(struct lp_pull_buffer *buffer, struct lp_slice text)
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

static bool take_string_slow(struct lp_pull *pull, struct lp_slice *out)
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

/* The run of letters, digits and signs that is next, all in the buffer and not yet taken. */
static struct lp_slice peek_word(struct lp_pull *pull)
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
static const char *skip_digits(const char *at)
{
    const char *start = at;
    while (lp_is_digit(*at))
        at++;
    return at > start ? at : NULL;
}

static bool is_number(struct lp_slice word)
{
    const char *at = word.data + (*word.data == '-');
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at | 0x20) == 'e')
        at = skip_digits(at + 1 + (at[1] == '-' || at[1] == '+'));
    return at == word.data + word.size;
}

/* What the word is as a value: LP_PULL_STRING for a shell's call, LP_PULL_NOTHING for no value. */
static enum lp_pull_kind word_kind(const struct lp_pull *pull, struct lp_slice word)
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
    for (char next; pull->rc == 0 && (next = next_char(pull)) != ')';) {
        struct lp_slice argument = peek_word(pull);
        stream->at += argument.size;
        if (next == '"' || next == '\'')
            take_string(pull, &argument);
        else if (next && strchr(",:{}", next))
            stream->at++;
        else if (argument.size == 0)
            fail_expected(pull, "\")\"");
        if (!first.data && argument.size > 0 && *stream->at != ':') {
            if (argument.data != pull->text.data)
                argument = copy_to(&pull->text, argument);
            *out = argument;
            first = LP_MOVE(pull->text);
        }
    }
    free(pull->text.data);
    pull->text = first;
    stream->at += pull->rc == 0;
    return pull->rc == 0;
}

/* Takes a value that is a word or a call, or fails. */
static enum lp_pull_kind take_word(struct lp_pull *pull, struct lp_slice *out)
{
    struct lp_stream *stream = pull->stream;
    *out = peek_word(pull);
    enum lp_pull_kind kind = word_kind(pull, *out);
    if (kind != LP_PULL_NOTHING || stream->at + out->size == stream->end)
        stream->at += out->size;
    if (kind == LP_PULL_NOTHING)
        fail_expected(pull, "a value");
    if (kind != LP_PULL_STRING)
        return kind;

    if (lp_slice_is(*out, "new") && next_char(pull)) {
        size_t size = peek_word(pull).size;
        stream->at += size;
    }
    if (*stream->at != '(') {
        fail_expected(pull, "\"(\"");
        return LP_PULL_NOTHING;
    }
    stream->at++;
    return take_arguments(pull, out) ? kind : LP_PULL_NOTHING;
}

/* Values, objects and arrays. */

#define SHORT_KEY_BYTES 32

struct lp_pull lp_pull_start(struct lp_stream *stream, struct lp_error *err)
{
    return (struct lp_pull){
        .stream = stream,
        .err = err,
        .line_offset = stream->end_offset - lp_stream_peek(stream).size,
        .key = {lp_alloc(SHORT_KEY_BYTES), SHORT_KEY_BYTES},
    };
}

void lp_pull_done(struct lp_pull *pull)
{
    free(pull->key.data);
    free(pull->text.data);
    pull->key = pull->text = (struct lp_pull_buffer){0};
}

uint64_t lp_pull_line(const struct lp_pull *pull)
{
    return pull->stream->line + 1;
}

static inline bool opens_string(const struct lp_pull *pull, char next)
{
    return next == '"' || (next == '\'' && pull->shell);
}

static bool take_odd_key(struct lp_pull *pull, char next, struct lp_slice *out)
{
    if (opens_string(pull, next))
        return take_string(pull, out);
    *out = peek_word(pull);
    if (!pull->shell || out->size == 0)
        return fail_expected(pull, "a key in quotes");
    pull->stream->at += out->size;
    return true;
}

static inline bool take_key(struct lp_pull *pull, struct lp_slice *out)
{
    struct lp_slice key;
    char next = next_char(pull);
    if (!(next == '"' ? take_string(pull, &key) : take_odd_key(pull, next, &key)))
        return false;
    /* A copy outlives refills. Both places that a key can be in are padded. */
    if (out && key.size <= SHORT_KEY_BYTES)
        *out = (struct lp_slice){memcpy(pull->key.data, key.data, SHORT_KEY_BYTES), key.size};
    else if (out)
        *out = copy_to(&pull->key, key);
    if (next_char(pull) != ':')
        return fail_expected(pull, "\":\"");
    pull->stream->at++;
    return true;
}

/* To the next value in the innermost array or object, or out of it. While a value is due, the
 * stream is at its first character. */
static inline __attribute__((always_inline)) bool move(struct lp_pull *pull, char closer,
                                                       struct lp_slice *out_key)
{
    char next = next_char(pull);
    bool at_first = pull->at_first;
    pull->at_first = false;
    if (next == closer) {
        pull->stream->at++;
        pull->depth--;
        return false;
    }
    if (!at_first) {
        if (next != ',')
            return fail_expected(pull, closer == '}' ? "\",\" or \"}\"" : "\",\" or \"]\"");
        pull->stream->at++;
        if (next_char(pull) == closer)
            return fail_expected(pull, "no comma before the closing bracket");
    }
    if (closer == '}' && !take_key(pull, out_key))
        return false;
    if (!next_char(pull))
        return fail_expected(pull, "a value");
    pull->value_due = true;
    return true;
}

static bool enter(struct lp_pull *pull)
{
    if (pull->depth == LP_LIMIT_JSON_DEPTH) {
        lp_pull_fail(pull, "nested deeper than the limit, %d", LP_LIMIT_JSON_DEPTH);
        return false;
    }
    pull->closers[pull->depth++] = *pull->stream->at++ == '{' ? '}' : ']';
    pull->at_first = true;
    pull->value_due = false;
    return true;
}

/* Takes the value that is due if it is a scalar, or else enters it. */
static inline void step_over(struct lp_pull *pull)
{
    char next = *pull->stream->at;
    struct lp_slice unused;
    pull->value_due = false;
    if (opens_string(pull, next))
        take_string(pull, NULL);
    else if (next == '{' || next == '[')
        enter(pull);
    else
        take_word(pull, &unused);
}

static void leave_to(struct lp_pull *pull, unsigned depth)
{
    if (pull->value_due)
        step_over(pull);
    while (pull->depth > depth && pull->rc == 0)
        if (move(pull, pull->closers[pull->depth - 1], NULL))
            step_over(pull);
}

void lp_pull_skip(struct lp_pull *pull)
{
    unsigned depth = pull->depth;
    if (pull->value_due)
        step_over(pull);
    if (pull->depth > depth)
        leave_to(pull, depth);
}

void lp_pull_leave(struct lp_pull *pull)
{
    if (pull->rc == 0) {
        assert(pull->depth > 0);
        leave_to(pull, pull->depth - 1);
    }
}

bool lp_pull_key(struct lp_pull *pull, struct lp_slice *out)
{
    if (pull->value_due)
        lp_pull_skip(pull);
    assert(pull->rc < 0 || (pull->depth > 0 && pull->closers[pull->depth - 1] == '}'));
    return move(pull, '}', out);
}

bool lp_pull_item(struct lp_pull *pull)
{
    if (pull->value_due)
        lp_pull_skip(pull);
    assert(pull->rc < 0 || (pull->depth > 0 && pull->closers[pull->depth - 1] == ']'));
    return move(pull, ']', NULL);
}

bool lp_pull_document(struct lp_pull *pull)
{
    leave_to(pull, 0);
    pull->in_records = false;
    next_char(pull);
    pull->value_due = pull->stream->at < pull->stream->end;
    return pull->value_due;
}

bool lp_pull_record(struct lp_pull *pull)
{
    for (;;) {
        if (pull->in_records) {
            leave_to(pull, 1);
            if (lp_pull_item(pull))
                return true;
        }
        if (!lp_pull_document(pull))
            return false;
        if (*pull->stream->at != '[')
            return true;
        pull->in_records = enter(pull);
    }
}

enum lp_pull_kind lp_pull_peek(struct lp_pull *pull)
{
    char next = *pull->stream->at;
    if (!pull->value_due)
        return LP_PULL_NOTHING;
    if (opens_string(pull, next))
        return LP_PULL_STRING;
    if (next == '{' || next == '[')
        return next == '{' ? LP_PULL_OBJECT : LP_PULL_ARRAY;
    enum lp_pull_kind kind = word_kind(pull, peek_word(pull));
    if (kind == LP_PULL_NOTHING)
        lp_pull_skip(pull); /* That reports the error. */
    return kind;
}

static bool enter_or_skip(struct lp_pull *pull, char opener)
{
    if (pull->value_due && *pull->stream->at == opener)
        return enter(pull);
    lp_pull_skip(pull);
    return false;
}

bool lp_pull_object(struct lp_pull *pull)
{
    return enter_or_skip(pull, '{');
}

bool lp_pull_array(struct lp_pull *pull)
{
    return enter_or_skip(pull, '[');
}

bool lp_pull_text(struct lp_pull *pull, struct lp_slice *out)
{
    char next = *pull->stream->at;
    if (!pull->value_due || next == '{' || next == '[') {
        lp_pull_skip(pull);
        return false;
    }
    pull->value_due = false;
    if (opens_string(pull, next))
        return take_string(pull, out);
    struct lp_slice word;
    enum lp_pull_kind kind = take_word(pull, &word);
    if (kind == LP_PULL_NOTHING || kind == LP_PULL_NULL)
        return false;
    *out = word;
    return true;
}

bool lp_pull_integer(struct lp_pull *pull, int64_t *out)
{
    struct lp_slice text;
    return lp_pull_text(pull, &text) && lp_number_parse_integer(text, out);
}

bool lp_pull_double(struct lp_pull *pull, double *out)
{
    struct lp_slice text;
    return lp_pull_text(pull, &text) && lp_number_parse(text, out);
}

bool lp_pull_bool(struct lp_pull *pull, bool *out)
{
    struct lp_slice text = {0};
    if (!lp_pull_text(pull, &text) || !(lp_slice_is(text, "true") || lp_slice_is(text, "false")))
        return false;
    *out = lp_slice_is(text, "true");
    return true;
}
