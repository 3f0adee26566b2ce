/* A job: one stream of requests of a plan. Text and nodes are borrowed from the plan's document. */
#pragma once

#include "base/keys.h"
#include "model/limits.h"

#define LP_SHARDS_MAX 1024

enum lp_job_type {
    LP_JOB_RANDREAD,
    LP_JOB_RANDWRITE,
    LP_JOB_SEQREAD,
    LP_JOB_SEQWRITE,
    LP_JOB_HTTP,
};
extern const char *const lp_job_type_names[]; /* Ends with NULL. */

/* A key's scope is the set of types that it applies to. */
#define LP_TYPE(name) (1U << LP_JOB_##name)
#define LP_TYPES_READ (LP_TYPE(RANDREAD) | LP_TYPE(SEQREAD))
#define LP_TYPES_WRITE (LP_TYPE(RANDWRITE) | LP_TYPE(SEQWRITE))
#define LP_TYPES_RANDOM (LP_TYPE(RANDREAD) | LP_TYPE(RANDWRITE))
#define LP_TYPES_DISK (LP_TYPES_READ | LP_TYPES_WRITE)

/* Traits of job and plan keys. */
enum {
    LP_KEY_SHARD_INFO = 1 << 0, /* May stand in `shard_info`. */
    LP_KEY_FIXED = 1 << 1,      /* Steps cannot vary it. */
    LP_KEY_NO_FLAG = 1 << 2,    /* `disk` and `http` have no flag of its name. */
    LP_KEY_REPEATS = 1 << 3,    /* Its flag may be given again, and makes a list. */
    LP_KEY_SWITCH = 1 << 4,     /* Its flag takes no value, and means true. */
};

enum lp_arrivals {
    LP_ARRIVALS_EVEN,
    LP_ARRIVALS_POISSON,
};

struct lp_job {
    const struct lp_node *node;

    const char *name;
    enum lp_job_type type;
    const struct lp_node *shards;
    const struct lp_node *shard_info;
    uint32_t parallelism; /* As written: for the job, or for a shard. 0 if absent. */
    double rate;          /* Likewise. */
    enum lp_arrivals arrivals;
    uint64_t timeout_ns;

    uint64_t data_bytes;
    uint64_t request_bytes;
    bool direct;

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
    uint32_t *shard_ids; /* Owned. Those that get at least one slot. */
    uint32_t shard_count;
    uint32_t slots;       /* Requests that may be out at once, over all shards. */
    uint32_t first_slots; /* Of those, in use from the start; the rest wait until needed. */
    double total_rate;    /* 0 in a closed loop. */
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
const struct lp_node *lp_job_place(const struct lp_job *job, const char *key);
/* The part of a count that goes to the job's shard number `index`; the first get the remainder. */
uint64_t lp_job_deal(const struct lp_job *job, uint64_t count, uint32_t index);
