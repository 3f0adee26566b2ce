/* What the shards of a stage's disk jobs see of each other, so that they can keep a ratio of
 * requests, end together, or end once their sum is steady. The step's thread adds and removes
 * members, while no shard runs. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "load/load.h"
#include "workloads/disk/keys.h"

/* Shared by the members whose sum is judged. */
struct lp_steady_watch {
    const struct lp_job *job; /* The first of them, whose keys hold. */
    uint32_t users;
    atomic_bool is_steady;
    _Atomic uint64_t next_ns; /* When a sample is due. */

    pthread_mutex_t lock; /* For the rest. */
    uint64_t sampled_ns, ended, bytes, latency_ns;
    struct lp_steady_sample *samples;
    size_t count;
    bool is_judged; /* There have been samples for a whole window. */
    struct lp_steady_finding finding;
};

/* One shard of one job. Only that shard writes to it. */
struct lp_member {
    const struct lp_job *job;
    struct lp_member *next;
    struct lp_steady_watch *watch; /* NULL without `steady`. */
    uint64_t data_seed;
    _Atomic uint64_t sent, ended, bytes, latency_ns;
    _Atomic uint64_t sends_until_ns; /* 0 before it starts, and after its last request. */
    _Atomic uint64_t started_ns;     /* 0 until it first asks whether it may send. */
};

struct lp_group {
    struct lp_member *first;
    atomic_bool one_has_ended; /* Of the jobs with end_together. */
};

/* The member is zeroed, and stays where it is until it leaves. */
void lp_group_join(struct lp_group *group, struct lp_member *member, const struct lp_job *job);
void lp_group_leave(struct lp_group *group, struct lp_member *member);

/* Whether the member has sent more than its part, by `flow`, of what those still running have. */
bool lp_group_is_ahead(const struct lp_group *group, const struct lp_member *member,
                       uint64_t now_ns);
/* The data_seed of any member with shared_duplicates. */
uint64_t lp_group_draw_seed(const struct lp_group *group, struct lp_random *random);
/* With `steady`: counts a request that has ended, and judges the samples if another is due.
 * `start_ns` is the opening of the job's window. */
void lp_group_count(const struct lp_group *group, struct lp_member *member, uint64_t bytes,
                    uint64_t latency_ns, uint64_t start_ns, uint64_t now_ns);

struct lp_row_steady lp_group_describe(struct lp_steady_watch *watch);

static inline void lp_member_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}
