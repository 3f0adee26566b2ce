/* A pass-through FUSE file system that delays and logs each read, write, flush and trim.
 * See README.md. */
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* FUSE sets the signatures. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

enum op {
    READ,
    WRITE,
    FLUSH,
    TRIM
};
enum fault {
    NONE,
    READS_GIVE_ZEROS,
    FLUSHES_FAIL
};

static int backing, log_fd;
static const char *settings;
static atomic_int depth;

static const char *relative(const char *path)
{
    return path[1] ? path + 1 : ".";
}
static int status(long rc)
{
    return rc < 0 ? -errno : (int)rc;
}

/* The settings are read each time, so that they can change in mid-run. */
static enum fault delay(enum op op, off_t offset, size_t size)
{
    char text[80] = "";
    int fd = open(settings, O_RDONLY);
    if (fd >= 0 && read(fd, text, sizeof text - 1) < 0)
        abort();
    if (fd >= 0)
        close(fd);
    useconds_t us[3];
    char *rest = text;
    for (size_t i = 0; i < 3; i++)
        us[i] = (useconds_t)strtoul(rest, &rest, 10);
    enum fault fault = (enum fault)strtoul(rest, NULL, 10);
    dprintf(log_fd, "%c %ld %zu %d\n", "RWFT"[op], (long)offset, size, ++depth);
    useconds_t wait_us = us[op == TRIM ? WRITE : op];
    if (wait_us)
        usleep(wait_us);
    depth--;
    return fault;
}

static int do_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int fd = openat(backing, relative(path), file->flags & ~(O_DIRECT | O_SYNC), mode);
    if (fd < 0)
        return -errno;
    file->fh = (uint64_t)fd;
    file->direct_io = !!(file->flags & O_DIRECT);
    return 0;
}

static int do_read(const char *path, char *data, size_t size, off_t at, struct fuse_file_info *file)
{
    enum fault fault = delay(READ, at, size);
    int count = status(pread((int)file->fh, data, size, at));
    if (fault == READS_GIVE_ZEROS && count > 0)
        memset(data, 0, (size_t)count);
    return count;
}

static int do_write(const char *path, const char *data, size_t size, off_t at,
                    struct fuse_file_info *file)
{
    delay(WRITE, at, size);
    return status(pwrite((int)file->fh, data, size, at));
}

static int do_getattr(const char *path, struct stat *out, struct fuse_file_info *file)
{
    return status(file ? fstat((int)file->fh, out) : fstatat(backing, relative(path), out, 0));
}

static int do_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    int fd = file ? dup((int)file->fh) : openat(backing, relative(path), O_WRONLY);
    int rc = status(fd < 0 ? -1 : ftruncate(fd, size));
    if (fd >= 0)
        close(fd);
    return rc;
}

static int do_readdir(const char *path, void *out, fuse_fill_dir_t fill, off_t at,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    DIR *dir = fdopendir(openat(backing, relative(path), O_RDONLY | O_DIRECTORY));
    if (!dir)
        return -errno;
    for (struct dirent *entry; (entry = readdir(dir));)
        fill(out, entry->d_name, NULL, 0, 0);
    return status(closedir(dir));
}

static int do_open(const char *path, struct fuse_file_info *file)
{
    return do_create(path, 0, file);
}
static int do_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
    return delay(FLUSH, 0, 0) == FLUSHES_FAIL ? -EIO : 0;
}
static int do_release(const char *path, struct fuse_file_info *file)
{
    return status(close((int)file->fh));
}
static int do_unlink(const char *path)
{
    return status(unlinkat(backing, relative(path), 0));
}
static int do_mkdir(const char *path, mode_t mode)
{
    return status(mkdirat(backing, relative(path), mode));
}
static int do_rmdir(const char *path)
{
    return status(unlinkat(backing, relative(path), AT_REMOVEDIR));
}
static int do_rename(const char *from, const char *to, unsigned flags)
{
    return status(renameat2(backing, relative(from), backing, relative(to), flags));
}
static int do_statfs(const char *path, struct statvfs *out)
{
    return status(fstatvfs(backing, out));
}
static int do_fallocate(const char *path, int mode, off_t at, off_t size,
                        struct fuse_file_info *file)
{
    if (mode & FALLOC_FL_PUNCH_HOLE)
        delay(TRIM, at, (size_t)size);
    return status(fallocate((int)file->fh, mode, at, size));
}

/* NOLINTEND(misc-unused-parameters) */

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {.getattr = do_getattr,
                                                      .open = do_open,
                                                      .create = do_create,
                                                      .read = do_read,
                                                      .write = do_write,
                                                      .fsync = do_fsync,
                                                      .release = do_release,
                                                      .unlink = do_unlink,
                                                      .truncate = do_truncate,
                                                      .fallocate = do_fallocate,
                                                      .statfs = do_statfs,
                                                      .mkdir = do_mkdir,
                                                      .rmdir = do_rmdir,
                                                      .rename = do_rename,
                                                      .readdir = do_readdir};

    const char *folder = getenv("BACKING");
    const char *log = getenv("LOG");
    settings = getenv("DELAYS");
    if (!folder || !log || !settings)
        return 2;
    backing = open(folder, O_RDONLY | O_DIRECTORY);
    log_fd = open(log, O_WRONLY | O_CREAT | O_APPEND, 0644);
    return fuse_main(argc, argv, &operations, NULL);
}
