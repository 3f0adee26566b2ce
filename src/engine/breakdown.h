/* The counts behind a job's sub-rows, which are its named requests and each operation's phases.
 *
 * A job may have hundreds of them on many shards, so the shards add to one set of histogram slots
 * for each sub-row, atomically; all else is a shard's own, and small. The step's thread may read
 * while the shards write. */
#pragma once

#include "engine/counters.h"
#include "plan/job.h"

#define LP_SUB_ROW_CODES 16

/* One shard's part of one sub-row. */
struct lp_sub_counters {
    uint64_t timed_out, unsent;
    uint64_t sent_late; /* After the window. */
    uint64_t reply_bytes;
    /* Their `counts` are all shards'. `service` is not live, and is empty where it is `latency`. */
    struct lp_recorder latency, service;
    struct lp_code_count causes[LP_SUB_ROW_CODES], statuses[LP_SUB_ROW_CODES];
    struct lp_backlog backlog; /* Not live. */
};

struct lp_phase_counters {
    struct lp_sub_counters outcomes; /* Of the requests due in the phase. */
    uint64_t ended;                  /* The successes that ended in it. */
};

struct lp_shard_breakdown {
    struct lp_sub_counters *requests; /* By name; NULL if there are none. */
    struct lp_phase_counters *phases; /* By operation, then by phase; likewise. */
};

struct lp_breakdown {
    const struct lp_job *job;
    const char **names;
    uint32_t name_count;
    struct lp_shard_breakdown *shards; /* By a flow's index. */
    uint64_t *slots;                   /* Of every sub-row's histograms. */
};

/* `names` stand in for the job's own if `name_count` is not 0. Their texts and the job are
 * borrowed. */
void lp_breakdown_init(struct lp_breakdown *breakdown, const struct lp_job *job,
                       const char *const *names, uint32_t name_count);
void lp_breakdown_done(struct lp_breakdown *breakdown);

/* Counts a request that took, or was given up on after, `wait_ns`. `detail` is the bytes of a
 * success, or the failure. */
void lp_sub_counters_add(struct lp_sub_counters *counters, enum lp_outcome outcome, uint64_t detail,
                         uint64_t wait_ns);
/* After that, where requests wait for their turn: the time from its send. */
void lp_sub_counters_add_service(struct lp_sub_counters *counters, enum lp_outcome outcome,
                                 uint64_t service_ns);

/* Appends the sub-rows of one operation, with no rates. While the shards run, what is read has
 * no backlog, `service`, `ok` or `due`; see interval_balance.h. */
void lp_breakdown_observe(const struct lp_breakdown *breakdown, uint32_t op, struct lp_row *row);
void lp_breakdown_collect(const struct lp_breakdown *breakdown, uint32_t op, struct lp_row *row);
/* Once the shards have stopped: the successes that ended in a phase. */
uint64_t lp_breakdown_ended(const struct lp_breakdown *breakdown, uint32_t op, uint32_t phase);
