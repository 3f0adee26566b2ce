#include "workloads/disk/verify_record.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "workloads/disk/verify.h"

#define MARK "longpole verify\n"

enum {
    TIMES_A_WRITE = 4096
};

struct header {
    char mark[sizeof MARK - 1];
    uint64_t block_bytes;
};

static off_t place_of(uint64_t block)
{
    return (off_t)(sizeof(struct header) + block * sizeof(uint64_t));
}

/* An empty file gives blocks of 0 bytes. */
static int open_record(const char *path, int flags, struct lp_verify_record *out,
                       struct lp_error *err)
{
    LP_AUTO(lp_closep) int fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return lp_error_errno(err, errno, "verify: open the record %s", path);
    struct header header = {0};
    if (!S_ISREG(status.st_mode) ||
        (status.st_size > 0 && (pread(fd, &header, sizeof header, 0) != sizeof header ||
                                memcmp(header.mark, MARK, sizeof header.mark) != 0 ||
                                header.block_bytes == 0 || header.block_bytes % LP_SECTOR_BYTES)))
        return lp_error_invalid(err, "verify: %s is not a record of longpole's", path);
    *out = (struct lp_verify_record){lp_take_fd(&fd), header.block_bytes};
    return 0;
}

int lp_verify_record_create(const char *path, uint64_t grain, struct lp_verify_record *out,
                            struct lp_error *err)
{
    struct lp_verify_record record = {.fd = -1};
    int rc = open_record(path, O_RDWR | O_CREAT, &record, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_closep) int fd = record.fd;
    if (record.block_bytes == 0 || grain % record.block_bytes != 0) {
        struct header header = {.block_bytes = record.block_bytes = grain};
        memcpy(header.mark, MARK, sizeof header.mark);
        if (ftruncate(fd, 0) < 0 || pwrite(fd, &header, sizeof header, 0) < 0 || fsync(fd) < 0)
            return lp_error_errno(err, errno, "verify: write the record %s", path);
    }
    *out = (struct lp_verify_record){lp_take_fd(&fd), record.block_bytes};
    return 0;
}

int lp_verify_record_open(const char *path, struct lp_verify_record *out, struct lp_error *err)
{
    int rc = open_record(path, O_RDONLY, out, err);
    if (rc < 0 || out->block_bytes > 0)
        return rc;
    close(out->fd);
    out->fd = -1;
    return lp_error_set(err, -ENOENT, "verify: the record %s is empty", path);
}

void lp_verify_record_remove(const char *path)
{
    struct lp_verify_record record = {.fd = -1};
    struct lp_error unused;
    if (path && lp_verify_record_open(path, &record, &unused) == 0) {
        unlink(path);
        close(record.fd);
    }
}

uint64_t lp_verify_record_end(const struct lp_verify_record *record)
{
    off_t size = LP_MAX(lseek(record->fd, 0, SEEK_END), place_of(0));
    uint64_t blocks = (uint64_t)(size - place_of(0)) / sizeof(uint64_t);
    uint64_t end = 0;
    return __builtin_mul_overflow(blocks, record->block_bytes, &end) ? UINT64_MAX : end;
}

int lp_verify_record_store(const struct lp_verify_record *record, uint64_t offset,
                           uint64_t block_bytes, const uint64_t *times_ns, size_t count)
{
    uint64_t entries[TIMES_A_WRITE];
    uint64_t per_block = block_bytes / record->block_bytes;
    for (uint64_t done = 0; done < count * per_block;) {
        size_t size = LP_MIN(count * per_block - done, TIMES_A_WRITE);
        for (size_t i = 0; i < size; i++)
            entries[i] = times_ns[(done + i) / per_block];
        ssize_t written = pwrite(record->fd, entries, size * sizeof *entries,
                                 place_of(offset / record->block_bytes + done));
        if (written != (ssize_t)(size * sizeof *entries))
            return written < 0 ? -errno : -ENOSPC;
        done += size;
    }
    return 0;
}

int lp_verify_record_load(const struct lp_verify_record *record, uint64_t first, uint64_t *times_ns,
                          size_t count)
{
    size_t size = count * sizeof *times_ns;
    ssize_t got = 1;
    size_t done = 0;
    for (; done < size && got > 0; done += (size_t)got) {
        got =
            pread(record->fd, (char *)times_ns + done, size - done, place_of(first) + (off_t)done);
        if (got < 0)
            return -errno;
    }
    memset((char *)times_ns + done, 0, size - done);
    return 0;
}
