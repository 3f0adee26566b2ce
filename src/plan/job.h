/* A job: one stream of requests of a plan. Text and nodes are borrowed from the plan's document.
 * The keys here are those of every job; a workload adds its own types, keys and operations through
 * a struct lp_job_kind. */
#pragma once

#include "base/distribution.h"
#include "base/keys.h"
#include "plan/limits.h"
#include "plan/phases.h"

#define LP_SHARDS_MAX 1024
/* How long after its window a session may still begin a step. */
#define LP_SESSION_GRACE_NS (UINT64_C(30) * 1000 * 1000 * 1000)

/* A key's scope is the set of types that it applies to. Each workload numbers its own types. */
#define LP_TYPE(name) (1U << LP_JOB_##name)
#define LP_JOB_TYPES_MAX 32
/* The room in a job for its workload's keys. */
#define LP_JOB_OWN_BYTES 4096

/* Traits of job and plan keys. */
enum {
    LP_KEY_SHARD_INFO = 1 << 0, /* May stand in `shard_info`. */
    LP_KEY_FIXED = 1 << 1,      /* Steps cannot vary it. */
    LP_KEY_NO_FLAG = 1 << 2,    /* `disk` and `http` have no flag of its name. */
    LP_KEY_REPEATS = 1 << 3,    /* Its flag may be given again, and makes a list. */
    LP_KEY_SWITCH = 1 << 4,     /* Its flag takes no value, and means true. */
    LP_KEY_QUIET = 1 << 5,      /* The resolved plan has it only if it was given. */
    LP_KEY_ATTACHED = 1 << 6,   /* It names a file, which travels to agents with the plan. */
    LP_KEY_COST = 1 << 7,       /* It bears on what a request costs the device. */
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

/* What the scheduler divides among jobs by their shares. */
enum lp_resource {
    LP_RESOURCE_NONE,
    LP_RESOURCE_DISK,
    LP_RESOURCE_CPU,
};

/* One operation of a job, which has a row of its own in the result. */
struct lp_op {
    const char *name;
    double share; /* Its part of the job's requests. The shares of a job add up to 1. */
    /* It has no share, and is sent when the workload calls lp_flow_follow_up(). It is no part of
     * the job's rate or limit. */
    bool is_follow_up;
    bool writes;                    /* A disk's cost model charges it as a write. */
    struct lp_distribution amounts; /* Bytes, or nanoseconds of the CPU; may be empty. */
};

/* A request with figures and limits of its own inside the job's first row: one of a mix, or a
 * step of a session. */
struct lp_named_request {
    const char *name;
    double weight;                   /* In a mix; above 0. */
    struct lp_distribution think_ns; /* In a session, the pause after it. */
};

/* Counts are as written: for the job, or in `shard_info` for a shard. An absent one is 0. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by meaning; there are few. */
struct lp_job {
    const struct lp_node *node;

    const char *name;
    uint32_t type; /* An index in lp_job_type_names. */
    const struct lp_node *shards;
    const struct lp_node *shard_info;
    uint32_t parallelism;
    double rate, rps;
    uint32_t batch;
    enum lp_arrivals arrivals, pause_distribution;
    enum lp_sleep_type sleep_type;
    uint64_t tick_ns, timeout_ns;
    uint64_t limit, limit_bytes, duration_ns;
    const struct lp_node *after, *phase_list;
    uint64_t start_after_ns;
    struct lp_distribution think_ns;
    uint64_t think_after_ns;

    uint32_t shares;
    const char *class_name;
    uint64_t bandwidth;

    const char *storage;
    const struct lp_node *data; /* The plan's; may be NULL. */

    /* The struct that the workload's key table fills. */
    _Alignas(uint64_t) unsigned char own[LP_JOB_OWN_BYTES];

    /* The workload's finish() sets these. */
    struct lp_op *ops; /* Owned. The first is no follow-up. */
    uint32_t op_count;
    uint64_t block_bytes;   /* Divides the size of every request; may be 0. */
    const char *supply_key; /* The key that bounds what the workload has to give, if any does. */
    bool drains_supply;     /* Using the supply up is the job's task, so it earns no warning. */
    bool is_bounded;        /* It must not run past its limit, even to measure the device. */
    struct lp_named_request *requests; /* Owned; may be none. */
    uint32_t request_count;
    /* The requests are steps, which one user takes in order on one slot. The job's rate, limit and
     * parallelism count sessions. */
    bool is_session;
    bool is_timed; /* The workload gives the due times; see lp_flow.next_due. */
    /* The rate only holds requests back: each is due when it is sent, and none is owed. */
    bool rate_is_cap;
    char **kept; /* By lp_job_keep(). */
    size_t kept_count;

    /* What follows is worked out from the keys. */
    uint32_t kind_index; /* In lp_job_kinds. */
    enum lp_resource resource;
    bool uses_storage;
    uint32_t *shard_ids; /* Owned. Those that get at least one loop. */
    uint32_t shard_count, listed_shards;
    /* A slot holds one request at a time, and a loop is `batch` of them. Over all shards: */
    uint32_t slots;
    uint32_t first_slots; /* Those in use from the start; the rest wait until they are needed. */
    double total_rate;    /* 0 in a closed loop; with phases, the highest. */
    struct lp_job_phase *phases; /* Owned; may be none. */
    uint32_t phase_count;
    /* See order.h for these. */
    uint32_t stage;
    uint32_t *predecessors; /* Owned. The jobs of `after`, by their index in the plan. */
    uint32_t predecessor_count;
    bool waits;           /* It starts once those have ended, which cannot be known beforehand. */
    uint64_t start_ns;    /* From the opening of its stage's window; if it waits, an estimate. */
    uint32_t class_index; /* In the plan's classes. */
    struct lp_limits limits;
};

/* What a plan needs to know of a workload. How its requests are sent is in engine/workload.h. */
struct lp_job_kind {
    const char *const *types; /* Their names; ends with NULL. */
    uint32_t first_type;      /* The number of the first: one more than the previous kind's last. */
    /* Rows with a scope, for a struct of at most LP_JOB_OWN_BYTES. No two kinds share a name. */
    const struct lp_key *keys;
    /* The types that work on `storage`, that move its data, and that hold the CPU. */
    uint32_t storage_types, data_types, cpu_types;
    uint64_t default_timeout_ns;
    /* Fills in the defaults that depend on other keys, checks them, and adds the operations. */
    int (*finish)(struct lp_job *job, struct lp_error *err);
    /* Removes from the job's resolved map the defaults that mean nothing for it. May be NULL. */
    void (*trim)(const struct lp_job *job, struct lp_node *map);
};

/* Ends with NULL. cli/workloads.c defines it. */
extern const struct lp_job_kind *const lp_job_kinds[];

/* The types and keys of all kinds, which are put together before main() and never change after.
 * Each ends with an empty entry, and the keys are for a struct lp_job. */
extern const char *lp_job_type_names[];
extern struct lp_key lp_job_keys[];

static inline bool lp_job_is(const struct lp_job *job, uint32_t types)
{
    return (1U << job->type & types) != 0;
}

/* When its window ends, from the opening of its stage's, if nothing ends it sooner. */
static inline uint64_t lp_job_end_ns(const struct lp_job *job)
{
    return job->start_ns + job->duration_ns;
}

/* How long after its window the last request may end: it waits for its turn, then for an answer. */
static inline uint64_t lp_job_overrun_ns(const struct lp_job *job)
{
    return 2 * job->timeout_ns + (job->is_session ? LP_SESSION_GRACE_NS : 0);
}

/* Reads and checks one entry of `jobs`, for a plan with so many shards and this `data`. */
int lp_job_read(const struct lp_node *node, uint32_t plan_shards, const struct lp_node *data,
                struct lp_job *job, struct lp_error *err);
void lp_job_done(struct lp_job *job);
/* A new map with every default filled in. */
struct lp_node *lp_job_write(const struct lp_job *job);

/* For a workload's finish(). */
void lp_job_add_op(struct lp_job *job, const struct lp_op *op);
void lp_job_add_request(struct lp_job *job, const struct lp_named_request *request);
/* Gives the job a string to free, such as a name that was made up for a request, and gives it back.
 */
const char *lp_job_keep(struct lp_job *job, char *text);
/* The mean rate at which an operation is due; NAN if it has no schedule. */
double lp_job_op_rate(const struct lp_job *job, uint32_t op);
/* How long a session's user pauses in all, on average; 0 for any other job. */
uint64_t lp_job_session_pause_ns(const struct lp_job *job);
/* The size of the largest request to a disk; 0 for a job that moves no data there. */
uint64_t lp_job_largest_request(const struct lp_job *job);

/* Where a key was given, on the job or in `shard_info`; NULL if it was not. */
const struct lp_node *lp_job_given(const struct lp_job *job, const char *key);
/* The same, or else the job itself: the place for a message about the key. */
const struct lp_node *lp_job_location(const struct lp_job *job, const char *key);
/* The job's total of a count that was given as `key`: times the shards, if in `shard_info`. */
uint64_t lp_job_total(const struct lp_job *job, const char *key, uint64_t count);
/* The part of a count that goes to the job's shard number `index`; the first get the remainder. */
uint64_t lp_job_shard_part(const struct lp_job *job, uint64_t count, uint32_t index);
