/* Replays recorded work as it was or with a change.
 *
 * A task becomes ready when its dependencies have finished. It then needs a host of its pool,
 * and a place under its limit (max-parallel or a concurrency group); dispatch.h says who gets
 * them. Whatever else delayed a task in the record delays it again.
 *
 * A pool has as many hosts as were ever in use at once. It counts as full if queueing for those
 * explains a fifth of its waits; otherwise it has any number, unless you change its hosts. A
 * task keeps whatever delay neither explains. A rerun, or a task that became ready within a
 * minute of a dependency's finish, moves with what it follows.
 *
 * WfFormat has no starts. Its tasks are scheduled on their machines' cores, and one delay before
 * each task (`overhead_s`) is fitted so that the whole takes the stated makespan. A table of
 * durations has no record to check against, and its tasks start as soon as they can. */
#pragma once

#include "tasks/analysis/waits.h"

/* How far a replay with no change may be from the record, as a part of it. */
#define LP_REPLAY_TOLERANCE 0.02
#define LP_REPLAY_ANY_HOSTS UINT32_MAX
#define LP_REPLAY_END_NS (INT64_MAX / 2)
#define LP_REPLAY_ALWAYS_NS (-LP_REPLAY_END_NS)

struct lp_replay_times {
    int64_t scheduled_ns, ready_ns, start_ns, finish_ns;
};

/* A task or a junction. Its needs and its blocker are earlier items. */
struct lp_replay_item {
    struct lp_replay_times recorded;
    int64_t cleared_ns;                  /* The last finish among its needs. */
    int64_t host_free_ns, limit_free_ns; /* Since when there was room for it. */
    uint32_t node, version, pool;
    uint32_t limit; /* In the set's limits, or LP_NO_NAME. */
    uint32_t slots; /* The hosts or cores that it takes. */
    uint32_t first_need, need_count;
    uint32_t blocker; /* The task that it waited for last, or LP_NO_TASK. */
    bool junction, untimed;
    bool follows; /* It became ready because its needs had finished. */
};

struct lp_replay_pool {
    uint32_t hosts; /* As stated, or the most that were ever in use at once. */
    bool full;      /* Tasks were seen to queue for them. Otherwise there may be any number. */
    bool counts_cores;
    bool learnt_with_size; /* Private to dispatch.c. */
    int64_t delay_ns;      /* The usual wait of a task that finds a host free. */
    int64_t handover_ns;   /* How long a host is usually idle between two tasks under a queue. */
    /* All its waits; the part spent behind a full pool; and the part behind a limit. */
    double wait_s, queued_s, limited_s;
};

struct lp_replay_version {
    uint32_t number;     /* In the set. */
    double recorded_s;   /* Its turnaround; NAN where the input does not say. */
    int64_t overhead_ns; /* Without recorded starts: what is fitted before each task. */
    int64_t origin_ns;
};

struct lp_replay {
    const struct lp_task_waits *waits;
    struct lp_replay_item *items; /* By recorded start. */
    uint32_t count;
    uint32_t *needs;
    struct lp_replay_pool *pools; /* As the set's. */
    uint32_t *limit_sizes;        /* As the set's; 0 for one that the record contradicts. */
    struct lp_replay_version *versions;
    uint32_t version_count;
    struct lp_buckets members;    /* Each version's tasks. */
    struct lp_replay_turn *turns; /* Private to dispatch.c. */
    /* Of the last run: for each item, and for each version. */
    struct lp_replay_times *times;
    double *turnarounds_s;
};

/* Zeroed, it changes nothing. */
struct lp_replay_change {
    const int64_t *runs_ns; /* For each item. */
    const uint32_t *hosts;  /* For each pool; 0 leaves it as it was. */
    const bool *no_waits;   /* For each pool: its tasks start as soon as they are ready. */
    const bool *lifted;     /* For each limit. */
    /* For each item: those in `early` start beside those in `passed` instead of after them. */
    const bool *early, *passed;
};

/* `chosen` says for each version of the set whether it is replayed, and NULL means all. With only
 * some, the queues are not whole, so every task keeps its recorded wait. */
void lp_replay_init(struct lp_replay *replay, const struct lp_task_waits *waits,
                    const bool *chosen);
void lp_replay_done(struct lp_replay *replay);

/* Fills `times` and `turnarounds_s`. */
void lp_replay_run(struct lp_replay *replay, const struct lp_replay_change *change);
/* A new array of each item's recorded run time. */
int64_t *lp_replay_runs(const struct lp_replay *replay);

static inline const struct lp_task *lp_replay_task(const struct lp_replay *replay, uint32_t item)
{
    return lp_task_graph_record(&replay->waits->graph, replay->items[item].node);
}

static inline int64_t lp_replay_run_ns(const struct lp_replay_item *item)
{
    return item->recorded.finish_ns - item->recorded.start_ns;
}

static inline int64_t lp_replay_later(int64_t time_ns, int64_t lag_ns)
{
    return lag_ns > LP_REPLAY_END_NS - time_ns ? LP_REPLAY_END_NS : time_ns + lag_ns;
}

static inline int64_t lp_replay_wait_ns(const struct lp_replay_item *item)
{
    return item->recorded.start_ns - item->recorded.ready_ns;
}

static inline int64_t lp_replay_least_delay_ns(const struct lp_replay *replay,
                                               const struct lp_replay_item *item)
{
    return LP_MIN(replay->pools[item->pool].delay_ns, lp_replay_wait_ns(item));
}

/* A host that was free by this time did not hold the item up. */
static inline int64_t lp_replay_wanted_by(const struct lp_replay *replay,
                                          const struct lp_replay_item *item)
{
    const int64_t at_ns =
        lp_replay_later(item->recorded.ready_ns, lp_replay_least_delay_ns(replay, item));
    const int64_t handover_ns = replay->pools[item->pool].handover_ns;
    return handover_ns > at_ns - LP_REPLAY_ALWAYS_NS ? LP_REPLAY_ALWAYS_NS : at_ns - handover_ns;
}

/* How long the item waited behind its limit. */
static inline int64_t lp_replay_limited_ns(const struct lp_replay_item *item)
{
    return LP_MAX(item->limit_free_ns, item->recorded.ready_ns) - item->recorded.ready_ns;
}
