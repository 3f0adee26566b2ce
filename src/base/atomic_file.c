#include "base/atomic_file.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"

#define PRINT_BYTES ((size_t)64 << 10)

static char *folder_of(const char *path)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(path);
    return lp_strdup(dirname(copy));
}

/* The path with its links followed, as far as it exists. */
static char *resolve(const char *path)
{
    char *whole = realpath(path, NULL);
    if (whole)
        return whole;
    char target[PATH_MAX] = {0};
    bool dangling = errno == ENOENT && readlink(path, target, sizeof target - 1) > 0;
    LP_AUTO(lp_freep) char *folder = folder_of(path);
    if (dangling) {
        LP_AUTO(lp_freep) char *beside = lp_format("%s/%s", folder, target);
        return resolve(target[0] == '/' ? target : beside);
    }
    LP_AUTO(lp_freep) char *real_folder = realpath(folder, NULL);
    const char *slash = strrchr(path, '/');
    return real_folder ? lp_format("%s/%s", real_folder, slash ? slash + 1 : path)
                       : lp_strdup(path);
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static bool is_stream(const struct stat *status)
{
    return S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode);
}

bool lp_atomic_file_is_stream(const char *path)
{
    struct stat status;
    return is_standard_output(path) || (stat(path, &status) == 0 && is_stream(&status));
}

bool lp_atomic_file_same(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    const bool exists = stat(a, &first) == 0;
    if (is_standard_output(a) || is_standard_output(b) || exists != (stat(b, &second) == 0))
        return false;
    if (exists)
        return first.st_dev == second.st_dev && first.st_ino == second.st_ino && !is_stream(&first);
    LP_AUTO(lp_freep) char *real_a = resolve(a);
    LP_AUTO(lp_freep) char *real_b = resolve(b);
    return strcmp(real_a, real_b) == 0;
}

int lp_atomic_file_check(const char *path, struct lp_error *err)
{
    if (is_standard_output(path))
        return 0;
    if (!*path)
        return lp_error_invalid(err, "the file name is empty");
    struct stat status;
    if (stat(path, &status) == 0) {
        if (access(path, W_OK) < 0)
            return lp_error_errno(err, errno, "write %s", path);
        if (lp_atomic_file_is_stream(path))
            return 0;
        if (!S_ISREG(status.st_mode))
            return lp_error_invalid(err, "write %s: it is %s", path,
                                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    } else if (errno != ENOENT || path[strlen(path) - 1] == '/') {
        return lp_error_errno(err, errno, "write %s", path);
    }

    LP_AUTO(lp_freep) char *real = resolve(path);
    LP_AUTO(lp_freep) char *folder = folder_of(real);
    struct statfs disk;
    if (access(folder, W_OK | X_OK) < 0 || statfs(folder, &disk) < 0)
        return lp_error_errno(err, errno, "write %s", path);
    /* access() says yes to root even where no file can be made. */
    if (disk.f_type == PROC_SUPER_MAGIC || disk.f_type == SYSFS_MAGIC)
        return lp_error_errno(err, EACCES, "write %s", path);
    if (disk.f_blocks > 0 && (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) == 0)
        return lp_error_errno(err, ENOSPC, "write %s", path);
    return 0;
}

static int write_all(int fd, const char *data, size_t size)
{
    while (size > 0) {
        ssize_t written = write(fd, data, size);
        if (written < 0 && errno != EINTR)
            return -errno;
        data += LP_MAX(written, 0);
        size -= (size_t)LP_MAX(written, 0);
    }
    return 0;
}

/* What `print` makes of `subject`; without one, `subject` is the bytes. */
struct content {
    void (*print)(FILE *out, const void *subject);
    const void *subject;
    size_t size;
};

struct sink {
    int fd, rc;
};

/* Unlike stdio's own, it goes on after a signal, and keeps the cause of the first failure. */
static ssize_t write_to_sink(void *cookie, const char *data, size_t size)
{
    struct sink *sink = cookie;
    if (sink->rc == 0)
        sink->rc = write_all(sink->fd, data, size);
    return (ssize_t)size;
}

static int write_content(int fd, const struct content *content)
{
    if (!content->print)
        return write_all(fd, content->subject, content->size);
    struct sink sink = {.fd = fd};
    LP_AUTO(lp_freep) char *buffer = lp_resize(NULL, PRINT_BYTES, 1);
    FILE *out = fopencookie(&sink, "w", (cookie_io_functions_t){.write = write_to_sink});
    if (!out)
        lp_out_of_memory();
    setvbuf(out, buffer, _IOFBF, PRINT_BYTES);
    content->print(out, content->subject);
    fclose(out);
    return sink.rc;
}

static int write_stream(const char *path, const struct content *content)
{
    if (is_standard_output(path))
        return fflush(stdout) == 0 ? write_content(STDOUT_FILENO, content) : -errno;
    LP_AUTO(lp_closep) int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENXIO) { /* Giving up would lose what has been measured. */
        fprintf(stderr, "waiting for a reader of the pipe %s\n", path);
        fd = open(path, O_WRONLY | O_CLOEXEC);
    }
    return fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? -errno : write_content(fd, content);
}

/* With the mode of the file that it is to replace. */
static int fill(int fd, const char *path, const struct content *content)
{
    struct stat old;
    if (stat(path, &old) == 0)
        (void)fchmod(fd, old.st_mode & 0777); /* Some file systems have no modes. */
    int rc = write_content(fd, content);
    return rc == 0 && fsync(fd) < 0 ? -errno : rc;
}

static int rename_or_remove(const char *draft, const char *path)
{
    int rc = rename(draft, path) < 0 ? -errno : 0;
    if (rc < 0)
        unlink(draft);
    return rc;
}

/* The draft has no name until it is whole, so a kill leaves nothing of it. A link cannot replace
 * a file, so then it is called `draft` between two calls. -EOPNOTSUPP if this cannot be done. */
static int replace_unseen(const char *folder, const char *draft, const char *path,
                          const struct content *content)
{
    LP_AUTO(lp_closep) int fd = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    int rc = fd < 0 ? -EOPNOTSUPP : fill(fd, path, content);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_freep) char *self = lp_format("/proc/self/fd/%d", fd);
    if (linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    if (errno != EEXIST || linkat(AT_FDCWD, self, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) < 0)
        return -EOPNOTSUPP;
    return rename_or_remove(draft, path);
}

/* For a file system without O_TMPFILE, such as NFS, or a machine without /proc. */
static int replace_by_name(const char *draft, const char *path, const struct content *content)
{
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return -errno;
    int rc = fill(fd, path, content);
    if (close(fd) < 0 && rc == 0)
        rc = -errno;
    if (rc == 0)
        return rename_or_remove(draft, path);
    unlink(draft);
    return rc;
}

static int replace(const char *path, const struct content *content)
{
    LP_AUTO(lp_freep) char *folder = folder_of(path);
    LP_AUTO(lp_freep)
    char *draft = lp_format("%s/.longpole-%d-%llx.tmp", folder, (int)getpid(),
                            (unsigned long long)lp_now_ns());
    int rc = replace_unseen(folder, draft, path, content);
    if (rc == -EOPNOTSUPP)
        rc = replace_by_name(draft, path, content);
    if (rc == 0)
        lp_atomic_file_flush_folder(folder);
    return rc;
}

void lp_atomic_file_flush_folder(const char *folder)
{
    LP_AUTO(lp_closep) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fsync(fd);
}

static int write_file(const char *path, const struct content *content, struct lp_error *err)
{
    int rc = lp_atomic_file_check(path, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_freep) char *real = resolve(path);
    rc = lp_atomic_file_is_stream(path) ? write_stream(path, content) : replace(real, content);
    return rc < 0 ? lp_error_errno(err, -rc, "write %s", path) : 0;
}

int lp_atomic_file_write(const char *path, const char *data, size_t size, struct lp_error *err)
{
    return write_file(path, &(struct content){.subject = data, .size = size}, err);
}

int lp_atomic_file_print(const char *path, void (*print)(FILE *out, const void *subject),
                         const void *subject, struct lp_error *err)
{
    return write_file(path, &(struct content){.print = print, .subject = subject}, err);
}

char *lp_atomic_file_set_aside(const char *path)
{
    struct stat status;
    if (is_standard_output(path) || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size == 0)
        return NULL;
    LP_AUTO(lp_freep) char *real = resolve(path);
    LP_AUTO(lp_freep) char *kept = lp_format("%s.previous", real);
    for (unsigned number = 2; lstat(kept, &status) == 0; number++) {
        free(kept);
        kept = lp_format("%s.previous.%u", real, number);
    }
    return rename(real, kept) == 0 ? LP_TAKE(kept) : NULL;
}

bool lp_atomic_file_put_back(const char *kept, const char *path)
{
    LP_AUTO(lp_freep) char *real = resolve(path);
    return rename(kept, real) == 0;
}

void lp_atomic_file_drop_aside(const char *kept, const char *path)
{
    struct stat status;
    if (stat(kept, &status) == 0)
        (void)chmod(path, status.st_mode & 0777);
    unlink(kept);
}

/* Below this a second copy saves little, and a kill would leave it behind. */
#define GROWING_BYTES_MIN ((size_t)32 * 1024)

static char *spare_of(const char *real)
{
    LP_AUTO(lp_freep) char *folder = folder_of(real);
    return lp_format("%s/.%.200s.spare", folder,
                     strrchr(real, '/') ? strrchr(real, '/') + 1 : real);
}

/* Someone may have moved it, linked to it, or put another file in its place. */
static bool is_ours(const char *path, const struct lp_growing_copy *copy)
{
    struct stat status;
    return copy->start_size > 0 && lstat(path, &status) == 0 && status.st_ino == copy->inode &&
           status.st_nlink == 1 && (size_t)status.st_size >= copy->start_size;
}

static int update_copy(struct lp_growing_copy *copy, const char *spare, const char *real,
                       const char *start, size_t start_size, const char *end)
{
    size_t held = is_ours(spare, copy) ? copy->start_size : 0;
    copy->start_size = 0;
    if (held == 0)
        unlink(spare);
    LP_AUTO(lp_closep)
    int fd = open(spare, O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (held ? 0 : O_CREAT | O_EXCL), 0666);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || ftruncate(fd, (off_t)held) < 0 ||
        lseek(fd, 0, SEEK_END) < 0)
        return -errno;
    int rc = write_all(fd, start + held, start_size - held);
    if (rc == 0)
        rc = fill(fd, real, &(struct content){.subject = end, .size = strlen(end)});
    if (rc == 0)
        *copy = (struct lp_growing_copy){status.st_ino, start_size};
    return rc;
}

int lp_growing_file_write(struct lp_growing_file *file, const char *start, size_t start_size,
                          const char *end, struct lp_error *err)
{
    if (start_size < GROWING_BYTES_MIN) {
        LP_AUTO(lp_freep) char *whole = lp_format("%.*s%s", (int)start_size, start, end);
        return lp_atomic_file_write(file->path, whole, strlen(whole), err);
    }
    LP_AUTO(lp_freep) char *real = resolve(file->path);
    LP_AUTO(lp_freep) char *spare = spare_of(real);
    int rc = update_copy(&file->hidden, spare, real, start, start_size, end);
    bool exchanged = rc == 0 && is_ours(real, &file->visible) &&
                     renameat2(AT_FDCWD, spare, AT_FDCWD, real, RENAME_EXCHANGE) == 0;
    if (rc == 0 && !exchanged)
        rc = rename_or_remove(spare, real);
    if (rc < 0)
        return lp_error_errno(err, -rc, "write %s", file->path);
    const struct lp_growing_copy written = file->hidden;
    file->hidden = exchanged ? file->visible : (struct lp_growing_copy){0};
    file->visible = written;
    LP_AUTO(lp_freep) char *folder = folder_of(real);
    lp_atomic_file_flush_folder(folder);
    return 0;
}

void lp_growing_file_reset(struct lp_growing_file *file)
{
    LP_AUTO(lp_freep) char *real = resolve(file->path);
    LP_AUTO(lp_freep) char *spare = spare_of(real);
    unlink(spare);
    *file = (struct lp_growing_file){.path = file->path};
}
