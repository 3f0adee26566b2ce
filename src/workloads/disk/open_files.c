#include "workloads/disk/open_files.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "workloads/disk/file.h"

/* Fewer say nothing: the device may not have counted the last of them yet. */
#define LEAST_COUNTED_BYTES (UINT64_C(1) << 20)

static void warn_if_device_is_bypassed(const struct lp_store *store, const struct lp_job *job,
                                       struct lp_extent extent, struct lp_warnings *warnings)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    const char *where = store->directory ? store->directory : store->path;
    const char *memory = store->kind == LP_STORE_DEVICE ? NULL : lp_file_memory_backed(store->fd);
    if (memory)
        lp_warnings_add(warnings, "cache", "%s: %s is on %s, which answers from memory", job->name,
                        where, memory);
    else if (keys->direct && lp_file_ignores_direct(store->fd))
        lp_warnings_add(warnings, "cache",
                        "%s: %s ignores O_DIRECT, so requests may reach only the page cache, not "
                        "the device",
                        job->name, where);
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
static int reset(const struct lp_store *store, const struct lp_job *job, struct lp_extent extent,
                 bool is_used)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    int fd = store->fd;
    if (job->type == LP_JOB_APPEND && store->kind != LP_STORE_DEVICE) {
        bool reserves = keys->fallocate && lp_job_given(job, "options.fallocate");
        lp_verify_record_remove(store->record_path);
        /* Writes inside the file's size need not wait for each other. */
        if (ftruncate(fd, 0) < 0 ||
            (keys->sloppy_bytes && ftruncate(fd, (off_t)keys->sloppy_bytes) < 0) ||
            (reserves && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)extent.bytes) < 0 &&
             errno != EOPNOTSUPP))
            return -errno;
    }
    if (!keys->invalidate)
        return 0;
    return is_used && store->written && fdatasync(fd) < 0
               ? -errno
               : -posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

/* An earlier step's dirty pages would be written during this one. An earlier stage's are part of
 * the test: a sync job may be there to time them. */
static int clear_earlier_steps(const struct lp_storage *storage)
{
    for (const struct lp_store *store = storage->stores; store < storage->stores + storage->count;
         store++) {
        int rc = lp_storage_renew(store);
        if (rc < 0)
            return rc;
        if (store->written && store->buffered && store->kind != LP_STORE_NULL &&
            fdatasync(store->fd) < 0)
            return -errno;
    }
    return 0;
}

static int open_for_step(const struct lp_store *store, const struct lp_job *job, bool is_used,
                         struct lp_open_file *file)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    bool is_null = store->kind == LP_STORE_NULL;
    int rc = is_null ? 0 : reset(store, job, file->extent, is_used);
    if (rc < 0)
        return rc;
    int flags = (lp_job_is(job, LP_TYPES_WRITE) ? O_RDWR : O_RDONLY) |
                (keys->direct && !is_null ? O_DIRECT : 0) | (keys->dsync ? O_DSYNC : 0) |
                (keys->sync ? O_SYNC : 0);
    file->fd = lp_file_reopen(store->fd, flags);
    if (file->fd < 0)
        return file->fd;
    if (keys->atime && fcntl(file->fd, F_SETFL, flags) < 0) { /* That is, without O_NOATIME. */
        rc = -errno;
        close(file->fd);
        return rc;
    }
    bool is_stamped = store->is_filled && !store->has_plain_writes &&
                      store->fill_bytes >= file->extent.start + file->extent.bytes;
    if (keys->data.is_stamped)
        lp_write_log_init(&file->log, file->extent.start, file->extent.bytes, job->block_bytes,
                          is_stamped || !lp_job_is(job, LP_TYPES_WRITE));
    /* Read-ahead would load the device with random reads that nobody counts. */
    if (!keys->direct && lp_job_is(job, LP_TYPES_DATA))
        posix_fadvise(file->fd, 0, 0,
                      lp_job_is(job, LP_TYPES_RANDOM) ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
    file->is_growing =
        !is_null && lp_job_is(job, LP_TYPES_WRITE) &&
        lseek(file->fd, 0, SEEK_END) < (off_t)(file->extent.start + file->extent.bytes);
    return 0;
}

/* What was cut off a file's end is never read, so no read would miss it. */
static int check_length(const struct lp_store *store, const struct lp_verify_record *record,
                        struct lp_error *err)
{
    uint64_t end = lp_verify_record_end(record);
    if (end <= store->volume.size_bytes)
        return 0;
    return lp_error_set(err, -EILSEQ,
                        "verify: the block at offset %ju is lost: %s ends there, though %ju bytes "
                        "were written",
                        (uintmax_t)store->volume.size_bytes, store->path, (uintmax_t)end);
}

/* A record that was not asked for is no reason to refuse the job. */
static int open_record(const struct lp_open_files *files, const struct lp_store *store,
                       struct lp_write_log *log, struct lp_error *err)
{
    const struct lp_job *job = files->job;
    bool writes = lp_job_is(job, LP_TYPES_WRITE);
    int rc =
        writes ? lp_verify_record_create(store->record_path, store->record_grain, &log->record, err)
               : lp_verify_record_open(store->record_path, &log->record, err);
    if (rc == 0 && !writes && (rc = lp_write_log_load_record(log)) < 0)
        return lp_error_errno(err, -rc, "verify: read the record %s", store->record_path);
    if (rc == 0 && !writes && store->kind == LP_STORE_GIVEN && !store->written)
        return check_length(store, &log->record, err);
    if (rc == 0 || lp_disk_keys(job)->verify_record)
        return rc;
    if (writes || !store->is_filled)
        lp_warnings_add(files->warnings, "no_record",
                        "%s: %s, so a block that an earlier run left stale cannot be told",
                        job->name, err->text);
    return 0;
}

/* The device counts others' requests too, so it can only show that ours did not arrive. */
static void check_device_count(const struct lp_open_files *files)
{
    uint64_t bytes = 0;
    if (!files->is_counted || files->moved_bytes < LEAST_COUNTED_BYTES ||
        !lp_device_bytes_moved(files->items[0].fd, &bytes) ||
        bytes - files->device_bytes >= files->moved_bytes / 10 * 9)
        return;
    lp_warnings_add(files->warnings, "cache",
                    "%s: %s counted only %s of the %s that the job moved with O_DIRECT; the rest "
                    "never reached it",
                    files->job->name, files->identity.device,
                    lp_units_round((double)(bytes - files->device_bytes), LP_UNIT_BYTES).text,
                    lp_units_round((double)files->moved_bytes, LP_UNIT_BYTES).text);
}

/* All of a job's files are on one storage, so the first speaks for them. */
static void examine(struct lp_open_files *files, const struct lp_store *store)
{
    files->is_null = store->kind == LP_STORE_NULL;
    if (files->is_null)
        return;
    files->is_device = store->kind == LP_STORE_DEVICE;
    files->identity = lp_device_identify(store->fd);
    files->in_memory = store->kind != LP_STORE_DEVICE && lp_file_is_in_memory(store->fd);
    files->is_cached =
        !lp_disk_keys(files->job)->direct || files->in_memory || lp_file_ignores_direct(store->fd);
    files->is_counted = !files->is_cached && files->identity.device &&
                        lp_device_bytes_moved(store->fd, &files->device_bytes);
}

static void warn_unsteady(const struct lp_open_files *files, const struct lp_steady_watch *watch)
{
    const struct lp_disk_keys *keys = lp_disk_keys(watch->job);
    const struct lp_steady_criterion *criterion = &keys->steady.criterion;
    static const enum lp_unit units[] = {LP_UNIT_COUNT, LP_UNIT_BYTES, LP_UNIT_DURATION};
    const struct lp_label last =
        lp_units_round(fabs(watch->finding.criterion),
                       criterion->is_relative ? LP_UNIT_FRACTION : units[criterion->metric]);
    lp_warnings_add(files->warnings, "not_steady", "%s ended before it was steady by %s: %s%s",
                    files->job->name, keys->steady.text,
                    watch->is_judged ? "its last window gave "
                                     : "it did not run for a whole steady_window",
                    watch->is_judged ? last.text : "");
}

int lp_open_files_finish(void *shared, const struct lp_row *rows, struct lp_error *err)
{
    const struct lp_open_files *files = shared;
    const struct lp_disk_keys *keys = lp_disk_keys(files->job);
    if (files->is_only_job && keys->limit_warmup && !(rows->active_s > 0))
        return lp_error_set(err, -ENODATA,
                            "it reached its limit during the warm-up, so nothing was measured");
    if (files->missed_end_sync && rows->active_s > 0)
        lp_warnings_add(files->warnings, "ended_early", "%s ended without its end_sync",
                        files->job->name);
    const struct lp_steady_watch *watch = files->shards->member.watch;
    if (watch && !watch->is_steady)
        warn_unsteady(files, watch);
    for (uint32_t i = 0; lp_logs_are_wanted(keys) && i < files->job->shard_count; i++)
        if (lp_log_write(&files->shards[i].log, files->job, i, err) < 0)
            return -EIO;
    bool reads_back = keys->data.is_stamped && lp_job_is(files->job, LP_TYPES_WRITE);
    for (uint32_t i = 0; reads_back && i < files->count; i++) {
        int rc = lp_write_log_read_back(&files->items[i].log, files->items[i].fd, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "shard %u", files->job->shard_ids[i / keys->files]);
    }
    return 0;
}

void lp_open_files_end(void *shared)
{
    struct lp_open_files *files = shared;
    files->storage->is_used = true;
    check_device_count(files);
    lp_device_identity_done(&files->identity);
    for (uint32_t i = 0; i < files->count; i++) {
        close(files->items[i].fd);
        lp_write_log_done(&files->items[i].log);
    }
    for (uint32_t i = 0; i < files->job->shard_count; i++) {
        lp_group_leave(&files->storage->group, &files->shards[i].member);
        free(files->shards[i].log.samples);
    }
    free(files->shards);
    free(files);
}

static int open_next(struct lp_open_files *files, const struct lp_plan *plan, struct lp_error *err)
{
    const struct lp_job *job = files->job;
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    struct lp_open_file *file = &files->items[files->count];
    uint32_t number = files->count % keys->files;
    const struct lp_store *store = lp_storage_find(
        files->storage, plan, job, files->count / keys->files, number, &file->extent);
    if (files->count == 0)
        examine(files, store);
    int rc = open_for_step(store, job, files->storage->is_used, file);
    if (rc < 0)
        return lp_error_errno(err, -rc, "make its file in %s ready", lp_plan_storage(plan, job));
    files->count++;
    if (!files->is_null && number == 0)
        warn_if_device_is_bypassed(store, job, file->extent, files->warnings);
    return keys->data.is_stamped && store->record_path ? open_record(files, store, &file->log, err)
                                                       : 0;
}

int lp_open_files_begin(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                        void **shared, struct lp_warnings *warnings, struct lp_error *err)
{
    struct lp_storage *storage = resources;
    int rc = job->stage == 0 && storage->is_used ? clear_earlier_steps(storage) : 0;
    if (rc < 0)
        return lp_error_errno(err, -rc, "flush the files in %s", lp_plan_storage(plan, job));
    uint32_t each = lp_disk_keys(job)->files;
    struct lp_open_files *files =
        lp_alloc(sizeof *files + (size_t)job->shard_count * each * sizeof(struct lp_open_file));
    files->storage = storage;
    files->job = job;
    files->is_only_job = plan->job_count == 1;
    files->warnings = warnings;
    files->has_shards_to_itself = lp_layout_has_shards_to_itself(plan, job);
    files->shards = lp_alloc_array(job->shard_count, sizeof *files->shards);
    for (uint32_t i = 0; i < job->shard_count; i++)
        lp_group_join(&storage->group, &files->shards[i].member, job);
    while (rc == 0 && files->count < job->shard_count * each)
        rc = open_next(files, plan, err);
    if (rc < 0) {
        lp_open_files_end(files);
        return rc;
    }
    *shared = files;
    return 0;
}
