/* Recorded requests in a temporary file that has no name, so that a recording of any size can be
 * sorted and read again in bounded memory. One thread writes a spool; then any number may read. */
#pragma once

#include "base/error.h"
#include "workloads/http/replay/record.h"

struct lp_spooled {
    struct lp_replay_record record;
    uint32_t label; /* The writer's own. */
};

struct lp_spool;

/* The file is in $TMPDIR, or with `in_memory` on no file system. Records are sorted by time
 * `run_bytes` at a time. */
int lp_spool_new(bool in_memory, size_t run_bytes, struct lp_spool **out, struct lp_error *err);
void lp_spool_free(struct lp_spool *spool); /* Accepts NULL. */
void lp_spool_freep(struct lp_spool **spool);

int lp_spool_add(struct lp_spool *spool, const struct lp_spooled *item, struct lp_error *err);
/* After the last record, and before reading. */
int lp_spool_finish(struct lp_spool *spool, struct lp_error *err);

/* Gives the records in order of time, and those of one time in the order that they were added. For
 * a spool that was written in that order, it allocates nothing once it is made. */
struct lp_spool_reader;

struct lp_spool_reader *lp_spool_reader_new(const struct lp_spool *spool);
void lp_spool_reader_free(struct lp_spool_reader *reader); /* Accepts NULL. */
void lp_spool_reader_freep(struct lp_spool_reader **reader);
/* 1 and the next record, which is valid until the next call; 0 after the last. */
int lp_spool_read(struct lp_spool_reader *reader, struct lp_spooled *out, struct lp_error *err);
