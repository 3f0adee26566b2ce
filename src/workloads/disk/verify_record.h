/* A small file that says, for each block of a verified file or device, when the last write to it
 * that is known to be durable was made. With it a later run can tell a stale block from a good one.
 * A block may be newer than its entry but never older, so a record that lags behind, as after a
 * power cut, accuses nothing wrongly.
 *
 * On disk: a mark and the size of a block, and then a time for each block, in 64-bit words. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct lp_verify_record {
    int fd; /* -1 if there is none. */
    uint64_t block_bytes;
};

/* Opens or creates it for writes whose offsets and sizes are multiples of `grain`. A file that is
 * something else is never overwritten. */
int lp_verify_record_create(const char *path, uint64_t grain, struct lp_verify_record *out,
                            struct lp_error *err);
/* -ENOENT if there is no such file. */
int lp_verify_record_open(const char *path, struct lp_verify_record *out, struct lp_error *err);
/* For when the data that it speaks of is gone. Accepts NULL, and leaves any other file alone. */
void lp_verify_record_remove(const char *path);

/* The end of the last block that it has an entry for. */
uint64_t lp_verify_record_end(const struct lp_verify_record *record);

/* Stores the times of `count` consecutive blocks of `block_bytes`, the first at `offset`. These two
 * give 0 or a negative errno. */
int lp_verify_record_store(const struct lp_verify_record *record, uint64_t offset,
                           uint64_t block_bytes, const uint64_t *times_ns, size_t count);
/* Loads those of its own blocks from number `first`; one without an entry gets 0. */
int lp_verify_record_load(const struct lp_verify_record *record, uint64_t first, uint64_t *times_ns,
                          size_t count);
