/* Turns a file's bytes into valid UTF-8 with "\n" line ends, a chunk at a time. Nothing is guessed:
 * the encoding is that of a byte order mark, or else the one that the user named, or else UTF-8.
 * Files that longpole wrote are UTF-8 whatever the user named. */
#pragma once

#include "text/decompress.h"

/* Small enough to be still in the processor's cache when it is parsed. */
#define LP_CHUNK_BYTES ((size_t)128 << 10)

struct lp_chunk {
    char *text;
    size_t size;
    bool last;
    int rc; /* -EILSEQ for invalid text. After an error, `text` is what came before it. */
};

/* Checks a name for lp_decoder_new(): iconv must know it, and it must not ask to drop text. */
int lp_encoding_check(const char *name, struct lp_error *err);

struct lp_decoder;

/* Takes over the source. `encoding` is borrowed, and is NULL if the user named none. */
struct lp_decoder *lp_decoder_new(struct lp_byte_source *source, const char *encoding);
void lp_decoder_free(struct lp_decoder *decoder);
/* Writes the next chunk to `buffer`, which holds LP_CHUNK_BYTES. Do not call it after the last. */
struct lp_chunk lp_decoder_read(struct lp_decoder *decoder, char *buffer, struct lp_error *err);
/* Where the next chunk starts among the source's bytes, if they are UTF-8. */
size_t lp_decoder_offset(const struct lp_decoder *decoder);

/* Writes one to four bytes and gives their end. A lone surrogate becomes U+FFFD. */
char *lp_utf8_put(char *out, unsigned code_point);
/* The code point of a UTF-16 surrogate pair; 0 if the two are not one. */
unsigned lp_utf16_pair(unsigned high, unsigned low);
