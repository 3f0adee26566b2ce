/* The disk workload: reads, writes and syncs of a prepared file or a device. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "engine/flow.h"
#include "workloads/disk/file.h"
#include "workloads/disk/keys.h"
#include "workloads/disk/offsets.h"
#include "workloads/disk/random_data.h"
#include "workloads/disk/storage.h"

struct open_file {
    int fd;
    struct lp_extent extent;
};

/* A job's files, opened the way one step wants them. */
struct open_files {
    bool is_null; /* Every request counts as done in full. */

    uint32_t count;
    struct open_file items[]; /* For each of the job's shards. */
};

static void warn_if_device_is_bypassed(const struct lp_store *store, const struct lp_job *job,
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

static int open_for_step(const struct lp_store *store, const struct lp_job *job,
                         struct open_file *file)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    bool is_null = store->kind == LP_STORE_NULL;
    int rc = is_null ? 0 : reset(store, job, file->extent);
    if (rc < 0)
        return rc;
    int flags = (lp_job_is(job, LP_TYPES_WRITE) ? O_RDWR : O_RDONLY) |
                (keys->direct && !is_null ? O_DIRECT : 0) | (keys->dsync ? O_DSYNC : 0) |
                (keys->sync ? O_SYNC : 0);
    file->fd = lp_file_reopen(store->fd, flags);
    if (file->fd < 0)
        return file->fd;
    /* Read-ahead would load the device with reads that nobody counts. */
    if (!keys->direct && lp_job_is(job, LP_TYPES_RANDOM))
        posix_fadvise(file->fd, 0, 0, POSIX_FADV_RANDOM);
    return 0;
}

static void disk_end(void *shared)
{
    struct open_files *files = shared;
    for (uint32_t i = 0; i < files->count; i++)
        close(files->items[i].fd);
    free(files);
}

static int disk_begin(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                      void **shared, struct lp_warnings *warnings, struct lp_error *err)
{
    int rc = job->stage == 0 ? flush_earlier_steps(resources) : 0;
    if (rc < 0)
        return lp_error_errno(err, -rc, "flush the files in %s", lp_plan_storage(plan, job));
    struct open_files *files =
        lp_alloc(sizeof *files + job->shard_count * sizeof(struct open_file));
    for (; files->count < job->shard_count; files->count++) {
        struct open_file *file = &files->items[files->count];
        const struct lp_store *store =
            lp_storage_find(resources, plan, job, files->count, &file->extent);
        files->is_null = store->kind == LP_STORE_NULL;
        rc = open_for_step(store, job, file);
        if (rc < 0) {
            disk_end(files);
            return lp_error_errno(err, -rc, "make its file in %s ready",
                                  lp_plan_storage(plan, job));
        }
        if (!files->is_null)
            warn_if_device_is_bypassed(store, job, file->extent, warnings);
    }
    *shared = files;
    return 0;
}

#define PAGE_BYTES UINT64_C(4096)

struct slot {
    struct lp_file_call call;
    struct lp_flow *flow;
    struct lp_request *request;
    char *read_buffer, *write_buffer; /* Apart, or a read would spoil the random data. */
};

struct disk {
    struct lp_file file;
    bool is_null;
    uint64_t start;

    struct lp_offsets_state offsets;
    struct lp_random data_random;
    enum lp_file_op ops[3]; /* At most a read, a write and a sync. */
    uint32_t sync_every, writes_since_sync;
    struct iovec *segments;
    struct slot slots[];
};

static uint64_t whole_pages(uint64_t bytes)
{
    return (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static uint64_t read_bytes(const struct lp_job *job)
{
    return lp_job_is(job, LP_TYPES_READ | LP_TYPES_MIXED)
               ? whole_pages(lp_disk_keys(job)->request_bytes.highest)
               : 0;
}

static uint64_t write_bytes(const struct lp_job *job)
{
    return lp_job_is(job, LP_TYPES_WRITE) ? whole_pages(lp_job_largest_request(job)) : 0;
}

/* What is read is thrown away, so copies from the page cache can all land in one buffer, which
 * stays in the CPU's cache. A device's transfers cannot: checksums and decryption work in place. */
static uint64_t read_buffers(const struct lp_job *job, uint64_t slots)
{
    return lp_disk_keys(job)->direct ? slots : 1;
}

static uint64_t buffer_bytes(const struct lp_job *job, uint64_t slots)
{
    return read_buffers(job, slots) * read_bytes(job) + slots * write_bytes(job);
}

static void disk_init(void *resources, const struct lp_permissions *permissions)
{
    ((struct lp_storage *)resources)->permissions = permissions;
}

static int disk_preflight(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                          struct lp_error *err)
{
    double needed = (double)buffer_bytes(job, job->slots);
    if (needed > (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 2)
        return lp_node_invalid(
            lp_job_location(job, "parallelism"), err,
            "parallelism: job \"%s\" needs %s of buffers, more than half of this "
            "machine's memory",
            job->name, lp_units_round(needed, LP_UNIT_BYTES).text);
    return lp_storage_preflight(resources, plan, job, err);
}

static void disk_describe(const void *resources, FILE *out)
{
    lp_storage_describe(resources, out);
}

static bool disk_reads(const void *resources, const char *path)
{
    const struct lp_storage *storage = resources;
    for (size_t i = 0; i < storage->count; i++)
        if (storage->stores[i].kind != LP_STORE_SCRATCH &&
            lp_atomic_file_same(storage->stores[i].path, path))
            return true;
    return false;
}

static int disk_prepare(void *resources, struct lp_progress *progress, struct lp_error *err)
{
    return lp_storage_prepare(resources, progress, err);
}

static void disk_release(void *resources)
{
    lp_storage_done(resources);
}

static struct lp_device disk_device(const struct lp_plan *plan, const struct lp_job *job)
{
    const char *path = lp_plan_storage(plan, job);
    return (struct lp_device){lp_volume_device(path), lp_volume_is_null(path)};
}

static void disk_need(const struct lp_flow *flow, struct lp_io_needs *needs)
{
    const struct lp_job *job = flow->job;
    needs->files++;
    needs->file_calls += flow->slot_count;
    needs->direct_calls += lp_disk_keys(job)->direct ? flow->slot_count : 0;
    needs->blocking_calls +=
        lp_disk_keys(job)->direct && !lp_disk_keys(job)->sync_every ? 0 : flow->slot_count;
    needs->buffer_bytes += buffer_bytes(job, flow->slot_count);
}

static void finish(struct lp_file_call *call, int32_t result, uint64_t now_ns)
{
    struct slot *slot = LP_CONTAINER(call, struct slot, call);
    struct lp_flow *flow = slot->flow;
    struct disk *disk = flow->state;
    if (result != (int32_t)call->size && !disk->is_null) {
        flow->fault = result < 0 ? -result : LP_FAILURE_SHORT;
        lp_flow_fail(flow, slot->request, flow->fault, now_ns);
        return;
    }
    if (disk->sync_every && call->op == LP_FILE_WRITE &&
        ++disk->writes_since_sync == disk->sync_every) {
        disk->writes_since_sync = 0;
        lp_flow_follow_up(flow, flow->op_count - 1);
    }
    lp_flow_succeed(flow, slot->request, call->size, now_ns);
    /* Now rather than at the next send, whose latency it would join. */
    if (call->op == LP_FILE_WRITE && !disk->is_null)
        lp_random_data_renew(call->buffer, call->size, &disk->data_random);
}

static void lay_out_slots(struct lp_flow *flow, struct disk *disk, char *buffers)
{
    const struct lp_job *job = flow->job;
    uint64_t reads = read_buffers(job, flow->slot_count);
    char *data = buffers ? buffers + reads * read_bytes(job) : NULL;
    lp_random_data_fill(data, flow->slot_count * write_bytes(job), &disk->data_random);
    if (lp_disk_keys(job)->vectorized)
        disk->segments = lp_alloc_array((size_t)flow->slot_count * lp_disk_keys(job)->iov_count,
                                        sizeof(struct iovec));
    for (uint32_t i = 0; i < flow->slot_count; i++)
        disk->slots[i] = (struct slot){
            .call = {.file = &disk->file, .done = finish},
            .flow = flow,
            .request = &flow->requests[i],
            .read_buffer = buffers ? buffers + i % reads * read_bytes(job) : NULL,
            .write_buffer = buffers ? data + i * write_bytes(job) : NULL,
        };
}

static void disk_open(struct lp_flow *flow, void *buffers)
{
    const struct lp_job *job = flow->job;
    const struct open_files *files = flow->shared;
    const struct open_file *file = &files->items[flow->index];
    struct disk *disk = lp_alloc(sizeof *disk + flow->slot_count * sizeof(struct slot));
    flow->state = disk;
    disk->file = (struct lp_file){.fd = file->fd, .direct = lp_disk_keys(job)->direct};
    disk->sync_every = lp_disk_keys(job)->sync_every;
    disk->is_null = files->is_null;
    disk->start = file->extent.start;
    /* Unlike the offsets, the data differs from run to run. */
    disk->data_random.state = lp_random_derive(flow->random.state, lp_clock_ns(CLOCK_REALTIME));
    flow->io->ops->add_file(flow->io, &disk->file);

    enum lp_file_op sync =
        lp_disk_keys(job)->sync_type == LP_SYNC_FSYNC ? LP_FILE_FSYNC : LP_FILE_FDATASYNC;
    for (uint32_t op = 0; op < flow->op_count; op++)
        disk->ops[op] = job->ops[op].is_follow_up || job->type == LP_JOB_SYNC ? sync
                        : job->ops[op].writes                                 ? LP_FILE_WRITE
                                                                              : LP_FILE_READ;
    if (job->type != LP_JOB_SYNC)
        lp_offsets_init(&disk->offsets, job, file->extent.bytes, &flow->random);
    if (job->type == LP_JOB_APPEND && (!files->is_null || lp_disk_keys(job)->data_bytes))
        flow->supply.bytes = file->extent.bytes;
    lay_out_slots(flow, disk, buffers);
}

static void split(struct lp_file_call *call, struct iovec *segments, uint32_t count)
{
    size_t size = call->size / count;
    for (uint32_t i = 0; i < count; i++)
        segments[i] = (struct iovec){(char *)call->buffer + i * size, size};
    call->segments = segments;
    call->segment_count = count;
}

static void disk_send(struct lp_flow *flow, struct lp_request *request)
{
    struct disk *disk = flow->state;
    struct slot *slot = &disk->slots[request->slot];
    struct lp_file_call *call = &slot->call;
    call->op = disk->ops[request->op];
    call->size = (uint32_t)request->amount;
    if (call->op <= LP_FILE_WRITE) {
        call->buffer = call->op == LP_FILE_READ ? slot->read_buffer : slot->write_buffer;
        call->offset =
            disk->start + lp_offsets_next(&disk->offsets, request->op, call->size, &flow->random);
        if (disk->segments)
            split(call, disk->segments + (size_t)request->slot * lp_disk_keys(flow->job)->iov_count,
                  lp_disk_keys(flow->job)->iov_count);
    }
    flow->io->ops->call_file(flow->io, call);
}

static void disk_collect(const struct lp_flow *flow, struct lp_row *row)
{
    row->sources[row->source_count - 1].detail.wraps =
        ((const struct disk *)flow->state)->offsets.wraps;
}

static void disk_close(struct lp_flow *flow)
{
    struct disk *disk = flow->state;
    free(disk->segments);
    free(disk);
}

const struct lp_workload lp_workload_disk = {
    .admit = lp_layout_refuse_links,
    .device = disk_device,
    .resources_size = sizeof(struct lp_storage),
    .init = disk_init,
    .preflight = disk_preflight,
    .describe = disk_describe,
    .reads = disk_reads,
    .prepare = disk_prepare,
    .release = disk_release,
    .begin = disk_begin,
    .end = disk_end,
    .need = disk_need,
    .open = disk_open,
    .send = disk_send,
    .collect = disk_collect,
    .close = disk_close,
};
