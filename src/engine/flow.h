/* A flow is one job on one shard. It decides when requests are due and hands them to the
 * workload, and gives each exactly one outcome by the rules in docs/measuring.md. It reads no clock
 * and does no I/O, and after lp_flow_init() it allocates nothing. */
#pragma once

#include "engine/breakdown.h"
#include "engine/depth_log.h"
#include "engine/mix.h"
#include "engine/pacer.h"
#include "engine/slots.h"
#include "engine/workload.h"

/* The warm-up runs from begin_ns to start_ns, and the window from there to stop_ns. */
struct lp_window {
    uint64_t begin_ns, start_ns, stop_ns;
};

/* How much more may be asked for. UINT64_MAX is no bound. */
struct lp_allowance {
    uint64_t requests, bytes;
};

/* What the flow owes to one of the job's operations. */
struct lp_op_debt {
    double share;        /* Of the requests so far, less those that it got. */
    uint32_t follow_ups; /* Asked for, and not sent yet. */
};

struct lp_flow {
    const struct lp_job *job;
    const struct lp_workload *workload;
    void *shared; /* The workload's, for all shards of the job. */
    void *state;  /* The workload's, for this flow. */
    struct lp_io *io;
    _Atomic uint64_t *waits_since_ns; /* Its shard's. */
    const char *held_by;              /* See lp_shard_enter(). */
    uint32_t index;                   /* Among the job's shards. */
    uint32_t agent_count;             /* In the step; 1 outside a fleet. */
    /* The items fleet_index + k * fleet_count are this flow's alone, and the job's flows on all
     * agents cover every item, even where agents differ in their number of shards. */
    uint64_t fleet_index, fleet_count;
    uint64_t fleet_id; /* The same for this job and step on all agents; 0 outside a fleet. */
    uint32_t agent;    /* Its index in the step; 0 outside a fleet. */
    int fault;         /* A failure after which the step cannot go on; the workload sets it. */
    struct lp_random random; /* The workload's. */
    /* What the workload has to give, warm-up included: files to remove, room to append. */
    struct lp_allowance supply;
    uint64_t timer_grain_ns; /* For a tick, or sleep_type lowres; otherwise 0. */

    /* The workload's open() may set these. */
    /* Required for a job that is_timed. Claims this flow's next request: gives its name, and when
     * it is due from the window's start, never sooner than the last; or LP_NEVER at the end. The
     * next call comes once that request has been sent, or counted as unsent. */
    uint64_t (*next_due)(struct lp_flow *flow, uint32_t *name);
    /* In a closed loop: how long a slot waits before each request, in place of think_time. */
    uint64_t (*pause)(struct lp_flow *flow);
    /* In a closed loop or under a cap, whenever a slot is idle: gives 0 if a request may go, or
     * else the time to ask again, which is LP_NEVER for when one has ended. It may ask for a
     * follow-up instead. */
    uint64_t (*hold)(struct lp_flow *flow, uint64_t now_ns);
    /* For each operation, the successes of the warm-up: see lp_flow_keep_warmup(). */
    struct lp_counters *warmup_counters;
    uint64_t ready_timeout_ns; /* For get_ready(), if the job's timeout may be too short. */
    bool delays_warmup;        /* A late start moves its warm-up, in place of leaving it out. */

    /* Due requests wait in `queued` until a fair queue calls lp_flow_send_queued(). */
    bool scheduled;
    bool paced, warming_up;
    bool owes;         /* It has a schedule that can be fallen behind. */
    bool pauses_slots; /* A slot may wait between two requests. */
    bool plain;        /* Its requests have no names, phases or sessions. */
    bool exhausted, out_of_supply;
    /* Only while slots_in_use may still grow: whether any answer has come, and whether requests
     * had long been waiting when a slot was added. */
    bool has_answered, outgrown;
    /* The first few requests: how many are yet to be sent, when the last was, and the longest that
     * one took. */
    uint32_t first_left;
    uint64_t first_sent_by_ns, usual_ns;
    uint32_t slot_count, slots_in_use;
    struct lp_request *requests;
    struct lp_request_list idle, queued, out;
    struct lp_request **paused; /* A heap by `sent_ns`; */
    size_t paused_count;
    uint32_t paused_sessions; /* Of those, how many are between two steps. */

    struct lp_window window;
    uint64_t ends_ns;          /* Once exhausted: the schedule's end, then the last answer. */
    uint64_t schedule_ends_ns; /* Once exhausted, in an open loop. */
    uint64_t length_ns;        /* Of a recording, */
    uint32_t claimed_name;     /* and its next request's name. */
    struct lp_pacer pacer;
    struct lp_allowance limit; /* Of measured requests. */
    struct lp_random sizes, pauses;

    uint32_t op_count;
    bool mixed;                   /* More than one operation has a share. */
    uint32_t follow_ups;          /* Owed, over all operations. */
    struct lp_op_debt *debts;     /* For each operation, */
    struct lp_counters *counters; /* and so are these. */
    struct lp_depth_log depth_log;
    struct lp_mix mix;
    struct lp_shard_breakdown breakdown; /* Set it before the start, if the job has sub-rows. */
    struct lp_error fault_text;          /* Empty unless lp_flow_abort() gave one. */
};

void lp_flow_init(struct lp_flow *flow, const struct lp_job *job,
                  const struct lp_workload *workload, uint32_t index, uint64_t seed);
void lp_flow_done(struct lp_flow *flow);

/* From open(): if the flow comes to its own end before its window, its rows are the warm-up's. */
void lp_flow_keep_warmup(struct lp_flow *flow);
/* How long it ran if that came about, and otherwise 0. */
uint64_t lp_flow_only_warmup_ns(const struct lp_flow *flow);

void lp_flow_start(struct lp_flow *flow, const struct lp_window *window);
/* Closes the window early. */
void lp_flow_stop_at(struct lp_flow *flow, uint64_t stop_ns);
/* Gives up on what is too old and sends, or queues, what is due. Gives the time to call again if
 * nothing completes sooner, or LP_NEVER once the flow has ended and nothing is left to wait for. */
uint64_t lp_flow_advance(struct lp_flow *flow, uint64_t now_ns);
/* Sends the oldest queued request. */
void lp_flow_send_queued(struct lp_flow *flow, uint64_t now_ns);
/* Once the window has closed: counts as unsent all that has not been sent yet. */
void lp_flow_drop_backlog(struct lp_flow *flow, uint64_t now_ns);
/* Counts whatever is still owed or out, at the age that it has reached. */
void lp_flow_give_up(struct lp_flow *flow, uint64_t now_ns);
/* The part of the window in which the flow ran. */
uint64_t lp_flow_active_ns(const struct lp_flow *flow);
/* How long the flow's requests took to fall due; in a closed loop, until the last was answered. */
uint64_t lp_flow_offered_ns(const struct lp_flow *flow);

/* The workload ends each request that it was sent, and that was not cancelled, with one of these.
 * `failure` is an errno or an lp_failure. */
void lp_flow_succeed(struct lp_flow *flow, struct lp_request *request, uint64_t bytes,
                     uint64_t now_ns);
void lp_flow_fail(struct lp_flow *flow, struct lp_request *request, int failure, uint64_t now_ns);

/* Where one send yields several replies: counts one that is not the last, and keeps the slot.
 * `failure` is 0 for a success. Whatever ends the request ends all its other replies alike. */
void lp_flow_count_reply(struct lp_flow *flow, struct lp_request *request, int failure,
                         uint64_t bytes, uint64_t now_ns);

/* Counts a follow-up that the workload saw to by itself, in no slot. `failure` is 0 for a success,
 * whose size is its `amount`. */
void lp_flow_count_follow_up(struct lp_flow *flow, const struct lp_request *request, int failure,
                             uint64_t now_ns);

/* From send(), in place of sending: the workload has nothing more to give. The request is not
 * counted, and the flow ends with a warning that names the job's supply_key. */
void lp_flow_run_out(struct lp_flow *flow, struct lp_request *request);
/* Ends the flow by the workload's own will: nothing more falls due, and answers are waited for. */
void lp_flow_end(struct lp_flow *flow, uint64_t now_ns);
/* Halts the whole step, as an error with this text. The first text is kept. */
void lp_flow_abort(struct lp_flow *flow, const char *format, ...) LP_PRINTF(2, 3);

void lp_flow_count_sub_status(struct lp_flow *flow, const struct lp_request *request, int status);

/* Counts a reply's status, before the request is ended. */
static inline void lp_flow_count_status(struct lp_flow *flow, const struct lp_request *request,
                                        int status)
{
    if (!request->measured)
        return;
    lp_codes_add(flow->counters[request->op].statuses, LP_COUNTERS_CAUSES, status);
    if (!flow->plain)
        lp_flow_count_sub_status(flow, request, status);
}

/* Records a further time of a request; or of a connection, whenever made, if `request` is NULL. */
static inline void lp_flow_time(struct lp_flow *flow, const struct lp_request *request,
                                enum lp_timing timing, uint64_t time_ns)
{
    if (!request || request->measured)
        lp_recorder_add(&flow->counters[request ? request->op : 0].timings[timing], time_ns);
}

/* Asks for one request of a follow-up operation, which takes the next free slot. Called before the
 * request that caused it is ended, it also goes before that slot's think_time. */
static inline void lp_flow_follow_up(struct lp_flow *flow, uint32_t op)
{
    flow->debts[op].follow_ups++;
    flow->follow_ups++;
}

static inline bool lp_flow_measures(const struct lp_flow *flow, uint64_t due_ns)
{
    return due_ns >= flow->window.start_ns;
}

/* Whether a request can be sent later than it was due, so that service differs from latency. */
static inline bool lp_flow_has_service(const struct lp_flow *flow)
{
    return flow->paced || flow->scheduled;
}
