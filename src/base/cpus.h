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
    uint64_t waiting_ns; /* Ready to run with no CPU free; 0 where the kernel does not say. */
};

/* Of the calling thread, so far. */
struct lp_cpu_use lp_cpus_thread_use(void);
