/* The disk workload: reads and writes at random or sequential offsets of a prepared file. */
#include <stdlib.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "load/disk/file.h"
#include "load/disk/noise.h"
#include "load/disk/storage.h"
#include "load/flow.h"

#define PAGE_BYTES UINT64_C(4096)

struct area {
    int fd;
    uint64_t blocks; /* Of one request each. */
};

struct slot {
    struct lp_file_call call;
    struct lp_flow *flow;
    struct lp_request *request;
};

struct disk {
    struct lp_file file;
    bool random;
    uint64_t first_block, block_count, cursor;
    struct lp_random noise;
    struct slot slots[];
};

static const char *disk_op(const struct lp_job *job)
{
    return lp_job_is(job, LP_TYPES_READ) ? "read" : "write";
}

static uint64_t stride_bytes(const struct lp_job *job)
{
    return (job->request_bytes.highest + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static int disk_survey(void *site, const struct lp_plan *plan, const struct lp_job *job,
                       struct lp_error *err)
{
    double needed = (double)job->slots * (double)stride_bytes(job);
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (needed > memory / 2)
        return lp_node_invalid(
            lp_job_place(job, "parallelism"), err,
            "parallelism: job \"%s\" needs %s of buffers, more than half of this "
            "machine's memory",
            job->name, lp_units_round(needed, LP_UNIT_BYTES).text);
    return lp_storage_survey(site, plan, job, err);
}

static void disk_describe(const void *site, FILE *out)
{
    lp_storage_describe(site, out);
}

static bool disk_reads(const void *site, const char *path)
{
    const struct lp_storage *storage = site;
    for (size_t i = 0; i < storage->count; i++)
        if (storage->files[i].borrowed && lp_atomic_file_same(storage->files[i].path, path))
            return true;
    return false;
}

static int disk_prepare(void *site, struct lp_progress *progress, struct lp_error *err)
{
    return lp_storage_prepare(site, progress, err);
}

static void disk_release(void *site)
{
    lp_storage_done(site);
}

static void warn_of_shortcuts(const struct lp_storage_file *file, const struct lp_job *job,
                              struct lp_warnings *warnings)
{
    const char *memory = lp_file_memory_backed(file->fd);
    if (memory)
        lp_warnings_add(warnings, "cache", "%s: %s is on %s, which answers from memory", job->name,
                        file->path, memory);
    else if (!job->direct)
        lp_warnings_add(warnings, "cache",
                        "%s: without O_DIRECT, %ss may reach only the page cache, not the device",
                        job->name, disk_op(job));
    if (lp_job_is(job, LP_TYPES_READ) && lp_file_has_holes(file->fd, lp_storage_extent(file, job)))
        lp_warnings_add(warnings, "holes",
                        "%s: parts of %s were never written; reads of such holes do not reach the "
                        "device",
                        job->name, file->path);
}

static int disk_begin(void *site, const struct lp_plan *plan, const struct lp_job *job,
                      void **shared, struct lp_warnings *warnings, struct lp_error *err)
{
    const struct lp_storage_file *file = lp_storage_find(site, plan, job);
    /* An earlier step's dirty pages would be written during this one. */
    int rc = file->borrowed || fdatasync(file->fd) == 0 ? 0 : -errno;
    if (rc == 0)
        rc = lp_file_set_direct(file->fd, job->direct);
    if (rc < 0)
        return lp_error_errno(err, -rc, "make its file in %s ready", file->path);
    warn_of_shortcuts(file, job, warnings);

    struct area *area = lp_alloc(sizeof *area);
    *area = (struct area){file->fd, lp_storage_extent(file, job) / job->request_bytes.highest};
    *shared = area;
    return 0;
}

static void disk_need(const struct lp_flow *flow, struct lp_io_needs *needs)
{
    needs->files++;
    needs->file_calls += flow->slot_count;
    needs->blocking_calls += flow->job->direct ? 0 : flow->slot_count;
    needs->buffer_bytes += flow->slot_count * stride_bytes(flow->job);
}

static void finish(struct lp_file_call *call, int32_t result, uint64_t now_ns)
{
    struct slot *slot = LP_CONTAINER(call, struct slot, call);
    struct lp_flow *flow = slot->flow;
    if (result != (int32_t)call->size) {
        flow->fault = result < 0 ? -result : LP_FAILURE_SHORT;
        lp_flow_fail(flow, slot->request, flow->fault, now_ns);
        return;
    }
    lp_flow_succeed(flow, slot->request, call->size, now_ns);
    /* Now rather than at the next send, whose latency it would join. */
    if (call->op == LP_FILE_WRITE)
        lp_noise_renew(call->buffer, call->size, &((struct disk *)flow->state)->noise);
}

static void disk_open(struct lp_flow *flow, void *buffers)
{
    const struct lp_job *job = flow->job;
    const struct area *area = flow->shared;
    struct disk *disk = lp_alloc(sizeof *disk + flow->slot_count * sizeof(struct slot));
    flow->state = disk;
    disk->file = (struct lp_file){.fd = area->fd, .direct = job->direct};
    flow->io->ops->add_file(flow->io, &disk->file);
    disk->noise.state = lp_random_derive(flow->random.state, lp_clock_ns(CLOCK_REALTIME));

    /* Sequential shards each get a stretch of their own; random ones roam the whole file. */
    disk->random = lp_job_is(job, LP_TYPES_RANDOM);
    disk->block_count = area->blocks;
    if (!disk->random && area->blocks >= job->shard_count) {
        disk->block_count = lp_job_deal(job, area->blocks, flow->index);
        for (uint32_t i = 0; i < flow->index; i++)
            disk->first_block += lp_job_deal(job, area->blocks, i);
    }

    bool reads = lp_job_is(job, LP_TYPES_READ);
    if (!reads)
        lp_noise_fill(buffers, flow->slot_count * stride_bytes(job), &disk->noise);
    for (uint32_t i = 0; i < flow->slot_count; i++)
        disk->slots[i] = (struct slot){
            .call = {.op = reads ? LP_FILE_READ : LP_FILE_WRITE,
                     .size = (uint32_t)job->request_bytes.highest,
                     .file = &disk->file,
                     .buffer = (char *)buffers + i * stride_bytes(job),
                     .done = finish},
            .flow = flow,
            .request = &flow->requests[i],
        };
}

static void disk_send(struct lp_flow *flow, struct lp_request *request)
{
    struct disk *disk = flow->state;
    struct lp_file_call *call = &disk->slots[request->slot].call;
    uint64_t block = disk->cursor;
    if (disk->random)
        block = lp_random_below(&flow->random, disk->block_count);
    else if (++disk->cursor == disk->block_count)
        disk->cursor = 0;
    call->offset = (disk->first_block + block) * call->size;
    flow->io->ops->call_file(flow->io, call);
}

static void disk_close(struct lp_flow *flow)
{
    free(flow->state);
}

const struct lp_workload lp_workload_disk = {
    .types = LP_TYPES_DISK | LP_TYPE(CPU),
    .op = disk_op,
    .site_size = sizeof(struct lp_storage),
    .survey = disk_survey,
    .describe = disk_describe,
    .reads = disk_reads,
    .prepare = disk_prepare,
    .release = disk_release,
    .begin = disk_begin,
    .end = free,
    .need = disk_need,
    .open = disk_open,
    .send = disk_send,
    .close = disk_close,
};
