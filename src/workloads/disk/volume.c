#include "workloads/disk/volume.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* /dev/null or /dev/zero. */
static bool is_null(const struct stat *status)
{
    return S_ISCHR(status->st_mode) &&
           (status->st_rdev == makedev(1, 3) || status->st_rdev == makedev(1, 5));
}

bool lp_volume_is_null(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && is_null(&status);
}

dev_t lp_volume_device(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    return S_ISBLK(status.st_mode) || S_ISCHR(status.st_mode) ? status.st_rdev : status.st_dev;
}

int lp_volume_examine(const char *path, struct lp_volume *out, struct lp_error *err)
{
    struct lp_volume volume = {0};
    if (stat(path, &volume.status) < 0)
        return lp_error_errno(err, errno, "%s", path);
    mode_t mode = volume.status.st_mode;
    if (S_ISDIR(mode) || is_null(&volume.status)) {
        volume.kind = S_ISDIR(mode) ? LP_VOLUME_DIRECTORY : LP_VOLUME_NULL;
    } else if (S_ISREG(mode) || S_ISBLK(mode)) {
        volume.kind = S_ISREG(mode) ? LP_VOLUME_FILE : LP_VOLUME_DEVICE;
        LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
        off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END); /* st_size is 0 for a block device. */
        if (size < 0)
            return lp_error_errno(err, errno, "read %s", path);
        volume.size_bytes = (uint64_t)size;
    } else {
        return lp_error_invalid(err, "%s is not a directory, a file, a block device or /dev/null",
                                path);
    }
    *out = volume;
    return 0;
}

static bool is_same(const struct stat *ours, const char *path)
{
    struct stat theirs;
    if (stat(path, &theirs) < 0)
        return false;
    if (S_ISBLK(ours->st_mode))
        return S_ISBLK(theirs.st_mode) && ours->st_rdev == theirs.st_rdev;
    return ours->st_dev == theirs.st_dev && ours->st_ino == theirs.st_ino;
}

bool lp_volume_may_destroy(const struct lp_volume *volume, const struct lp_permissions *permissions)
{
    for (size_t i = 0; i < permissions->count; i++)
        if (is_same(&volume->status, permissions->paths[i]))
            return true;
    return false;
}

bool lp_volume_backs_a_loop_device(const struct stat *status)
{
    glob_t found = {0};
    bool backs = false;
    if (glob("/sys/block/loop*/loop/backing_file", 0, NULL, &found) == 0) {
        for (size_t i = 0; !backs && i < found.gl_pathc; i++) {
            char path[4096] = "";
            LP_AUTO(lp_closep) int list = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
            if (list >= 0 && read(list, path, sizeof path - 1) > 0) {
                path[strcspn(path, "\n")] = '\0';
                backs = is_same(status, path);
            }
        }
    }
    globfree(&found);
    return backs;
}

int lp_volume_claim(const char *path, int flags, struct lp_error *err)
{
    LP_AUTO(lp_closep) int fd = open(path, flags | O_EXCL | O_CLOEXEC);
    if (fd < 0 && errno != EBUSY)
        return lp_error_errno(err, errno, "open %s", path);
    /* A loop device does not claim what it is built on, so O_EXCL cannot tell. */
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && lp_volume_backs_a_loop_device(&status)))
        return lp_error_invalid(err,
                                "%s is in use: it or one of its partitions is mounted, or is held "
                                "by swap, RAID, LVM, a loop device or another program",
                                path);
    return lp_take_fd(&fd);
}

int lp_volume_check_space(const char *directory, uint64_t bytes, uint64_t files,
                          struct lp_error *err)
{
    struct statvfs disk;
    if (statvfs(directory, &disk) < 0)
        return lp_error_errno(err, errno, "find the free space of %s", directory);
    /* A file system that reports no size at all (ramfs, some FUSE) is taken on trust. */
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (disk.f_blocks > 0 && bytes > free_bytes)
        return lp_error_invalid(err, "too little free space in %s: the jobs need %s and it has %s",
                                directory, lp_units_round((double)bytes, LP_UNIT_BYTES).text,
                                lp_units_round((double)free_bytes, LP_UNIT_BYTES).text);
    if (disk.f_files > 0 && files > disk.f_favail)
        return lp_error_invalid(err, "%s has room for %" PRIu64 " more files, not %" PRIu64,
                                directory, (uint64_t)disk.f_favail, files);
    return 0;
}
