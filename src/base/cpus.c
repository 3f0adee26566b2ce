#include "base/cpus.h"

#include <ctype.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpu_quota.h"
#include "base/memory.h"

/* As much of a kernel file as fits; empty if it cannot be read. */
static void read_start(const char *path, char *text, size_t size)
{
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    text[LP_MAX(got, 0)] = '\0';
}

/* The first two numbers of a kernel file; 0 for each that is missing or is not a number. False
 * if the file cannot be read. */
static bool read_pair(const char *path, int64_t *first, int64_t *second)
{
    char text[64];
    read_start(path, text, sizeof text);
    char *rest = NULL;
    *first = strtoll(text, &rest, 10);
    *second = strtoll(rest, NULL, 10);
    return text[0] != '\0';
}

uint32_t lp_cpus_usable(void)
{
    cpu_set_t allowed;
    int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
    const double quota = lp_cpu_quota_read("").cpus;
    if (quota > 0)
        count = LP_MIN(count, (int64_t)quota);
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
    bool known = read_pair("/proc/thread-self/schedstat", &running_ns, &waiting_ns);
    return (struct lp_cpu_use){
        .at_ns = lp_now_ns(),
        .running_ns = lp_clock_ns(CLOCK_THREAD_CPUTIME_ID),
        .waiting_ns = known ? (uint64_t)waiting_ns : UINT64_MAX,
    };
}

uint64_t lp_cpus_waited_ns(struct lp_cpu_use before, struct lp_cpu_use after)
{
    bool known = before.waiting_ns != UINT64_MAX && after.waiting_ns != UINT64_MAX;
    return known ? after.waiting_ns - before.waiting_ns : 0;
}

struct lp_machine_use lp_cpus_machine_use(void)
{
    enum {
        IDLE = 3,
        IO_WAIT,
        STEAL = 7
    }; /* Columns of the first line. */
    char text[256];
    read_start("/proc/stat", text, sizeof text);
    char *rest = text + strcspn(text, " ");
    uint64_t tick_ns = LP_S / (uint64_t)sysconf(_SC_CLK_TCK);
    struct lp_machine_use use = {0};
    for (int column = 0; column <= STEAL; column++) {
        uint64_t spent_ns = strtoull(rest, &rest, 10) * tick_ns;
        if (column == STEAL)
            use.stolen_ns = spent_ns;
        else if (column != IDLE && column != IO_WAIT)
            use.working_ns += spent_ns;
    }
    return use;
}

uint64_t lp_cpus_stolen_ns(uint64_t running_ns, struct lp_machine_use before,
                           struct lp_machine_use after)
{
    if (before.working_ns == 0 || after.working_ns < before.working_ns ||
        after.stolen_ns <= before.stolen_ns || running_ns == 0)
        return 0;
    /* The machine's figures are coarse, and may show less work than this one thread did. */
    uint64_t working_ns = LP_MAX(after.working_ns - before.working_ns, running_ns);
    return (uint64_t)((double)(after.stolen_ns - before.stolen_ns) * (double)running_ns /
                      (double)working_ns);
}
