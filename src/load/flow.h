/* A flow is one job on one shard. It decides when requests are due, hands them to the workload,
 * and gives each exactly one outcome by the rules in docs/measuring.md. It reads no clock and does
 * no I/O, and after lp_flow_init() it allocates nothing. */
#pragma once

#include "load/pacer.h"
#include "load/tally.h"
#include "load/workload.h"

/* The warm-up runs from begin_ns to start_ns, and the window from there to stop_ns. */
struct lp_window {
    uint64_t begin_ns, start_ns, stop_ns;
};

/* A slot: a place for one request at a time, such as a buffer or a connection. */
struct lp_request {
    struct lp_request *next, *previous;
    uint64_t due_ns;
    uint64_t sent_ns; /* While idle: since when. */
    uint32_t slot;
};

struct lp_flow {
    const struct lp_job *job;
    const struct lp_workload *workload;
    void *shared; /* The workload's, for all shards of the job. */
    void *state;  /* The workload's, for this flow. */
    struct lp_io *io;
    uint32_t index; /* Among the job's shards. */
    struct lp_random random;
    int fault; /* A failure after which the step cannot go on; the workload sets it. */

    struct lp_request *requests;
    uint32_t slot_count, slots_in_use;
    uint32_t idle_count, out_count;
    struct lp_request idle, out; /* Heads of rings, each with the oldest first. */

    struct lp_window window;
    bool warming_up;
    bool paced;
    struct lp_pacer pacer;
    struct lp_tally tally;
};

void lp_flow_init(struct lp_flow *flow, const struct lp_job *job,
                  const struct lp_workload *workload, uint32_t index, uint64_t seed);
void lp_flow_done(struct lp_flow *flow);

void lp_flow_start(struct lp_flow *flow, const struct lp_window *window);
/* Closes the window early. */
void lp_flow_stop_at(struct lp_flow *flow, uint64_t stop_ns);
/* Gives up on what is too old and sends what is due. Gives the time to call again if nothing
 * completes sooner, or LP_NEVER once the window has closed and nothing is left to wait for. */
uint64_t lp_flow_advance(struct lp_flow *flow, uint64_t now_ns);
/* Ends the accounts: whatever is still owed or out enters them at the age it has reached. */
void lp_flow_give_up(struct lp_flow *flow, uint64_t now_ns);

/* The workload ends each request that it was sent, and that was not cancelled, with one of these.
 * `failure` is an errno or an lp_failure. */
void lp_flow_succeed(struct lp_flow *flow, struct lp_request *request, uint64_t bytes,
                     uint64_t now_ns);
void lp_flow_fail(struct lp_flow *flow, struct lp_request *request, int failure, uint64_t now_ns);
