/* The disk workload: reads, writes and syncs of a prepared file or a device. */
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "engine/flow.h"
#include "workloads/disk/keys.h"
#include "workloads/disk/offsets.h"
#include "workloads/disk/open_files.h"
#include "workloads/disk/random_data.h"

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
    const struct lp_open_files *files = flow->shared;
    const struct lp_open_file *file = &files->items[flow->index];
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
    .begin = lp_open_files_open,
    .end = lp_open_files_close,
    .need = disk_need,
    .open = disk_open,
    .send = disk_send,
    .collect = disk_collect,
    .close = disk_close,
};
