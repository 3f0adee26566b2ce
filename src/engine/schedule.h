/* A rate schedule: how many requests are due by a time, and the inverse. Both count from the
 * schedule's start, and are real numbers so that a random or staggered arrival can fall between
 * two whole counts. The pacer knows a schedule only through these two functions. */
#pragma once

#include "plan/phases.h"

struct lp_schedule {
    double per_second; /* Without phases. At 0, nothing is ever due. */
    const struct lp_job_phase *phases;
    uint32_t phase_count;
    uint32_t batch; /* How many of the phases' requests count as one. */
};

double lp_schedule_count(const struct lp_schedule *schedule, double elapsed_ns);
double lp_schedule_phased_time_ns(const struct lp_schedule *schedule, double count);

/* The time at which lp_schedule_count() passes `count`; infinite if it never does. */
static inline double lp_schedule_time_ns(const struct lp_schedule *schedule, double count)
{
    if (schedule->phases)
        return lp_schedule_phased_time_ns(schedule, count);
    return schedule->per_second > 0 ? count * 1e9 / schedule->per_second : __builtin_inf();
}
