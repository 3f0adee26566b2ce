/* The disk workload: reads, writes and syncs of a prepared file or a device.
 *
 * A kernel queue hands a call that blocks to a worker thread, and that trip can take twenty
 * times as long as the call. longpole makes such calls itself, on either back end. Each is made
 * as follows:
 *
 * - A read or an overwrite with O_DIRECT; a buffered read at depth: In io_uring or kernel AIO.
 *   If AIO would block, the call moves to a thread.
 * - A sync, a buffered write, a write that extends the file, anything on tmpfs, `create` and
 *   `unlink`: On a thread for each call that is out, which times the call itself. So 64 syncs
 *   are out at parallelism 64, and no job waits for another's call.
 * - The same, and a buffered read, in a job at depth 1 that has its shards to itself: As a plain
 *   system call on the shard. So are such a job's calls at any depth on tmpfs, and its buffered
 *   writes if it does nothing else, since a file takes those one at a time anyway. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "engine/flow.h"
#include "engine/io/blocking.h"
#include "workloads/disk/file.h"
#include "workloads/disk/fio_mix.h"
#include "workloads/disk/keys.h"
#include "workloads/disk/offsets.h"
#include "workloads/disk/open_files.h"
#include "workloads/disk/pacing.h"
#include "workloads/disk/random_data.h"
#include "workloads/disk/reaping.h"
#include "workloads/disk/storage.h"

#define PAGE_BYTES UINT64_C(4096)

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
    enum lp_disk_op op;
    uint32_t fio_number; /* For `reaping`. */
    struct target *target;
    struct lp_flow *flow;
    struct lp_request *request;
    char *read_buffer, *write_buffer; /* Apart, or a read would spoil the random data. */
    uint64_t written_ns;              /* With verify: what a write is stamped with, */
    uint64_t covered_writes;          /* or how many had ended when a sync was sent; */
    struct slot *next;                /* and the next that waits for busy blocks. */
};

/* One of the shard's files. */
struct target {
    struct lp_file file;
    uint64_t start;
    struct lp_offsets_state offsets;
    struct lp_write_log *log;  /* NULL without verify. */
    uint64_t pass, pass_bytes; /* The last pass before which the cache was dropped, and since. */
    uint64_t turn_bytes;       /* Since all the files last had a whole pass. */
};

/* A mix that is drawn, or whose reads and writes each have a cap of their own. */
struct mix {
    bool is_steered;
    double per_second[2]; /* 0 without caps. */
    uint64_t sent[2];
    double reads_owed;       /* By read_share. */
    bool is_measured;        /* The counts start again with the window. */
    struct lp_fio_mix drawn; /* With mix_clone. */
};

struct disk {
    const struct lp_disk_keys *keys;
    struct target *targets;
    uint32_t target_index, unfinished_targets;
    struct lp_blocking *blocking;
    bool is_null;

    struct lp_random data_random;
    uint64_t unique_writes; /* With duplicate_set. */
    enum lp_disk_op ops[3]; /* At most a read or a trim, a write and a sync. */
    enum route routes[3];
    uint64_t trimmed_offset; /* For the write that follows. */
    struct lp_pacing pacing;
    bool ends_singly; /* As in fio, the job sees one call end, and sends again, before the next. */
    struct lp_reaping reaping; /* Its stack is NULL unless the job is like posixaio's. */
    struct mix mix;
    struct lp_log *log;   /* NULL without logs. */
    struct slot *waiting; /* For blocks that another request has. */
    uint64_t epoch_ns, stamped_ns;
    bool limits_warmup, drops_cache;
    uint64_t moved_bytes;
    uint64_t allowed_bytes; /* What is left of the limit, by the sizes that were really sent. */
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
    struct lp_storage *storage = resources;
    storage->permissions = permissions;
    storage->memory_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

static int disk_preflight(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                          struct lp_error *err)
{
    struct lp_storage *storage = resources;
    double needed = (double)buffer_bytes(job, job->slots);
    if (needed > storage->memory_bytes / 2)
        return lp_node_invalid(
            lp_job_location(job, "parallelism"), err,
            "parallelism: job \"%s\" needs %s of buffers, more than half of this "
            "machine's memory",
            job->name, lp_units_round(needed, LP_UNIT_BYTES).text);
    return lp_storage_preflight(storage, plan, job, err);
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
    needs->files += lp_disk_keys(job)->files;
    needs->file_calls += flow->slot_count;
    needs->direct_calls += lp_disk_keys(job)->direct ? flow->slot_count : 0;
    needs->buffer_bytes += buffer_bytes(job, flow->slot_count);
}

static void choose_next_op(struct lp_flow *flow, uint32_t op)
{
    flow->debts[op].share = 1;
    flow->debts[!op].share = -1;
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
    lp_fio_mix_note_sent(&mix->drawn, request->op);
    uint32_t op = keys->mix_clone    ? lp_fio_mix_next(&mix->drawn)
                  : keys->random_mix ? lp_random_fraction(&flow->random) >= keys->read_share
                                     : mix->reads_owed < 0.5;
    mix->reads_owed -= op == 0;

    if (mix->per_second[op] > 0) {
        uint64_t from_ns = mix->is_measured ? flow->window.start_ns : flow->window.begin_ns;
        double due_s = (double)mix->sent[op] / mix->per_second[op];
        if (due_s > lp_seconds(request->sent_ns - from_ns) &&
            due_s > (double)mix->sent[!op] / mix->per_second[!op])
            op = !op;
    }
    choose_next_op(flow, op);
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
    struct lp_write_log *log = slot->target->log;
    if (slot->op == LP_DISK_SYNC) {
        slot->covered_writes = log->synced_count + log->unsynced_count;
        start_call(disk, slot, route);
        return;
    }
    if (!lp_write_log_claim(log, call->offset, call->size)) {
        struct slot **end = &disk->waiting;
        while (*end)
            end = &(*end)->next;
        *end = slot;
        slot->next = NULL;
        slot->route = route;
        return;
    }
    slot->written_ns = 0;
    if (slot->op == LP_DISK_WRITE) {
        disk->stamped_ns = LP_MAX(disk->stamped_ns + 1, disk->epoch_ns + slot->request->sent_ns);
        slot->written_ns = disk->stamped_ns;
        lp_verify_stamp(call->buffer, call->size, call->offset, slot->written_ns);
    }
    start_call(disk, slot, route);
}

/* With verify_record, after a write or a sync that succeeded. */
static void record_durable(const struct lp_disk_keys *keys, const struct slot *slot)
{
    const struct lp_file_call *call = &slot->blocking.call;
    struct lp_write_log *log = slot->target->log;
    bool is_durable = keys->dsync || keys->sync;
    if (slot->op == LP_DISK_WRITE && (is_durable || keys->sync_every))
        lp_write_log_note_unsynced(
            log, &(struct lp_unsynced_write){call->offset, call->size, slot->written_ns});
    uint64_t count = slot->op == LP_DISK_SYNC ? slot->covered_writes
                     : is_durable             ? log->synced_count + log->unsynced_count
                                              : 0;
    int rc = lp_write_log_note_synced(log, count);
    if (rc < 0)
        lp_flow_abort(slot->flow, "verify: write the record %s: %s", keys->verify_record,
                      strerror(-rc));
}

/* Frees the call's blocks for those that wait. False if it read what it should not have. */
static bool end_verified(struct disk *disk, struct slot *slot, bool succeeded)
{
    const struct lp_file_call *call = &slot->blocking.call;
    struct lp_write_log *log = slot->target->log;
    if (succeeded && disk->keys->verify_record && slot->op != LP_DISK_READ)
        record_durable(disk->keys, slot);
    if (slot->op == LP_DISK_SYNC)
        return true;
    struct lp_error err;
    bool is_bad = succeeded && slot->op == LP_DISK_READ &&
                  lp_write_log_check(log, call->buffer, call->offset, call->size, &err) < 0;
    if (is_bad)
        lp_flow_abort(slot->flow, "shard %u: %s", slot->flow->job->shard_ids[slot->flow->index],
                      err.text);
    lp_write_log_release(log, call->offset, call->size, succeeded ? slot->written_ns : 0);
    for (struct slot *waiter = LP_TAKE(disk->waiting), *next = NULL; waiter; waiter = next) {
        next = waiter->next;
        start_verified(disk, waiter, waiter->route);
    }
    return !is_bad;
}

static void note_reaped(struct disk *disk, const struct slot *slot)
{
    if (disk->reaping.stack)
        lp_reaping_note_ended(&disk->reaping, slot->fio_number, slot->op == LP_DISK_SYNC);
}

static void end_badly(struct disk *disk, struct slot *slot, int32_t result, uint64_t now_ns)
{
    if (slot->route <= ROUTE_QUEUE_ALONE && (result == -EAGAIN || result == -EOPNOTSUPP)) {
        if (result == -EOPNOTSUPP)
            disk->routes[slot->request->op] = ROUTE_THREAD;
        start_call(disk, slot, ROUTE_THREAD);
        return;
    }
    note_reaped(disk, slot);
    if (slot->target->log)
        end_verified(disk, slot, false);
    slot->flow->fault = result < 0 ? -result : LP_FAILURE_SHORT;
    lp_flow_fail(slot->flow, slot->request, slot->flow->fault, now_ns);
}

/* With duplicate_set, a shard's n-th unique write follows from its seed and n, so that any shard
 * can make it again. */
static void renew_from_set(struct disk *disk, const struct slot *slot)
{
    const struct lp_disk_keys *keys = disk->keys;
    const struct lp_file_call *call = &slot->blocking.call;
    struct lp_random *random = &disk->data_random;
    uint64_t seed = disk->pacing.member->data_seed;
    uint64_t number = disk->unique_writes;
    if (lp_random_fraction(random) < keys->data.duplicates) {
        double blocks = (double)slot->target->offsets.extent_bytes * keys->files / call->size;
        number = lp_random_below(random, LP_MAX((uint64_t)(blocks * keys->duplicate_set), 1));
        seed = keys->shared_duplicates ? lp_group_draw_seed(disk->pacing.group, random) : seed;
    } else {
        disk->unique_writes++;
    }
    lp_data_fill(&keys->data, call->buffer, whole_pages(call->size),
                 &(struct lp_random){lp_random_derive(seed, number)});
}

static void log_request(const struct disk *disk, const struct slot *slot, uint64_t now_ns)
{
    const struct lp_file_call *call = &slot->blocking.call;
    const struct lp_window *window = &slot->flow->window;
    if (slot->op != LP_DISK_SYNC && now_ns >= window->start_ns && now_ns < window->stop_ns)
        lp_log_add(disk->log, disk->keys,
                   &(struct lp_log_sample){now_ns - window->start_ns, call->size,
                                           now_ns - slot->request->due_ns, call->offset, 1,
                                           call->priority, (uint8_t)slot->op});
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
    if (disk->ends_singly && slot->route != ROUTE_LOOP) {
        slot->route = ROUTE_LOOP;
        call->result = result;
        lp_blocking_end_in_turn(disk->blocking, &slot->blocking);
        return;
    }
    note_reaped(disk, slot);
    if (slot->target->log && !end_verified(disk, slot, true)) {
        lp_flow_fail(flow, slot->request, LP_FAILURE_VERIFY, now_ns);
        return;
    }
    if (disk->log)
        log_request(disk, slot, now_ns);
    if (!disk->pacing.is_plain)
        lp_pacing_note_ended(&disk->pacing, flow, slot->request, slot->op, now_ns,
                             slot->route == ROUTE_THREAD ? lp_now_ns() : now_ns);
    disk->moved_bytes += slot->op == LP_DISK_TRIM ? 0 : call->size;
    lp_flow_succeed(flow, slot->request, call->size, now_ns);
    /* Now rather than at the next send, whose latency it would join. */
    if (slot->op != LP_DISK_WRITE || disk->is_null)
        return;
    if (disk->keys->duplicate_set > 0)
        renew_from_set(disk, slot);
    else
        lp_data_renew(&disk->keys->data, call->buffer, call->size, &disk->data_random);
}

static struct lp_open_file *open_files_of(const struct lp_flow *flow)
{
    struct lp_open_files *files = flow->shared;
    return &files->items[(size_t)flow->index * lp_disk_keys(flow->job)->files];
}

/* Whether the kernel's queue would pass the call to a worker, or make it while submitting. */
static bool blocks(const struct lp_flow *flow, enum lp_disk_op op)
{
    const struct lp_open_files *files = flow->shared;
    if (op == LP_DISK_READ)
        return files->in_memory;
    return op != LP_DISK_WRITE || files->is_cached || open_files_of(flow)->is_growing;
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
        return files->is_cached || flow->op_count > 1 || blocks(flow, LP_DISK_WRITE) ||
               keys->trim != LP_TRIM_NONE || job->type == LP_JOB_SYNC ||
               (lp_job_is(job, LP_TYPES_WRITE) && !keys->fill);
    /* A file takes one buffered write at a time anyway. Only the wait to be durable overlaps. */
    return files->is_cached && !keys->sync_every && keys->files == 1 &&
           keys->trim == LP_TRIM_NONE && lp_job_is(job, LP_TYPES_WRITE & ~LP_TYPES_MIXED) &&
           !keys->dsync && !keys->sync;
}

static enum route choose_route(const struct lp_flow *flow, enum lp_disk_op op)
{
    const struct lp_open_files *files = flow->shared;
    const struct lp_disk_keys *keys = lp_disk_keys(flow->job);
    enum route queue =
        keys->batch_submit || !files->has_shards_to_itself ? ROUTE_QUEUE : ROUTE_QUEUE_ALONE;
    if (keys->calls == LP_CALLS_QUEUED && op != LP_DISK_TRIM)
        return queue;
    bool holds_the_job = op == LP_DISK_SYNC && keys->sync_style == LP_SYNC_BLOCKING;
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
        lp_data_fill(&disk->keys->data, data + i * write_bytes(job), write_bytes(job),
                     &disk->data_random);
    if (lp_disk_keys(job)->vectorized)
        disk->segments = lp_alloc_array((size_t)flow->slot_count * lp_disk_keys(job)->iov_count,
                                        sizeof(struct iovec));
    for (uint32_t i = 0; i < flow->slot_count; i++)
        disk->slots[i] = (struct slot){
            .blocking = {.call = {.priority = disk->keys->priorities.usual, .done = finish},
                         .after_queued = disk->routes[0] != ROUTE_LOOP},
            .flow = flow,
            .request = &flow->requests[i],
            .read_buffer = buffers ? buffers + i % reads * read_bytes(job) : NULL,
            .write_buffer = buffers ? data + i * write_bytes(job) : NULL,
        };
}

static void open_targets(struct lp_flow *flow, struct disk *disk)
{
    const struct lp_disk_keys *keys = disk->keys;
    disk->targets = lp_alloc_array(keys->files, sizeof *disk->targets);
    for (uint32_t i = 0; i < keys->files; i++) {
        struct lp_open_file *file = &open_files_of(flow)[i];
        struct target *target = &disk->targets[i];
        target->file = (struct lp_file){.fd = file->fd, .direct = keys->direct};
        target->start = file->extent.start;
        target->log = keys->data.is_stamped ? &file->log : NULL;
        flow->io->ops->add_file(flow->io, &target->file);
        if (flow->job->type != LP_JOB_SYNC)
            lp_offsets_init(&target->offsets, flow->job, file->extent.bytes, &flow->random);
    }
}

static enum lp_disk_op op_of(const struct lp_job *job, uint32_t index)
{
    if (job->ops[index].is_follow_up || job->type == LP_JOB_SYNC)
        return LP_DISK_SYNC;
    if (index == 0 && lp_disk_keys(job)->trim != LP_TRIM_NONE)
        return LP_DISK_TRIM;
    return job->ops[index].writes ? LP_DISK_WRITE : LP_DISK_READ;
}

static uint64_t hold(struct lp_flow *flow, uint64_t now_ns)
{
    struct disk *disk = flow->state;
    if (disk->reaping.ended_count > 0) {
        if (flow->out.count > 0 &&
            disk->slots[lp_request_list_first(&flow->out)->slot].op == LP_DISK_WRITE)
            return LP_NEVER;
        disk->pacing.last_was_sync = lp_reaping_wake(&disk->reaping);
    }
    return lp_pacing_hold(&disk->pacing, flow, now_ns);
}

static void disk_open(struct lp_flow *flow, void *buffers)
{
    const struct lp_job *job = flow->job;
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    struct lp_open_files *files = flow->shared;
    struct lp_open_shard *shard = &files->shards[flow->index];
    struct disk *disk = lp_alloc(sizeof *disk + flow->slot_count * sizeof(struct slot));
    flow->state = disk;
    disk->keys = keys;
    disk->blocking = lp_blocking_of(flow->io);
    lp_pacing_init(&disk->pacing, flow, &files->storage->group, &shard->member);
    flow->delays_warmup = keys->delay_warmup;
    flow->hold = disk->pacing.is_plain ? NULL : hold;
    disk->ends_singly =
        lp_pacing_ends_singly(&disk->pacing) && files->has_shards_to_itself && flow->slot_count > 1;
    for (uint32_t op = 0; keys->cap_read_share > 0 && op < 2; op++)
        disk->mix.per_second[op] = lp_job_op_rate(job, op) / job->shard_count;
    disk->mix.is_steered = flow->mixed && (keys->cap_read_share > 0 || keys->random_mix);
    if (flow->mixed && keys->mix_clone) {
        lp_fio_mix_init(&disk->mix.drawn, keys->mix_seed, keys->mix_clone + flow->index,
                        keys->read_share);
        choose_next_op(flow, lp_fio_mix_next(&disk->mix.drawn));
    }
    if (keys->calls == LP_CALLS_SERIAL && keys->sync_style == LP_SYNC_REPEATED &&
        files->is_cached && !keys->sync && !keys->dsync)
        lp_reaping_init(&disk->reaping, flow->slot_count);
    disk->drops_cache = keys->invalidate && files->is_cached;
    disk->log = lp_logs_are_wanted(keys) ? &shard->log : NULL;
    disk->epoch_ns = lp_clock_ns(CLOCK_REALTIME) - lp_now_ns();
    disk->is_null = files->is_null;
    disk->allowed_bytes = flow->limit.bytes;
    disk->data_random.state = shard->member.data_seed;

    for (uint32_t op = 0; op < flow->op_count; op++) {
        disk->ops[op] = op_of(job, op);
        disk->routes[op] = choose_route(flow, disk->ops[op]);
    }
    open_targets(flow, disk);
    if (job->type == LP_JOB_APPEND && (!files->is_null || keys->data_bytes))
        flow->supply.bytes = open_files_of(flow)->extent.bytes;
    disk->limits_warmup = keys->limit_warmup && job->type != LP_JOB_APPEND;
    if (disk->limits_warmup) {
        flow->supply = flow->limit;
        lp_flow_keep_warmup(flow);
    }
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

/* Offsets that are drawn freely have none. */
static bool has_passes(const struct lp_offsets_state *offsets)
{
    return offsets->sequential || offsets->pattern == LP_OFFSETS_SHUFFLED;
}

/* Whether the request that was just placed is the first of a new pass. As in fio, a job with a
 * limit has passes of its extent's size, and any other those of its offsets. */
static bool starts_pass(struct target *target, const struct lp_job *job, uint64_t request_bytes)
{
    uint64_t pass_bytes = target->offsets.extent_bytes *
                          (has_passes(&target->offsets) ? 1 : lp_disk_keys(job)->files);
    bool starts = job->limit_bytes ? target->pass_bytes >= pass_bytes
                                   : target->offsets.passes != target->pass;
    target->pass = target->offsets.passes;
    target->pass_bytes = (starts ? 0 : target->pass_bytes) + request_bytes;
    return starts;
}

/* Gives the route that the call must then take. */
static enum route drop_cache_between_passes(struct slot *slot, enum route route)
{
    const struct lp_flow *flow = slot->flow;
    slot->blocking.drops_cache = false;
    if (slot->op > LP_DISK_WRITE || !starts_pass(slot->target, flow->job, slot->blocking.call.size))
        return route;
    /* At once where that holds up no other job, or the next requests would overtake it. */
    if (route != ROUTE_LOOP && ((const struct lp_open_files *)flow->shared)->has_shards_to_itself) {
        posix_fadvise(slot->target->file.fd, 0, 0, POSIX_FADV_DONTNEED);
        return route;
    }
    slot->blocking.drops_cache = true;
    return route == ROUTE_LOOP ? route : ROUTE_THREAD;
}

static bool has_had_its_pass(const struct target *target)
{
    const struct lp_offsets_state *offsets = &target->offsets;
    return has_passes(offsets) && target->turn_bytes + offsets->block_bytes > offsets->extent_bytes;
}

/* A file that has had its pass waits until all have. */
static void choose_target(struct disk *disk, struct lp_flow *flow, uint64_t request_bytes)
{
    const struct lp_disk_keys *keys = disk->keys;
    assert(keys->files > 1);
    uint32_t index = keys->file_order == LP_FILES_ROUNDROBIN ? disk->target_index + 1
                     : keys->file_order == LP_FILES_RANDOM
                         ? (uint32_t)lp_random_below(&flow->random, keys->files)
                         : disk->target_index;
    if (disk->unfinished_targets == 0) {
        for (uint32_t i = 0; i < keys->files; i++)
            disk->targets[i].turn_bytes = 0;
        disk->unfinished_targets = keys->files;
        index = keys->file_order == LP_FILES_RANDOM ? index : 0;
    }
    struct target *target = &disk->targets[index % keys->files];
    while (target->turn_bytes > 0 && has_had_its_pass(target))
        target = &disk->targets[++index % keys->files];
    disk->target_index = index % keys->files;
    target->turn_bytes += request_bytes;
    disk->unfinished_targets -= request_bytes > 0 && has_had_its_pass(target);
}

static ssize_t trim(struct lp_blocking_call *blocking)
{
    const struct lp_file_call *call = &blocking->call;
    const struct lp_open_files *files = LP_CONTAINER(blocking, struct slot, blocking)->flow->shared;
    return lp_file_discard(call->file->fd, files->is_device, call->offset, call->size) < 0
               ? -1
               : (ssize_t)call->size;
}

static ssize_t sync_all(struct lp_blocking_call *blocking)
{
    const struct disk *disk = LP_CONTAINER(blocking, struct slot, blocking)->flow->state;
    int rc = 0;
    for (uint32_t i = 0; rc == 0 && i < disk->keys->files; i++)
        rc = fsync(disk->targets[i].file.fd);
    return rc;
}

/* Gives the route that the call must take. */
static enum route prepare_sync(struct disk *disk, struct slot *slot, enum route route)
{
    const struct lp_disk_keys *keys = disk->keys;
    bool is_full = disk->pacing.wants_full_sync;
    disk->pacing.wants_full_sync = false;
    slot->blocking.call.op =
        is_full || keys->sync_type == LP_SYNC_FSYNC ? LP_FILE_FSYNC : LP_FILE_FDATASYNC;
    slot->blocking.goes_first = keys->sync_style == LP_SYNC_BLOCKING;
    if (!is_full || keys->files == 1)
        return route;
    slot->blocking.make = sync_all;
    return route == ROUTE_LOOP ? route : ROUTE_THREAD;
}

/* Gives back what the request was charged beyond the size to which it has been cut. */
static void note_cut(struct disk *disk, const struct slot *slot)
{
    struct lp_request *request = slot->request;
    uint64_t cut_bytes = request->amount - slot->blocking.call.size;
    request->amount = slot->blocking.call.size;
    slot->flow->supply.bytes += LP_MIN(cut_bytes, UINT64_MAX - slot->flow->supply.bytes);
    slot->flow->limit.bytes = disk->allowed_bytes;
    if (slot->flow->paced && disk->keys->rate_cap) { /* For fio that is a cap on bytes. */
        double mean_bytes = lp_distribution_mean(&slot->flow->job->ops[request->op].amounts);
        lp_pacer_give_back(&slot->flow->pacer, (double)cut_bytes / mean_bytes);
    }
    if (disk->keys->files == 1)
        return;
    bool seemed_finished = has_had_its_pass(slot->target);
    slot->target->turn_bytes -= cut_bytes;
    disk->unfinished_targets += seemed_finished && !has_had_its_pass(slot->target);
}

static void prepare_transfer(struct disk *disk, struct slot *slot, bool follows_trim)
{
    const struct lp_disk_keys *keys = disk->keys;
    struct lp_flow *flow = slot->flow;
    const struct lp_request *request = slot->request;
    struct lp_file_call *call = &slot->blocking.call;
    bool reads = slot->op == LP_DISK_READ;
    call->op = reads ? LP_FILE_READ : LP_FILE_WRITE;
    call->buffer = reads ? slot->read_buffer : slot->write_buffer;
    call->offset = follows_trim
                       ? disk->trimmed_offset
                       : slot->target->start + lp_offsets_next(&slot->target->offsets, request->op,
                                                               &call->size, &flow->random);
    if (request->measured)
        disk->allowed_bytes -= LP_MIN(call->size, disk->allowed_bytes);
    if (call->size < request->amount)
        note_cut(disk, slot);
    if (slot->op == LP_DISK_TRIM) {
        slot->blocking.make = trim;
        disk->trimmed_offset = call->offset;
    }
    if (keys->priorities.rule_count)
        call->priority = lp_priorities_draw(&keys->priorities, !reads, call->size, &flow->random);
    if (disk->segments)
        split(call, disk->segments + (size_t)request->slot * keys->iov_count, keys->iov_count);
    if (disk->mix.is_steered)
        steer_mix(&disk->mix, flow, request);
}

static void disk_send(struct lp_flow *flow, struct lp_request *request)
{
    struct disk *disk = flow->state;
    const struct lp_disk_keys *keys = disk->keys;
    struct slot *slot = &disk->slots[request->slot];
    enum route route = disk->routes[request->op];
    slot->op = disk->ops[request->op];
    bool follows_trim = slot->op == LP_DISK_WRITE && keys->trim == LP_TRIM_BEFORE;
    /* One of fio's syncs takes a turn among the files, as if it moved data. */
    bool takes_turn =
        slot->op == LP_DISK_SYNC ? keys->sync_style != LP_SYNC_COUNTED : !follows_trim;
    if (keys->files > 1 && takes_turn)
        choose_target(disk, flow, request->amount);
    slot->target = &disk->targets[disk->target_index];
    slot->blocking.call.file = &slot->target->file;
    slot->blocking.call.size = (uint32_t)request->amount;
    slot->fio_number = disk->reaping.stack ? lp_reaping_take(&disk->reaping) : 0;
    slot->blocking.make = NULL;
    slot->blocking.goes_first = false;
    if (slot->op == LP_DISK_SYNC)
        route = prepare_sync(disk, slot, route);
    else
        prepare_transfer(disk, slot, follows_trim);
    if (disk->drops_cache)
        route = drop_cache_between_passes(slot, route);
    if (!disk->pacing.is_plain)
        lp_pacing_note_sent(&disk->pacing, slot->op, request->amount);
    if (disk->limits_warmup && request->measured) {
        disk->limits_warmup = false;
        flow->supply = (struct lp_allowance){UINT64_MAX, UINT64_MAX};
    }
    if (slot->target->log)
        start_verified(disk, slot, route);
    else
        start_call(disk, slot, route);
}

static void disk_collect(const struct lp_flow *flow, struct lp_row *row)
{
    struct lp_open_files *files = flow->shared;
    const struct disk *disk = flow->state;
    files->missed_end_sync |= disk->pacing.owes_end_sync;
    files->shards[flow->index].log.active_ns = lp_flow_active_ns(flow);
    lp_device_note(row, &files->identity);
    struct lp_steady_watch *watch = disk->pacing.member->watch;
    if (watch)
        row->steady = lp_group_describe(watch);
    row->sources[row->source_count - 1].detail.wraps = disk->targets->offsets.wraps;
}

static void disk_close(struct lp_flow *flow)
{
    struct disk *disk = flow->state;
    ((struct lp_open_files *)flow->shared)->moved_bytes += disk->moved_bytes;
    free(disk->segments);
    lp_reaping_done(&disk->reaping);
    for (uint32_t i = 0; i < disk->keys->files; i++)
        lp_offsets_done(&disk->targets[i].offsets);
    free(disk->targets);
    free(disk);
}

const struct lp_workload lp_workload_disk = {
    .admit = lp_layout_admit,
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
