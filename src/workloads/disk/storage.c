#include "workloads/disk/storage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net/descriptors.h"
#include "workloads/disk/file.h"
#include "workloads/disk/keys.h"
#include "workloads/disk/logs.h"
#include "workloads/disk/verify_record.h"

/* For the rest of the program. */
#define SPARE_DESCRIPTORS 1024

static struct lp_label size_text(uint64_t bytes)
{
    return lp_units_round((double)bytes, LP_UNIT_BYTES);
}

static bool changes_data(const struct lp_job *job)
{
    return lp_job_is(job, LP_TYPES_WRITE) || lp_disk_keys(job)->precondition > 0;
}

static bool only_checks(const struct lp_job *job)
{
    return lp_disk_keys(job)->data.is_stamped && !changes_data(job);
}

static struct lp_store *find_path(const struct lp_storage *storage, const char *path)
{
    const uint32_t number = lp_interner_find(&storage->paths, lp_slice_of(path));
    return number == LP_NO_NAME ? NULL : &storage->stores[number];
}

static char *path_in(const char *directory, const struct lp_job *job, uint32_t index,
                     uint32_t number)
{
    LP_AUTO(lp_freep) char *name = lp_layout_name(job, index, number);
    return lp_format("%s/%s", directory, name);
}

/* The store that is the location itself, or else the job's file in it; NULL if neither is known. */
static struct lp_store *find_at(const struct lp_storage *storage, const char *location,
                                const struct lp_job *job, uint32_t index, uint32_t number)
{
    struct lp_store *store = find_path(storage, location);
    if (store && !store->directory)
        return store;
    LP_AUTO(lp_freep) char *path = path_in(location, job, index, number);
    return find_path(storage, path);
}

static struct lp_extent extent_in(const struct lp_store *store, const struct lp_plan *plan,
                                  const struct lp_job *job, uint32_t index)
{
    uint64_t size_bytes = store->volume.size_bytes;
    if (store->kind == LP_STORE_GIVEN && job->type != LP_JOB_APPEND)
        return lp_layout_extent(job, index, LP_MAX(size_bytes, 1));
    if (store->kind != LP_STORE_DEVICE || job->type == LP_JOB_SYNC)
        return lp_layout_extent(job, index, 0);
    const struct lp_extent area = lp_layout_device_extent(plan, job, index, size_bytes);
    struct lp_extent extent = lp_layout_extent(job, index, LP_MAX(area.bytes, 1));
    extent.start += area.start;
    return extent;
}

const struct lp_store *lp_storage_find(const struct lp_storage *storage, const struct lp_plan *plan,
                                       const struct lp_job *job, uint32_t index, uint32_t number,
                                       struct lp_extent *extent)
{
    const struct lp_job *owner = lp_layout_owner(plan, job);
    index %= owner->shard_count;
    const char *location = lp_plan_storage(plan, owner);
    const struct lp_store *store = find_at(storage, location, owner, index, number);
    store = store ? store : find_path(storage, location);
    *extent = extent_in(store, plan, owner, index);
    return store;
}

/* A file of that name is looked for only if the user named it or asked to keep files. */
static int classify_in_directory(struct lp_store *store, const struct lp_plan *plan,
                                 const struct lp_job *job, struct lp_error *err)
{
    struct stat link;
    store->kind = plan->keep_files ? LP_STORE_NEW : LP_STORE_SCRATCH;
    if ((!plan->keep_files && !lp_disk_keys(job)->file) || lstat(store->path, &link) < 0) {
        if (access(store->directory, W_OK | X_OK) < 0)
            return lp_error_errno(err, errno, "create files in %s", store->directory);
        return 0;
    }
    int rc = lp_volume_examine(store->path, &store->volume, err);
    if (rc == 0 && store->volume.kind != LP_VOLUME_FILE)
        rc = lp_error_invalid(err, "%s is not a regular file; give it as the storage", store->path);
    /* A file that holds no data at all has nothing to lose. */
    bool is_scratch = plan->keep_files &&
                      (lp_file_is_ours(store->path) || lp_file_is_blank(store->path)) &&
                      !lp_volume_backs_a_loop_device(&store->volume.status);
    /* Filling it again would destroy what the job is there to check. */
    is_scratch &= !only_checks(job);
    store->kind = is_scratch ? LP_STORE_KEPT : LP_STORE_GIVEN;
    return rc;
}

static int find_or_add(struct lp_storage *storage, const struct lp_plan *plan,
                       const struct lp_job *job, uint32_t index, uint32_t number,
                       struct lp_store **out, struct lp_error *err)
{
    static const enum lp_store_kind kinds[] = {
        [LP_VOLUME_FILE] = LP_STORE_GIVEN,
        [LP_VOLUME_DEVICE] = LP_STORE_DEVICE,
        [LP_VOLUME_NULL] = LP_STORE_NULL,
    };
    const char *location = lp_plan_storage(plan, job);
    /* Every step asks again, and one look at the file system is enough. */
    *out = find_at(storage, location, job, index, number);
    if (*out && lp_disk_keys(job)->files == 1)
        return 0;

    struct lp_volume volume;
    int rc = lp_volume_examine(location, &volume, err);
    if (rc < 0)
        return rc;
    bool in_directory = volume.kind == LP_VOLUME_DIRECTORY;
    if (!in_directory && volume.kind != LP_VOLUME_NULL && lp_disk_keys(job)->files > 1)
        return lp_error_invalid(err, "job \"%s\" has several files, and so needs a directory",
                                job->name);
    LP_AUTO(lp_freep)
    char *path = in_directory ? path_in(location, job, index, number) : lp_strdup(location);
    *out = find_path(storage, path);
    if (*out)
        return 0;

    lp_interner_add(&storage->paths, lp_slice_of(path));
    *out = LP_APPEND(storage->stores, storage->count);
    **out = (struct lp_store){
        .kind = kinds[volume.kind],
        .path = LP_TAKE(path),
        .directory = in_directory ? lp_strdup(location) : NULL,
        .job = lp_strdup(job->name),
        .volume = volume,
        .fd = -1,
    };
    return in_directory ? classify_in_directory(*out, plan, job, err) : 0;
}

static int check_writing(const struct lp_storage *storage, const struct lp_store *store,
                         const struct lp_job *job, struct lp_error *err)
{
    bool is_device = store->kind == LP_STORE_DEVICE;
    if (!is_device && store->kind != LP_STORE_GIVEN)
        return 0;
    LP_AUTO(lp_closep) int fd = lp_volume_claim(store->path, O_RDONLY, err);
    if (fd < 0)
        return fd;
    if (!lp_volume_may_destroy(&store->volume, storage->permissions))
        return lp_error_invalid(err,
                                "%s is %s, which job \"%s\" would overwrite; give a directory, "
                                "or name it again with --destroy %s",
                                store->path, is_device ? "a block device" : "an existing file",
                                job->name, store->path);
    return access(store->path, W_OK) < 0 ? lp_error_errno(err, errno, "write %s", store->path) : 0;
}

static void note_precondition(struct lp_store *store, const struct lp_job *job,
                              struct lp_extent extent)
{
    extent.bytes -= extent.bytes % job->block_bytes;
    struct lp_precondition *found = NULL;
    for (size_t i = 0; i < store->precondition_count; i++)
        if (store->preconditions[i].extent.start == extent.start)
            found = &store->preconditions[i];
    found = found ? found : LP_APPEND(store->preconditions, store->precondition_count);
    *found = (struct lp_precondition){{extent.start, LP_MAX(found->extent.bytes, extent.bytes)},
                                      LP_MAX(found->passes, lp_disk_keys(job)->precondition)};
}

static int note_record(const struct lp_storage *storage, struct lp_store *store,
                       const struct lp_job *job, struct lp_extent extent, struct lp_error *err)
{
    const char *given = lp_disk_keys(job)->verify_record;
    if (store->kind == LP_STORE_NULL)
        return lp_node_invalid(lp_job_location(job, "verify"), err,
                               "verify: /dev/null keeps nothing to check");
    for (size_t i = 0; given && i < storage->count; i++)
        if (&storage->stores[i] != store && storage->stores[i].record_path &&
            strcmp(storage->stores[i].record_path, given) == 0)
            return lp_node_invalid(lp_job_location(job, "verify_record"), err,
                                   "verify_record: a record is for one file, and this one would "
                                   "be for %s and %s",
                                   storage->stores[i].path, store->path);
    if (given) {
        free(store->record_path);
        store->record_path = lp_strdup(given);
    } else if (!store->record_path && store->kind != LP_STORE_SCRATCH &&
               store->kind != LP_STORE_DEVICE) {
        store->record_path = lp_format("%s.verify", store->path);
    }
    if (lp_job_is(job, LP_TYPES_WRITE))
        store->record_grain = lp_common_divisor(store->record_grain,
                                                lp_common_divisor(job->block_bytes, extent.start));
    return 0;
}

static void note_needs(struct lp_store *store, const struct lp_job *job, struct lp_extent extent)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    bool appends = job->type == LP_JOB_APPEND;
    if (keys->precondition)
        note_precondition(store, job, extent);
    if (!store->written && changes_data(job)) {
        store->written = true;
        free(store->job);
        store->job = lp_strdup(job->name);
    }
    store->read |= lp_job_is(job, LP_TYPES_READ | LP_TYPES_MIXED);
    if (!store->data.is_stamped && (keys->data.is_stamped || store->size_bytes == 0))
        store->data = keys->data;
    store->data.is_scrambled = false; /* fio too fills a file with fresh data. */
    store->has_plain_writes |= lp_job_is(job, LP_TYPES_WRITE) && !keys->data.is_stamped;
    store->must_exist |= only_checks(job) && (keys->file || keys->verify_record);
    store->appended |= appends;
    store->sized_ahead |= keys->sloppy_bytes > 0;
    store->buffered |= !keys->direct;
    store->fallocate |= keys->fallocate && !appends;
    store->extent_hint_bytes = LP_MAX(store->extent_hint_bytes, keys->extent_hint_bytes);
    if (appends && keys->data_bytes)
        store->append_bytes = LP_MAX(store->append_bytes, extent.bytes);
    uint64_t end = appends ? 0 : extent.start + extent.bytes;
    if (keys->fill || job->type == LP_JOB_SYNC)
        store->fill_bytes = LP_MAX(store->fill_bytes, lp_file_round_up(end));
    store->size_bytes = LP_MAX(store->size_bytes, LP_MAX(store->fill_bytes, end));

    uint64_t bits =
        keys->direct
            ? job->block_bytes / keys->iov_count | extent.start | keys->align_bytes |
                  keys->skip_bytes | keys->stride.skip_bytes |
                  (keys->stride.range_bytes ? keys->stride.range_bytes : keys->stride.bytes)
            : 0;
    if (bits &&
        (!store->direct_bits || (bits & -bits) < (store->direct_bits & -store->direct_bits))) {
        free(store->direct_location);
        store->direct_location = lp_strdup(lp_job_location(job, "reqsize")->location);
    }
    store->direct_bits |= bits;
}

static int check_space(const struct lp_storage *storage, const struct lp_store *store,
                       struct lp_error *err)
{
    uint64_t needed = 0;
    for (const struct lp_store *other = storage->stores; other < storage->stores + storage->count;
         other++) {
        uint64_t size = other->size_bytes + other->append_bytes;
        uint64_t held =
            other->kind == LP_STORE_KEPT ? (uint64_t)other->volume.status.st_blocks * 512 : 0;
        if (other->kind <= LP_STORE_KEPT &&
            other->volume.status.st_dev == store->volume.status.st_dev)
            needed += size - LP_MIN(held, size);
    }
    return lp_volume_check_space(store->directory, needed, 0, err);
}

/* A file that the user lets go of is from then on as one kept from an earlier run. */
static int take_if_short(const struct lp_storage *storage, struct lp_store *store,
                         const struct lp_job *job, struct lp_extent extent, struct lp_error *err)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    if (only_checks(job) || store->kind != LP_STORE_GIVEN || !store->directory || !keys->extend ||
        !keys->data_bytes || extent.start + extent.bytes <= store->volume.size_bytes)
        return 0;
    int rc = check_writing(storage, store, job, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "the file holds only %s, so it must be laid out anew",
                             size_text(store->volume.size_bytes).text);
    store->kind = LP_STORE_KEPT;
    store->is_replaced = true;
    return 0;
}

static int check_size(const struct lp_store *store, const struct lp_job *job,
                      struct lp_extent extent, struct lp_error *err)
{
    bool is_device = store->kind == LP_STORE_DEVICE;
    bool is_fixed = is_device || (store->kind == LP_STORE_GIVEN && job->type != LP_JOB_APPEND);
    uint64_t largest = lp_job_largest_request(job);
    uint64_t end = extent.start + LP_MAX(extent.bytes, largest);
    if (is_fixed && job->type != LP_JOB_SYNC && end > store->volume.size_bytes)
        return lp_error_invalid(err, "job \"%s\" reaches %s into %s, which holds only %s%s",
                                job->name, size_text(end).text, store->path,
                                size_text(store->volume.size_bytes).text,
                                only_checks(job) ? "; if more was written, that is lost" : "");
    if (extent.bytes < largest)
        return lp_error_invalid(err, "a shard's part, %s, is smaller than one request, %s",
                                size_text(extent.bytes).text, size_text(largest).text);
    if (store->appended && store->size_bytes && !is_device && store->kind != LP_STORE_NULL)
        return lp_error_invalid(err, "%s is emptied for append, so no other type of job can use it",
                                store->path);
    return 0;
}

static bool conflict(const struct lp_job *a, const struct lp_job *b)
{
    return a->stage == b->stage && lp_job_is(a, LP_TYPES_DATA) && lp_job_is(b, LP_TYPES_DATA) &&
           (lp_disk_keys(a)->data.is_stamped || lp_disk_keys(b)->data.is_stamped) &&
           (lp_job_is(a, LP_TYPES_WRITE) || lp_job_is(b, LP_TYPES_WRITE));
}

/* What a block should hold is known only while one shard alone uses it. The earlier shards and jobs
 * have been through the preflight. */
static int check_overlap(const struct lp_storage *storage, const struct lp_plan *plan,
                         const struct lp_job *job, uint32_t index, struct lp_error *err)
{
    struct lp_extent own;
    const struct lp_store *store = lp_storage_find(storage, plan, job, index, 0, &own);
    for (const struct lp_job *other = plan->jobs; other <= job; other++) {
        uint32_t count = other == job ? index : other->shard_count;
        for (uint32_t i = 0; other->slots > 0 && conflict(job, other) && i < count; i++) {
            struct lp_extent theirs;
            if (lp_storage_find(storage, plan, other, i, 0, &theirs) == store &&
                own.start < theirs.start + theirs.bytes && theirs.start < own.start + own.bytes)
                return lp_node_invalid(lp_job_location(job, "verify"), err,
                                       "verify: shards of \"%s\" and \"%s\" use the same blocks at "
                                       "one time, so what those should hold is not known; give "
                                       "each its own file or offset",
                                       other->name, job->name);
        }
    }
    return 0;
}

static int preflight_file(struct lp_storage *storage, const struct lp_plan *plan,
                          const struct lp_job *job, uint32_t index, uint32_t number,
                          struct lp_error *err)
{
    struct lp_store *store = NULL;
    int rc = find_or_add(storage, plan, job, index, number, &store, err);
    if (rc == 0 && changes_data(job) && !store->written)
        rc = check_writing(storage, store, job, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: storage", lp_plan_storage_location(plan, job)->location);

    const struct lp_extent extent = extent_in(store, plan, job, index);
    note_needs(store, job, extent);
    rc = take_if_short(storage, store, job, extent, err);
    if (rc == 0)
        rc = check_size(store, job, extent, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: data_size", lp_job_location(job, "data_size")->location);
    storage->descriptors += 1U + lp_disk_keys(job)->data.is_stamped;
    return lp_disk_keys(job)->data.is_stamped ? note_record(storage, store, job, extent, err) : 0;
}

int lp_storage_preflight(struct lp_storage *storage, const struct lp_plan *plan,
                         const struct lp_job *job, struct lp_error *err)
{
    if (lp_layout_owner(plan, job) != job)
        return 0;
    if (lp_layout_appends_with_another(plan, job))
        return lp_node_invalid(
            lp_job_location(job, "file"), err,
            "file: an earlier job appends to it too, and each would overwrite the other");
    for (uint32_t index = 0; index < job->shard_count; index++) {
        int rc = lp_log_check(job, index, err);
        for (uint32_t number = 0; rc == 0 && number < lp_disk_keys(job)->files; number++)
            rc = preflight_file(storage, plan, job, index, number, err);
        if (rc == 0)
            rc = check_overlap(storage, plan, job, index, err);
        if (rc < 0)
            return rc;
    }
    /* Only now, so that the message has the need of all the job's shards. */
    struct lp_extent unused;
    const struct lp_store *first =
        job->shard_count ? lp_storage_find(storage, plan, job, 0, 0, &unused) : NULL;
    if (first && first->kind <= LP_STORE_KEPT && check_space(storage, first, err) < 0)
        return lp_error_wrap(err, -EINVAL, "%s: data_size",
                             lp_job_location(job, "data_size")->location);
    return 0;
}

void lp_storage_done(struct lp_storage *storage)
{
    for (struct lp_store *store = storage->stores; store != storage->stores + storage->count;
         store++) {
        if (store->sized_ahead && store->fd >= 0 && store->kind != LP_STORE_SCRATCH &&
            store->kind <= LP_STORE_GIVEN)
            lp_file_trim(store->fd);
        lp_closep(&store->fd);
        free(store->path);
        free(store->directory);
        free(store->job);
        free(store->direct_location);
        free(store->preconditions);
        free(store->record_path);
    }
    free(storage->stores);
    lp_interner_done(&storage->paths);
    *storage = (struct lp_storage){0};
}

void lp_storage_describe(const struct lp_storage *storage, FILE *out)
{
    for (size_t i = 0; i < storage->count; i++) {
        const struct lp_store *store = &storage->stores[i];
        LP_AUTO(lp_freep)
        char *size = store->appended ? lp_strdup("to append to")
                                     : lp_format("of %s", size_text(store->size_bytes).text);
        if (store->kind == LP_STORE_SCRATCH)
            fprintf(out, "create, and then remove, a scratch file %s in %s", size,
                    store->directory);
        else if (store->is_replaced)
            fprintf(out, "OVERWRITE %s with a file %s", store->path, size);
        else if (store->kind == LP_STORE_NEW || store->kind == LP_STORE_KEPT)
            fprintf(out, "%s and keep %s, a file %s",
                    store->kind == LP_STORE_NEW ? "create" : "reuse", store->path, size);
        else if (store->kind == LP_STORE_NULL)
            continue;
        else
            fprintf(out, "%s %s", store->written ? "OVERWRITE" : "read", store->path);
        fprintf(out, "%s, for job \"%s\"\n",
                store->precondition_count ? ", and precondition it" : "", store->job);
    }
}

static bool is_made_here(const struct lp_store *store)
{
    return store->kind == LP_STORE_SCRATCH || store->kind == LP_STORE_NEW;
}

static int open_store(struct lp_store *store, struct lp_error *err)
{
    /* A new file would pass the check, and take the place of the record of the one that is gone. */
    if (is_made_here(store) && !store->written && store->data.is_stamped &&
        (store->must_exist || store->kind == LP_STORE_NEW))
        return lp_error_invalid(err,
                                "verify: %s does not exist, and no job writes it; if an earlier "
                                "run did, all of it is lost",
                                store->path);
    bool writes = store->written || store->kind == LP_STORE_KEPT;
    if (store->kind == LP_STORE_DEVICE && writes) {
        store->fd = lp_volume_claim(store->path, O_RDWR, err);
        return LP_MIN(store->fd, 0);
    }
    if (!is_made_here(store)) {
        store->fd = open(store->path, (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC);
        return store->fd < 0 ? lp_error_errno(err, errno, "open %s", store->path) : 0;
    }

    store->fd = lp_file_create(store->directory, store->kind == LP_STORE_NEW ? store->path : NULL);
    if (store->fd < 0)
        return lp_error_errno(err, errno, "create a file in %s", store->directory);
    store->hint_ignored =
        store->extent_hint_bytes && lp_file_hint_extents(store->fd, store->extent_hint_bytes) < 0;
    return 0;
}

/* Empties the file, and allocates it again. One that is read has its size even if it could not be
 * allocated, or the reads would be short. */
static int lay_out(const struct lp_store *store)
{
    lp_verify_record_remove(store->record_path);
    if (ftruncate(store->fd, 0) < 0)
        return -errno;
    int rc = store->fallocate ? lp_file_reserve(store->fd, store->size_bytes) : 0;
    bool is_sized = store->read && store->size_bytes > store->fill_bytes;
    return rc == 0 && is_sized && ftruncate(store->fd, (off_t)store->size_bytes) < 0 ? -errno : rc;
}

int lp_storage_renew(const struct lp_store *store)
{
    return is_made_here(store) && store->size_bytes && !store->fill_bytes &&
                   !store->precondition_count
               ? lay_out(store)
               : 0;
}

static int make_room(const struct lp_store *store, struct lp_error *err)
{
    bool is_short = store->kind == LP_STORE_KEPT && store->volume.size_bytes < store->size_bytes;
    int rc = is_made_here(store) || is_short ? lay_out(store) : 0;
    return rc < 0 ? lp_error_errno(err, -rc, "make room for %s in %s",
                                   size_text(store->size_bytes).text, store->directory)
                  : 0;
}

static int check_direct(const struct lp_store *store, struct lp_error *err)
{
    if (!store->direct_bits || store->kind == LP_STORE_NULL)
        return 0;
    const char *where = store->directory ? store->directory : store->path;
    uint64_t block_bytes = lp_file_direct_block(store->fd, is_made_here(store));
    if (block_bytes == 0)
        return lp_error_invalid(err,
                                "%s: %s does not support O_DIRECT; choose other storage, or set "
                                "options.direct to false",
                                store->direct_location, where);
    if (store->direct_bits % block_bytes != 0)
        return lp_error_invalid(
            err, "%s: reqsize: O_DIRECT in %s needs sizes and offsets that are a multiple of %s",
            store->direct_location, where, size_text(block_bytes).text);
    return 0;
}

static int fill(struct lp_store *store, struct lp_progress *progress)
{
    if (store->kind == LP_STORE_KEPT)
        lp_file_mark(store->fd);
    if (store->kind > LP_STORE_KEPT || store->fill_bytes == 0 ||
        (store->kind == LP_STORE_KEPT && store->volume.size_bytes >= store->size_bytes &&
         !lp_file_has_holes(store->fd, store->fill_bytes)))
        return 0;
    store->is_filled = true;
    lp_verify_record_remove(store->record_path);
    LP_AUTO(lp_freep)
    char *subject = lp_format("filling %s for %s", size_text(store->fill_bytes).text, store->job);
    /* Through the cache if a step will use it, so that the first step is no colder than the rest.
     */
    return lp_file_fill(store->fd, 0, store->fill_bytes, !store->buffered, &store->data, subject,
                        progress);
}

static int precondition(const struct lp_store *store, struct lp_progress *progress)
{
    int rc = 0;
    for (size_t i = 0; store->kind != LP_STORE_NULL && i < store->precondition_count; i++) {
        const struct lp_precondition *part = &store->preconditions[i];
        lp_verify_record_remove(store->record_path);
        for (uint32_t pass = 1; rc == 0 && pass <= part->passes; pass++) {
            LP_AUTO(lp_freep)
            char *subject =
                lp_format("preconditioning %s for %s, pass %u of %u",
                          size_text(part->extent.bytes).text, store->job, pass, part->passes);
            rc = lp_file_fill(store->fd, part->extent.start, part->extent.bytes, !store->buffered,
                              &store->data, subject, progress);
        }
    }
    return rc;
}

int lp_storage_prepare(struct lp_storage *storage, struct lp_progress *progress,
                       struct lp_error *err)
{
    lp_descriptors_raise(storage->descriptors + storage->count + SPARE_DESCRIPTORS);
    /* Every refusal comes before the first long fill. */
    for (size_t i = 0; i < storage->count; i++)
        if (open_store(&storage->stores[i], err) < 0 || check_direct(&storage->stores[i], err) < 0)
            return -EINVAL;
    for (size_t i = 0; i < storage->count; i++)
        if (make_room(&storage->stores[i], err) < 0)
            return -EINVAL;
    for (size_t i = 0; i < storage->count; i++) {
        struct lp_store *store = &storage->stores[i];
        int rc = fill(store, progress);
        if (rc == 0)
            rc = precondition(store, progress);
        if (rc == 0 && store->kind == LP_STORE_NEW)
            rc = lp_file_name(store->fd, store->path);
        if (rc < 0) {
            lp_error_write(err, -rc, "job \"%s\": prepare %s%s", store->job,
                           store->directory ? "a file in " : "",
                           store->directory ? store->directory : store->path);
            return rc == -EINTR ? rc : -EIO;
        }
    }
    return 0;
}
