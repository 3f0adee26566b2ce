#include "workloads/disk/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "workloads/disk/verify.h"

enum {
    DEFAULT_FILES = 100000
};

#define FIELD(member) LP_FIELD(struct lp_disk_keys, member)
#define SHARD LP_KEY_SHARD_INFO
#define QUIET LP_KEY_QUIET
#define COST LP_KEY_COST
#define IN_ORDER (LP_TYPES_DATA & ~LP_TYPES_RANDOM & ~LP_TYPE(APPEND))
#define IN_A_FILE (LP_TYPES_DATA | LP_TYPE(SYNC))

static const char *const offsets[] = {"uniform", "shuffled", "zipf", NULL};
static const char *const sync_types[] = {"fsync", "fdatasync", NULL};
static const char *const sync_styles[] = {"counted", "blocking", "repeated", NULL};
static const char *const file_ops[] = {"create", "read", "stat", "list", "rename", NULL};
static const char *const calls[] = {"auto", "serial", "queued", NULL};

/* clang-format off */
static const struct lp_key disk_keys[] = {
    {"file", FIELD(file), .scope = IN_A_FILE, .absent = "one of its own",
     .help = "The name of the job's file. Jobs that give the same name share it."},
    {"file_per_shard", FIELD(file_per_shard), .scope = IN_A_FILE, .default_value = "false",
     .traits = QUIET, .help = "A file for each shard. It is so when data_size is in shard_info."},
    {"data_size", FIELD(data_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_DATA | LP_TYPE(UNLINK),
     .min = "512", .max = "1PiB", .traits = SHARD, .absent = "1GiB; all of a device or a given file",
     .help = "How much storage the job covers; for append, the most that it writes."},
    {"offset", FIELD(offset), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_DATA & ~LP_TYPE(APPEND),
     .max = "1PiB", .help = "Where in the file the job's data starts."},
    {"offset_increment", FIELD(offset_increment), .unit = LP_UNIT_BYTES,
     .scope = LP_TYPES_DATA & ~LP_TYPE(APPEND), .max = "1PiB",
     .help = "Each shard covers its part of data_size from this much further on."},
    {"reqsize", FIELD(request_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_DATA,
     .default_value = "4KiB", .min = "512", .max = "64MiB", .traits = COST | SHARD,
     .help = "Size of each request."},
    {"write_reqsize", FIELD(write_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_MIXED,
     .min = "512", .max = "64MiB", .traits = COST | SHARD, .absent = "reqsize",
     .help = "Size of each write of a mixed job."},
    {"read_share", FIELD(read_share), .unit = LP_UNIT_FRACTION, .scope = LP_TYPES_MIXED,
     .default_value = "50%", .max = "100%", .traits = COST | SHARD, .help = "The reads among the requests."},
    {"offsets", FIELD(offsets), .choices = offsets, .scope = LP_TYPES_RANDOM, .default_value = "uniform",
     .traits = COST | QUIET, .help = "Any block alike, each block once a pass, or a few hot blocks."},
    {"zipf_exponent", FIELD(zipf_exponent), .scope = LP_TYPES_RANDOM, .default_value = "0.99",
     .min = "0.01", .max = "10", .traits = COST, .help = "The n-th hottest block gets 1 / n to this power."},
    {"zones", FIELD(zone_list), .scope = LP_TYPES_RANDOM, .traits = COST,
     .help = "Percent of the requests / percent of the data, for each zone in order: 80/10:20/90."},
    {"end_together", FIELD(end_together), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "Jobs that have this end as soon as a shard of any of them does."},
    {"align", FIELD(align_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_RANDOM, .min = "1", .max = "1PiB",
     .traits = COST, .absent = "the request size", .help = "Random offsets are multiples of this."},
    {"skip", FIELD(skip_bytes), .unit = LP_UNIT_BYTES, .scope = IN_ORDER, .max = "1PiB", .traits = COST,
     .help = "The gap between one request and the next."},
    {"backward", FIELD(backward), .scope = IN_ORDER, .default_value = "false", .traits = COST | QUIET,
     .help = "Go from the end of the data to its start."},
    {"verify", FIELD(data.is_stamped), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "Write blocks that say where and when they were written, and check each read and, after the step, each write."},
    {"compressible", FIELD(data.zeros), .unit = LP_UNIT_FRACTION, .scope = LP_TYPES_DATA, .max = "100%",
     .traits = COST, .help = "The part of each sector of the data that is zeros."},
    {"duplicates", FIELD(data.duplicates), .unit = LP_UNIT_FRACTION, .scope = LP_TYPES_DATA, .max = "100%",
     .traits = COST, .help = "The share of writes whose data repeats an earlier one's."},
    {"data_pattern", FIELD(pattern), .scope = LP_TYPES_DATA, .traits = COST, .absent = "random data",
     .help = "Text, or 0x and hexadecimal bytes, that is repeated through each write."},
    {"end_sync", FIELD(end_sync), .scope = LP_TYPES_WRITE, .default_value = "false", .traits = QUIET,
     .help = "End with an fsync, whose time counts in the job's rate."},
    {"sync_every", FIELD(sync_every), .scope = LP_TYPES_WRITE, .min = "1", .traits = COST | SHARD,
     .help = "Sync after so many writes of a shard, timed as the operation sync."},
    {"sync_type", FIELD(sync_type), .choices = sync_types, .scope = LP_TYPES_WRITE | LP_TYPE(SYNC),
     .default_value = "fsync", .traits = COST, .help = "The call that syncs."},
    {"sync_style", FIELD(sync_style), .choices = sync_styles, .scope = LP_TYPES_WRITE,
     .default_value = "counted", .traits = COST | QUIET,
     .help = "One sync for so many finished writes, or as fio's engines send them."},
    {"calls", FIELD(calls), .choices = calls, .scope = LP_TYPES_DATA, .default_value = "auto",
     .traits = COST | QUIET, .help = "Make each call where it is timed best, one at a time, or all through the kernel's queue."},
    {"batch_submit", FIELD(batch_submit), .scope = LP_TYPES_DATA, .default_value = "true",
     .traits = COST | QUIET, .help = "Submit together what is ready together, which lets the kernel merge neighbours."},
    {"rate_cap", FIELD(rate_cap), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "The rate is only a cap, as in fio: no backlog builds, and latency counts from the send."},
    {"random_mix", FIELD(random_mix), .scope = LP_TYPES_MIXED, .default_value = "false", .traits = COST | QUIET,
     .help = "Draw each request's kind by chance, instead of keeping read_share exactly."},
    {"cap_read_share", FIELD(cap_read_share), .unit = LP_UNIT_FRACTION, .scope = LP_TYPES_MIXED,
     .max = "100%", .absent = "read_share",
     .help = "The reads' part of a capped rate. Then read_share holds only while both kinds are below their caps."},
    {"limit_warmup", FIELD(limit_warmup), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "A job that reaches its limit during the warm-up ends there, as in fio."},
    {"vectorized", FIELD(vectorized), .scope = LP_TYPES_DATA, .default_value = "false",
     .traits = SHARD | QUIET, .help = "Use readv and writev."},
    {"iov_count", FIELD(iov_count), .scope = LP_TYPES_DATA, .default_value = "1", .min = "1",
     .max = "1024", .traits = SHARD | QUIET, .help = "Equal segments in a vectorized request."},
    {"options.direct", FIELD(direct), .scope = LP_TYPES_DATA, .default_value = "true",
     .traits = COST, .help = "Bypass the page cache with O_DIRECT."},
    {"options.dsync", FIELD(dsync), .scope = LP_TYPES_DATA, .default_value = "false", .traits = COST | QUIET,
     .help = "Each write is durable when it ends, as with O_DSYNC."},
    {"options.sync", FIELD(sync), .scope = LP_TYPES_DATA, .default_value = "false", .traits = COST | QUIET,
     .help = "The same with all metadata, as with O_SYNC."},
    {"options.invalidate", FIELD(invalidate), .scope = LP_TYPES_DATA, .default_value = "false",
     .traits = QUIET, .help = "Drop the file from the page cache before each pass over it."},
    {"options.fallocate", FIELD(fallocate), .scope = LP_TYPES_DATA, .default_value = "true",
     .traits = QUIET, .help = "Allocate the file before it is written. For append, false unless given."},
    {"options.fill", FIELD(fill), .scope = LP_TYPES_DATA & ~LP_TYPE(APPEND), .default_value = "true",
     .traits = COST | QUIET, .help = "Write the file before the load. Otherwise the first write to each block costs more."},
    {"options.atime", FIELD(atime), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "Let reads update the file's access time, which a sync must then write."},
    {"options.extend", FIELD(extend), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "Lay out anew an existing file that is too short, which takes --destroy."},
    {"options.extent_allocation_size_hint", FIELD(extent_hint_bytes), .unit = LP_UNIT_BYTES,
     .scope = LP_TYPES_DATA | LP_TYPE(UNLINK), .min = "4KiB", .max = "1PiB", .help = "The file's extent size hint on XFS."},
    {"extent_allocation_size_hint", FIELD(old_extent_hint_bytes), .unit = LP_UNIT_BYTES,
     .scope = LP_TYPES_DATA | LP_TYPE(UNLINK), .min = "4KiB", .max = "1PiB", .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "The same, where io_tester once had it."},
    {"options.sloppy_size_hint", FIELD(sloppy_bytes), .unit = LP_UNIT_BYTES,
     .scope = LP_TYPE(APPEND), .min = "4KiB", .max = "1PiB",
     .help = "Make the file this long before the writes, so that they need not extend it."},
    {0},
};

static const struct lp_key names_keys[] = {
    {"files_count", FIELD(files_count), .scope = LP_TYPES_NAMES, .min = "1", .max = "100M",
     .traits = SHARD, .absent = "100000 for create", .help = "How many files to remove or create."},
    {"files_per_folder", FIELD(files_per_folder), .scope = LP_TYPES_NAMES, .min = "1", .max = "100M",
     .absent = "all of a shard's", .help = "Spread the files over folders of so many."},
    {"file_size", FIELD(file_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPE(CREATE), .max = "1MiB",
     .absent = "0", .help = "How much data each file gets."},
    {"file_op", FIELD(file_op), .choices = file_ops, .scope = LP_TYPE(CREATE), .default_value = "create",
     .traits = QUIET, .help = "What is timed. For any but create, the files are made before the step."},
    {0},
};
/* clang-format on */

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

uint64_t lp_disk_start_offset(const struct lp_job *job, uint32_t index)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    return keys->offset + index * keys->offset_increment;
}

static int check_alignment(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    const struct {
        const char *key;
        uint64_t bytes;
    } sizes[] = {
        {"reqsize", block_of(&keys->request_bytes)},
        {"write_reqsize", block_of(&keys->write_bytes)},
        {"offset", keys->offset},
        {"offset_increment", keys->offset_increment},
        {"align", keys->align_bytes},
        {"skip", keys->skip_bytes},
    };
    for (size_t i = 0; (keys->direct || keys->data.is_stamped) && i < LP_COUNT(sizes); i++)
        if (sizes[i].bytes % LP_SECTOR_BYTES != 0)
            return lp_node_invalid(lp_job_location(job, sizes[i].key), err,
                                   "%s: %s needs a multiple of 512 bytes", sizes[i].key,
                                   keys->direct ? "O_DIRECT" : "verify");
    return 0;
}

static int check_segments(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    const struct lp_node *location = lp_job_location(job, "iov_count");
    if (keys->iov_count > 1 && !keys->vectorized)
        return lp_node_invalid(location, err, "iov_count: it takes vectorized: true");
    uint64_t segment = keys->direct ? 512 : 1;
    if (keys->vectorized && job->block_bytes % (keys->iov_count * segment) != 0)
        return lp_node_invalid(location, err,
                               "iov_count: %s does not divide into %u equal segments%s",
                               size_text(job->block_bytes).text, keys->iov_count,
                               keys->direct ? " of whole sectors" : "");
    return 0;
}

static int check_offsets(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    if (lp_job_given(job, "zipf_exponent") && keys->offsets != LP_OFFSETS_ZIPF)
        return lp_node_invalid(lp_job_location(job, "zipf_exponent"), err,
                               "zipf_exponent: it takes offsets: zipf");
    uint64_t largest = lp_job_largest_request(job);
    if (keys->data_bytes && keys->data_bytes < largest)
        return lp_node_invalid(lp_job_location(job, "data_size"), err,
                               "data_size: %s is smaller than one request, %s",
                               size_text(keys->data_bytes).text, size_text(largest).text);
    return 0;
}

static int check_file(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    /* These become paths. */
    const char *name = keys->file ? keys->file : job->name;
    if (keys->file && (strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0))
        return lp_node_invalid(lp_job_location(job, "file"), err,
                               "file: this is a name inside the storage directory, not a path");
    if (lp_job_given(job, "sync_type") && !keys->sync_every && job->type != LP_JOB_SYNC)
        return lp_node_invalid(lp_job_location(job, "sync_type"), err,
                               "sync_type: it takes sync_every");
    if (lp_job_given(job, "sync_style") && !keys->sync_every)
        return lp_node_invalid(lp_job_location(job, "sync_style"), err,
                               "sync_style: it takes sync_every");
    if (keys->cap_read_share > 0 && !keys->rate_cap)
        return lp_node_invalid(lp_job_location(job, "cap_read_share"), err,
                               "cap_read_share: it takes rate_cap: true");
    return 0;
}

static int read_pattern(const struct lp_job *job, struct lp_disk_keys *keys, struct lp_error *err)
{
    const char *text = keys->pattern;
    bool is_hex = strncasecmp(text, "0x", 2) == 0;
    size_t length = strlen(text += is_hex ? 2 : 0);
    size_t size = is_hex ? (length + 1) / 2 : length;
    if (size == 0 || size > LP_DATA_PATTERN_MAX ||
        (is_hex && strspn(text, "0123456789abcdefABCDEF") < length))
        return lp_node_invalid(lp_job_location(job, "data_pattern"), err,
                               "data_pattern: expected 1 to %d bytes, as text or as 0x and "
                               "hexadecimal digits",
                               LP_DATA_PATTERN_MAX);
    for (size_t i = 0; i < size; i++)
        keys->data.pattern[i] =
            is_hex ? (unsigned char)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16)
                   : (unsigned char)text[i];
    keys->data.pattern_size = size;
    return 0;
}

/* One zone may leave out its part of the data, and gets the rest. */
static int read_zones(const struct lp_job *job, struct lp_disk_keys *keys, struct lp_error *err)
{
    const struct lp_node *location = lp_job_location(job, "zones");
    if (keys->offsets != LP_OFFSETS_UNIFORM)
        return lp_node_invalid(location, err, "zones: it takes offsets: uniform");
    struct lp_zone sum = {0};
    uint32_t blank = LP_ZONES_MAX;
    char *end = NULL;
    bool is_valid = true;
    for (const char *text = keys->zone_list; is_valid && (!end || *end); text = end + 1) {
        double requests = strtod(text, &end);
        is_valid = end != text && *end == '/' && keys->zone_count < LP_ZONES_MAX;
        if (!is_valid)
            break;
        double data = strtod(end + 1, &end);
        is_valid = requests >= 0 && data >= 0 && (!*end || *end == ':') &&
                   (data > 0 || blank == LP_ZONES_MAX);
        blank = data == 0 ? keys->zone_count : blank;
        sum = (struct lp_zone){sum.requests_end + requests / 100, sum.data_end + data / 100};
        keys->zones[keys->zone_count++] = sum;
    }
    double rest = 1 - sum.data_end;
    if (!is_valid || fabs(sum.requests_end - 1) > 1e-9 || rest < -1e-9)
        return lp_node_invalid(location, err,
                               "zones: expected at most %d of REQUESTS/DATA with colons between, "
                               "in percent; the requests add up to 100, and the data to no more",
                               LP_ZONES_MAX);
    for (uint32_t i = blank; i < keys->zone_count; i++)
        keys->zones[i].data_end += rest;
    return 0;
}

static int check_data(const struct lp_job *job, struct lp_disk_keys *keys, struct lp_error *err)
{
    const struct lp_data *data = &keys->data;
    if (data->is_stamped + (keys->pattern != NULL) + (data->zeros > 0 || data->duplicates > 0) > 1)
        return lp_node_invalid(lp_job_location(job, data->is_stamped ? "verify" : "data_pattern"),
                               err,
                               "verify, data_pattern, and compressible or duplicates each decide "
                               "what is written; give only one");
    if (data->is_stamped &&
        (keys->align_bytes % job->block_bytes || keys->skip_bytes % job->block_bytes))
        return lp_node_invalid(lp_job_location(job, "verify"), err,
                               "verify: align and skip must be multiples of %s",
                               size_text(job->block_bytes).text);
    return keys->pattern ? read_pattern(job, keys, err) : 0;
}

static void add_ops(struct lp_job *job)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    bool mixed = lp_job_is(job, LP_TYPES_MIXED);
    double reads = keys->cap_read_share > 0 ? keys->cap_read_share : keys->read_share;
    if (lp_job_is(job, LP_TYPES_READ | LP_TYPES_MIXED))
        lp_job_add_op(job, &(struct lp_op){"read", .share = mixed ? reads : 1,
                                           .amounts = keys->request_bytes});
    if (lp_job_is(job, LP_TYPES_WRITE))
        lp_job_add_op(job,
                      &(struct lp_op){"write", .share = mixed ? 1 - reads : 1, .writes = true,
                                      .amounts = keys->write_bytes.count ? keys->write_bytes
                                                                         : keys->request_bytes});
    if (keys->sync_every || keys->end_sync)
        lp_job_add_op(job, &(struct lp_op){"sync", .is_follow_up = true, .writes = true});
    if (job->type == LP_JOB_SYNC)
        lp_job_add_op(job, &(struct lp_op){"sync", .share = 1});
}

static void resolve_defaults(const struct lp_job *job, struct lp_disk_keys *keys)
{
    if (!keys->extent_hint_bytes)
        keys->extent_hint_bytes = keys->old_extent_hint_bytes;
    keys->old_extent_hint_bytes = 0;
    keys->file_per_shard |=
        lp_node_get(job->shard_info, "data_size") && !lp_job_given(job, "file_per_shard");
}

static int finish_disk(struct lp_job *job, struct lp_error *err)
{
    struct lp_disk_keys *keys = (void *)job->own;
    resolve_defaults(job, keys);
    add_ops(job);
    job->block_bytes = common_divisor(block_of(&keys->request_bytes), block_of(&keys->write_bytes));
    job->supply_key = job->type == LP_JOB_APPEND ? "data_size"
                      : keys->limit_warmup       ? "limit"
                                                 : NULL;
    job->rate_is_cap = keys->rate_cap;
    job->is_bounded =
        job->type == LP_JOB_APPEND ||
        (lp_job_is(job, LP_TYPES_WRITE & ~LP_TYPES_RANDOM) && (job->limit || job->limit_bytes));

    int rc = check_file(job, err);
    if (rc < 0 || job->type == LP_JOB_SYNC)
        return rc;
    rc = check_alignment(job, err);
    if (rc == 0)
        rc = check_segments(job, err);
    if (rc == 0)
        rc = check_data(job, keys, err);
    if (rc == 0 && keys->zone_list)
        rc = read_zones(job, keys, err);
    return rc < 0 ? rc : check_offsets(job, err);
}

static int finish_names(struct lp_job *job, struct lp_error *err)
{
    struct lp_disk_keys *keys = (void *)job->own;
    if (job->type == LP_JOB_UNLINK && keys->files_count == 0)
        return lp_node_invalid(job->node, err,
                               "a job of type unlink needs the key \"files_count\"");
    if (keys->files_count == 0)
        keys->files_count = DEFAULT_FILES;
    resolve_defaults(job, keys);
    lp_job_add_op(job,
                  &(struct lp_op){job->type == LP_JOB_UNLINK ? "unlink" : file_ops[keys->file_op],
                                  .share = 1});
    job->supply_key = "files_count";
    job->drains_supply = job->type == LP_JOB_UNLINK || keys->file_op != LP_SMALL_CREATE;
    return 0;
}

static void trim(const struct lp_job *job, struct lp_node *map)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    if (keys->offsets != LP_OFFSETS_ZIPF)
        lp_node_remove(map, "zipf_exponent");
    if (!keys->sync_every && job->type != LP_JOB_SYNC)
        lp_node_remove(map, "sync_type");
}

const struct lp_job_kind lp_job_kind_disk = {
    .types = (const char *const[]){"randread", "randwrite", "seqread", "seqwrite", "overwrite",
                                   "append", "randrw", "rw", "sync", NULL},
    .first_type = LP_JOB_RANDREAD,
    .keys = disk_keys,
    .storage_types = IN_A_FILE,
    .data_types = LP_TYPES_DATA,
    .default_timeout_ns = 30 * LP_S,
    .finish = finish_disk,
    .trim = trim,
};

const struct lp_job_kind lp_job_kind_names = {
    .types = (const char *const[]){"create", "unlink", NULL},
    .first_type = LP_JOB_CREATE,
    .keys = names_keys,
    .storage_types = LP_TYPES_NAMES,
    .default_timeout_ns = 30 * LP_S,
    .finish = finish_names,
};
