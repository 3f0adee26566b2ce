/* Progress reports from long-running work. Events come on the thread that asked
 * for the work, a few times a second; everything in one is borrowed for the call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum lp_phase {
    LP_PHASE_PREPARE, /* `fraction` of `subject` is done. */
    LP_PHASE_STEP,    /* Step `step` of `step_count`, named `subject`, begins. */
    LP_PHASE_WARMUP,
    LP_PHASE_MEASURE,
    LP_PHASE_DRAIN, /* The window has closed; requests are still in flight. */
    LP_PHASE_DONE,  /* The step has ended; the figures are the whole step's. */
};

/* Over about the last second. NAN is "no samples". */
struct lp_progress_job {
    const char *name;
    const char *op; /* NULL where the figures are the whole job's. */
    double per_second;
    double p99_ns;
    bool at_least;   /* The p99 is only a lower bound. */
    uint64_t errors; /* Since the window opened. */
};

struct lp_progress_event {
    enum lp_phase phase;
    const char *subject;
    double fraction;
    size_t step, step_count;
    uint64_t left_ns; /* Of the warm-up or the window. */
    const struct lp_progress_job *jobs;
    size_t job_count;
};

struct lp_progress {
    void (*show)(struct lp_progress *progress, const struct lp_progress_event *event);
};

/* Discards all events. */
extern struct lp_progress lp_progress_silent;
