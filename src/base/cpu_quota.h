/* The CPU quota that control groups put on this process, in version 1 or 2. A container's is one,
 * and so is systemd's CPUQuota. The kernel enforces it by stopping all of the group's threads for
 * the rest of each period in which it is used up. */
#pragma once

#include <stdint.h>

struct lp_cpu_quota {
    double cpus; /* 0 where there is none. */
    uint64_t period_ns;
    /* So far: the periods in which the group ran, and those in which it was stopped. */
    uint64_t periods, throttled_periods;
};

/* The tightest of the process's own group and those above it. `root` is "", or for tests a folder
 * that stands for "/". It reads several files, so it is not for a thread that measures. */
struct lp_cpu_quota lp_cpu_quota_read(const char *root);
