/* What a reader of one format works with. It takes records from `stream`, and either adds each to
 * `timings` itself and counts it in `used`, or adds it to `calls`, or counts it in `left_out`. */
#pragma once

#include "base/reasons.h"
#include "result/result.h"
#include "scale/readers/counter.h"
#include "scale/timings.h"
#include "text/stream.h"

struct lp_timings_reading {
    const struct lp_timings_options *options;
    struct lp_timings *timings;
    struct lp_warnings *warnings;
    struct lp_counter *counter; /* Shared by all the files. */
    struct lp_calls *calls;     /* Likewise. */
    size_t file_count;

    /* The rest is this file's own. */
    uint32_t file;
    const char *name;
    const char *format;
    struct lp_stream *stream;
    double file_scale; /* With LP_SCALE_FROM_FILE. */
    uint64_t used;
    struct lp_reasons left_out;
};

/* Adds the file's counts to the timings. timings_file.c does so for its readers. */
void lp_reading_add_input(const struct lp_timings_reading *reading);

static inline void lp_reading_leave_out(struct lp_timings_reading *reading, const char *reason,
                                        uint64_t line)
{
    lp_reasons_count(&reading->left_out, reason, reading->name, line);
}

/* Adds a sample, and counts it as used or as left out. */
static inline void lp_reading_add(struct lp_timings_reading *reading, uint32_t operation,
                                  const struct lp_sample *sample, uint64_t line)
{
    const char *fault = operation == LP_NO_OPERATION
                            ? "too_deep"
                            : lp_timings_add(reading->timings, operation, sample);
    if (fault)
        lp_reading_leave_out(reading, fault, line);
    else
        reading->used++;
}

/* The scale of the next run of an operation, from wherever the options say: `field` is what the
 * record itself gives. Call it once for each run, in their order. */
static inline double lp_reading_scale(struct lp_timings_reading *reading, struct lp_slice name,
                                      double field)
{
    if (reading->options->scale_from == LP_SCALE_FROM_FIELD)
        return field;
    if (reading->options->scale_from == LP_SCALE_FROM_FILE)
        return reading->file_scale;
    return lp_counter_next(reading->counter, name, false);
}

/* Says what the records' own scale counts, unless that is known or the scale is from elsewhere. */
static inline void lp_reading_name_scale(struct lp_timings_reading *reading, const char *name)
{
    if (reading->options->scale_from == LP_SCALE_FROM_FIELD && !reading->timings->scale_name)
        reading->timings->scale_name = lp_strdup(name);
}
