/* Short cuts for the pull reader's innermost loop. Records that a program wrote have the same keys
 * in the same order, and mostly plain values, so checking a guess is much quicker than parsing.
 * A wrong guess takes nothing and gives false; the caller then asks text/json/pull.h. */
#pragma once

#include "text/json/pull.h"
#include "text/scan.h"

/* A key as it is written, with its quotes and colon. Zeroed, it is always wrong. */
struct lp_predict {
    char text[2 * sizeof(lp_bytes)];
    unsigned size;
};

/* Zeroed for a key that is too long or would need escapes. */
static inline struct lp_predict lp_predict_of(struct lp_slice key)
{
    struct lp_predict guess = {.text = "\""};
    if (key.size + strlen("\"\":") >= sizeof guess.text)
        return (struct lp_predict){0};
    memcpy(guess.text + 1, key.data, key.size);
    for (size_t i = 0; i < key.size; i++)
        if (key.data[i] == '"' || key.data[i] == '\\' || (unsigned char)key.data[i] < ' ')
            return (struct lp_predict){0};
    guess.text[1 + key.size] = '"';
    guess.text[2 + key.size] = ':';
    guess.size = (unsigned)key.size + 3;
    return guess;
}

/* Past the key and a space after it, or NULL. */
static inline const char *lp_predict_match(const struct lp_predict *guess, const char *at)
{
    const size_t half = sizeof(lp_bytes);
    unsigned same = lp_scan_mask(lp_scan_load(at) == lp_scan_load(guess->text)) |
                    lp_scan_mask(lp_scan_load(at + half) == lp_scan_load(guess->text + half))
                        << half;
    if (guess->size == 0 || (~same & ((1U << guess->size) - 1)) != 0)
        return NULL;
    at += guess->size;
    return *at == ' ' ? at + 1 : at;
}

/* lp_pull_key(), if the next key is this one and the value before it was taken. */
static inline bool lp_predict_key(struct lp_pull *pull, const struct lp_predict *guess)
{
    const char *at = pull->stream->at;
    if (pull->value_due || (!pull->at_first && *at++ != ','))
        return false;
    if (*at == ' ')
        at++;
    at = lp_predict_match(guess, at);
    if (!at || (unsigned char)*at <= ' ')
        return false;
    pull->stream->at = at;
    pull->at_first = false;
    pull->value_due = true;
    return true;
}

/* The end of a whole number or a boolean that is seen to end, or NULL. */
static inline const char *lp_predict_word_end(const char *at)
{
    if (*at == '0')
        at++;
    else if (lp_is_digit(*at))
        while (lp_is_digit(*++at))
            ;
    else if (memcmp(at, "true", 4) == 0 || memcmp(at, "false", 5) == 0)
        at += *at == 't' ? 4 : 5;
    else
        return NULL;
    return *at == ',' || *at == '}' ? at : NULL;
}

/* lp_pull_text(), if the value is a whole number, a boolean or a string without escapes. Also if
 * it is an object that has only such a string, under the key `wrapper`. */
static inline bool lp_predict_text(struct lp_pull *pull, const struct lp_predict *wrapper,
                                   struct lp_slice *out)
{
    const char *start = pull->stream->at;
    bool wrapped = *start == '{' && pull->depth < LP_LIMIT_JSON_DEPTH;
    if (!pull->value_due || (wrapped && !(start = lp_predict_match(wrapper, start + 1))))
        return false;
    const char *end, *next;
    if (*start == '"') {
        end = lp_scan_string(++start, '"');
        if (end[0] != '"' || (wrapped && end[1] != '}'))
            return false;
        next = end + 1 + wrapped;
    } else if (wrapped || !(next = end = lp_predict_word_end(start))) {
        return false;
    }
    pull->stream->at = next;
    pull->value_due = false;
    *out = (struct lp_slice){start, (size_t)(end - start)};
    return true;
}
