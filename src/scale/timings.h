/* What a scaling analysis starts from: operations in a tree, each with samples of time against
 * scale. A zeroed struct is empty. A sample takes 20 bytes, and 4 or 8 more for each optional
 * column that its operation uses. One thread at a time. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "result/inputs.h"

#define LP_NO_OPERATION UINT32_MAX /* The parent of a root. */
#define LP_TIMINGS_MAX_DEPTH 200

/* One name under one parent. The arrays hold `count` samples in the order they were added. */
struct lp_timed_operation {
    char *name;
    uint32_t parent;   /* Always below its own index, so there can be no cycle. */
    uint32_t depth;    /* 0 for a root. */
    bool asynchronous; /* No run of it, or of its root, was waited for. */
    size_t count, capacity;
    double *scale;
    double *seconds;
    uint32_t *order; /* Its place among the samples of all operations. */
    /* NULL until a sample has one; then NAN (for calls, 1) where a sample has none. */
    double *own_s;
    float *cpu_s;
    uint32_t *calls;
    double *throughput;
};

struct lp_timings {
    struct lp_timed_operation *operations;
    size_t count;
    uint64_t samples;
    char *scale_name;          /* What is counted, such as "routers"; NULL if unknown. Owned. */
    bool scale_is_concurrency; /* As in a progression over parallelism or agents. */
    char *measure;             /* What `seconds` holds, where that is not time; or NULL. Owned. */
    const char *unit;          /* Of that; see scale/measure.h. */
    struct lp_inputs inputs;   /* For each file, the records used, or left out and why. */
    uint32_t *slots;           /* The index behind lp_timings_operation(). */
    size_t slot_count;
};

/* One run of an operation. A child that is called several times within one run of its parent is
 * one sample: the sum of the times, and the number of calls. */
struct lp_sample {
    double scale;
    double seconds;
    uint32_t calls;  /* 0 is taken as 1, unless `not_called` is set. */
    bool not_called; /* The parent ran without it: 0 calls, and `seconds` is 0. */
    bool has_cpu, has_own;
    double cpu_s;
    double own_s; /* `seconds` less the union of its children, where their intervals are known. */
    double throughput; /* Requests a second, where the scale is a concurrency; or 0. */
};

void lp_timings_done(struct lp_timings *timings);

/* The index of the operation of this name under `parent`, added if it is new; the name is copied.
 * Indexes last, pointers into `operations` do not. An operation may stay without samples. One that
 * would lie deeper than LP_TIMINGS_MAX_DEPTH gives LP_NO_OPERATION: count it as "too_deep". */
uint32_t lp_timings_operation(struct lp_timings *timings, uint32_t parent, const char *name,
                              size_t name_size);
/* The same without adding: LP_NO_OPERATION if there is none. */
uint32_t lp_timings_find(const struct lp_timings *timings, uint32_t parent, const char *name,
                         size_t name_size);

/* NULL for a sample that can be fitted, or else the reason under which to count it. */
static inline const char *lp_sample_fault(double scale, double seconds)
{
    if (seconds >= 0 && seconds <= 1e15 && scale >= 0 && scale <= 1e18)
        return NULL;
    if (!(seconds >= 0 && seconds <= 1e15))
        return seconds < 0 ? "negative_time" : isnan(seconds) ? "non_numeric_time" : "absurd_time";
    return scale < 0 ? "negative_scale" : isnan(scale) ? "non_numeric_scale" : "absurd_scale";
}

/* Adds a sample and returns NULL, or refuses it and returns lp_sample_fault(). Add samples in the
 * order in which they were taken, where that is known: drift, warm-up and the pairing with a
 * control are read from it. */
const char *lp_timings_add(struct lp_timings *timings, uint32_t operation,
                           const struct lp_sample *sample);

/* Makes room for so many more samples, which spares moving them as they come. */
void lp_timings_reserve(struct lp_timings *timings, uint32_t operation, size_t count);

/* Starts the summary of one input. The pointer lasts until the next call. */
struct lp_input_summary *lp_timings_add_input(struct lp_timings *timings, const char *name,
                                              const char *format);

/* One sample of one operation. */
struct lp_sample_index {
    uint32_t operation;
    uint32_t index;
};
/* A new array of all timings->samples samples, in the order they were taken. */
struct lp_sample_index *lp_timings_in_order(const struct lp_timings *timings);
struct lp_sample lp_timings_get(const struct lp_timings *timings, struct lp_sample_index place);
