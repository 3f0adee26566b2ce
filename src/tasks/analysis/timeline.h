/* How many tasks were waiting and running over time: exactly, and summed over slots. */
#pragma once

#include "tasks/analysis/waits.h"

/* The moments at which the counts change, each array rising. Every task with times counts, selected
 * or not, since all of them took a host. */
struct lp_occupancy {
    int64_t *ready_ns, *start_ns, *finish_ns;
    uint32_t *starters; /* The task of each start. */
    size_t count;
};

void lp_occupancy_init(struct lp_occupancy *occupancy, const struct lp_task_waits *waits,
                       const uint32_t *tasks, size_t count);
void lp_occupancy_done(struct lp_occupancy *occupancy);

/* A span in which the counts stay the same. Begin with a zeroed one. */
struct lp_occupancy_step {
    int64_t from_ns, to_ns;
    size_t waiting, running;
    size_t readied, started, finished; /* How many had, by from_ns. */
};

/* Moves on to the next span; false after the last, which is the instant that all has ended. */
bool lp_occupancy_next(const struct lp_occupancy *occupancy, struct lp_occupancy_step *step);

/* An occupancy summed over equal slots of time, which is what is drawn and searched for events. */

struct lp_task_slot {
    int64_t number;          /* It begins at number x the interval. */
    double waiting, running; /* Means over time. */
    uint32_t peak_running;
    uint32_t started, failed; /* Of the tasks that started in it. */
    uint32_t waits;           /* Of those, the selected ones with a known wait. */
    double wait_sum_s, max_wait_s;
};

/* Rising, without the slots in which nothing happened. */
struct lp_task_timeline {
    int64_t interval_ns;
    struct lp_task_slot *slots;
    size_t count;
};

/* By the minute, unless a few tasks last so long that this would take too many slots. */
struct lp_task_timeline lp_task_timeline_of(const struct lp_occupancy *occupancy,
                                            const struct lp_task_waits *waits);
/* The same in longer slots: the least multiple of its interval that is as long as this one. */
struct lp_task_timeline lp_task_timeline_coarsen(const struct lp_task_timeline *timeline,
                                                 int64_t interval_ns);
/* Adds other tasks' timeline, at the longer of the two intervals. Peaks do not add up. */
void lp_task_timeline_add(struct lp_task_timeline *sum, const struct lp_task_timeline *other);
void lp_task_timeline_done(struct lp_task_timeline *timeline);
/* The next longer interval that people count in. */
int64_t lp_task_timeline_longer_interval(int64_t interval_ns);
/* An event that lasts from one slot through another, with its other figures unknown. */
struct lp_task_event lp_task_timeline_event(enum lp_task_event_kind kind,
                                            const struct lp_task_timeline *timeline, size_t first,
                                            size_t last);
