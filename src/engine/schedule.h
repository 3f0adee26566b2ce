/* A rate schedule: how many requests are due by a time, and the inverse. Both count from the
 * schedule's start, and are real numbers so that a random or staggered arrival can fall between
 * two whole counts. The pacer knows a schedule only through these two functions. */
#pragma once

struct lp_schedule {
    double per_second; /* Above 0. */
};

static inline double lp_schedule_count(const struct lp_schedule *schedule, double elapsed_ns)
{
    return elapsed_ns * schedule->per_second / 1e9;
}

/* The time at which lp_schedule_count() reaches `count`. */
static inline double lp_schedule_time_ns(const struct lp_schedule *schedule, double count)
{
    return count * 1e9 / schedule->per_second;
}
