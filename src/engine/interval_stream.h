/* The stream of a step's intervals, which is the same for a local run and for a fleet. It has no
 * length and stores nothing: each subscriber keeps what it wants. Subscribers are called on the
 * thread that runs the step, never on a shard's, and must not block. */
#pragma once

#include "load/load.h"
#include "plan/plan.h"

/* One of a step's rows. */
struct lp_row_id {
    const struct lp_job *job;
    const char *op;
    uint32_t op_index; /* Among the job's. */
};

/* A new array of the rows of all stages, in the plan's order. It borrows from the plan. */
struct lp_row_id *lp_plan_list_rows(const struct lp_plan *plan, size_t *count);

/* The requests that ended on one agent in one interval. No request is in two events. In a fleet
 * every agent has its own event for an interval, and after an outage events come out of order. */
struct lp_interval_event {
    uint32_t agent; /* Its index; 0 in a local run. */
    /* A time inside the interval, from the opening of these rows' window; jobs that start at
     * different times have events of their own. The last interval also
     * holds what ended after the window. */
    uint64_t at_ns;
    /* Outcomes, causes, statuses, latency, service, bytes, sessions, per_second and active_s; and
     * the sub-rows in which something ended, without rates. Borrowed for the call. */
    const struct lp_row *rows;
    const size_t *row_indexes; /* Each row's index in lp_plan_list_rows(). */
    size_t row_count;
};

/* Subscribers form a list, so one that lasts for a step can go in front of those of the run. */
struct lp_interval_subscriber {
    void (*receive)(struct lp_interval_subscriber *subscriber,
                    const struct lp_interval_event *event);
    struct lp_interval_subscriber *next;
};

/* To every subscriber of the list, which may be NULL. */
void lp_interval_publish(struct lp_interval_subscriber *first,
                         const struct lp_interval_event *event);

/* The subscriber that makes a result's latency over time. */
struct lp_timeline_recorder {
    struct lp_interval_subscriber subscriber;
    /* The rest is private. */
    struct lp_row_id *rows;
    struct lp_timeline *timelines; /* One for each row. */
    size_t count;
};

/* The plan must outlive the recorder. */
void lp_timeline_recorder_init(struct lp_timeline_recorder *recorder, const struct lp_plan *plan,
                               uint64_t interval_ns, struct lp_interval_subscriber *next);
/* Moves the timelines into those rows that the step has. */
void lp_timeline_recorder_finish(struct lp_timeline_recorder *recorder, struct lp_step *step);
void lp_timeline_recorder_done(struct lp_timeline_recorder *recorder);
