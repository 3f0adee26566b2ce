/* Input files. "-" is standard input, and a pipe will do. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct lp_input {
    const char *name; /* For messages: the path, borrowed, or "standard input". */
    char *data;       /* Followed by a NUL. */
    size_t size;
};

/* Reads a whole text file, decompressed and decoded as text/stream.h says. More text than
 * `limit_bytes` is an error. */
int lp_input_read(const char *path, size_t limit_bytes, struct lp_input *out, struct lp_error *err);
/* The same for a file that is not text, or whose bytes must be kept exactly. */
int lp_input_read_bytes(const char *path, size_t limit_bytes, struct lp_input *out,
                        struct lp_error *err);
void lp_input_done(struct lp_input *input);

/* Whether this process has read that regular file, by any name or as standard input. It lets a
 * command keep its outputs off files that it never saw named, such as a job file's includes. */
bool lp_input_was_read(const char *path);
