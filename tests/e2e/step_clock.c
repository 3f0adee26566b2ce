/* Preloaded, this steps one process's wall clock by STEP_S, soon after its first reply: both what
 * clock_gettime() gives, and the receive timestamps that come through syscall(). */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef STEP_S
#define STEP_S 3600
#endif

static _Atomic int64_t step_at_ns = INT64_MAX;

static int64_t ns_of(const struct timespec *time)
{
    return time->tv_sec * 1000000000 + time->tv_nsec;
}

static void step(struct timespec *wall)
{
    if (ns_of(wall) >= step_at_ns)
        wall->tv_sec += STEP_S;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *out)
{
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    int rc = real(clock, out);
    if (clock == CLOCK_REALTIME)
        step(out);
    return rc;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    void *words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);
    long rc = real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    const struct msghdr *message = words[1];
    if (number == SYS_recvmsg && rc > 0 && message->msg_controllen > 0) {
        struct timespec *arrival = (void *)CMSG_DATA((struct cmsghdr *)message->msg_control);
        if (step_at_ns == INT64_MAX)
            step_at_ns = ns_of(arrival) + 50000000;
        step(arrival);
    }
    return rc;
}
