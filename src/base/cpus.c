#include "base/cpus.h"

#include <ctype.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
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

static bool take_number(const char **text, unsigned long *out)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end = NULL;
    *out = strtoul(*text, &end, 10);
    *text = end;
    return true;
}

int lp_cpus_parse(const char *text, uint32_t **out, uint32_t *out_count, struct lp_error *err)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return lp_error_errno(err, errno, "find the usable CPUs");
    LP_AUTO(lp_freep) uint32_t *cpus = NULL;
    uint32_t count = 0;
    for (const char *rest = text;; rest++) {
        unsigned long first = 0;
        bool valid = take_number(&rest, &first);
        unsigned long last = first;
        if (valid && *rest == '-') {
            rest++;
            valid = take_number(&rest, &last) && last >= first;
        }
        if (!valid || (*rest && *rest != ','))
            return lp_error_invalid(err, "\"%s\" is not a list of CPUs such as 0-3,8", text);
        for (unsigned long cpu = first; cpu <= last; cpu++) {
            if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &allowed))
                return lp_error_invalid(
                    err, "CPU %lu is listed twice, or this process may not use it", cpu);
            CPU_CLR(cpu, &allowed);
            *LP_APPEND(cpus, count) = (uint32_t)cpu;
        }
        if (!*rest)
            break;
    }
    *out = LP_TAKE(cpus);
    *out_count = count;
    return 0;
}

int lp_cpus_pin(uint32_t cpu, struct lp_error *err)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    return sched_setaffinity(0, sizeof one, &one) < 0
               ? lp_error_errno(err, errno, "move to CPU %u", cpu)
               : 0;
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
