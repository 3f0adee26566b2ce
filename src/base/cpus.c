#include "base/cpus.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

/* The first two numbers of a kernel file; 0 for each that is missing or is not a number. */
static void read_pair(const char *path, int64_t *first, int64_t *second)
{
    char text[64] = "";
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        text[0] = '\0';
    char *rest = NULL;
    *first = strtoll(text, &rest, 10);
    *second = strtoll(rest, NULL, 10);
}

uint32_t lp_cpus_usable(void)
{
    cpu_set_t allowed;
    int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    int64_t quota = 0;
    int64_t period = 0;
    read_pair("/sys/fs/cgroup/cpu.max", &quota, &period);
    if (quota <= 0) {
        int64_t unused = 0;
        read_pair("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, &unused);
        read_pair("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, &unused);
    }
    if (quota > 0 && period > 0)
        count = LP_MIN(count, quota / period);
    return (uint32_t)LP_MAX(count, 1);
}

struct lp_cpu_use lp_cpus_thread_use(void)
{
    int64_t running_ns = 0;
    int64_t waiting_ns = 0;
    read_pair("/proc/thread-self/schedstat", &running_ns, &waiting_ns);
    return (struct lp_cpu_use){
        .at_ns = lp_now_ns(),
        .running_ns = lp_clock_ns(CLOCK_THREAD_CPUTIME_ID),
        .waiting_ns = (uint64_t)waiting_ns,
    };
}
