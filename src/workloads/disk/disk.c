/* The disk workload: reads, writes and syncs of a prepared file or a device. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "engine/flow.h"
#include "engine/io/blocking.h"
#include "workloads/disk/keys.h"
#include "workloads/disk/offsets.h"
#include "workloads/disk/open_files.h"
#include "workloads/disk/random_data.h"
#include "workloads/disk/storage.h"

#define PAGE_BYTES UINT64_C(4096)
/* The window may close between a request's end and the next send. */
#define END_MARGIN_NS (10 * LP_MS)

/* Where a call is made. */
enum route {
    ROUTE_QUEUE, /* The back end's. */
    ROUTE_QUEUE_ALONE,
    ROUTE_LOOP,
    ROUTE_THREAD,
};

struct slot {
    struct lp_blocking_call blocking;
    enum route route;
    struct lp_flow *flow;
    struct lp_request *request;
    char *read_buffer, *write_buffer; /* Apart, or a read would spoil the random data. */
    uint64_t written_ns;              /* With verify: what a write is stamped with, */
    struct slot *next;                /* and the next that waits for busy blocks. */
};

struct syncs {
    uint32_t every;
    enum lp_sync_style style;
    uint32_t writes; /* Since the last multiple of `every`. */
    uint32_t owed;   /* Multiples that were reached, and whose sync has not been asked for. */
    bool at_multiple;
    bool ends_singly; /* As in fio, the job sees one call end, and sends again, before the next. */
};

/* A mix that is drawn, or whose reads and writes each have a cap of their own. */
struct mix {
    bool is_steered;
    double per_second[2]; /* 0 without caps. */
    uint64_t sent[2];
    double reads_owed; /* By read_share. */
    bool is_measured;  /* The counts start again with the window. */
};

struct disk {
    struct lp_file file;
    struct lp_blocking *blocking;
    bool is_null;
    uint64_t start;

    struct lp_offsets_state offsets;
    struct lp_random data_random;
    enum lp_file_op ops[3]; /* At most a read, a write and a sync. */
    enum route routes[3];
    struct syncs syncs;
    struct mix mix;
    const struct lp_data *data;
    struct lp_write_log *log; /* NULL without verify. */
    struct slot *waiting;     /* For blocks that another request has. */
    uint64_t epoch_ns, stamped_ns;
    atomic_bool *one_has_ended; /* NULL without end_together. */
    bool owes_end_sync, is_ending;
    bool limits_warmup, drops_cache;
    uint64_t pass, pass_bytes; /* The last pass before which the cache was dropped, and since. */
    uint64_t moved_bytes;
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
    return lp_disk_keys(job)->direct || lp_disk_keys(job)->data.is_stamped ? slots : 1;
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
    needs->buffer_bytes += buffer_bytes(job, flow->slot_count);
}

static void note_write_sent(struct syncs *syncs, struct lp_flow *flow)
{
    syncs->at_multiple = ++syncs->writes == syncs->every;
    if (!syncs->at_multiple)
        return;
    syncs->writes = 0;
    syncs->owed++;
    /* The slots that a rate leaves idle are free too. */
    bool fills_idle = syncs->style == LP_SYNC_REPEATED && flow->paced && flow->limit.bytes > 0 &&
                      flow->limit.requests > 0 && flow->pacer.next_ns > lp_now_ns();
    for (uint32_t i = flow->follow_ups; fills_idle && i < flow->idle.count; i++)
        lp_flow_follow_up(flow, flow->op_count - 1);
}

/* Whether a sync follows the call that has just ended. */
static bool sync_follows(struct syncs *syncs, const struct lp_flow *flow, enum lp_file_op ended)
{
    if (syncs->style == LP_SYNC_COUNTED) {
        syncs->writes += ended == LP_FILE_WRITE;
        bool follows = syncs->writes == syncs->every;
        syncs->writes %= syncs->every;
        return follows;
    }
    /* fio stops at its last request, whatever would be due. */
    if (ended > LP_FILE_WRITE || !(syncs->owed || syncs->at_multiple) ||
        flow->limit.requests == 0 || flow->limit.bytes == 0)
        return false;
    syncs->owed -= syncs->owed > 0;
    return true;
}

/* Has the flow choose next what read_share asks for, unless that kind has reached its cap. */
static void steer_mix(struct mix *mix, struct lp_flow *flow, const struct lp_request *request)
{
    if (request->measured && !mix->is_measured) {
        mix->is_measured = true;
        mix->sent[0] = mix->sent[1] = 0;
    }
    mix->sent[request->op]++;
    const struct lp_disk_keys *keys = lp_disk_keys(flow->job);
    mix->reads_owed += keys->read_share;
    uint32_t op = keys->random_mix ? lp_random_fraction(&flow->random) >= keys->read_share
                                   : mix->reads_owed < 0.5;
    mix->reads_owed -= op == 0;

    if (mix->per_second[op] > 0) {
        uint64_t from_ns = mix->is_measured ? flow->window.start_ns : flow->window.begin_ns;
        double due_s = (double)mix->sent[op] / mix->per_second[op];
        if (due_s > lp_seconds(request->sent_ns - from_ns) &&
            due_s > (double)mix->sent[!op] / mix->per_second[!op])
            op = !op;
    }
    flow->debts[op].share = 1;
    flow->debts[!op].share = -1;
}

static void start_call(struct disk *disk, struct slot *slot, enum route route)
{
    slot->route = route;
    if (route == ROUTE_QUEUE) {
        slot->flow->io->ops->call_file(slot->flow->io, &slot->blocking.call);
        return;
    }
    slot->blocking.asked_ns = slot->request->sent_ns;
    if (route == ROUTE_LOOP)
        lp_blocking_call_in_loop(disk->blocking, &slot->blocking);
    else if (route == ROUTE_QUEUE_ALONE)
        lp_blocking_submit_alone(disk->blocking, &slot->blocking);
    else
        lp_blocking_call_on_thread(disk->blocking, &slot->blocking);
}

/* With verify. Stamps rise with each write, so that no two are alike. */
static void start_verified(struct disk *disk, struct slot *slot, enum route route)
{
    const struct lp_file_call *call = &slot->blocking.call;
    if (!lp_write_log_claim(disk->log, call->offset, call->size)) {
        struct slot **end = &disk->waiting;
        while (*end)
            end = &(*end)->next;
        *end = slot;
        slot->next = NULL;
        slot->route = route;
        return;
    }
    slot->written_ns = 0;
    if (call->op == LP_FILE_WRITE) {
        disk->stamped_ns = LP_MAX(disk->stamped_ns + 1, disk->epoch_ns + slot->request->sent_ns);
        slot->written_ns = disk->stamped_ns;
        lp_verify_stamp(call->buffer, call->size, call->offset, slot->written_ns);
    }
    start_call(disk, slot, route);
}

/* Frees the call's blocks for those that wait. False if it read what it should not have. */
static bool end_verified(struct disk *disk, struct slot *slot, bool succeeded)
{
    const struct lp_file_call *call = &slot->blocking.call;
    struct lp_error err;
    bool is_bad = succeeded && call->op == LP_FILE_READ &&
                  lp_write_log_check(disk->log, call->buffer, call->offset, call->size, &err) < 0;
    if (is_bad)
        lp_flow_abort(slot->flow, "shard %u: %s", slot->flow->job->shard_ids[slot->flow->index],
                      err.text);
    lp_write_log_release(disk->log, call->offset, call->size, slot->written_ns);
    for (struct slot *waiter = LP_TAKE(disk->waiting), *next = NULL; waiter; waiter = next) {
        next = waiter->next;
        start_verified(disk, waiter, waiter->route);
    }
    return !is_bad;
}

static void end_badly(struct disk *disk, struct slot *slot, int32_t result, uint64_t now_ns)
{
    if (slot->route <= ROUTE_QUEUE_ALONE && (result == -EAGAIN || result == -EOPNOTSUPP)) {
        if (result == -EOPNOTSUPP)
            disk->routes[slot->request->op] = ROUTE_THREAD;
        start_call(disk, slot, ROUTE_THREAD);
        return;
    }
    if (disk->log && slot->blocking.call.op <= LP_FILE_WRITE)
        end_verified(disk, slot, false);
    slot->flow->fault = result < 0 ? -result : LP_FAILURE_SHORT;
    lp_flow_fail(slot->flow, slot->request, slot->flow->fault, now_ns);
}

/* Whether the request that is ending is the job's last. */
static bool is_last(const struct lp_flow *flow, uint64_t now_ns)
{
    if (flow->out.count > 1 || flow->queued.count > 0 || flow->follow_ups > 0)
        return false;
    return flow->exhausted || flow->limit.requests == 0 || flow->limit.bytes == 0 ||
           (flow->paced && flow->pacer.next_ns == LP_NEVER && !flow->warming_up) ||
           now_ns + flow->job->think_ns.highest >= flow->window.stop_ns;
}

/* The job's time runs until the sync has ended, also past its duration. */
static void ask_for_end_sync(struct disk *disk, struct lp_flow *flow, uint64_t now_ns)
{
    disk->owes_end_sync = false;
    disk->is_ending = true;
    disk->ops[flow->op_count - 1] = LP_FILE_FSYNC;
    lp_flow_end(flow, now_ns);
    flow->window.stop_ns = now_ns + flow->job->timeout_ns;
    lp_flow_follow_up(flow, flow->op_count - 1);
}

static void finish(struct lp_file_call *call, int32_t result, uint64_t now_ns)
{
    struct slot *slot = LP_CONTAINER(call, struct slot, blocking.call);
    struct lp_flow *flow = slot->flow;
    struct disk *disk = flow->state;
    if (result != (int32_t)call->size && !disk->is_null) {
        end_badly(disk, slot, result, now_ns);
        return;
    }
    if (disk->syncs.ends_singly && slot->route != ROUTE_LOOP) {
        slot->route = ROUTE_LOOP;
        call->result = result;
        lp_blocking_end_in_turn(disk->blocking, &slot->blocking);
        return;
    }
    if (disk->log && call->op <= LP_FILE_WRITE && !end_verified(disk, slot, true)) {
        lp_flow_fail(flow, slot->request, LP_FAILURE_VERIFY, now_ns);
        return;
    }
    if (disk->syncs.every && !disk->is_ending && sync_follows(&disk->syncs, flow, call->op))
        lp_flow_follow_up(flow, flow->op_count - 1);
    if (disk->one_has_ended && is_last(flow, now_ns))
        atomic_store(disk->one_has_ended, true);
    else if (disk->one_has_ended && !flow->exhausted && atomic_load(disk->one_has_ended))
        lp_flow_end(flow, now_ns);
    if (disk->owes_end_sync) {
        uint64_t seen_ns = slot->route == ROUTE_THREAD ? lp_now_ns() : now_ns;
        if (is_last(flow, seen_ns + END_MARGIN_NS))
            ask_for_end_sync(disk, flow, now_ns);
    }
    disk->moved_bytes += call->size;
    lp_flow_succeed(flow, slot->request, call->size, now_ns);
    /* Now rather than at the next send, whose latency it would join. */
    if (call->op == LP_FILE_WRITE && !disk->is_null)
        lp_data_renew(disk->data, call->buffer, call->size, &disk->data_random);
}

/* Whether the kernel's queue would pass the call to a worker, or make it while submitting. */
static bool blocks(const struct lp_flow *flow, enum lp_file_op op)
{
    const struct lp_open_files *files = flow->shared;
    if (op == LP_FILE_READ)
        return files->in_memory;
    return op != LP_FILE_WRITE || files->is_cached || files->items[flow->index].is_growing;
}

/* Whether calls made one after another, by the shard itself, do all that the job asks. */
static bool is_serial(const struct lp_flow *flow)
{
    const struct lp_open_files *files = flow->shared;
    const struct lp_job *job = flow->job;
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    if (keys->calls == LP_CALLS_SERIAL || files->in_memory)
        return true;
    if (flow->slot_count == 1)
        return files->is_cached || flow->op_count > 1 || blocks(flow, LP_FILE_WRITE) ||
               job->type == LP_JOB_SYNC || (lp_job_is(job, LP_TYPES_WRITE) && !keys->fill);
    /* A file takes one buffered write at a time anyway. Only the wait to be durable overlaps. */
    return files->is_cached && !keys->sync_every &&
           lp_job_is(job, LP_TYPES_WRITE & ~LP_TYPES_MIXED) && !keys->dsync && !keys->sync;
}

static enum route choose_route(const struct lp_flow *flow, enum lp_file_op op)
{
    const struct lp_open_files *files = flow->shared;
    const struct lp_disk_keys *keys = lp_disk_keys(flow->job);
    enum route queue =
        keys->batch_submit || !files->has_shards_to_itself ? ROUTE_QUEUE : ROUTE_QUEUE_ALONE;
    if (keys->calls == LP_CALLS_QUEUED)
        return queue;
    bool holds_the_job = op > LP_FILE_WRITE && keys->sync_style == LP_SYNC_BLOCKING;
    if (files->has_shards_to_itself && (is_serial(flow) || holds_the_job))
        return ROUTE_LOOP;
    return blocks(flow, op) ? ROUTE_THREAD : queue;
}

static void lay_out_slots(struct lp_flow *flow, struct disk *disk, char *buffers)
{
    const struct lp_job *job = flow->job;
    uint64_t reads = read_buffers(job, flow->slot_count);
    char *data = buffers ? buffers + reads * read_bytes(job) : NULL;
    for (uint32_t i = 0; data && i < flow->slot_count; i++)
        lp_data_fill(disk->data, data + i * write_bytes(job), write_bytes(job), &disk->data_random);
    if (lp_disk_keys(job)->vectorized)
        disk->segments = lp_alloc_array((size_t)flow->slot_count * lp_disk_keys(job)->iov_count,
                                        sizeof(struct iovec));
    for (uint32_t i = 0; i < flow->slot_count; i++)
        disk->slots[i] = (struct slot){
            .blocking = {.call = {.file = &disk->file, .done = finish},
                         .after_queued = disk->routes[0] != ROUTE_LOOP},
            .flow = flow,
            .request = &flow->requests[i],
            .read_buffer = buffers ? buffers + i % reads * read_bytes(job) : NULL,
            .write_buffer = buffers ? data + i * write_bytes(job) : NULL,
        };
}

static void disk_open(struct lp_flow *flow, void *buffers)
{
    const struct lp_job *job = flow->job;
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    struct lp_open_files *files = flow->shared;
    struct lp_open_file *file = &files->items[flow->index];
    struct disk *disk = lp_alloc(sizeof *disk + flow->slot_count * sizeof(struct slot));
    flow->state = disk;
    disk->file = (struct lp_file){.fd = file->fd, .direct = keys->direct};
    disk->blocking = lp_blocking_of(flow->io);
    disk->syncs =
        (struct syncs){.every = keys->sync_every,
                       .style = keys->sync_style,
                       .ends_singly = keys->sync_style != LP_SYNC_COUNTED &&
                                      files->has_shards_to_itself && flow->slot_count > 1};
    for (uint32_t op = 0; keys->cap_read_share > 0 && op < 2; op++)
        disk->mix.per_second[op] = lp_job_op_rate(job, op) / job->shard_count;
    disk->mix.is_steered = flow->mixed && (keys->cap_read_share > 0 || keys->random_mix);
    disk->drops_cache = keys->invalidate && files->is_cached;
    disk->data = &keys->data;
    disk->log = keys->data.is_stamped ? &file->log : NULL;
    disk->epoch_ns = lp_clock_ns(CLOCK_REALTIME) - lp_now_ns();
    disk->one_has_ended = keys->end_together ? &files->storage->one_has_ended : NULL;
    disk->owes_end_sync = keys->end_sync;
    disk->is_null = files->is_null;
    disk->start = file->extent.start;
    /* Unlike the offsets, the data differs from run to run. */
    disk->data_random.state = lp_random_derive(flow->random.state, lp_clock_ns(CLOCK_REALTIME));
    flow->io->ops->add_file(flow->io, &disk->file);

    enum lp_file_op sync = keys->sync_type == LP_SYNC_FSYNC ? LP_FILE_FSYNC : LP_FILE_FDATASYNC;
    for (uint32_t op = 0; op < flow->op_count; op++)
        disk->ops[op] = job->ops[op].is_follow_up || job->type == LP_JOB_SYNC ? sync
                        : job->ops[op].writes                                 ? LP_FILE_WRITE
                                                                              : LP_FILE_READ;
    for (uint32_t op = 0; op < flow->op_count; op++)
        disk->routes[op] = choose_route(flow, disk->ops[op]);
    if (job->type != LP_JOB_SYNC)
        lp_offsets_init(&disk->offsets, job, file->extent.bytes, &flow->random);
    if (job->type == LP_JOB_APPEND && (!files->is_null || keys->data_bytes))
        flow->supply.bytes = file->extent.bytes;
    disk->limits_warmup = keys->limit_warmup && job->type != LP_JOB_APPEND;
    if (disk->limits_warmup)
        flow->supply = flow->limit;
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

/* Whether the request that was just placed is the first of a new pass. As in fio, a job with a
 * limit has passes of its extent's size, and any other those of its offsets. */
static bool starts_pass(struct disk *disk, const struct lp_job *job, uint64_t request_bytes)
{
    bool starts = job->limit_bytes ? disk->pass_bytes >= disk->offsets.size_bytes
                                   : disk->offsets.passes != disk->pass;
    disk->pass = disk->offsets.passes;
    disk->pass_bytes = (starts ? 0 : disk->pass_bytes) + request_bytes;
    return starts;
}

/* Gives the route that the call must then take. */
static enum route drop_cache_between_passes(struct disk *disk, struct slot *slot, enum route route)
{
    const struct lp_flow *flow = slot->flow;
    const struct lp_file_call *call = &slot->blocking.call;
    slot->blocking.drops_cache = false;
    if (call->op > LP_FILE_WRITE || !starts_pass(disk, flow->job, call->size))
        return route;
    /* At once where that holds up no other job, or the next requests would overtake it. */
    if (route != ROUTE_LOOP && ((const struct lp_open_files *)flow->shared)->has_shards_to_itself) {
        posix_fadvise(disk->file.fd, 0, 0, POSIX_FADV_DONTNEED);
        return route;
    }
    slot->blocking.drops_cache = true;
    return route == ROUTE_LOOP ? route : ROUTE_THREAD;
}

static void disk_send(struct lp_flow *flow, struct lp_request *request)
{
    struct disk *disk = flow->state;
    struct slot *slot = &disk->slots[request->slot];
    struct lp_file_call *call = &slot->blocking.call;
    enum route route = disk->routes[request->op];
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
    if (disk->drops_cache)
        route = drop_cache_between_passes(disk, slot, route);
    if (disk->mix.is_steered && call->op <= LP_FILE_WRITE)
        steer_mix(&disk->mix, flow, request);
    if (disk->syncs.style != LP_SYNC_COUNTED && call->op == LP_FILE_WRITE)
        note_write_sent(&disk->syncs, flow);
    slot->blocking.goes_first = call->op > LP_FILE_WRITE && disk->syncs.style == LP_SYNC_BLOCKING;
    if (disk->limits_warmup && request->measured) {
        disk->limits_warmup = false;
        flow->supply = (struct lp_allowance){UINT64_MAX, UINT64_MAX};
    }
    if (disk->log && call->op <= LP_FILE_WRITE)
        start_verified(disk, slot, route);
    else
        start_call(disk, slot, route);
}

static void disk_collect(const struct lp_flow *flow, struct lp_row *row)
{
    struct lp_open_files *files = flow->shared;
    files->missed_end_sync |= ((const struct disk *)flow->state)->owes_end_sync;
    lp_device_note(row, &files->identity);
    row->sources[row->source_count - 1].detail.wraps =
        ((const struct disk *)flow->state)->offsets.wraps;
}

static void disk_close(struct lp_flow *flow)
{
    struct disk *disk = flow->state;
    ((struct lp_open_files *)flow->shared)->moved_bytes += disk->moved_bytes;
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
    .begin = lp_open_files_begin,
    .end = lp_open_files_end,
    .need = disk_need,
    .open = disk_open,
    .send = disk_send,
    .collect = disk_collect,
    .finish = lp_open_files_finish,
    .close = disk_close,
};
