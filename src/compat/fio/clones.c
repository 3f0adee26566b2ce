#include "compat/fio/clones.h"

#include <stdlib.h>
#include <string.h>

#include "compat/put.h"

/* The clones that become one job. */
struct team {
    const struct lp_fio_clones *clones;
    const struct lp_fio_section *section;
    uint32_t file_index;
    const struct lp_fio_file *files; /* One a clone. */
    uint32_t first, count;
};

static bool share_a_file(const struct team *team)
{
    return team->count == 1 || strcmp(team->files[0].path, team->files[1].path) == 0;
}

static uint64_t increment_bytes(const struct team *team)
{
    return team->count == 1 ? 0 : team->files[1].offset_bytes - team->files[0].offset_bytes;
}

/* A job has one storage and one size, and either one file or a scratch file for each shard. */
static bool fits_one_job(const struct team *team)
{
    const struct lp_fio_file *first = team->files;
    bool shared = share_a_file(team);
    for (uint32_t i = 0; i < team->count; i++) {
        const struct lp_fio_file *file = &team->files[i];
        if (strcmp(file->storage, first->storage) != 0 || file->data_bytes != first->data_bytes ||
            file->offset_bytes != first->offset_bytes + (shared ? i * increment_bytes(team) : 0) ||
            (shared ? strcmp(file->path, first->path) != 0 : file->exists))
            return false;
    }
    return true;
}

static void put_shards(const struct team *team, struct lp_node *job)
{
    const char *location = lp_fio_line(team->section, LP_FIO_NUMJOBS)->location;
    struct lp_node *list = lp_node_put(job, "shards", lp_node_new(LP_NODE_LIST, location));
    for (uint32_t i = 0; i < team->count; i++) {
        LP_AUTO(lp_freep) char *id = lp_format("%u", team->clones->first_shard + team->first + i);
        lp_node_append(list, lp_node_scalar(id, location));
    }
}

static void put_pace(const struct team *team, struct lp_node *job)
{
    const struct lp_fio_requests *requests = &team->clones->requests;
    const struct lp_fio_layout *layout = &team->clones->layout;
    bool in_turn = lp_fio_clones_take_turns(team->clones);
    lp_put_integer(job, "shard_info.parallelism",
                   in_turn ? requests->depth
                           : lp_fio_files_deal(layout, requests->depth, team->file_index),
                   LP_UNIT_COUNT, lp_fio_line(team->section, LP_FIO_IODEPTH));
    if (requests->rate_line)
        lp_put_double(job, "shard_info.rate",
                      requests->per_second / (in_turn ? 1 : layout->file_count), LP_UNIT_RATE,
                      requests->rate_line);
    const struct lp_fio_value *runtime = &team->section->values[LP_FIO_RUNTIME];
    if (runtime->number)
        lp_put_integer(job, "duration", runtime->number / (in_turn ? layout->file_count : 1),
                       LP_UNIT_DURATION, runtime->line);
}

static void put_file(const struct team *team, struct lp_node *job)
{
    const struct lp_fio_section *section = team->section;
    const struct lp_fio_file *file = team->files;
    const struct lp_node *named = lp_fio_line(section, LP_FIO_FILENAME);
    if (strcmp(file->storage, ".") != 0)
        lp_put_text(job, "storage", file->storage, file->line);
    if (file->name)
        lp_put_text(job, "file", file->name, named);
    lp_put_flag(job, "file_per_shard", !share_a_file(team), named);
    bool by_filesize = lp_fio_number(section, LP_FIO_FILESIZE) > 0;
    lp_put_integer(job, "shard_info.data_size", file->data_bytes, LP_UNIT_BYTES,
                   lp_fio_line(section, by_filesize ? LP_FIO_FILESIZE : LP_FIO_SIZE));
    if (file->offset_bytes)
        lp_put_integer(job, "offset", file->offset_bytes, LP_UNIT_BYTES,
                       lp_fio_line(section, LP_FIO_OFFSET));
    if (increment_bytes(team))
        lp_put_integer(job, "offset_increment", increment_bytes(team), LP_UNIT_BYTES,
                       lp_fio_line(section, LP_FIO_OFFSET_INCREMENT));
}

/* Too much to count stays too much, for the plan to refuse. */
static uint64_t times(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* What a clone transfers in all; 0 if only time ends it. */
static uint64_t limit_bytes(const struct team *team)
{
    const struct lp_fio_section *section = team->section;
    if (lp_fio_number(section, LP_FIO_TIME_BASED) && lp_fio_number(section, LP_FIO_RUNTIME))
        return 0;
    const struct lp_fio_value *asked = &section->values[LP_FIO_IO_SIZE];
    uint64_t bytes = team->files->pass_bytes;
    if (asked->number && asked->is_percent)
        bytes = LP_MAX(times(bytes, asked->number) / 100, 1);
    else if (asked->number)
        bytes =
            LP_MAX(lp_fio_files_deal(&team->clones->layout, asked->number, team->file_index), 1);
    return times(bytes, LP_MAX(lp_fio_number(section, LP_FIO_LOOPS), 1));
}

static void put_limits(const struct team *team, struct lp_node *job)
{
    const struct lp_fio_section *section = team->section;
    if (limit_bytes(team) == 0)
        return;
    bool by_io_size = lp_fio_number(section, LP_FIO_IO_SIZE) > 0;
    lp_put_integer(job, "shard_info.limit_bytes", limit_bytes(team), LP_UNIT_BYTES,
                   lp_fio_line(section, by_io_size ? LP_FIO_IO_SIZE : LP_FIO_SIZE));
    const struct lp_fio_value *requests = &section->values[LP_FIO_NUMBER_IOS];
    uint64_t count = times(requests->number, LP_MAX(lp_fio_number(section, LP_FIO_LOOPS), 1));
    if (count)
        lp_put_integer(job, "shard_info.limit",
                       lp_fio_files_deal(&team->clones->layout, count, team->file_index),
                       LP_UNIT_COUNT, requests->line);
}

/* fio does not fill a new file that it only writes, and a first write to a block costs a sync far
 * more than a later one does. An append is that first pass, if nothing else needs the file. */
static bool is_first_pass(const struct team *team, const struct lp_node *job)
{
    const struct lp_fio_file *file = team->files;
    uint64_t bytes = limit_bytes(team);
    return strcmp(lp_node_text(job, "type"), "seqwrite") == 0 && !file->exists &&
           (!file->name || team->clones->is_only_section) &&
           (team->clones->count == 1 || !file->name || !share_a_file(team)) &&
           file->offset_bytes == 0 && bytes > 0 && bytes <= file->data_bytes &&
           !lp_fio_number(team->section, LP_FIO_OVERWRITE) &&
           !lp_fio_number(team->section, LP_FIO_RAMP_TIME);
}

static void add_job(const struct team *team, struct lp_node *jobs)
{
    struct lp_node *job = lp_node_append(jobs, lp_node_copy(team->clones->requests.job));
    put_shards(team, job);
    put_pace(team, job);
    put_file(team, job);
    put_limits(team, job);
    if (is_first_pass(team, job))
        lp_put_text(job, "type", "append", lp_fio_line(team->section, LP_FIO_RW));
}

static void add_teams(const struct lp_fio_clones *clones, uint32_t file_index,
                      const struct lp_fio_file *files, struct lp_node *jobs)
{
    struct team team = {clones, clones->layout.section, file_index, files, 0, clones->count};
    if (!fits_one_job(&team))
        team.count = 1;
    for (; team.first < clones->count; team.first += team.count) {
        team.files = files + team.first;
        add_job(&team, jobs);
    }
}

int lp_fio_clones_add_jobs(const struct lp_fio_clones *clones, uint32_t file_index,
                           struct lp_node *jobs, struct lp_error *err)
{
    struct lp_fio_file *files = lp_alloc_array(clones->count, sizeof *files);
    int rc = 0;
    for (uint32_t i = 0; rc == 0 && i < clones->count; i++)
        rc = lp_fio_file_find(&clones->layout, i, file_index, &files[i], err);
    if (rc == 0)
        add_teams(clones, file_index, files, jobs);
    for (uint32_t i = 0; i < clones->count; i++)
        lp_fio_file_done(&files[i]);
    free(files);
    return rc;
}
