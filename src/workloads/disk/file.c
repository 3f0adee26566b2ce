#include "workloads/disk/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "workloads/disk/verify.h"

#define FILL_BYTES (UINT64_C(4) << 20)
#define MARK "user.longpole"
#define ZFS_MAGIC 0x2fc12fc1

int lp_file_create(const char *directory, const char *path)
{
    int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, path ? 0666 : 0600);
    if (fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        LP_AUTO(lp_freep) char *passing = lp_format("%s/.longpole-XXXXXX", directory);
        fd = path ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                  : mkostemp(passing, O_CLOEXEC);
        if (fd >= 0 && !path)
            unlink(passing);
    }
    if (fd >= 0 && path)
        lp_file_mark(fd);
    return fd;
}

int lp_file_name(int fd, const char *path)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_nlink > 0)
        return 0;
    LP_AUTO(lp_freep) char *own = lp_format("/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ||
                   (errno == ENOENT && linkat(fd, "", AT_FDCWD, path, AT_EMPTY_PATH) == 0)
               ? 0
               : -errno;
}

static int set_direct(int fd, bool direct)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fcntl(fd, F_SETFL, direct ? flags | O_DIRECT : flags & ~O_DIRECT) < 0)
        return -errno;
    return 0;
}

int lp_file_reopen(int fd, int flags)
{
    LP_AUTO(lp_freep) char *own = lp_format("/proc/self/fd/%d", fd);
    /* Keeping the access time costs each read a little, and the disk a write. Only the owner may
     * turn it off. */
    int other = open(own, flags | O_CLOEXEC | O_NOATIME);
    if (other < 0 && errno == EPERM)
        other = open(own, flags | O_CLOEXEC);
    if (other >= 0 || errno != ENOENT || flags & O_DSYNC)
        return other >= 0 ? other : -errno;
    /* With no /proc, all users of the file share one setting of O_DIRECT. */
    int rc = set_direct(fd, flags & O_DIRECT);
    other = rc < 0 ? rc : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return rc == 0 && other < 0 ? -errno : other;
}

void lp_file_mark(int fd)
{
    fsetxattr(fd, MARK, "1", 1, 0);
}

bool lp_file_is_ours(const char *path)
{
    return getxattr(path, MARK, NULL, 0) >= 0;
}

bool lp_file_is_blank(const char *path)
{
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && lseek(fd, 0, SEEK_DATA) < 0 && errno == ENXIO;
}

int lp_file_hint_extents(int fd, uint64_t size_bytes)
{
    struct fsxattr attributes;
    if (ioctl(fd, FS_IOC_FSGETXATTR, &attributes) < 0)
        return -errno;
    attributes.fsx_xflags |= FS_XFLAG_EXTSIZE;
    /* XFS refuses more than half an allocation group, whose size it does not tell. */
    for (uint64_t size = lp_file_round_up(LP_MIN(size_bytes, UINT64_C(1) << 31));;
         size = lp_file_round_up(size / 2)) {
        attributes.fsx_extsize = (uint32_t)size;
        if (ioctl(fd, FS_IOC_FSSETXATTR, &attributes) == 0)
            return 0;
        if (errno != EINVAL || size == LP_FILE_GRAIN)
            return -errno;
    }
}

int lp_file_reserve(int fd, uint64_t size_bytes)
{
    return fallocate(fd, 0, 0, (off_t)size_bytes) == 0 || errno == EOPNOTSUPP ? 0 : -errno;
}

/* Seeded by the clock: storage that deduplicates must not know it from an earlier run. */
static void *new_data(const struct lp_data *data, size_t size, struct lp_random *random)
{
    void *buffer = aligned_alloc(LP_FILE_GRAIN, size);
    if (!buffer)
        lp_out_of_memory();
    random->state = lp_clock_ns(CLOCK_REALTIME);
    lp_data_fill(data, buffer, size, random);
    return buffer;
}

uint64_t lp_file_direct_block(int fd, bool ours)
{
    struct lp_random random;
    LP_AUTO(lp_freep) void *buffer = new_data(&(struct lp_data){0}, LP_FILE_GRAIN, &random);
    if (set_direct(fd, true) < 0)
        return 0;
    /* Trying it would send the device a request for each file that the job did not ask for. */
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
        status.stx_mask & STATX_DIOALIGN && status.stx_dio_offset_align > 0)
        return status.stx_dio_offset_align;
    for (uint64_t size = 512; size <= LP_FILE_GRAIN; size *= 2)
        if ((ours ? pwrite(fd, buffer, size, 0) : pread(fd, buffer, size, 0)) >= 0 ||
            errno != EINVAL)
            return size;
    return 0;
}

int lp_file_fill(int fd, uint64_t start, uint64_t size_bytes, bool direct,
                 const struct lp_data *data, const char *subject, struct lp_progress *progress)
{
    int rc = set_direct(fd, direct);
    if (rc < 0)
        return rc;
    struct lp_random random;
    size_t chunk_bytes = LP_MIN(FILL_BYTES, lp_file_round_up(size_bytes));
    LP_AUTO(lp_freep) void *buffer = new_data(data, chunk_bytes, &random);
    struct lp_progress_event event = {.phase = LP_PHASE_PREPARE, .subject = subject};
    uint64_t shown_ns = 0;
    for (uint64_t done = 0; done < size_bytes;) {
        if (lp_interrupt_signal())
            return -EINTR;
        if (lp_now_ns() - shown_ns > 200 * LP_MS) {
            event.fraction = (double)done / (double)size_bytes;
            progress->show(progress, &event);
            shown_ns = lp_now_ns();
        }
        lp_data_renew(data, buffer, chunk_bytes, &random);
        if (data->is_stamped)
            lp_verify_stamp(buffer, chunk_bytes, start + done, LP_VERIFY_FILLED);
        ssize_t written =
            pwrite(fd, buffer, LP_MIN(chunk_bytes, size_bytes - done), (off_t)(start + done));
        if (written <= 0)
            return written < 0 ? -errno : -ENOSPC;
        done += (uint64_t)written;
    }
    return fsync(fd) < 0 ? -errno : 0;
}

int lp_file_discard(int fd, bool is_device, uint64_t start, uint64_t size_bytes)
{
    const uint64_t range[] = {start, size_bytes};
    return is_device ? ioctl(fd, BLKDISCARD, range)
                     : fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                                 (off_t)size_bytes);
}

int lp_file_trim(int fd)
{
    off_t end = lseek(fd, 0, SEEK_HOLE);
    return end < 0 || ftruncate(fd, end) < 0 ? -errno : 0;
}

/* SEEK_HOLE takes a preallocated extent for data once its zeros are in the page cache. */
static bool has_unwritten_extent(int fd, uint64_t size_bytes)
{
    enum {
        EXTENTS = 256
    };
    LP_AUTO(lp_freep)
    struct fiemap *map = lp_alloc(sizeof *map + EXTENTS * sizeof(struct fiemap_extent));
    for (uint64_t at = 0; at < size_bytes;) {
        *map = (struct fiemap){.fm_start = at,
                               .fm_length = size_bytes - at,
                               .fm_flags = FIEMAP_FLAG_SYNC,
                               .fm_extent_count = EXTENTS};
        if (ioctl(fd, FS_IOC_FIEMAP, map) < 0 || map->fm_mapped_extents == 0)
            return false;
        for (uint32_t i = 0; i < map->fm_mapped_extents; i++) {
            if (map->fm_extents[i].fe_flags & FIEMAP_EXTENT_UNWRITTEN)
                return true;
            at = map->fm_extents[i].fe_logical + map->fm_extents[i].fe_length;
        }
    }
    return false;
}

bool lp_file_has_holes(int fd, uint64_t size_bytes)
{
    off_t hole = lseek(fd, 0, SEEK_HOLE);
    return (hole >= 0 && (uint64_t)hole < size_bytes) || has_unwritten_extent(fd, size_bytes);
}

bool lp_file_ignores_direct(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 &&
           status.stx_mask & STATX_DIOALIGN && status.stx_dio_offset_align == 0;
}

const char *lp_file_memory_backed(int fd)
{
    struct statfs disk;
    if (fstatfs(fd, &disk) < 0)
        return NULL;
    switch ((uint32_t)disk.f_type) {
    case TMPFS_MAGIC:
        return "tmpfs";
    case RAMFS_MAGIC:
        return "ramfs";
    case ZFS_MAGIC:
        return "ZFS";
    default:
        return NULL;
    }
}

bool lp_file_is_in_memory(int fd)
{
    const char *name = lp_file_memory_backed(fd);
    return name && strcmp(name, "ZFS") != 0;
}
