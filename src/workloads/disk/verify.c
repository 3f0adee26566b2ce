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
    *log = (struct lp_write_log){start,
                                 block_bytes,
                                 count,
                                 checks_all,
                                 lp_alloc_array(count, sizeof *log->written_ns),
                                 lp_alloc_array(count, sizeof *log->is_busy)};
}

void lp_write_log_done(struct lp_write_log *log)
{
    free(log->written_ns);
    free(log->is_busy);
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

int lp_write_log_check(const struct lp_write_log *log, const void *buffer, uint64_t offset,
                       uint64_t size, struct lp_error *err)
{
    const uint64_t *written_ns = log->written_ns + block_at(log, offset);
    int rc = 0;
    for (uint64_t at = 0; rc == 0 && at < size; at += log->block_bytes, written_ns++)
        if (*written_ns || log->checks_all)
            rc = lp_verify_check((const char *)buffer + at, log->block_bytes, offset + at,
                                 *written_ns ? *written_ns : LP_VERIFY_ANY, err);
    return rc;
}

int lp_write_log_read_back(const struct lp_write_log *log, int fd, struct lp_error *err)
{
    if (fdatasync(fd) < 0)
        return lp_error_errno(err, errno, "verify: flush the file");
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    uint64_t most = LP_MAX(READ_BACK_BYTES / log->block_bytes, 1);
    size_t page_bytes = (size_t)getpagesize();
    LP_AUTO(lp_freep)
    char *buffer =
        aligned_alloc(page_bytes, (most * log->block_bytes / page_bytes + 1) * page_bytes);
    if (!buffer)
        abort();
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
        int rc = lp_write_log_check(log, buffer, offset, size, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}
