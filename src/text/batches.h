/* Parsing a large file on every core. Threads take turns to read a batch of whole records, parse
 * their batches side by side, and join what they found in the file's order.
 *
 * Only the ordinary is read this way. A batch that has an error, was cut in the wrong place, or
 * would change how later records are read goes back into the stream, as does the end of the file.
 * The caller reads those itself, so results and errors are those of one thread:
 *
 *     do {
 *         if (lp_batches_due(&batches, stream))
 *             lp_batches_read(&batches, stream, lp_batches_cut_lines);
 *     } while (read_one_record(stream));
 */
#pragma once

#include "text/stream.h"

/* A batch is at least this long, and stays in a core's own cache. */
#define LP_BATCH_BYTES ((size_t)384 << 10)

/* A part is what one batch after another is parsed into. */
struct lp_batch_reader {
    /* A new part, whose batches will be in `text`. It may run beside join(). */
    void *(*fork)(const void *context, struct lp_stream *text);
    /* Reads all of its text, which stays in place until the join. False gives the batch back. */
    bool (*parse)(void *part);
    /* Moves what was parsed to the context. One runs at a time. */
    void (*join)(void *context, void *part);
    void (*free)(void *part);
};

/* Start from {reader, context}. */
struct lp_batches {
    const struct lp_batch_reader *reader;
    void *context;
    uint64_t line_offset; /* Where the last line that a batch began starts; or 0. */
    /* The rest is private. */
    uint64_t due_offset, pause_bytes;
};

/* Gives how much of the unread text is the next batch, or 0 for none. It gets more text from
 * lp_batches_fill(). */
typedef size_t lp_batch_cutter(struct lp_stream *stream);
size_t lp_batches_cut_lines(struct lp_stream *stream);
/* False if there is no more, or a record is too long to wait for. */
bool lp_batches_fill(struct lp_stream *stream);

static inline bool lp_batches_due(const struct lp_batches *batches, const struct lp_stream *stream)
{
    return !stream->ended &&
           stream->end_offset - (uint64_t)(stream->end - stream->at) >= batches->due_offset;
}

/* Between two records: reads as many batches as it can, which is none with one CPU. */
void lp_batches_read(struct lp_batches *batches, struct lp_stream *stream, lp_batch_cutter *cut);
