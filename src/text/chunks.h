/* The stream's lower half: a source's bytes as clean text, a chunk at a time. A thread can read
 * them ahead; the chunks and the errors are then the very same. */
#pragma once

#include "text/decompress.h"
#include "text/encoding.h"

/* Of the source. Small enough to be still in the processor's cache when it is parsed. */
#define LP_CHUNK_BYTES ((size_t)128 << 10)
/* The most text that they can become. */
#define LP_CHUNK_ROOM_BYTES (LP_DECODER_GROWTH * LP_CHUNK_BYTES)
#define LP_CHUNK_MARGIN_BYTES 4096
#define LP_CACHE_LINE_BYTES 64

struct lp_chunks;

struct lp_chunk {
    char *text;
    size_t size;
    bool last;
    int rc; /* After an error, the text is what came before it. */
};

/* Takes the source over. */
struct lp_chunks *lp_chunks_new(struct lp_byte_source *source);
void lp_chunks_free(struct lp_chunks *chunks);

/* Starts the thread, if one can be had. Freeing waits for it, so not for a pipe, which may stall.
 */
void lp_chunks_read_ahead(struct lp_chunks *chunks);

/* Where in a cache line the next chunk had best start: as it does in the file's pages. On AMD's
 * processors, the kernel's copy takes three times as long otherwise. */
size_t lp_chunks_alignment(const struct lp_chunks *chunks);
/* The next, written to `room`; not after the last. One that was read ahead is lent where it is
 * instead, until the next call, with LP_CHUNK_MARGIN_BYTES on either side to write in. */
struct lp_chunk lp_chunks_next(struct lp_chunks *chunks, char *room, struct lp_error *err);
