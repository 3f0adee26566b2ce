/* A shard is a thread with its own event loop, buffers and counters, which shares nothing while it
 * measures. The thread that runs the step controls it through a few atomics and two eventfds. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/cpus.h"
#include "engine/scheduler/fair_queue.h"

/* What the flows of one job share. */
struct lp_job_run {
    void *shared; /* The workload's. */
    struct lp_job_shape shape;
    struct lp_breakdown breakdown;
    /* When its window opens, from the opening of the stage's; LP_NEVER while it waits. */
    _Atomic uint64_t start_ns;
    atomic_uint flows_left; /* That have not ended; kept only if some job waits. */
};

/* What all shards of a step look at. */
struct lp_signals {
    int event_fd;            /* A shard writes here when its `phase` moves on, or on a fault. */
    struct lp_window window; /* Valid once `go` is set. Each job has its own stop. */
    bool some_job_waits;

    atomic_bool go;
    atomic_bool halt; /* Close the window now, and wait only briefly for answers. */
};

enum lp_shard_phase {
    LP_SHARD_OPENING,
    LP_SHARD_READY,
    LP_SHARD_MEASURED, /* The counters are final. */
};

struct lp_shard {
    uint32_t id;
    const struct lp_plan *plan;
    struct lp_signals *signals;
    struct lp_flow *flows;    /* Owned. */
    struct lp_job_run **runs; /* Each flow's. The array is owned. */
    size_t flow_count;
    struct lp_fair_queue **disk_queues, *cpu_queue; /* Owned; the last may be NULL. */
    size_t disk_queue_count;

    _Atomic enum lp_shard_phase phase;
    _Atomic uint64_t began_ns; /* When it woke for the warm-up or the window; 0 before. */
    /* Valid once measured. */
    int rc;
    struct lp_error error;
    struct lp_io path; /* A copy of the loop's public part; `ops` is NULL if none was opened. */
    uint64_t stop_ns;
    struct lp_cpu_use use_at_start, use_at_stop;
    /* The kernel still holds requests, or the thread itself: nothing of the shard may be freed. */
    bool stuck;

    /* The rest is private. */
    pthread_t thread;
    bool started;
    int wake_fd;
    _Atomic uint64_t waits_since_ns;
    struct lp_io *io;
    char *buffers;
    bool *has_ended; /* For each flow, if some job waits. */
};

/* Set the first group of members, then start. Once ready, the shard waits for `go` or `halt`. */
int lp_shard_start(struct lp_shard *shard, struct lp_error *err);
/* Makes it look at the signals. */
void lp_shard_wake(const struct lp_shard *shard);
/* If the thread has been in the kernel since before `before_ns` (a frozen file system holds it
 * there), counts its requests for it, with a window that ends by `stop_ns`. The shard is then
 * measured and stuck. */
void lp_shard_rescue(struct lp_shard *shard, uint64_t before_ns, uint64_t stop_ns);
/* For a workload, around a call to the user's code, which may never return: the shard can be
 * rescued in between, and its thread then ends in lp_shard_leave(). `name` is for the message. */
void lp_shard_enter(struct lp_flow *flow, const char *name, uint64_t now_ns);
void lp_shard_leave(struct lp_flow *flow);
/* Once measured, or never started: joins the thread and frees the flows, unless it is stuck. */
void lp_shard_done(struct lp_shard *shard);
