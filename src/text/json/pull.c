#include "text/json/pull.h"

#include <assert.h>
#include <stdlib.h>

#include "text/json/token.h"
#include "text/number.h"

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
        return lp_token_string(pull, out);
    *out = lp_token_word(pull);
    if (!pull->shell || out->size == 0)
        return lp_token_expected(pull, "a key in quotes");
    pull->stream->at += out->size;
    return true;
}

static inline bool take_key(struct lp_pull *pull, struct lp_slice *out)
{
    struct lp_slice key;
    char next = lp_token_next(pull);
    if (!(next == '"' ? lp_token_string(pull, &key) : take_odd_key(pull, next, &key)))
        return false;
    /* A copy outlives refills. Both places that a key can be in are padded. */
    if (out && key.size <= SHORT_KEY_BYTES)
        *out = (struct lp_slice){memcpy(pull->key.data, key.data, SHORT_KEY_BYTES), key.size};
    else if (out)
        *out = lp_token_keep(&pull->key, key);
    if (lp_token_next(pull) != ':')
        return lp_token_expected(pull, "\":\"");
    pull->stream->at++;
    return true;
}

/* To the next value in the innermost array or object, or out of it. While a value is due, the
 * stream is at its first character. */
static inline __attribute__((always_inline)) bool move(struct lp_pull *pull, char closer,
                                                       struct lp_slice *out_key)
{
    char next = lp_token_next(pull);
    bool at_first = pull->at_first;
    pull->at_first = false;
    if (next == closer) {
        pull->stream->at++;
        pull->depth--;
        return false;
    }
    if (!at_first) {
        if (next != ',')
            return lp_token_expected(pull, closer == '}' ? "\",\" or \"}\"" : "\",\" or \"]\"");
        pull->stream->at++;
        if (lp_token_next(pull) == closer)
            return lp_token_expected(pull, "no comma before the closing bracket");
    }
    if (closer == '}' && !take_key(pull, out_key))
        return false;
    if (!lp_token_next(pull))
        return lp_token_expected(pull, "a value");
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
        lp_token_string(pull, NULL);
    else if (next == '{' || next == '[')
        enter(pull);
    else
        lp_token_take_word(pull, &unused);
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
    lp_token_next(pull);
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
    enum lp_pull_kind kind = lp_token_word_kind(pull, lp_token_word(pull));
    if (kind == LP_PULL_NOTHING)
        lp_pull_skip(pull); /* Which says what is wrong. */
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
        return lp_token_string(pull, out);
    struct lp_slice word;
    enum lp_pull_kind kind = lp_token_take_word(pull, &word);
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
    struct lp_slice text;
    if (!lp_pull_text(pull, &text) || !(lp_slice_is(text, "true") || lp_slice_is(text, "false")))
        return false;
    *out = lp_slice_is(text, "true");
    return true;
}
