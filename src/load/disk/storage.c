#include "load/disk/storage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "load/disk/file.h"

#define DEFAULT_DATA_BYTES (UINT64_C(1) << 30)

static const char *path_of(const struct lp_plan *plan)
{
    return plan->storage ? plan->storage : ".";
}

static struct lp_label size_text(uint64_t bytes)
{
    return lp_units_round((double)bytes, LP_UNIT_BYTES);
}

void lp_storage_done(struct lp_storage *storage)
{
    for (size_t i = 0; i < storage->count; i++) {
        lp_closep(&storage->files[i].fd);
        free(storage->files[i].job);
        free(storage->files[i].path);
        free(storage->files[i].direct_place);
    }
    free(storage->files);
    *storage = (struct lp_storage){0};
}

struct lp_storage_file *lp_storage_find(const struct lp_storage *storage,
                                        const struct lp_plan *plan, const struct lp_job *job)
{
    for (size_t i = 0; i < storage->count; i++)
        if (strcmp(storage->files[i].job, job->name) == 0 &&
            strcmp(storage->files[i].path, path_of(plan)) == 0)
            return &storage->files[i];
    return NULL;
}

uint64_t lp_storage_extent(const struct lp_storage_file *file, const struct lp_job *job)
{
    if (job->data_bytes)
        return job->data_bytes;
    return file->borrowed ? file->size_bytes : DEFAULT_DATA_BYTES;
}

static int add_file(struct lp_storage *storage, const char *path, const struct lp_job *job,
                    struct lp_error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return lp_error_errno(err, errno, "%s", path);
    bool borrowed = S_ISREG(status.st_mode);
    if (!borrowed && !S_ISDIR(status.st_mode))
        return lp_error_invalid(err, "%s is neither a directory nor a regular file", path);
    if (access(path, borrowed ? R_OK : W_OK | X_OK) < 0)
        return lp_error_errno(err, errno, "%s %s", borrowed ? "read" : "create files in", path);
    *LP_APPEND(storage->files, storage->count) = (struct lp_storage_file){
        .job = lp_strdup(job->name),
        .path = lp_strdup(path),
        .borrowed = borrowed,
        .device = status.st_dev,
        .size_bytes = borrowed ? (uint64_t)status.st_size : 0,
        .fd = -1,
    };
    return 0;
}

static int check_borrowed(const struct lp_storage_file *file, const struct lp_plan *plan,
                          const struct lp_job *job, struct lp_error *err)
{
    if (!lp_job_is(job, LP_TYPES_READ))
        return lp_node_invalid(lp_plan_place(plan, "storage"), err,
                               "storage: %s is an existing file, which job \"%s\" would overwrite; "
                               "give a directory",
                               file->path, job->name);
    uint64_t needed = LP_MAX(job->data_bytes, job->request_bytes.highest);
    if (needed > file->size_bytes)
        return lp_node_invalid(
            lp_job_place(job, "data_size"), err, "job \"%s\" reads %s, but %s holds only %s",
            job->name, size_text(needed).text, file->path, size_text(file->size_bytes).text);
    return 0;
}

static int check_space(const struct lp_storage *storage, const struct lp_storage_file *file,
                       const struct lp_job *job, struct lp_error *err)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < storage->count; i++)
        if (!storage->files[i].borrowed && storage->files[i].device == file->device)
            needed += storage->files[i].size_bytes;
    struct statvfs disk;
    if (statvfs(file->path, &disk) < 0)
        return lp_error_errno(err, errno, "find the free space of %s", file->path);
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    /* A file system that reports no size at all (ramfs, some FUSE) is taken on trust. */
    if (disk.f_blocks > 0 && needed > free_bytes)
        return lp_node_invalid(lp_job_place(job, "data_size"), err,
                               "data_size: too little free space in %s: the jobs need %s and it "
                               "has %s",
                               file->path, size_text(needed).text, size_text(free_bytes).text);
    return 0;
}

static uint64_t alignment_of(uint64_t size)
{
    return size & -size;
}

int lp_storage_survey(struct lp_storage *storage, const struct lp_plan *plan,
                      const struct lp_job *job, struct lp_error *err)
{
    struct lp_storage_file *file = lp_storage_find(storage, plan, job);
    if (!file) {
        int rc = add_file(storage, path_of(plan), job, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "%s: storage", lp_plan_place(plan, "storage")->place);
        file = &storage->files[storage->count - 1];
    }

    file->buffered |= !job->direct;
    if (job->direct && (!file->direct_bytes || alignment_of(job->request_bytes.highest) <
                                                   alignment_of(file->direct_bytes))) {
        file->direct_bytes = job->request_bytes.highest;
        free(file->direct_place);
        file->direct_place = lp_strdup(lp_job_place(job, "reqsize")->place);
    }
    if (file->borrowed)
        return check_borrowed(file, plan, job, err);
    file->size_bytes = LP_MAX(file->size_bytes, lp_file_round_up(lp_storage_extent(file, job)));
    return check_space(storage, file, job, err);
}

void lp_storage_describe(const struct lp_storage *storage, FILE *out)
{
    for (const struct lp_storage_file *file = storage->files;
         file < storage->files + storage->count; file++)
        if (!file->borrowed)
            fprintf(out, "a scratch file of %s in %s, for job \"%s\"\n",
                    size_text(file->size_bytes).text, file->path, file->job);
}

static int open_file(struct lp_storage_file *file, struct lp_error *err)
{
    file->fd = file->borrowed ? open(file->path, O_RDONLY | O_CLOEXEC) : lp_file_create(file->path);
    if (file->fd < 0)
        return lp_error_errno(err, errno, "%s %s", file->borrowed ? "open" : "create a file in",
                              file->path);
    int rc = file->borrowed ? 0 : lp_file_reserve(file->fd, file->size_bytes);
    if (rc < 0)
        return lp_error_errno(err, -rc, "make room for %s in %s", size_text(file->size_bytes).text,
                              file->path);
    if (!file->direct_bytes)
        return 0;

    uint64_t block_bytes = lp_file_direct_block(file->fd, !file->borrowed);
    if (block_bytes == 0)
        return lp_error_invalid(err,
                                "%s: %s does not support O_DIRECT; choose other storage, or set "
                                "options.direct to false",
                                file->direct_place, file->path);
    if (file->direct_bytes % block_bytes != 0)
        return lp_error_invalid(err, "%s: reqsize: O_DIRECT in %s needs a multiple of %s",
                                file->direct_place, file->path, size_text(block_bytes).text);
    return 0;
}

int lp_storage_prepare(struct lp_storage *storage, struct lp_progress *progress,
                       struct lp_error *err)
{
    /* Every refusal comes before the first long fill. */
    for (size_t i = 0; i < storage->count; i++)
        if (open_file(&storage->files[i], err) < 0)
            return -EINVAL;
    for (const struct lp_storage_file *file = storage->files;
         file < storage->files + storage->count; file++) {
        if (file->borrowed)
            continue;
        LP_AUTO(lp_freep)
        char *subject = lp_format("filling %s for %s", size_text(file->size_bytes).text, file->job);
        /* Through the cache if a step will use it, so that the first step is no colder than the
         * rest. */
        int rc = lp_file_fill(file->fd, file->size_bytes, !file->buffered, subject, progress);
        if (rc < 0) {
            lp_error_write(err, -rc, "job \"%s\": fill a file in %s", file->job, file->path);
            return rc == -EINTR ? rc : -EIO;
        }
    }
    return 0;
}
