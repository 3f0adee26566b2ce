/* Data that says where and when it was written, so that a reader can tell what went wrong.
 *
 * Each sector of 512 bytes holds its offset, its time, and bytes that follow from those two. It
 * needs no checksum, since every byte is known, and it neither compresses nor repeats. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "workloads/disk/verify_record.h"

#define LP_SECTOR_BYTES 512

/* Times are nanoseconds since 1970, or one of these. */
#define LP_VERIFY_FILLED UINT64_C(0) /* Written when the file was prepared. */
#define LP_VERIFY_ANY UINT64_MAX     /* To expect: whatever was written to this place. */

/* Buffers are aligned to 8 bytes, and sizes are whole sectors. */
void lp_verify_stamp(void *buffer, size_t size, uint64_t offset, uint64_t written_ns);
/* Gives -EILSEQ for the first bad sector, with its offset and whether it is corrupt, stale,
 * misplaced or lost. */
int lp_verify_check(const void *buffer, size_t size, uint64_t offset, uint64_t written_ns,
                    struct lp_error *err);

/* What one shard has written to its extent, block by block. */
struct lp_write_log {
    uint64_t start, block_bytes, block_count;
    bool checks_all;      /* Blocks that it did not write are stamped too. */
    uint64_t *written_ns; /* 0 for those. */
    uint8_t *is_busy;     /* A request is out, and a second would make the order unknown. */

    struct lp_verify_record record; /* Which it owns. */
    /* For a job that only reads: the record's times, from its block that holds `start`. */
    uint64_t *recorded_ns;
    /* Writes that have ended, and that no sync which has ended covers; and how many came before. */
    struct lp_unsynced_write *unsynced;
    size_t unsynced_count;
    uint64_t synced_count;
};

struct lp_unsynced_write {
    uint64_t offset, size, written_ns;
};

void lp_write_log_init(struct lp_write_log *log, uint64_t start, uint64_t bytes,
                       uint64_t block_bytes, bool checks_all);
void lp_write_log_done(struct lp_write_log *log);
/* False, changing nothing, if some of these bytes are busy. */
bool lp_write_log_claim(struct lp_write_log *log, uint64_t offset, uint64_t size);
/* `written_ns` is 0 after a read. */
void lp_write_log_release(struct lp_write_log *log, uint64_t offset, uint64_t size,
                          uint64_t written_ns);
int lp_write_log_check(const struct lp_write_log *log, const void *buffer, uint64_t offset,
                       uint64_t size, struct lp_error *err);
/* Takes from the record what the blocks must be at least as new as. 0 or a negative errno. */
int lp_write_log_load_record(struct lp_write_log *log);
/* For a record that is kept up to date: notes a write that has ended. */
void lp_write_log_note_unsynced(struct lp_write_log *log, const struct lp_unsynced_write *write);
/* Records the first `count` of all writes so noted as durable. 0 or a negative errno. */
int lp_write_log_note_synced(struct lp_write_log *log, uint64_t count);
/* Flushes the file, brings the record up to date, drops the file from the page cache, and reads
 * and checks all that was written. */
int lp_write_log_read_back(const struct lp_write_log *log, int fd, struct lp_error *err);
