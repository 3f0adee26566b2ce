/* What a shard of a disk job does between two requests: sync, let its queue empty, pause, wait for
 * other jobs, or end. The decisions come in fio's order, and depend as fio's do on which calls have
 * ended so far. */
#pragma once

#include "engine/flow.h"
#include "workloads/disk/group.h"

struct lp_pacing {
    const struct lp_disk_keys *keys;
    struct lp_group *group;
    struct lp_member *member;
    bool is_plain; /* None of the job's keys calls for any of this. */

    uint64_t writes, loop_bytes; /* Sent; the bytes since the last loop ended. */
    uint64_t ended, ended_at_pause;
    uint32_t ended_writes; /* Since the last counted sync. */
    bool last_was_sync;    /* Of the calls that have ended. */
    bool has_sent_data;    /* Since it was last asked. */
    bool is_committed;     /* The next request moves data, whatever ends before it can go. */
    bool is_blocked;       /* By a sync or a trim that is out. */
    bool is_draining;
    uint64_t pause_ns, resume_ns; /* A pause that follows the drain, and its end. */
    bool owes_loop_sync, owes_end_sync;
    bool wants_full_sync; /* The next sync is an fsync, whatever sync_type says. */
};

void lp_pacing_init(struct lp_pacing *pacing, const struct lp_flow *flow, struct lp_group *group,
                    struct lp_member *member);
/* Whether it matters that the job sees one call end, and sends again, before the next. */
bool lp_pacing_ends_singly(const struct lp_pacing *pacing);
/* The flow's hold(). */
uint64_t lp_pacing_hold(struct lp_pacing *pacing, struct lp_flow *flow, uint64_t now_ns);
void lp_pacing_note_sent(struct lp_pacing *pacing, enum lp_disk_op op, uint64_t bytes);
/* Before the flow is told that the request has succeeded. `seen_ns` is the time now, which is later
 * than `now_ns` for a call that a thread made. */
void lp_pacing_note_ended(struct lp_pacing *pacing, struct lp_flow *flow,
                          const struct lp_request *request, enum lp_disk_op op, uint64_t now_ns,
                          uint64_t seen_ns);
