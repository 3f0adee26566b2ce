/* How much processor this process has, and how much of it a thread has used. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The CPUs that the affinity mask allows, or fewer under a container's quota; at least 1. */
uint32_t lp_cpus_usable(void);

/* A list such as "0-3,8", all of which this process must be allowed on. The caller frees *out. */
int lp_cpus_parse(const char *text, uint32_t **out, uint32_t *out_count, struct lp_error *err);
/* Binds the calling thread to one CPU. */
int lp_cpus_pin(uint32_t cpu, struct lp_error *err);

struct lp_cpu_use {
    uint64_t at_ns;      /* On the monotonic clock. */
    uint64_t running_ns; /* User and system time. */
    uint64_t waiting_ns; /* Ready to run with no CPU free; UINT64_MAX if it is unknown. */
};

/* Of the calling thread, so far. */
struct lp_cpu_use lp_cpus_thread_use(void);
/* Between two readings of one thread; 0 if either failed, as it does with no descriptor free. */
uint64_t lp_cpus_waited_ns(struct lp_cpu_use before, struct lp_cpu_use after);

/* Over all CPUs, in steps of 10 ms or so. Zeros where the kernel does not say. */
struct lp_machine_use {
    uint64_t working_ns;
    uint64_t stolen_ns; /* Ready to work, while a hypervisor ran something else. */
};

/* So far. It reads a file, so it is not for a thread that measures. */
struct lp_machine_use lp_cpus_machine_use(void);
/* What was stolen from a thread that ran so long between two readings, which its own clock leaves
 * out: a part in proportion to its part of the machine's work. */
uint64_t lp_cpus_stolen_ns(uint64_t running_ns, struct lp_machine_use before,
                           struct lp_machine_use after);
