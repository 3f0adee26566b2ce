/* A text file of any size, read once from start to end through one reused buffer.
 *
 * Readers see valid UTF-8 whose lines end in "\n". The file is decompressed (text/decompress.h) and
 * decoded (text/encoding.h), byte order marks are dropped, and CRLF and CR become "\n". Invalid
 * text is an error. Errors start with the file's name. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "text/input.h"

/* How far a sniff can see, at least. */
#define LP_STREAM_PEEK_BYTES ((size_t)128 << 10)
/* This many zero bytes follow `end`, so that a scanner needs no check of bounds. */
#define LP_STREAM_PADDING 64

struct lp_stream {
    const char *name; /* For messages: the path, borrowed, or "standard input". */
    uint64_t line;    /* How many lines are behind `at`: the number of the line last given. */
    /* For scanners: the unread text in the buffer. They advance `at` and `line`. */
    const char *at, *end;
    uint64_t end_offset; /* How many bytes of text the file has before `end`. */
    bool ended;          /* Nothing follows `end`. */
};

/* --encoding, for every file opened from now on. The name is borrowed; NULL means UTF-8. */
int lp_stream_set_encoding(const char *name, struct lp_error *err);

/* "-" is standard input, and a pipe will do. The file counts for lp_input_was_read(). */
int lp_stream_open(const char *path, struct lp_stream **out, struct lp_error *err);
/* The same over bytes in memory, which it borrows. --encoding does not apply to them. */
int lp_stream_open_memory(const char *name, struct lp_slice bytes, struct lp_stream **out,
                          struct lp_error *err);
void lp_stream_close(struct lp_stream *stream); /* Accepts NULL. */
void lp_stream_closep(struct lp_stream **stream);

/* From here on a thread reads, decompresses and decodes while the caller parses, if this is a large
 * file, there is a second CPU, and it is not read in batches. Nothing but the speed changes. */
void lp_stream_read_ahead(struct lp_stream *stream);

/* For sniffing, before anything is read: the start of the text, followed by a NUL. It is all of
 * the text if `ended`, and otherwise may stop in the middle of a line. */
struct lp_slice lp_stream_peek(const struct lp_stream *stream);

/* 1 and the next line without its end, valid until the next call; 0 after the last. */
int lp_stream_line(struct lp_stream *stream, struct lp_slice *out, struct lp_error *err);
/* All that is unread, for a format that turns out to need a whole-file reader. */
int lp_stream_read_rest(struct lp_stream *stream, size_t limit_bytes, struct lp_input *out,
                        struct lp_error *err);

/* For scanners that reach `end` inside a `piece` ("line", "row") that starts at `at`: adds text
 * or sets `ended`. The unread text is kept but may move. A piece past the limit is an error. */
int lp_stream_fill(struct lp_stream *stream, const char *piece, struct lp_error *err);

/* For text/batches.h. */

/* Adds text. False at the end, and before an error, which is left for lp_stream_fill() to meet. */
bool lp_stream_try_fill(struct lp_stream *stream);
/* The stream copies its unread text to the other's memory and goes on there. The other gets the
 * stream's memory, in which the text that was read stays. */
void lp_stream_swap(struct lp_stream *stream, struct lp_buffer *other);
/* Makes text that was read unread again. The caller sets `line`. */
void lp_stream_put_back(struct lp_stream *stream, struct lp_slice text);
