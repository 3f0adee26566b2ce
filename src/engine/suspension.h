/* Measures for how long the whole process was stopped: by a signal, a freezer, a debugger, or a
 * hypervisor that paused the machine. A shard cannot tell that from a target that has stopped
 * answering, but a thread that only sleeps can, because it oversleeps. */
#pragma once

#include <stdint.h>

#include "base/cpus.h"

/* A stop is understated by at most this, the longest that the thread may sleep at once. */
#define LP_SUSPENSION_SLEEP_NS (UINT64_C(50) * 1000 * 1000)

/* Zero it to begin. For one thread. */
/* A busy hypervisor stops its guests for tens of milliseconds at a time. */
#define LP_PAUSE_MIN_S 0.15

struct lp_suspension {
    uint64_t total_ns;
    /* The rest is private. */
    struct lp_cpu_use use;
};

/* After a sleep that should have ended by `due_ns`. Only what follows `from_ns` counts. */
void lp_suspension_note(struct lp_suspension *suspension, uint64_t from_ns, uint64_t due_ns,
                        uint64_t now_ns);
