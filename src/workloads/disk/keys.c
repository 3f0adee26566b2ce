#include "workloads/disk/keys.h"

#include <string.h>

enum {
    DEFAULT_FILES = 100000
};

static struct lp_label size_text(uint64_t bytes)
{
    return lp_units_exact_integer(bytes, LP_UNIT_BYTES);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

static uint64_t block_of(const struct lp_distribution *sizes)
{
    if (sizes->shape != LP_SHAPE_FIXED && sizes->shape != LP_SHAPE_WEIGHTED)
        return sizes->grain;
    uint64_t block = 0;
    for (uint32_t i = 0; i < sizes->count; i++)
        block = common_divisor(block, sizes->values[i]);
    return block;
}

uint64_t lp_job_largest_request(const struct lp_job *job)
{
    return LP_MAX(job->request_bytes.highest, job->write_bytes.highest);
}

uint64_t lp_job_block(const struct lp_job *job)
{
    return common_divisor(block_of(&job->request_bytes), block_of(&job->write_bytes));
}

uint64_t lp_job_start_offset(const struct lp_job *job, uint32_t index)
{
    return job->offset + index * job->offset_increment;
}

static int check_alignment(const struct lp_job *job, struct lp_error *err)
{
    const struct {
        const char *key;
        uint64_t bytes;
    } sizes[] = {
        {"reqsize", block_of(&job->request_bytes)},
        {"write_reqsize", block_of(&job->write_bytes)},
        {"offset", job->offset},
        {"offset_increment", job->offset_increment},
    };
    for (size_t i = 0; job->direct && i < LP_COUNT(sizes); i++)
        if (sizes[i].bytes % 512 != 0)
            return lp_node_invalid(lp_job_location(job, sizes[i].key), err,
                                   "%s: O_DIRECT needs a multiple of 512 bytes", sizes[i].key);
    return 0;
}

static int check_segments(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_node *location = lp_job_location(job, "iov_count");
    if (job->iov_count > 1 && !job->vectorized)
        return lp_node_invalid(location, err, "iov_count: it takes vectorized: true");
    uint64_t segment = job->direct ? 512 : 1;
    if (job->vectorized && lp_job_block(job) % (job->iov_count * segment) != 0)
        return lp_node_invalid(location, err,
                               "iov_count: %s does not divide into %u equal segments%s",
                               size_text(lp_job_block(job)).text, job->iov_count,
                               job->direct ? " of whole sectors" : "");
    return 0;
}

static int check_offsets(const struct lp_job *job, struct lp_error *err)
{
    if (lp_job_given(job, "zipf_exponent") && job->offsets != LP_OFFSETS_ZIPF)
        return lp_node_invalid(lp_job_location(job, "zipf_exponent"), err,
                               "zipf_exponent: it takes offsets: zipf");
    uint64_t largest = lp_job_largest_request(job);
    if (job->data_bytes && job->data_bytes < largest)
        return lp_node_invalid(lp_job_location(job, "data_size"), err,
                               "data_size: %s is smaller than one request, %s",
                               size_text(job->data_bytes).text, size_text(largest).text);
    return 0;
}

static int check_file(const struct lp_job *job, struct lp_error *err)
{
    /* These become paths. */
    const char *name = job->file ? job->file : job->name;
    if (job->file && (strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0))
        return lp_node_invalid(lp_job_location(job, "file"), err,
                               "file: this is a name inside the storage directory, not a path");
    if (lp_job_given(job, "sync_type") && !job->sync_every && job->type != LP_JOB_SYNC)
        return lp_node_invalid(lp_job_location(job, "sync_type"), err,
                               "sync_type: it takes sync_every");
    return 0;
}

int lp_job_disk_finish(struct lp_job *job, struct lp_error *err)
{
    if (job->type == LP_JOB_UNLINK && job->files_count == 0)
        return lp_node_invalid(job->node, err,
                               "a job of type unlink needs the key \"files_count\"");
    if (job->type == LP_JOB_CREATE && job->files_count == 0)
        job->files_count = DEFAULT_FILES;
    if (job->old_extent_hint_bytes && !job->extent_hint_bytes)
        job->extent_hint_bytes = job->old_extent_hint_bytes;
    job->old_extent_hint_bytes = 0;
    job->file_per_shard |=
        lp_node_get(job->shard_info, "data_size") && !lp_job_given(job, "file_per_shard");

    int rc = check_file(job, err);
    if (rc < 0 || !lp_job_is(job, LP_TYPES_DATA))
        return rc;
    rc = check_alignment(job, err);
    if (rc == 0)
        rc = check_segments(job, err);
    return rc < 0 ? rc : check_offsets(job, err);
}

void lp_job_disk_trim(const struct lp_job *job, struct lp_node *map)
{
    if (job->offsets != LP_OFFSETS_ZIPF)
        lp_node_remove(map, "zipf_exponent");
    if (!job->sync_every && job->type != LP_JOB_SYNC)
        lp_node_remove(map, "sync_type");
}
