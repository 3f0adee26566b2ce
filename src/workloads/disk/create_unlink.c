/* Small files: creating, reading, listing, renaming and removing. Their files need names, so each
 * step works in a new folder, with one inside it for each shard, and removes it afterwards. A
 * journal lists the folder, so that `longpole cleanup` finds it after kill -9. */
#include <dirent.h>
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
    DIGITS = 7,                       /* In hexadecimal, they number 268 million files. */
    NAME_SIZE = 2 * (DIGITS + 1) + 1, /* A folder's, a file's, and a letter more for a rename. */
    LISTING_BYTES = 32768,
};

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
    char *data; /* For a file's content, or a listing. */
};

struct names {
    struct lp_file folder;
    struct lp_blocking *blocking;
    uint64_t next;
    struct lp_random random;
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
        return keys->file_bytes;
    uint64_t total =
        keys->data_bytes ? lp_job_total(job, "data_size", keys->data_bytes) : DEFAULT_DATA_BYTES;
    return (LP_MAX(total / file_count(job), 1) + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static char *put_number(char *text, uint64_t number)
{
    text[DIGITS] = '\0';
    for (size_t i = DIGITS; i > 0; i--, number >>= 4)
        text[i - 1] = "0123456789abcdef"[number & 15];
    return text + DIGITS;
}

static void format_name(char name[NAME_SIZE], const struct lp_job *job, uint64_t number)
{
    uint64_t per_folder = lp_disk_keys(job)->files_per_folder;
    if (per_folder) {
        name = put_number(name, number / per_folder);
        *name++ = '/';
    }
    put_number(name, number);
}

/* Below the shard's own, for so many files. */
static uint64_t subfolder_count(const struct lp_job *job, uint64_t files)
{
    uint64_t per_folder = lp_disk_keys(job)->files_per_folder;
    return per_folder ? (files + per_folder - 1) / per_folder : 0;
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
    rc = lp_volume_check_space(
        path, file_count(job) * ((file_bytes(job) + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES),
        file_count(job) + subfolder_count(job, file_count(job)), err);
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
    format_name(name, job, number);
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
        rc = lp_interrupt_signal() ? -EINTR : write_file(folder_fd, number, job, data, &random);
    if (rc == 0 && syncfs(folder_fd) < 0)
        rc = -errno;
    for (uint64_t number = 0; rc == 0 && number < count; number++) {
        char name[NAME_SIZE];
        format_name(name, job, number);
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
    for (uint64_t number = 0; number < subfolder_count(job, count); number++) {
        char name[NAME_SIZE];
        put_number(name, number);
        if (lp_interrupt_signal())
            return -EINTR;
        if (mkdirat(fd, name, 0700) < 0)
            return -errno;
    }
    bool needs_files = job->type == LP_JOB_UNLINK || lp_disk_keys(job)->file_op != LP_SMALL_CREATE;
    return needs_files ? fill_folder(fd, count, job) : 0;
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

/* Each of these is one request, and gives the bytes of the file that it moved. */

static struct slot *slot_of(struct lp_blocking_call *call)
{
    return LP_CONTAINER(call, struct slot, blocking);
}

/* Keeps the errno of a failure before it. */
static ssize_t close_after(int fd, ssize_t result)
{
    int error = errno;
    if (close(fd) < 0 && result >= 0)
        return -1;
    errno = error;
    return result;
}

static ssize_t create_with_data(struct lp_blocking_call *call)
{
    int fd = openat(call->call.file->fd, slot_of(call)->name, LP_FILE_CREATE_FLAGS, 0600);
    return fd < 0 ? -1 : close_after(fd, write(fd, slot_of(call)->data, call->call.size));
}

static ssize_t read_file(struct lp_blocking_call *call)
{
    int fd = openat(call->call.file->fd, slot_of(call)->name, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -1 : close_after(fd, read(fd, slot_of(call)->data, call->call.size));
}

static ssize_t stat_file(struct lp_blocking_call *call)
{
    return fstatat(call->call.file->fd, slot_of(call)->name, &(struct stat){0}, 0);
}

static ssize_t list_folder(struct lp_blocking_call *call)
{
    int fd = openat(call->call.file->fd, slot_of(call)->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t size = 1;
    while (size > 0)
        size = getdents64(fd, slot_of(call)->data, LISTING_BYTES);
    return close_after(fd, size);
}

static ssize_t rename_file(struct lp_blocking_call *call)
{
    char other[NAME_SIZE];
    memcpy(stpcpy(other, slot_of(call)->name), "r", sizeof "r");
    return renameat(call->call.file->fd, slot_of(call)->name, call->call.file->fd, other);
}

static void finish(struct lp_file_call *call, int32_t result, uint64_t now_ns)
{
    struct slot *slot = LP_CONTAINER(call, struct slot, blocking.call);
    if (result < 0 || (slot->blocking.make && result != (int32_t)call->size)) {
        slot->flow->fault = result < 0 ? -result : LP_FAILURE_SHORT;
        lp_flow_fail(slot->flow, slot->request, slot->flow->fault, now_ns);
        return;
    }
    if (call->op == LP_FILE_CREATE && !slot->blocking.make)
        close(result);
    lp_flow_succeed(slot->flow, slot->request, call->size, now_ns);
    if (slot->blocking.make == create_with_data)
        lp_random_data_renew(slot->data, call->size, &((struct names *)slot->flow->state)->random);
}

static void give_work(struct slot *slot, const struct lp_disk_keys *keys, struct lp_random *random)
{
    static ssize_t (*const makers[])(struct lp_blocking_call *) = {
        [LP_SMALL_CREATE] = create_with_data, [LP_SMALL_READ] = read_file,
        [LP_SMALL_STAT] = stat_file,          [LP_SMALL_LIST] = list_folder,
        [LP_SMALL_RENAME] = rename_file,
    };
    if (keys->file_op == LP_SMALL_CREATE && keys->file_bytes == 0)
        return;
    slot->blocking.make = makers[keys->file_op];
    slot->blocking.call.size = keys->file_op <= LP_SMALL_READ ? (uint32_t)keys->file_bytes : 0;
    slot->data =
        lp_alloc(keys->file_op == LP_SMALL_LIST ? LISTING_BYTES : slot->blocking.call.size + 1);
    lp_random_data_fill(slot->data, slot->blocking.call.size, random);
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
    names->random.state = lp_random_derive(flow->random.state, lp_clock_ns(CLOCK_REALTIME));
    for (uint32_t i = 0; i < flow->slot_count; i++)
        give_work(&names->slots[i], lp_disk_keys(job), &names->random);
    names->blocking = lp_blocking_of(flow->io);
    flow->state = names;
    flow->supply.requests = lp_job_shard_part(job, file_count(job), flow->index);
    if (lp_disk_keys(job)->file_op == LP_SMALL_LIST)
        flow->supply.requests = LP_MAX(subfolder_count(job, flow->supply.requests), 1);
}

static void names_send(struct lp_flow *flow, struct lp_request *request)
{
    struct names *names = flow->state;
    struct slot *slot = &names->slots[request->slot];
    const struct lp_disk_keys *keys = lp_disk_keys(flow->job);
    if (keys->file_op != LP_SMALL_LIST)
        format_name(slot->name, flow->job, names->next++);
    else if (keys->files_per_folder &&
             lp_job_shard_part(flow->job, file_count(flow->job), flow->index) > 0)
        put_number(slot->name, names->next++);
    else
        memcpy(slot->name, ".", sizeof ".");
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
    struct names *names = flow->state;
    for (uint32_t i = 0; i < flow->slot_count; i++)
        free(names->slots[i].data);
    free(names);
}

const struct lp_workload lp_workload_names = {
    .admit = lp_layout_admit,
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
