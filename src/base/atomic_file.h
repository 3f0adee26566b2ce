/* Files that are replaced whole or not at all. "-" is standard output. A pipe, a terminal or
 * /dev/null is written in place, and a symbolic link is followed, not replaced.
 *
 * A kill can leave a `.longpole-*.tmp` beside the file only if it falls between the two calls that
 * put a finished draft in an older file's place, or where files cannot be made without a name. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

/* Finds what would stop lp_atomic_file_write(), short of a full disk. Changes nothing. */
int lp_atomic_file_check(const char *path, struct lp_error *err);
int lp_atomic_file_write(const char *path, const char *data, size_t size, struct lp_error *err);
/* The same for a text that is too large to be held first. `print` may be called twice. */
int lp_atomic_file_print(const char *path, void (*print)(FILE *out, const void *subject),
                         const void *subject, struct lp_error *err);
/* Whether a second write would follow the first instead of replacing it. */
bool lp_atomic_file_is_stream(const char *path);
/* Whether two paths name one regular file, which need not exist yet. */
bool lp_atomic_file_same(const char *a, const char *b);
/* A new name survives a power cut only once its folder is flushed. */
void lp_atomic_file_flush_folder(const char *folder);

/* Renames a regular file to PATH.previous, or with a number after that if the name is taken. Gives
 * the new name, or NULL if nothing was moved. */
char *lp_atomic_file_set_aside(const char *path);
/* The two ends of such a file: it replaces what is now at `path`, or leaves that its mode. */
bool lp_atomic_file_put_back(const char *kept, const char *path);
void lp_atomic_file_drop_aside(const char *kept, const char *path);

/* A file that is replaced again and again by a text whose start only grows, at a cost that does not
 * grow with it. Two copies take turns: the hidden one, `.NAME.spare`, is brought up to date and
 * then changes places with the visible one. Where the file system cannot exchange names, as on NFS,
 * each write is of the whole text. Set `path`, and zero the rest. */
struct lp_growing_file {
    const char *path;
    struct lp_growing_copy {
        ino_t inode;
        size_t start_size; /* How much of the start it holds; 0 if it is not ours. */
    } visible, hidden;
};

/* `start` must begin with the one that was last written. */
int lp_growing_file_write(struct lp_growing_file *file, const char *start, size_t start_size,
                          const char *end, struct lp_error *err);
/* Removes the hidden copy, even a killed run's. The next write may have any start. */
void lp_growing_file_reset(struct lp_growing_file *file);
