/* The types, keys and operations of the jobs that work on storage. */
#pragma once

#include <assert.h>

#include "plan/job.h"
#include "workloads/disk/priority.h"
#include "workloads/disk/random_data.h"
#include "workloads/disk/steady_state.h"

enum lp_disk_type {
    LP_JOB_RANDREAD,
    LP_JOB_RANDWRITE,
    LP_JOB_SEQREAD,
    LP_JOB_SEQWRITE,
    LP_JOB_OVERWRITE,
    LP_JOB_APPEND,
    LP_JOB_RANDRW,
    LP_JOB_RW,
    LP_JOB_SYNC,
    LP_JOB_CREATE,
    LP_JOB_UNLINK,
};

#define LP_TYPES_READ (LP_TYPE(RANDREAD) | LP_TYPE(SEQREAD))
#define LP_TYPES_MIXED (LP_TYPE(RANDRW) | LP_TYPE(RW))
#define LP_TYPES_WRITE                                                                             \
    (LP_TYPE(RANDWRITE) | LP_TYPE(SEQWRITE) | LP_TYPE(OVERWRITE) | LP_TYPE(APPEND) | LP_TYPES_MIXED)
#define LP_TYPES_RANDOM (LP_TYPE(RANDREAD) | LP_TYPE(RANDWRITE) | LP_TYPE(RANDRW))
#define LP_TYPES_DATA (LP_TYPES_READ | LP_TYPES_WRITE)
#define LP_TYPES_NAMES (LP_TYPE(CREATE) | LP_TYPE(UNLINK))
#define LP_TYPES_DISK (LP_TYPES_DATA | LP_TYPE(SYNC) | LP_TYPES_NAMES)

/* What a request does, in fio's order. */
enum lp_disk_op {
    LP_DISK_READ,
    LP_DISK_WRITE,
    LP_DISK_TRIM,
    LP_DISK_SYNC,
};

enum lp_trim {
    LP_TRIM_NONE,
    LP_TRIM_ONLY,
    LP_TRIM_BEFORE, /* Each write. */
};

enum lp_file_order {
    LP_FILES_ROUNDROBIN,
    LP_FILES_SEQUENTIAL,
    LP_FILES_RANDOM,
};

enum lp_offsets {
    LP_OFFSETS_UNIFORM,
    LP_OFFSETS_SHUFFLED,
    LP_OFFSETS_ZIPF,
};

enum lp_offset_style {
    LP_OFFSET_STYLE_EVEN,
    LP_OFFSET_STYLE_FIO,
};

enum lp_sync_type {
    LP_SYNC_FSYNC,
    LP_SYNC_FDATASYNC,
};

/* When the syncs of sync_every are sent. The last two are fio's ways: a sync is due while the
 * number of writes sent is a multiple of sync_every, unless a sync was the last thing to end. */
enum lp_sync_style {
    LP_SYNC_COUNTED,  /* One after so many writes have ended. */
    LP_SYNC_BLOCKING, /* Nothing else is sent while it runs. */
    LP_SYNC_REPEATED, /* Each slot that comes free sends one, until the first has ended. */
};

enum lp_small_op {
    LP_SMALL_CREATE,
    LP_SMALL_READ,
    LP_SMALL_STAT,
    LP_SMALL_LIST,
    LP_SMALL_RENAME,
};

#define LP_ZONES_MAX 64
#define LP_SEQUENCE_MAX 64

/* The ends of a zone among the requests, and in the data, each as a share from the start. */
struct lp_zone {
    double requests_end, data_end;
};

enum lp_calls {
    LP_CALLS_AUTO,
    LP_CALLS_SERIAL,
    LP_CALLS_QUEUED,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by meaning; there are few. */
struct lp_disk_keys {
    const char *file;
    bool file_per_shard;
    uint32_t files;
    enum lp_file_order file_order;
    uint64_t data_bytes, offset, offset_increment;
    uint64_t files_count, files_per_folder, file_bytes;
    enum lp_small_op file_op;
    const char *zone_list;
    struct lp_zone *zones; /* The job keeps them. */
    uint32_t zone_count;
    const char *sequence_list;
    uint32_t sequence[LP_SEQUENCE_MAX], sequence_count;
    bool sequence_advances;
    struct {
        uint64_t bytes, range_bytes, skip_bytes;
    } stride;
    bool end_together, random_mix;
    uint32_t mix_seed, mix_clone;
    enum lp_trim trim;
    uint64_t pause_ns, flow_pause_ns, loop_bytes;
    uint32_t pause_every, flow, flow_id;
    bool drain;
    const char *priority, *priority_mix;
    struct lp_priorities priorities;
    uint32_t precondition;
    struct {
        const char *text, *group;
        struct lp_steady_criterion criterion;
        uint64_t window_ns, ramp_ns, interval_ns;
    } steady;
    struct {
        const char *bw, *iops, *lat;
        uint64_t interval_ns;
        uint32_t number;
        bool offsets, priorities;
    } logs;
    const char *verify_record;
    double duplicate_set;
    bool shared_duplicates;
    struct lp_distribution request_bytes, write_bytes;
    double read_share, cap_read_share;
    enum lp_offsets offsets;
    enum lp_offset_style offset_style;
    double zipf_exponent;
    uint32_t sync_every;
    enum lp_sync_type sync_type;
    enum lp_sync_style sync_style;
    enum lp_calls calls;
    bool batch_submit, rate_cap, limit_warmup, delay_warmup;
    bool end_sync, backward;
    uint64_t skip_bytes, align_bytes;
    const char *pattern;
    struct lp_data data;
    bool vectorized;
    uint32_t iov_count;
    bool direct, dsync, sync, invalidate, fallocate, fill, extend, atime;
    uint64_t extent_hint_bytes, old_extent_hint_bytes, sloppy_bytes;
};
_Static_assert(sizeof(struct lp_disk_keys) <= LP_JOB_OWN_BYTES, "a job has room for the keys");

/* The keys of a job of one of these types. */
static inline const struct lp_disk_keys *lp_disk_keys(const struct lp_job *job)
{
    assert(lp_job_is(job, LP_TYPES_DISK));
    return (const void *)job->own;
}

static inline uint64_t lp_common_divisor(uint64_t a, uint64_t b)
{
    return b == 0 ? a : lp_common_divisor(b, a % b);
}

/* Where in the file the job's shard number `index` starts. */
uint64_t lp_disk_start_offset(const struct lp_job *job, uint32_t index);
