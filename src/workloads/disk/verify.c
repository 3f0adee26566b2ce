#include "workloads/disk/verify.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/random.h"

#define READ_BACK_BYTES (UINT64_C(1) << 20)

/* A sector's words. Each is its mask plus the sector's key, which follows from the offset and the
 * time; the second and third also hold those. This is a format on disk: later runs read it. */
enum {
    KEY_WORD,
    OFFSET_WORD,
    TIME_WORD,
    WORDS = LP_SECTOR_BYTES / sizeof(uint64_t),
};

typedef uint64_t word __attribute__((may_alias));
typedef uint64_t two_words __attribute__((vector_size(16), aligned(8), may_alias));

static uint64_t masks[WORDS];

__attribute__((constructor)) static void make_masks(void)
{
    struct lp_random random = {UINT64_C(0x6c6f6e67706f6c65)};
    for (size_t i = 0; i < WORDS; i++)
        masks[i] = lp_random_next(&random);
}

static uint64_t key_of(uint64_t offset, uint64_t written_ns)
{
    return lp_random_derive(written_ns, offset);
}

static void stamp_sector(word *sector, uint64_t offset, uint64_t written_ns)
{
    uint64_t key = key_of(offset, written_ns);
#pragma GCC unroll 8
    for (size_t i = 0; i < WORDS / 2; i++)
        ((two_words *)sector)[i] = ((const two_words *)masks)[i] + key;
    sector[OFFSET_WORD] += offset;
    sector[TIME_WORD] += written_ns;
}

void lp_verify_stamp(void *buffer, size_t size, uint64_t offset, uint64_t written_ns)
{
    for (size_t at = 0; at < size; at += LP_SECTOR_BYTES)
        stamp_sector((word *)buffer + at / sizeof(word), offset + at, written_ns);
}

/* What a sector says of itself. */
struct stamp {
    uint64_t offset, written_ns;
    bool is_whole; /* All its bytes agree with that. */
};

static struct stamp read_stamp(const word *sector)
{
    uint64_t key = sector[KEY_WORD] - masks[KEY_WORD];
    struct stamp stamp = {sector[OFFSET_WORD] - masks[OFFSET_WORD] - key,
                          sector[TIME_WORD] - masks[TIME_WORD] - key, false};
    two_words wrong = {key ^ key_of(stamp.offset, stamp.written_ns),
                       sector[TIME_WORD + 1] ^ (masks[TIME_WORD + 1] + key)};
#pragma GCC unroll 10
    for (size_t i = 2; i < WORDS / 2; i++)
        wrong |= ((const two_words *)sector)[i] ^ (((const two_words *)masks)[i] + key);
    stamp.is_whole = (wrong[0] | wrong[1]) == 0;
    return stamp;
}

struct time_text {
    char text[48];
};

static struct time_text time_text(uint64_t time_ns)
{
    struct time_text out;
    struct tm parts;
    time_t seconds = (time_t)(time_ns / LP_S);
    size_t used = strftime(out.text, sizeof out.text, "%F %T", gmtime_r(&seconds, &parts));
    snprintf(out.text + used, sizeof out.text - used, ".%06u UTC",
             (unsigned)(time_ns % LP_S / LP_US));
    return out;
}

/* Whether two neighbouring words have one key, which other data has no chance of. */
static bool was_stamped(const word *sector)
{
    for (size_t i = TIME_WORD + 1; i + 1 < WORDS; i++)
        if (sector[i] - masks[i] == sector[i + 1] - masks[i + 1])
            return true;
    return false;
}

static int explain(const word *sector, uint64_t offset, uint64_t written_ns, struct lp_error *err)
{
    static const char zeros[LP_SECTOR_BYTES];
    const struct stamp stamp = read_stamp(sector);
    if (memcmp(sector, zeros, sizeof zeros) == 0)
        lp_error_write(err, 0, "lost: it holds only zeros");
    else if (!stamp.is_whole)
        lp_error_write(err, 0, "corrupt: %s",
                       was_stamped(sector) ? "some of its bytes have changed"
                                           : "it holds data that no job with verify wrote");
    else if (stamp.offset != offset)
        lp_error_write(err, 0, "misplaced: it holds what was written to offset %" PRIu64,
                       stamp.offset);
    else if (stamp.written_ns == LP_VERIFY_FILLED)
        lp_error_write(err, 0, "lost: it is as it was before the write of %s",
                       time_text(written_ns).text);
    else
        lp_error_write(err, 0, "stale: it holds the write of %s, not that of %s",
                       time_text(stamp.written_ns).text, time_text(written_ns).text);
    const struct lp_error finding = *err;
    return lp_error_set(err, -EILSEQ, "verify: the block at offset %" PRIu64 " is %s", offset,
                        finding.text);
}

int lp_verify_check(const void *buffer, size_t size, uint64_t offset, uint64_t written_ns,
                    struct lp_error *err)
{
    for (size_t at = 0; at < size; at += LP_SECTOR_BYTES) {
        const word *sector = (const word *)buffer + at / sizeof(word);
        const struct stamp stamp = read_stamp(sector);
        if (!stamp.is_whole || stamp.offset != offset + at ||
            (written_ns != LP_VERIFY_ANY && stamp.written_ns != written_ns))
            return explain(sector, offset + at, written_ns, err);
    }
    return 0;
}

void lp_write_log_init(struct lp_write_log *log, uint64_t start, uint64_t bytes,
                       uint64_t block_bytes, bool checks_all)
{
    uint64_t count = bytes / block_bytes;
    *log = (struct lp_write_log){
        .start = start,
        .block_bytes = block_bytes,
        .block_count = count,
        .checks_all = checks_all,
        .written_ns = lp_alloc_array(count, sizeof *log->written_ns),
        .is_busy = lp_alloc_array(count, sizeof *log->is_busy),
        .record.fd = -1,
    };
}

void lp_write_log_done(struct lp_write_log *log)
{
    free(log->written_ns);
    free(log->is_busy);
    free(log->recorded_ns);
    free(log->unsynced);
    if (log->block_bytes)
        lp_closep(&log->record.fd);
}

static uint64_t block_at(const struct lp_write_log *log, uint64_t offset)
{
    return (offset - log->start) / log->block_bytes;
}

bool lp_write_log_claim(struct lp_write_log *log, uint64_t offset, uint64_t size)
{
    uint8_t *marks = log->is_busy + block_at(log, offset);
    size_t count = size / log->block_bytes;
    if (memchr(marks, 1, count))
        return false;
    memset(marks, 1, count);
    return true;
}

void lp_write_log_release(struct lp_write_log *log, uint64_t offset, uint64_t size,
                          uint64_t written_ns)
{
    uint64_t end = block_at(log, offset + size);
    for (uint64_t block = block_at(log, offset); block < end; block++) {
        log->is_busy[block] = 0;
        if (written_ns)
            log->written_ns[block] = written_ns;
    }
}

int lp_write_log_load_record(struct lp_write_log *log)
{
    uint64_t first = log->start / log->record.block_bytes;
    uint64_t last = (log->start + log->block_count * log->block_bytes) / log->record.block_bytes;
    log->recorded_ns = lp_alloc_array(last - first + 1, sizeof *log->recorded_ns);
    return lp_verify_record_load(&log->record, first, log->recorded_ns, last - first + 1);
}

void lp_write_log_note_unsynced(struct lp_write_log *log, const struct lp_unsynced_write *write)
{
    *LP_APPEND(log->unsynced, log->unsynced_count) = *write;
}

int lp_write_log_note_synced(struct lp_write_log *log, uint64_t count)
{
    if (count <= log->synced_count)
        return 0;
    size_t newly = count - log->synced_count;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < newly; i++)
        rc = lp_verify_record_store(&log->record, log->unsynced[i].offset, log->unsynced[i].size,
                                    &log->unsynced[i].written_ns, 1);
    log->synced_count = count;
    log->unsynced_count -= newly;
    memmove(log->unsynced, log->unsynced + newly, log->unsynced_count * sizeof *log->unsynced);
    return rc;
}

/* Of sectors that are whole and in their place. */
static int check_against_record(const struct lp_write_log *log, const word *sectors,
                                uint64_t offset, uint64_t size, struct lp_error *err)
{
    uint64_t first = log->start / log->record.block_bytes;
    for (uint64_t at = offset; at < offset + size; at += LP_SECTOR_BYTES, sectors += WORDS) {
        uint64_t least_ns = log->recorded_ns[at / log->record.block_bytes - first];
        uint64_t key = sectors[KEY_WORD] - masks[KEY_WORD];
        if (sectors[TIME_WORD] - masks[TIME_WORD] - key < least_ns)
            return explain(sectors, at, least_ns, err);
    }
    return 0;
}

int lp_write_log_check(const struct lp_write_log *log, const void *buffer, uint64_t offset,
                       uint64_t size, struct lp_error *err)
{
    const uint64_t *written_ns = log->written_ns + block_at(log, offset);
    int rc = 0;
    for (uint64_t at = 0; rc == 0 && at < size; at += log->block_bytes, written_ns++)
        if (*written_ns || log->checks_all)
            rc = lp_verify_check((const char *)buffer + at, log->block_bytes, offset + at,
                                 *written_ns ? *written_ns : LP_VERIFY_ANY, err);
    return rc == 0 && log->recorded_ns ? check_against_record(log, buffer, offset, size, err) : rc;
}

/* Leaves the entries of the blocks that the shard did not write. */
static int update_record(const struct lp_write_log *log)
{
    int rc = 0;
    for (uint64_t block = 0, count = 0; rc == 0 && block < log->block_count; block += count + 1) {
        for (count = 0; block + count < log->block_count && log->written_ns[block + count];)
            count++;
        rc = lp_verify_record_store(&log->record, log->start + block * log->block_bytes,
                                    log->block_bytes, log->written_ns + block, count);
    }
    return rc == 0 && fdatasync(log->record.fd) < 0 ? -errno : rc;
}

int lp_write_log_read_back(const struct lp_write_log *log, int fd, struct lp_error *err)
{
    if (fdatasync(fd) < 0)
        return lp_error_errno(err, errno, "verify: flush the file");
    int rc = log->record.fd >= 0 ? update_record(log) : 0;
    if (rc < 0)
        return lp_error_errno(err, -rc, "verify: write the record");
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    uint64_t most = LP_MAX(READ_BACK_BYTES / log->block_bytes, 1);
    size_t page_bytes = (size_t)getpagesize();
    LP_AUTO(lp_freep)
    char *buffer =
        aligned_alloc(page_bytes, (most * log->block_bytes / page_bytes + 1) * page_bytes);
    if (!buffer)
        lp_out_of_memory();
    for (uint64_t block = 0; block < log->block_count;) {
        uint64_t count = 0;
        while (count < most && block + count < log->block_count && log->written_ns[block + count])
            count++;
        uint64_t offset = log->start + block * log->block_bytes;
        uint64_t size = count * log->block_bytes;
        block += LP_MAX(count, 1);
        if (count == 0)
            continue;
        if (lp_interrupt_signal())
            return lp_error_set(err, -EINTR, "verify: stopped at offset %" PRIu64, offset);
        ssize_t got = pread(fd, buffer, size, (off_t)offset);
        if (got < 0)
            return lp_error_errno(err, errno, "verify: read at offset %" PRIu64, offset);
        memset(buffer + got, 0, size - (size_t)got); /* What lies past the file's end is lost. */
        rc = lp_write_log_check(log, buffer, offset, size, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}
