/* The monotonic clock that every measurement uses, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define LP_US UINT64_C(1000)
#define LP_MS UINT64_C(1000000)
#define LP_S UINT64_C(1000000000)
/* A deadline that does not come. */
#define LP_NEVER UINT64_MAX

static inline uint64_t lp_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * LP_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t lp_now_ns(void)
{
    return lp_clock_ns(CLOCK_MONOTONIC);
}

static inline double lp_seconds(uint64_t ns)
{
    return (double)ns / 1e9;
}

static inline struct timespec lp_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / LP_S), .tv_nsec = (long)(ns % LP_S)};
}
