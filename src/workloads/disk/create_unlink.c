/* The create and unlink workloads. Their files need names, so each step works in a new folder, with
 * one inside it for each shard, and removes it afterwards. A journal lists the folder, so that
 * `longpole cleanup` finds it after kill -9. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/temp_folder.h"
#include "engine/flow.h"
#include "engine/io/blocking.h"
#include "workloads/disk/device.h"
#include "workloads/disk/file.h"
#include "workloads/disk/keys.h"
#include "workloads/disk/layout.h"
#include "workloads/disk/random_data.h"
#include "workloads/disk/volume.h"

#define DEFAULT_DATA_BYTES (UINT64_C(1) << 30)
#define BLOCK_BYTES UINT64_C(4096)
#define CHUNK_BYTES (UINT64_C(1) << 20)

enum {
    NAME_SIZE = 8
}; /* Seven hexadecimal digits number 268 million files. */

struct names_resources {
    char **lines;
    size_t count;
};

struct folder {
    char *path;
    struct lp_journal *journal; /* NULL if none could be kept. */
    bool has_shards_to_itself;
    uint32_t count;
    int fds[]; /* For each shard. */
};

struct slot {
    struct lp_blocking_call blocking;
    struct lp_flow *flow;
    struct lp_request *request;
    char name[NAME_SIZE];
};

struct names {
    struct lp_file folder;
    struct lp_blocking *blocking;
    uint64_t next;
    struct slot slots[];
};

static uint64_t file_count(const struct lp_job *job)
{
    return lp_job_total(job, "files_count", lp_disk_keys(job)->files_count);
}

static uint64_t file_bytes(const struct lp_job *job)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    if (job->type == LP_JOB_CREATE)
        return 0;
    uint64_t total =
        keys->data_bytes ? lp_job_total(job, "data_size", keys->data_bytes) : DEFAULT_DATA_BYTES;
    return (LP_MAX(total / file_count(job), 1) + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void format_name(char name[NAME_SIZE], uint64_t number)
{
    name[NAME_SIZE - 1] = '\0';
    for (size_t i = NAME_SIZE - 1; i > 0; i--, number >>= 4)
        name[i - 1] = "0123456789abcdef"[number & 15];
}

static void note_line(struct names_resources *resources, const char *path, const struct lp_job *job)
{
    LP_AUTO(lp_freep)
    char *line =
        lp_format("create, and then remove, a folder in %s with %s files of %s, for job \"%s\"",
                  path, lp_units_exact_integer(file_count(job), LP_UNIT_COUNT).text,
                  lp_units_round((double)file_bytes(job), LP_UNIT_BYTES).text, job->name);
    for (size_t i = 0; i < resources->count; i++)
        if (strcmp(resources->lines[i], line) == 0)
            return;
    *LP_APPEND(resources->lines, resources->count) = LP_TAKE(line);
}

static int names_preflight(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                           struct lp_error *err)
{
    const char *path = lp_plan_storage(plan, job);
    struct lp_volume volume;
    int rc = lp_volume_examine(path, &volume, err);
    if (rc == 0 && volume.kind != LP_VOLUME_DIRECTORY)
        rc =
            lp_error_invalid(err, "job \"%s\" needs a directory, which %s is not", job->name, path);
    if (rc == 0 && access(path, W_OK | X_OK) < 0)
        rc = lp_error_errno(err, errno, "create files in %s", path);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: storage", lp_plan_storage_location(plan, job)->location);
    rc = lp_volume_check_space(path, file_count(job) * file_bytes(job), file_count(job), err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: files_count",
                             lp_job_location(job, "files_count")->location);
    note_line(resources, path, job);
    return 0;
}

static void names_describe(const void *resources, FILE *out)
{
    const struct names_resources *names = resources;
    for (size_t i = 0; i < names->count; i++)
        fprintf(out, "%s\n", names->lines[i]);
}

static void names_release(void *resources)
{
    struct names_resources *names = resources;
    lp_free_texts(names->lines, names->count);
}

static int write_file(int folder_fd, uint64_t number, const struct lp_job *job, char *data,
                      struct lp_random *random)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    char name[NAME_SIZE];
    format_name(name, number);
    LP_AUTO(lp_closep)
    int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    if (keys->extent_hint_bytes)
        lp_file_hint_extents(fd, keys->extent_hint_bytes);
    for (uint64_t size_bytes = file_bytes(job); size_bytes > 0;) {
        size_t size = LP_MIN(size_bytes, CHUNK_BYTES);
        lp_random_data_renew(data, size, random);
        ssize_t written = lp_interrupt_signal() ? 0 : write(fd, data, size);
        if (written <= 0)
            return written < 0 ? -errno : -EINTR;
        size_bytes -= (uint64_t)written;
    }
    return 0;
}

/* Flushed and out of the page cache, so that removing one means freeing its blocks. */
static int fill_folder(int folder_fd, uint64_t count, const struct lp_job *job)
{
    struct lp_random random = {lp_clock_ns(CLOCK_REALTIME)};
    LP_AUTO(lp_freep) char *data = lp_alloc(CHUNK_BYTES);
    lp_random_data_fill(data, CHUNK_BYTES, &random);
    int rc = 0;
    for (uint64_t number = 0; rc == 0 && number < count; number++)
        rc = write_file(folder_fd, number, job, data, &random);
    if (rc == 0 && syncfs(folder_fd) < 0)
        rc = -errno;
    for (uint64_t number = 0; rc == 0 && number < count; number++) {
        char name[NAME_SIZE];
        format_name(name, number);
        LP_AUTO(lp_closep) int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
        rc = fd < 0 ? -errno : -posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    }
    return rc;
}

static void names_end(void *shared)
{
    struct folder *folder = shared;
    for (uint32_t i = 0; i < folder->count; i++)
        close(folder->fds[i]);
    struct lp_error ignored; /* What cannot be removed stays in the journal. */
    if ((!folder->path || lp_temp_folder_remove(folder->path, &ignored) == 0) && folder->journal)
        lp_journal_delete(folder->journal);
    lp_journal_free(folder->journal);
    free(folder->path);
    free(folder);
}

static int add_shard(struct folder *folder, const struct lp_job *job)
{
    LP_AUTO(lp_freep) char *path = lp_format("%s/%u", folder->path, job->shard_ids[folder->count]);
    int fd = mkdir(path, 0700) < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    uint64_t count = lp_job_shard_part(job, file_count(job), folder->count);
    folder->fds[folder->count++] = fd;
    return job->type == LP_JOB_UNLINK ? fill_folder(fd, count, job) : 0;
}

/* A home that cannot be written is no reason to refuse the measurement. */
static int make_folder(struct folder *folder, const char *storage, struct lp_warnings *warnings,
                       struct lp_error *err)
{
    if (lp_journal_create(NULL, LP_JOURNAL_DISK, &folder->journal, err) == 0) {
        if (lp_temp_folder_make(folder->journal, storage, &folder->path, err) == 0)
            return 0;
        lp_journal_delete(folder->journal);
        lp_journal_free(LP_TAKE(folder->journal));
    }
    const struct lp_error why = *err;
    int rc = lp_temp_folder_make(NULL, storage, &folder->path, err);
    if (rc == 0)
        lp_warnings_add(
            warnings, "no_journal",
            "if this run is killed, longpole cleanup will not find its folder in %s: %s", storage,
            why.text);
    return rc;
}

static int names_begin(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                       void **shared, struct lp_warnings *warnings, struct lp_error *err)
{
    (void)resources;
    const char *storage = lp_plan_storage(plan, job);
    struct folder *folder = lp_alloc(sizeof *folder + job->shard_count * sizeof(int));
    folder->has_shards_to_itself = lp_layout_has_shards_to_itself(plan, job);
    int rc = make_folder(folder, storage, warnings, err);
    if (rc < 0) {
        names_end(folder);
        return rc;
    }
    while (rc == 0 && folder->count < job->shard_count)
        rc = add_shard(folder, job);
    if (rc < 0) {
        names_end(folder);
        return lp_error_errno(err, -rc, "create its files in %s", storage);
    }
    *shared = folder;
    return 0;
}

static void finish(struct lp_file_call *call, int32_t result, uint64_t now_ns)
{
    const struct slot *slot = LP_CONTAINER(call, struct slot, blocking.call);
    if (result < 0) {
        slot->flow->fault = -result;
        lp_flow_fail(slot->flow, slot->request, -result, now_ns);
        return;
    }
    if (call->op == LP_FILE_CREATE)
        close(result);
    lp_flow_succeed(slot->flow, slot->request, 0, now_ns);
}

static void names_open(struct lp_flow *flow, void *buffers)
{
    (void)buffers;
    const struct lp_job *job = flow->job;
    struct names *names = lp_alloc(sizeof *names + flow->slot_count * sizeof(struct slot));
    names->folder =
        (struct lp_file){((const struct folder *)flow->shared)->fds[flow->index], .handle = -1};
    for (uint32_t i = 0; i < flow->slot_count; i++)
        names->slots[i] = (struct slot){
            .blocking.call = {.op = job->type == LP_JOB_CREATE ? LP_FILE_CREATE : LP_FILE_UNLINK,
                              .file = &names->folder,
                              .buffer = names->slots[i].name,
                              .done = finish},
            .flow = flow,
            .request = &flow->requests[i],
        };
    names->blocking = lp_blocking_of(flow->io);
    flow->state = names;
    flow->supply.requests = lp_job_shard_part(job, file_count(job), flow->index);
}

static void names_send(struct lp_flow *flow, struct lp_request *request)
{
    struct names *names = flow->state;
    struct slot *slot = &names->slots[request->slot];
    format_name(slot->name, names->next++);
    slot->blocking.asked_ns = request->sent_ns;
    if (flow->slot_count == 1 && ((const struct folder *)flow->shared)->has_shards_to_itself)
        lp_blocking_call_in_loop(names->blocking, &slot->blocking);
    else
        lp_blocking_call_on_thread(names->blocking, &slot->blocking);
}

static void names_collect(const struct lp_flow *flow, struct lp_row *row)
{
    struct lp_row_storage identity = lp_device_identify(((struct names *)flow->state)->folder.fd);
    lp_device_note(row, &identity);
    lp_device_identity_done(&identity);
}

static void names_close(struct lp_flow *flow)
{
    free(flow->state);
}

const struct lp_workload lp_workload_names = {
    .admit = lp_layout_refuse_links,
    .resources_size = sizeof(struct names_resources),
    .preflight = names_preflight,
    .describe = names_describe,
    .release = names_release,
    .begin = names_begin,
    .end = names_end,
    .open = names_open,
    .send = names_send,
    .collect = names_collect,
    .close = names_close,
};
