#include "workloads/disk/open_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "workloads/disk/file.h"
#include "workloads/disk/keys.h"

static void warn_of_shortcuts(const struct lp_store *store, const struct lp_job *job,
                              struct lp_extent extent, struct lp_warnings *warnings)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    const char *where = store->directory ? store->directory : store->path;
    const char *memory = store->kind == LP_STORE_DEVICE ? NULL : lp_file_memory_backed(store->fd);
    if (memory)
        lp_warnings_add(warnings, "cache", "%s: %s is on %s, which answers from memory", job->name,
                        where, memory);
    else if (!keys->direct && job->type != LP_JOB_SYNC &&
             !(lp_job_is(job, LP_TYPES_WRITE & ~LP_TYPES_MIXED) && (keys->dsync || keys->sync)))
        lp_warnings_add(
            warnings, "cache",
            "%s: without O_DIRECT, requests may reach only the page cache, not the device",
            job->name);
    if (store->hint_ignored && keys->extent_hint_bytes)
        lp_warnings_add(warnings, "ignored",
                        "%s: only XFS takes extent_allocation_size_hint, and %s did not", job->name,
                        where);

    if (!lp_job_is(job, LP_TYPES_READ | LP_TYPES_MIXED))
        return;
    if (store->kind == LP_STORE_DEVICE)
        lp_warnings_add(warnings, "holes",
                        "%s: %s is read as it is; blocks that were never written are holes, which "
                        "many devices answer without reading",
                        job->name, where);
    else if (lp_file_has_holes(store->fd, extent.start + extent.bytes))
        lp_warnings_add(warnings, "holes",
                        "%s: parts of %s were never written; reads of such holes do not reach the "
                        "device",
                        job->name, store->path);
}

/* Puts the file in the same state before every step. */
static int reset(const struct lp_store *store, const struct lp_job *job, struct lp_extent extent)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    int fd = store->fd;
    if (job->type == LP_JOB_APPEND && store->kind != LP_STORE_DEVICE) {
        bool reserves = keys->fallocate && lp_job_given(job, "options.fallocate");
        /* Writes inside the file's size need not wait for each other. */
        if (ftruncate(fd, 0) < 0 ||
            (keys->sloppy_bytes && ftruncate(fd, (off_t)keys->sloppy_bytes) < 0) ||
            (reserves && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)extent.bytes) < 0 &&
             errno != EOPNOTSUPP))
            return -errno;
    }
    if (!keys->invalidate)
        return 0;
    return store->written && fdatasync(fd) < 0 ? -errno
                                               : -posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

/* An earlier step's dirty pages would be written during this one. An earlier stage's are part of
 * the test: a sync job may be there to time them. */
static int flush_earlier_steps(const struct lp_storage *storage)
{
    for (const struct lp_store *store = storage->stores; store < storage->stores + storage->count;
         store++)
        if (store->written && store->buffered && store->kind != LP_STORE_NULL &&
            fdatasync(store->fd) < 0)
            return -errno;
    return 0;
}

static int open_area(const struct lp_store *store, const struct lp_job *job,
                     struct lp_open_file *area)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    bool is_null = store->kind == LP_STORE_NULL;
    int rc = is_null ? 0 : reset(store, job, area->extent);
    if (rc < 0)
        return rc;
    int flags = (lp_job_is(job, LP_TYPES_WRITE) ? O_RDWR : O_RDONLY) |
                (keys->direct && !is_null ? O_DIRECT : 0) | (keys->dsync ? O_DSYNC : 0) |
                (keys->sync ? O_SYNC : 0);
    area->fd = lp_file_reopen(store->fd, flags);
    if (area->fd < 0)
        return area->fd;
    /* Read-ahead would load the device with reads that nobody counts. */
    if (!keys->direct && lp_job_is(job, LP_TYPES_RANDOM))
        posix_fadvise(area->fd, 0, 0, POSIX_FADV_RANDOM);
    return 0;
}

int lp_open_files_open(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                       void **shared, struct lp_warnings *warnings, struct lp_error *err)
{
    int rc = job->stage == 0 ? flush_earlier_steps(resources) : 0;
    if (rc < 0)
        return lp_error_errno(err, -rc, "flush the files in %s", lp_plan_storage(plan, job));
    struct lp_open_files *files =
        lp_alloc(sizeof *files + job->shard_count * sizeof(struct lp_open_file));
    for (; files->count < job->shard_count; files->count++) {
        struct lp_open_file *area = &files->items[files->count];
        const struct lp_store *store =
            lp_storage_find(resources, plan, job, files->count, &area->extent);
        files->is_null = store->kind == LP_STORE_NULL;
        rc = open_area(store, job, area);
        if (rc < 0) {
            lp_open_files_close(files);
            return lp_error_errno(err, -rc, "make its file in %s ready",
                                  lp_plan_storage(plan, job));
        }
        if (!files->is_null)
            warn_of_shortcuts(store, job, area->extent, warnings);
    }
    *shared = files;
    return 0;
}

void lp_open_files_close(void *shared)
{
    struct lp_open_files *files = shared;
    for (uint32_t i = 0; i < files->count; i++)
        close(files->items[i].fd);
    free(files);
}
