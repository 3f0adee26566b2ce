/* Bulk JSON, pulled a value at a time from a stream, in constant memory: one giant array, JSON
 * Lines, or documents back to back. What the caller does not ask for is checked and skipped.
 *
 * The first error sticks, and from then on every function gives false, so a reader is plain loops
 * that check `rc` once. Errors start "NAME:LINE:COLUMN" and quote nothing from the input.
 *
 *     LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(stream, err);
 *     while (lp_pull_record(&pull)) {
 *         if (!lp_pull_object(&pull))
 *             continue;
 *         for (struct lp_slice key; lp_pull_key(&pull, &key);)
 *             if (lp_slice_is(key, "size") && lp_pull_integer(&pull, &size))
 *                 total += size;
 *     }
 *     return pull.rc;
 *
 * Beyond the standard, NaN, Infinity and -Infinity are numbers. */
#pragma once

#include "text/limits.h"
#include "text/stream.h"

enum lp_pull_kind {
    LP_PULL_NOTHING, /* After an error, or when the value has been taken. */
    LP_PULL_NULL,
    LP_PULL_BOOL,
    LP_PULL_NUMBER,
    LP_PULL_STRING,
    LP_PULL_ARRAY,
    LP_PULL_OBJECT,
};

struct lp_pull_buffer {
    char *data;
    size_t capacity;
};

struct lp_pull {
    int rc;
    /* Set it to accept what MongoDB's shells print: bare keys, single quotes, and calls such as
     * ISODate("...") and NumberLong(5), which are strings that hold their argument. */
    bool shell;
    struct lp_stream *stream;
    /* The rest is private. */
    struct lp_error *err;
    bool value_due, at_first, in_records;
    unsigned depth;
    uint64_t line_offset;
    struct lp_pull_buffer key, text;
    char closers[LP_LIMIT_JSON_DEPTH];
};

/* Borrows both. */
struct lp_pull lp_pull_start(struct lp_stream *stream, struct lp_error *err);
void lp_pull_done(struct lp_pull *pull);

/* Each of these four moves to a value, skipping the one before if it was not taken. */

/* The next value at the top level; false at the end of the file. */
bool lp_pull_document(struct lp_pull *pull);
/* The same, but an array at the top level gives its items in its place. */
bool lp_pull_record(struct lp_pull *pull);
/* The next member of the object last entered; false, and the object is left, after the last. The
 * key is valid until the next key is read, at any depth. */
bool lp_pull_key(struct lp_pull *pull, struct lp_slice *out);
/* The same for the array last entered. */
bool lp_pull_item(struct lp_pull *pull);

/* What the value is, without taking it. */
enum lp_pull_kind lp_pull_peek(struct lp_pull *pull);

/* Quicker than that, for the commonest question. */
static inline bool lp_pull_at_object(const struct lp_pull *pull)
{
    return pull->value_due && *pull->stream->at == '{';
}

/* Each of these takes the value. One of another kind, null too, is skipped and gives false; that
 * is no error, and `out` is left alone. */

/* Enters it. Call lp_pull_key() or lp_pull_item() until false, or else lp_pull_leave(). */
bool lp_pull_object(struct lp_pull *pull);
bool lp_pull_array(struct lp_pull *pull);
/* A string, unescaped, or a number or boolean as it is spelled. Valid until the next call.
 * Unless it is empty, LP_STREAM_PADDING bytes after it can be read. */
bool lp_pull_text(struct lp_pull *pull, struct lp_slice *out);
/* These also take a string that spells one, as "1700000000000000001" or "false". */
bool lp_pull_integer(struct lp_pull *pull, int64_t *out); /* Exact. */
bool lp_pull_double(struct lp_pull *pull, double *out);   /* Finite. */
bool lp_pull_bool(struct lp_pull *pull, bool *out);
void lp_pull_skip(struct lp_pull *pull);

/* Skips the rest of the object or array last entered. */
void lp_pull_leave(struct lp_pull *pull);
/* The line that reading has reached, from 1. After a move it is the value's. */
uint64_t lp_pull_line(const struct lp_pull *pull);
/* Records "NAME:LINE:COLUMN: MESSAGE" as bad input, unless there is an error already. */
void lp_pull_fail(struct lp_pull *pull, const char *format, ...) LP_PRINTF(2, 3);
