#include "workloads/disk/layout.h"

#include <string.h>
#include <sys/stat.h>

#include "workloads/disk/keys.h"

#define DEFAULT_DATA_BYTES (UINT64_C(1) << 30)
#define SYNC_FILE_BYTES (UINT64_C(1) << 16)
#define AREA_GRAIN (UINT64_C(1) << 20)

static bool on_same_storage(const struct lp_plan *plan, const struct lp_job *a,
                            const struct lp_job *b)
{
    return strcmp(lp_plan_storage(plan, a), lp_plan_storage(plan, b)) == 0;
}

static bool share_a_file(const struct lp_job *a, const struct lp_job *b)
{
    return a == b || (lp_disk_keys(a)->file && lp_disk_keys(b)->file &&
                      strcmp(lp_disk_keys(a)->file, lp_disk_keys(b)->file) == 0);
}

const struct lp_job *lp_layout_owner(const struct lp_plan *plan, const struct lp_job *job)
{
    for (size_t i = 0; job->type == LP_JOB_SYNC && i < plan->job_count; i++) {
        const struct lp_job *other = &plan->jobs[i];
        if (other->slots > 0 && on_same_storage(plan, job, other) &&
            (lp_disk_keys(job)->file ? lp_job_is(other, LP_TYPES_DATA) && share_a_file(job, other)
                                     : lp_job_is(other, LP_TYPES_WRITE)))
            return other;
    }
    return job;
}

bool lp_layout_appends_with_another(const struct lp_plan *plan, const struct lp_job *job)
{
    for (const struct lp_job *other = plan->jobs; job->type == LP_JOB_APPEND && other < job;
         other++)
        if (other->type == LP_JOB_APPEND && on_same_storage(plan, job, other) &&
            share_a_file(job, other))
            return true;
    return false;
}

static bool share_a_shard(const struct lp_job *a, const struct lp_job *b)
{
    for (uint32_t i = 0; i < a->shard_count; i++)
        for (uint32_t j = 0; j < b->shard_count; j++)
            if (a->shard_ids[i] == b->shard_ids[j])
                return true;
    return false;
}

bool lp_layout_has_shards_to_itself(const struct lp_plan *plan, const struct lp_job *job)
{
    for (const struct lp_job *other = plan->jobs; other < plan->jobs + plan->job_count; other++)
        if (other != job && other->stage == job->stage && share_a_shard(job, other))
            return false;
    return true;
}

static bool is_per_shard(const struct lp_job *job)
{
    /* Shards that appended to one file would have to agree on its end. */
    return lp_disk_keys(job)->file_per_shard ||
           (job->type == LP_JOB_APPEND && job->shard_count > 1);
}

/* New. The number stands in place of the word, or else at the end. */
static char *with_number(const char *name, const char *word, uint32_t number)
{
    const char *place = strstr(name, word);
    return place ? lp_format("%.*s%u%s", (int)(place - name), name, number, place + strlen(word))
                 : lp_format("%s.%u", name, number);
}

static char *shard_name(const struct lp_job *job, uint32_t index)
{
    const char *file = lp_disk_keys(job)->file;
    bool per_shard = is_per_shard(job);
    if (file && per_shard)
        return with_number(file, "$jobnum",
                           strstr(file, "$jobnum") ? index : job->shard_ids[index]);
    if (file)
        return lp_strdup(file);
    char *name = per_shard ? lp_format("test-%s-%u", job->name, job->shard_ids[index])
                           : lp_format("test-%s", job->name);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return name;
}

char *lp_layout_name(const struct lp_job *job, uint32_t index, uint32_t number)
{
    LP_AUTO(lp_freep) char *name = shard_name(job, index);
    return lp_disk_keys(job)->files > 1 ? with_number(name, "$filenum", number) : LP_TAKE(name);
}

struct lp_extent lp_layout_extent(const struct lp_job *job, uint32_t index, uint64_t given_bytes)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    if (job->type == LP_JOB_SYNC)
        return (struct lp_extent){0, given_bytes ? given_bytes : SYNC_FILE_BYTES};
    struct lp_extent extent = {lp_disk_start_offset(job, index), keys->data_bytes};
    bool apart = is_per_shard(job) || keys->offset_increment > 0;
    if (!keys->data_bytes && given_bytes) {
        extent.bytes = given_bytes - LP_MIN(extent.start, given_bytes);
        if (apart)
            return extent;
    } else if (!keys->data_bytes) {
        extent.bytes = DEFAULT_DATA_BYTES;
    } else if (lp_node_get(job->shard_info, "data_size")) {
        return extent;
    }

    /* The job's total. Shards that roam at random share all of it; the others divide it. */
    uint64_t block = job->block_bytes;
    uint64_t blocks = extent.bytes / block;
    bool roams = lp_job_is(job, LP_TYPES_RANDOM) && keys->offsets != LP_OFFSETS_SHUFFLED &&
                 !(keys->data.is_stamped && lp_job_is(job, LP_TYPES_WRITE));
    if (!apart && (roams || blocks / job->shard_count * block < lp_job_largest_request(job)))
        return extent;
    for (uint32_t i = 0; !apart && i < index; i++)
        extent.start += lp_job_shard_part(job, blocks, i) * block;
    extent.bytes = lp_job_shard_part(job, blocks, index) * block;
    return extent;
}

static bool takes_an_area(const struct lp_plan *plan, const struct lp_job *other,
                          const struct lp_job *job)
{
    return lp_job_is(other, LP_TYPES_DATA) && other->slots > 0 && on_same_storage(plan, job, other);
}

/* What the jobs that share one file need: so many files of `bytes`; 0 bytes is "all there is". */
struct need {
    uint64_t bytes;
    uint32_t files;
    bool is_first; /* No earlier job has the file. */
};

static struct need need_of(const struct lp_plan *plan, const struct lp_job *job)
{
    struct need need = {.is_first = true};
    bool open_ended = false;
    for (const struct lp_job *other = plan->jobs; other < plan->jobs + plan->job_count; other++) {
        if (!takes_an_area(plan, other, job) || !share_a_file(job, other))
            continue;
        need.is_first &= other >= job;
        need.files = LP_MAX(need.files, is_per_shard(other) ? other->shard_count : 1);
        open_ended |= !lp_disk_keys(other)->data_bytes;
        for (uint32_t i = 0; i < other->shard_count; i++) {
            const struct lp_extent extent = lp_layout_extent(other, i, 0);
            need.bytes = LP_MAX(need.bytes, extent.start + extent.bytes);
        }
    }
    need.bytes = open_ended ? 0 : (need.bytes + AREA_GRAIN - 1) / AREA_GRAIN * AREA_GRAIN;
    return need;
}

struct lp_extent lp_layout_device_extent(const struct lp_plan *plan, const struct lp_job *job,
                                         uint32_t index, uint64_t device_bytes)
{
    /* Each as {bytes of a set size, files with none}. */
    uint64_t all[2] = {0};
    uint64_t before[2] = {0};
    for (const struct lp_job *other = plan->jobs; other < plan->jobs + plan->job_count; other++) {
        const struct need need =
            takes_an_area(plan, other, job) ? need_of(plan, other) : (struct need){0};
        if (!need.is_first)
            continue;
        if (share_a_file(job, other))
            memcpy(before, all, sizeof before);
        all[need.bytes == 0] += need.files * LP_MAX(need.bytes, 1);
    }
    uint64_t spare = device_bytes - LP_MIN(all[0], device_bytes);
    uint64_t part = all[1] > 1 ? spare / all[1] / AREA_GRAIN * AREA_GRAIN : spare;
    uint64_t own = need_of(plan, job).bytes;
    struct lp_extent area = {before[0] + before[1] * part, own ? own : part};
    if (is_per_shard(job))
        area.start += index * area.bytes;
    return area;
}

int lp_layout_admit(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    if (keys->verify_record || keys->logs.bw || keys->logs.iops || keys->logs.lat)
        return lp_error_invalid(err,
                                "job \"%s\": an agent writes only inside its storage, so it takes "
                                "neither logs nor verify_record",
                                job->name);
    for (uint32_t i = 0; i < job->shard_count * keys->files; i++) {
        LP_AUTO(lp_freep) char *name = lp_layout_name(job, i / keys->files, i % keys->files);
        LP_AUTO(lp_freep) char *path = lp_format("%s/%s", job->storage, name);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
            return lp_error_invalid(err, "job \"%s\": %s is a link, which an agent never follows",
                                    job->name, path);
    }
    return 0;
}
