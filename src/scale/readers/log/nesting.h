/* Which call of a log lies inside which. A call lies inside the innermost call of its own thread
 * that encloses it; failing that, inside one of a lower level in its process and request, if the
 * log never leaves a doubt which. */
#pragma once

#include "scale/readers/calls.h"

#define LP_STILL_OPEN UINT64_MAX

/* Where a call stands in its log. */
struct lp_log_place {
    uint64_t open_line, close_line;
    uint32_t thread;  /* Its key or, with none, its context. */
    uint32_t context; /* Its process and request. */
    unsigned level;
    bool finished;
    bool by_request; /* Its thread is its context, and that has a request id. */
};

/* Sets the parent of each of the reading's calls from `first` on, for which `places` has one.
 * Threads and contexts are numbered below `thread_count`. */
void lp_log_nest(struct lp_timings_reading *reading, size_t first, struct lp_log_place *places,
                 size_t thread_count);
