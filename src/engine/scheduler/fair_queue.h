/* Divides one resource of a shard, a disk or the CPU, among the classes of its flows.
 *
 * Order is start-time fair queueing: a class is charged cost / shares for each request, and the
 * least charged goes next, first among the top groups and then inside one. A class that was idle
 * starts level with the others. Order only matters while requests wait here instead of in the
 * device, so the device is given no more than it needs to stay busy; but a class that has the
 * resource to itself is held back only by its own bandwidth cap. */
#pragma once

#include <stdatomic.h>

#include "engine/flow.h"

/* How a job's requests are scheduled in one step. */
struct lp_scheduler_parameters {
    bool queued;
    bool metered;   /* Cost and pace come from the plan's io_properties. */
    bool simulated; /* And hold for a class that is alone, too: there is no device to set a pace. */
    dev_t disk;     /* Jobs with the same one share a queue. */
    double cost_s;  /* If not metered: the device time of one request. */
    double load;    /* The part of the device's useful depth that one request takes; may be 0. */
};

/* A capacity that shards share, as the time up to which it has been spent. */
struct lp_meter {
    _Atomic uint64_t spent_until_ns;
};

struct lp_meters {
    struct lp_meter device[2]; /* For reads and, if the device is duplex, for writes. */
    struct lp_meter *classes;  /* For each class's bandwidth. */
};

struct lp_fair_queue;

/* The plan and the meters must outlive it. */
struct lp_fair_queue *lp_fair_queue_new(const struct lp_plan *plan, struct lp_meters *meters);
void lp_fair_queue_free(struct lp_fair_queue *queue);
/* Makes the flow `scheduled`. */
void lp_fair_queue_add(struct lp_fair_queue *queue, struct lp_flow *flow,
                       const struct lp_scheduler_parameters *parameters);

/* Sends the next request in fair order. If none may go, gives false and lowers *retry_ns to the
 * time at which one might, should no answer come before. */
bool lp_fair_queue_send(struct lp_fair_queue *queue, uint64_t now_ns, uint64_t *retry_ns);
