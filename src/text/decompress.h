/* The bytes of a file, a pipe or a piece of memory, decompressed if they start as gzip, zstd, xz or
 * bzip2 does. Members and frames may follow one another, as `cat a.gz b.gz` leaves them. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Without this call, only gzip is read and the program needs no libarchive. Make it before any
 * thread starts. */
void lp_decompress_enable_libarchive(void);

struct lp_byte_source;

/* Reads from `fd`, which it takes over, or from the borrowed `bytes` if `fd` is negative. */
struct lp_byte_source *lp_byte_source_new(int fd, struct lp_slice bytes);
void lp_byte_source_free(struct lp_byte_source *source);

/* Fills the buffer; less is the end. After an error, *out_size still says how much was good.
 * Messages do not name the file. */
int lp_byte_source_read(struct lp_byte_source *source, char *buffer, size_t size, size_t *out_size,
                        struct lp_error *err);
