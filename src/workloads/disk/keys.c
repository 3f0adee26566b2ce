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
#define IN_PLACE (LP_TYPES_DATA & ~LP_TYPE(APPEND))
#define IN_A_FILE (LP_TYPES_DATA | LP_TYPE(SYNC))

static const char *const offsets[] = {"uniform", "shuffled", "zipf", NULL};
static const char *const offset_styles[] = {"even", "fio", NULL};
static const char *const sync_types[] = {"fsync", "fdatasync", NULL};
static const char *const sync_styles[] = {"counted", "blocking", "repeated", NULL};
static const char *const file_ops[] = {"create", "read", "stat", "list", "rename", NULL};
static const char *const trims[] = {"none", "only", "before", NULL};
static const char *const file_orders[] = {"roundrobin", "sequential", "random", NULL};
static const char *const calls[] = {"auto", "serial", "queued", NULL};

/* clang-format off */
static const struct lp_key disk_keys[] = {
    {"file", FIELD(file), .scope = IN_A_FILE, .absent = "one of its own",
     .help = "The name of the job's file. Jobs that give the same name share it."},
    {"file_per_shard", FIELD(file_per_shard), .scope = IN_A_FILE, .default_value = "false",
     .traits = QUIET, .help = "A file for each shard. It is so when data_size is in shard_info."},
    {"files", FIELD(files), .scope = IN_PLACE, .default_value = "1", .min = "1", .max = "4096",
     .traits = COST | QUIET, .help = "So many files in place of each one, all of its size."},
    {"file_order", FIELD(file_order), .choices = file_orders, .scope = IN_PLACE, .default_value = "roundrobin",
     .traits = COST | QUIET, .help = "Which of the files gets the next request."},
    {"data_size", FIELD(data_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_DATA | LP_TYPE(UNLINK),
     .min = "512", .max = "1PiB", .traits = SHARD, .absent = "1GiB; all of a device or a given file",
     .help = "How much storage the job covers; for append, the most that it writes."},
    {"offset", FIELD(offset), .unit = LP_UNIT_BYTES, .scope = IN_PLACE,
     .max = "1PiB", .help = "Where in the file the job's data starts."},
    {"offset_increment", FIELD(offset_increment), .unit = LP_UNIT_BYTES,
     .scope = IN_PLACE, .max = "1PiB",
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
    {"offset_style", FIELD(offset_style), .choices = offset_styles, .scope = LP_TYPES_DATA & ~LP_TYPE(APPEND),
     .default_value = "even", .traits = COST | QUIET,
     .help = "With fio, a shuffle takes the next free block, zipf ranks may share a block, and a drawn size is cut to fit its pass."},
    {"zipf_exponent", FIELD(zipf_exponent), .scope = LP_TYPES_RANDOM, .default_value = "0.99",
     .min = "0.01", .max = "10", .traits = COST, .help = "The n-th hottest block gets 1 / n to this power."},
    {"zones", FIELD(zone_list), .scope = LP_TYPES_RANDOM, .traits = COST,
     .help = "Percent of the requests / percent of the data, for each zone in order: 80/10:20/90."},
    {"sequence", FIELD(sequence_list), .scope = LP_TYPES_RANDOM, .traits = COST,
     .help = "The numbers of the blocks to visit, over and over: 2:0:1."},
    {"sequence_advances", FIELD(sequence_advances), .scope = LP_TYPES_RANDOM, .default_value = "false",
     .traits = COST | QUIET, .help = "Each round of the sequence starts its length further on."},
    {"stride_size", FIELD(stride.bytes), .unit = LP_UNIT_BYTES, .scope = IN_PLACE, .min = "512", .max = "1PiB",
     .traits = COST, .help = "Move so much inside one part of the data, and then go on to the next part."},
    {"stride_range", FIELD(stride.range_bytes), .unit = LP_UNIT_BYTES, .scope = IN_PLACE, .min = "512",
     .max = "1PiB", .traits = COST, .absent = "stride_size", .help = "The size of such a part."},
    {"stride_skip", FIELD(stride.skip_bytes), .unit = LP_UNIT_BYTES, .scope = IN_PLACE, .max = "1PiB",
     .traits = COST, .help = "The gap between two such parts."},
    {"trim", FIELD(trim), .choices = trims, .scope = LP_TYPES_WRITE & IN_PLACE & ~LP_TYPES_MIXED,
     .default_value = "none", .traits = COST | QUIET, .help = "Discard each block in place of writing it, or before."},
    {"priority", FIELD(priority), .scope = LP_TYPES_DATA, .traits = COST, .absent = "the process's",
     .help = "The requests' I/O priority: realtime, best-effort or idle, with a level as in realtime.0."},
    {"priority_mix", FIELD(priority_mix), .scope = LP_TYPES_DATA, .traits = COST,
     .help = "Requests that get another priority, as OP/SIZE/PERCENT/PRIORITY: read/any/20/realtime.0."},
    {"pause", FIELD(pause_ns), .unit = LP_UNIT_DURATION, .scope = LP_TYPES_DATA, .max = "24h",
     .help = "A shard lets all its requests end, and then waits so long."},
    {"pause_every", FIELD(pause_every), .scope = LP_TYPES_DATA, .default_value = "1", .min = "1",
     .traits = QUIET, .help = "The requests that end between two such pauses."},
    {"drain", FIELD(drain), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "With rate_cap: a shard that is ahead of its rate lets all its requests end, and then sleeps for as long as it was ahead, as in fio."},
    {"loop_bytes", FIELD(loop_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_DATA, .max = "8PiB",
     .help = "Each time a shard has asked for so much, it lets its requests end and does its end_sync."},
    {"flow", FIELD(flow), .scope = LP_TYPES_DATA, .max = "1000",
     .help = "A weight. The shards of the jobs that have one send requests in the ratio of their weights."},
    {"flow_id", FIELD(flow_id), .scope = LP_TYPES_DATA, .help = "Only jobs with the same number keep such a ratio."},
    {"flow_pause", FIELD(flow_pause_ns), .unit = LP_UNIT_DURATION, .scope = LP_TYPES_DATA, .max = "24h",
     .help = "A shard that is ahead of its weight lets all its requests end, and then waits so long."},
    {"precondition", FIELD(precondition), .scope = IN_PLACE, .max = "100",
     .help = "Before the first step, write all the job's data so many times, also on a device."},
    {"steady", FIELD(steady.text), .scope = LP_TYPES_DATA,
     .help = "End once this holds, as in fio: iops:5%, bw:10MiB, lat:5%, or iops_slope:0.1% and the like."},
    {"steady_window", FIELD(steady.window_ns), .unit = LP_UNIT_DURATION, .scope = LP_TYPES_DATA,
     .default_value = "30s", .max = "24h", .traits = QUIET, .help = "For how long it must hold."},
    {"steady_interval", FIELD(steady.interval_ns), .unit = LP_UNIT_DURATION, .scope = LP_TYPES_DATA,
     .default_value = "1s", .min = "10ms", .max = "1h", .traits = QUIET, .help = "The length of each sample."},
    {"steady_ramp", FIELD(steady.ramp_ns), .unit = LP_UNIT_DURATION, .scope = LP_TYPES_DATA, .max = "8760h",
     .help = "The time before the first sample."},
    {"steady_group", FIELD(steady.group), .scope = LP_TYPES_DATA,
     .help = "Jobs that give the same name are judged by their sum, and by the first one's keys."},
    {"logs.bw", FIELD(logs.bw), .scope = LP_TYPES_DATA, .help = "Write fio's log of KiB/s to this prefix and _bw.N.log."},
    {"logs.iops", FIELD(logs.iops), .scope = LP_TYPES_DATA, .help = "Likewise, of requests a second."},
    {"logs.lat", FIELD(logs.lat), .scope = LP_TYPES_DATA, .help = "Likewise, of latency."},
    {"logs.interval", FIELD(logs.interval_ns), .unit = LP_UNIT_DURATION, .scope = LP_TYPES_DATA, .min = "1ms",
     .max = "24h", .absent = "a line for each request", .help = "Each line is the mean over so long."},
    {"logs.number", FIELD(logs.number), .scope = LP_TYPES_DATA, .default_value = "1", .max = "1M", .traits = QUIET,
     .help = "The N of the job's first shard. With 0, all shards append to one file that has none."},
    {"logs.offsets", FIELD(logs.offsets), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "Each line has the request's offset."},
    {"logs.priorities", FIELD(logs.priorities), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "Each line ends with the whole priority, not with whether it is realtime."},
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
    {"verify_record", FIELD(verify_record), .scope = LP_TYPES_DATA, .absent = "FILE.verify for a file that stays",
     .help = "Where a later run finds which writes were durable. If given, it is also updated at each sync."},
    {"compressible", FIELD(data.zeros), .unit = LP_UNIT_FRACTION, .scope = LP_TYPES_DATA, .max = "100%",
     .traits = COST, .help = "The part of each sector of the data that is zeros."},
    {"scramble", FIELD(data.is_scrambled), .scope = LP_TYPES_DATA, .default_value = "false", .traits = COST | QUIET,
     .help = "Between two writes of random data, change only eight bytes of each sector, much as fio does."},
    {"duplicates", FIELD(data.duplicates), .unit = LP_UNIT_FRACTION, .scope = LP_TYPES_DATA, .max = "100%",
     .traits = COST, .help = "The share of writes whose data repeats an earlier one's."},
    {"duplicate_set", FIELD(duplicate_set), .unit = LP_UNIT_FRACTION, .scope = LP_TYPES_DATA, .max = "100%",
     .traits = COST, .absent = "a recent write", .help = "A duplicate repeats one of the first writes, which make up this part of the data."},
    {"shared_duplicates", FIELD(shared_duplicates), .scope = LP_TYPES_DATA, .default_value = "false",
     .traits = COST | QUIET, .help = "It may repeat one from the duplicate_set of any job that has this."},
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
    {"mix_clone", FIELD(mix_clone), .scope = LP_TYPES_MIXED, .min = "1", .max = "1M", .traits = QUIET,
     .absent = "the plan's seed decides",
     .help = "With random_mix, the first shard draws the kinds as fio's clone of this number does."},
    {"mix_seed", FIELD(mix_seed), .scope = LP_TYPES_MIXED, .default_value = "137", .max = "4294967295", .traits = QUIET,
     .help = "fio's randseed, for mix_clone."},
    {"cap_read_share", FIELD(cap_read_share), .unit = LP_UNIT_FRACTION, .scope = LP_TYPES_MIXED,
     .max = "100%", .absent = "read_share",
     .help = "The reads' part of a capped rate. Then read_share holds only while both kinds are below their caps."},
    {"limit_warmup", FIELD(limit_warmup), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "A job that reaches its limit during the warm-up ends there, as in fio, and gives the warm-up's figures."},
    {"delay_warmup", FIELD(delay_warmup), .scope = LP_TYPES_DATA, .default_value = "false", .traits = QUIET,
     .help = "With start_after, the job still has its warm-up, that much later, as in fio."},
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
    {"options.fill", FIELD(fill), .scope = IN_PLACE, .default_value = "true",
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

static uint64_t block_of(const struct lp_distribution *sizes)
{
    if (sizes->shape != LP_SHAPE_FIXED && sizes->shape != LP_SHAPE_WEIGHTED)
        return sizes->grain;
    uint64_t block = 0;
    for (uint32_t i = 0; i < sizes->count; i++)
        block = lp_common_divisor(block, sizes->values[i]);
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
        {"stride_size", keys->stride.range_bytes ? 0 : keys->stride.bytes},
        {"stride_range", keys->stride.range_bytes},
        {"stride_skip", keys->stride.skip_bytes},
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
    return 0;
}

/* The keys that mean something only with another, or without it. */
static int check_companions(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    bool owes = (job->rate > 0 || job->rps > 0 || job->phases) && !keys->rate_cap;
    const char *const unscheduled = "a closed loop, or rate_cap: true";
    const struct {
        const char *key;
        bool is_met;
        const char *need;
    } rules[] = {
        {"sync_style", keys->sync_every > 0, "sync_every"},
        {"sync_style", keys->sync_style == LP_SYNC_COUNTED || !owes, unscheduled},
        {"sync_style", keys->sync_style == LP_SYNC_COUNTED || job->think_ns.highest == 0,
         "pause in place of think_time"},
        {"mix_clone", keys->random_mix, "random_mix: true"},
        {"mix_seed", keys->mix_clone > 0, "mix_clone"},
        {"cap_read_share", keys->rate_cap, "rate_cap: true"},
        {"drain", keys->rate_cap || !keys->drain, "rate_cap: true"},
        {"pause", !owes, unscheduled},
        {"flow", !owes, unscheduled},
        {"loop_bytes", !owes, unscheduled},
        {"trim", keys->trim != LP_TRIM_BEFORE || !owes, unscheduled},
        {"trim", keys->trim == LP_TRIM_NONE || !keys->data.is_stamped, "a job without verify"},
        {"trim", keys->trim != LP_TRIM_BEFORE || keys->request_bytes.highest == job->block_bytes,
         "one reqsize"},
        {"pause_every", keys->pause_ns > 0, "pause"},
        {"flow_id", keys->flow > 0, "flow"},
        {"flow_pause", keys->flow > 0, "flow"},
        {"sequence_advances", keys->sequence_list != NULL, "sequence"},
        {"sequence", keys->offsets == LP_OFFSETS_UNIFORM && !keys->zone_list,
         "offsets: uniform, and no zones"},
        {"stride_range", keys->stride.bytes > 0, "stride_size"},
        {"stride_skip", keys->stride.bytes > 0, "stride_size"},
        {"stride_size",
         (keys->stride.range_bytes ? keys->stride.range_bytes : keys->stride.bytes) >=
             lp_job_largest_request(job),
         "parts that hold at least one request"},
        {"steady_window", keys->steady.text != NULL, "steady"},
        {"steady_interval", keys->steady.text != NULL, "steady"},
        {"steady_ramp", keys->steady.text != NULL, "steady"},
        {"steady_group", keys->steady.text != NULL, "steady"},
        {"steady",
         keys->steady.window_ns >= 2 * keys->steady.interval_ns &&
             keys->steady.window_ns / keys->steady.interval_ns <= LP_STEADY_SAMPLES_MAX,
         "a steady_window of 2 to 86400 times steady_interval"},
        {"verify_record", keys->data.is_stamped, "verify: true"},
        {"duplicate_set", keys->data.duplicates > 0, "duplicates"},
        {"shared_duplicates", keys->duplicate_set > 0 || !keys->shared_duplicates, "duplicate_set"},
    };
    for (size_t i = 0; i < LP_COUNT(rules); i++)
        if (!rules[i].is_met && lp_job_given(job, rules[i].key))
            return lp_node_invalid(lp_job_location(job, rules[i].key), err, "%s: it takes %s",
                                   rules[i].key, rules[i].need);
    return 0;
}

static int read_sequence(struct lp_disk_keys *keys, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(keys->sequence_list);
    for (char *rest = copy; rest;) {
        uint64_t block = 0;
        if (keys->sequence_count == LP_SEQUENCE_MAX ||
            lp_units_parse_integer(strsep(&rest, ":"), LP_UNIT_COUNT, &block, err) < 0 ||
            block > UINT32_MAX)
            return lp_error_invalid(err, "expected at most %d block numbers with colons between",
                                    LP_SEQUENCE_MAX);
        keys->sequence[keys->sequence_count++] = (uint32_t)block;
    }
    return 0;
}

/* The keys whose text has a syntax of its own. */
static int read_texts(const struct lp_job *job, struct lp_disk_keys *keys, struct lp_error *err)
{
    const char *key = NULL;
    if (keys->priority && lp_priority_parse(keys->priority, &keys->priorities.usual, err) < 0)
        key = "priority";
    else if (keys->priority_mix &&
             lp_priorities_parse_rules(keys->priority_mix, &keys->priorities, err) < 0)
        key = "priority_mix";
    else if (keys->steady.text &&
             lp_steady_criterion_parse(keys->steady.text, &keys->steady.criterion, err) < 0)
        key = "steady";
    else if (keys->sequence_list && read_sequence(keys, err) < 0)
        key = "sequence";
    return key ? lp_error_wrap(err, -EINVAL, "%s: %s", lp_job_location(job, key)->location, key)
               : 0;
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
static int read_zones(struct lp_job *job, struct lp_disk_keys *keys, struct lp_error *err)
{
    const struct lp_node *location = lp_job_location(job, "zones");
    if (keys->offsets != LP_OFFSETS_UNIFORM)
        return lp_node_invalid(location, err, "zones: it takes offsets: uniform");
    keys->zones = lp_alloc_array(LP_ZONES_MAX, sizeof *keys->zones);
    lp_job_keep(job, (char *)keys->zones);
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
    uint64_t step_bytes = keys->stride.range_bytes ? keys->stride.range_bytes : keys->stride.bytes;
    if (data->is_stamped &&
        (keys->align_bytes % job->block_bytes || keys->skip_bytes % job->block_bytes ||
         (step_bytes + keys->stride.skip_bytes) % job->block_bytes))
        return lp_node_invalid(lp_job_location(job, "verify"), err,
                               "verify: align, skip and strides must be multiples of %s",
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
    double trim_share = keys->trim == LP_TRIM_BEFORE ? 0.5 : keys->trim == LP_TRIM_ONLY;
    if (keys->trim != LP_TRIM_NONE)
        lp_job_add_op(job, &(struct lp_op){"trim", .share = trim_share, .writes = true,
                                           .amounts = keys->request_bytes});
    if (lp_job_is(job, LP_TYPES_WRITE) && keys->trim != LP_TRIM_ONLY)
        lp_job_add_op(
            job, &(struct lp_op){"write", .share = 1 - (mixed ? reads : trim_share), .writes = true,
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
    keys->files = LP_MAX(keys->files, 1);
    keys->file_per_shard |=
        lp_node_get(job->shard_info, "data_size") && !lp_job_given(job, "file_per_shard");
}

static int finish_disk(struct lp_job *job, struct lp_error *err)
{
    struct lp_disk_keys *keys = (void *)job->own;
    resolve_defaults(job, keys);
    add_ops(job);
    job->block_bytes =
        lp_common_divisor(block_of(&keys->request_bytes), block_of(&keys->write_bytes));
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
    rc = check_companions(job, err);
    if (rc == 0)
        rc = read_texts(job, keys, err);
    if (rc == 0)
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
