/* The pull reader's lower half: white space, strings and bare words, across refills of the buffer.
 * After an error the stream is at its end, so the fast paths here need no check for one. */
#pragma once

#include "text/json/pull.h"
#include "text/scan.h"

char lp_token_next_slowly(struct lp_pull *pull);
bool lp_token_string_slowly(struct lp_pull *pull, struct lp_slice *out);

/* Moves to the next character that is not white space and gives it; 0 at the end. */
static inline char lp_token_next(struct lp_pull *pull)
{
    struct lp_stream *stream = pull->stream;
    const unsigned char *at = (const unsigned char *)stream->at;
    if (at[0] > ' ')
        return (char)at[0];
    if (at[0] == ' ' && at[1] > ' ')
        return *++stream->at;
    return lp_token_next_slowly(pull);
}

/* Takes the string whose opening quote is next. `out` may be NULL. */
static inline bool lp_token_string(struct lp_pull *pull, struct lp_slice *out)
{
    const char *start = pull->stream->at + 1;
    const char *end = lp_scan_string(start, '"');
    if (*end != '"' || start[-1] != '"')
        return lp_token_string_slowly(pull, out);
    pull->stream->at = end + 1;
    if (out)
        *out = (struct lp_slice){start, (size_t)(end - start)};
    return true;
}

/* The run of letters, digits and signs that is next, all in the buffer and not yet taken. */
struct lp_slice lp_token_word(struct lp_pull *pull);
/* What the word is as a value: LP_PULL_STRING for a shell's call, LP_PULL_NOTHING for no value. */
enum lp_pull_kind lp_token_word_kind(const struct lp_pull *pull, struct lp_slice word);
/* Takes a value that is a word or a call, or fails. */
enum lp_pull_kind lp_token_take_word(struct lp_pull *pull, struct lp_slice *out);

/* Fails at the next character: "expected WHAT", or that the file is cut short. Gives false. */
bool lp_token_expected(struct lp_pull *pull, const char *what);
/* Copies the text to the buffer, which it must not be in, and gives the copy. */
struct lp_slice lp_token_keep(struct lp_pull_buffer *buffer, struct lp_slice text);
