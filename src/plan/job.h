/* A job: one stream of requests of a plan. Text and nodes are borrowed from the plan's document. */
#pragma once

#include "base/distribution.h"
#include "base/keys.h"
#include "plan/limits.h"

#define LP_SHARDS_MAX 1024

enum lp_job_type {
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
    LP_JOB_CPU,
    LP_JOB_HTTP,
};
extern const char *const lp_job_type_names[]; /* Ends with NULL. */

/* A key's scope is the set of types that it applies to. */
#define LP_TYPE(name) (1U << LP_JOB_##name)
#define LP_TYPES_READ (LP_TYPE(RANDREAD) | LP_TYPE(SEQREAD))
#define LP_TYPES_MIXED (LP_TYPE(RANDRW) | LP_TYPE(RW))
#define LP_TYPES_WRITE                                                                             \
    (LP_TYPE(RANDWRITE) | LP_TYPE(SEQWRITE) | LP_TYPE(OVERWRITE) | LP_TYPE(APPEND) | LP_TYPES_MIXED)
#define LP_TYPES_RANDOM (LP_TYPE(RANDREAD) | LP_TYPE(RANDWRITE) | LP_TYPE(RANDRW))
#define LP_TYPES_DATA (LP_TYPES_READ | LP_TYPES_WRITE)
#define LP_TYPES_NAMES (LP_TYPE(CREATE) | LP_TYPE(UNLINK))
#define LP_TYPES_DISK (LP_TYPES_DATA | LP_TYPE(SYNC) | LP_TYPES_NAMES)

/* Traits of job and plan keys. */
enum {
    LP_KEY_SHARD_INFO = 1 << 0, /* May stand in `shard_info`. */
    LP_KEY_FIXED = 1 << 1,      /* Steps cannot vary it. */
    LP_KEY_NO_FLAG = 1 << 2,    /* `disk` and `http` have no flag of its name. */
    LP_KEY_REPEATS = 1 << 3,    /* Its flag may be given again, and makes a list. */
    LP_KEY_SWITCH = 1 << 4,     /* Its flag takes no value, and means true. */
    LP_KEY_QUIET = 1 << 5,      /* The resolved plan has it only if it was given. */
};

enum lp_arrivals {
    LP_ARRIVALS_EVEN,
    LP_ARRIVALS_POISSON,
};

enum lp_sleep_type {
    LP_SLEEP_STEADY,
    LP_SLEEP_LOWRES,
    LP_SLEEP_BUSYLOOP,
};

enum lp_offsets {
    LP_OFFSETS_UNIFORM,
    LP_OFFSETS_SHUFFLED,
    LP_OFFSETS_ZIPF,
};

enum lp_sync_type {
    LP_SYNC_FSYNC,
    LP_SYNC_FDATASYNC,
};

/* Counts are as written: for the job, or in `shard_info` for a shard. An absent one is 0. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by meaning; there are few. */
struct lp_job {
    const struct lp_node *node;

    const char *name;
    enum lp_job_type type;
    const struct lp_node *shards;
    const struct lp_node *shard_info;
    uint32_t parallelism;
    double rate, rps;
    uint32_t batch;
    enum lp_arrivals arrivals, pause_distribution;
    enum lp_sleep_type sleep_type;
    uint64_t timeout_ns;
    uint64_t limit, limit_bytes, duration_ns;
    const struct lp_node *after;
    struct lp_distribution think_ns;
    uint64_t think_after_ns;

    uint32_t shares;
    const char *class_name;
    uint64_t bandwidth;

    const char *storage, *file;
    bool file_per_shard;
    uint64_t data_bytes, offset, offset_increment;
    uint64_t files_count;
    struct lp_distribution request_bytes, write_bytes;
    double read_share;
    enum lp_offsets offsets;
    double zipf_exponent;
    uint32_t sync_every;
    enum lp_sync_type sync_type;
    bool vectorized;
    uint32_t iov_count;
    bool direct, dsync, sync, invalidate, fallocate;
    uint64_t extent_hint_bytes, old_extent_hint_bytes, sloppy_bytes;

    struct lp_distribution execution_ns;

    const char *url;
    const struct lp_node *urls;
    const char *method;
    const struct lp_node *headers;
    const char *body, *body_file;
    bool keep_alive;
    const struct lp_node *source_addresses;
    const char *ca_file;
    bool insecure;
    uint64_t body_bytes;

    /* What follows is worked out from the keys. */
    uint32_t *shard_ids; /* Owned. Those that get at least one loop. */
    uint32_t shard_count, listed_shards;
    /* A slot holds one request at a time, and a loop is `batch` of them. Over all shards: */
    uint32_t slots;
    uint32_t first_slots; /* Those in use from the start; the rest wait until they are needed. */
    double total_rate;    /* 0 in a closed loop. */
    uint32_t stage;       /* 0, or one more than that of the last job it runs after. */
    uint32_t class_index; /* In the plan's classes. */
    struct lp_limits limits;
};

extern const struct lp_key lp_job_keys[];

static inline bool lp_job_is(const struct lp_job *job, uint32_t types)
{
    return (1U << job->type & types) != 0;
}

/* Reads and checks one entry of `jobs`, for a plan with so many shards. */
int lp_job_read(const struct lp_node *node, uint32_t plan_shards, struct lp_job *job,
                struct lp_error *err);
void lp_job_done(struct lp_job *job);
/* A new map with every default filled in. */
struct lp_node *lp_job_write(const struct lp_job *job);

/* Where a key was given, on the job or in `shard_info`; NULL if it was not. */
const struct lp_node *lp_job_given(const struct lp_job *job, const char *key);
/* The same, or else the job itself: the place for a message about the key. */
const struct lp_node *lp_job_location(const struct lp_job *job, const char *key);
/* The job's total of a count that was given as `key`: times the shards, if in `shard_info`. */
uint64_t lp_job_total(const struct lp_job *job, const char *key, uint64_t count);
/* The part of a count that goes to the job's shard number `index`; the first get the remainder. */
uint64_t lp_job_shard_part(const struct lp_job *job, uint64_t count, uint32_t index);
