/* How many of some tasks were waiting and running over time. Every task with times counts, selected
 * or not, since all of them took a host. */
#pragma once

#include "tasks/analysis/context.h"

/* The moments at which the counts change, each array rising. */
struct lp_occupancy {
    int64_t *ready_ns, *start_ns, *finish_ns;
    uint32_t *starters; /* The task of each start. */
    size_t count;
};

void lp_occupancy_init(struct lp_occupancy *occupancy, const struct lp_task_study *study,
                       const uint32_t *tasks, size_t count);
void lp_occupancy_done(struct lp_occupancy *occupancy);

/* A stretch in which the counts stay the same. Begin with a zeroed one. */
struct lp_occupancy_step {
    int64_t from_ns, to_ns;
    size_t waiting, running;
    size_t readied, started, finished; /* How many had, by from_ns. */
};

/* Moves on to the next stretch; false after the last, which is the instant that all has ended. */
bool lp_occupancy_next(const struct lp_occupancy *occupancy, struct lp_occupancy_step *step);
