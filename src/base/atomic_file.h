/* Files that are replaced whole or not at all. "-" is standard output. A pipe, a terminal or
 * /dev/null is written in place, and a symbolic link is followed, not replaced.
 *
 * A kill can leave a `.longpole-*.tmp` beside the file only if it falls between the two calls that
 * put a finished draft in an older file's place, or where files cannot be made without a name. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Finds what would stop lp_atomic_file_write(), short of a full disk. Changes nothing. */
int lp_atomic_file_check(const char *path, struct lp_error *err);
int lp_atomic_file_write(const char *path, const char *data, size_t size, struct lp_error *err);
/* Whether a second write would follow the first instead of replacing it. */
bool lp_atomic_file_is_stream(const char *path);
/* Whether two paths name one regular file, which need not exist yet. */
bool lp_atomic_file_same(const char *a, const char *b);
/* A new name survives a power cut only once its folder is flushed. */
void lp_atomic_file_flush_folder(const char *folder);
