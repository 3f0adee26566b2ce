/* Reading files of timings: the options, what a reader works with, and the entry point.
 *
 * A new format is one file in this folder that defines a `struct lp_file_format` with
 * `read_timings`, and one row in cli/tables.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/interner.h"
#include "base/reasons.h"
#include "result/result.h"
#include "scale/timings.h"
#include "text/locale.h"
#include "text/stream.h"

/* How files of timings are to be read; docs/input.md describes each choice. When zeroed,
 * the files decide everything. Everything is borrowed. */

/* Where the scale of a sample comes from. */
enum lp_scale_from {
    LP_SCALE_FROM_FIELD,   /* A column, attribute or argument: `scale_field`, or the usual one. */
    LP_SCALE_FROM_FILE,    /* `scale_values`, or with none the last number in the file's name. */
    LP_SCALE_FROM_ORDINAL, /* The nth run of an operation is at scale n. */
    LP_SCALE_FROM_COUNT,   /* Runs of `creates` so far, less those of `deletes`. */
};

struct lp_texts {
    const char **items;
    size_t count;
};

struct lp_timings_options {
    const char *format; /* A format's name, in place of the sniff. */

    enum lp_scale_from scale_from;
    const char *scale_field;
    const double *scale_values; /* One for each file. */
    size_t scale_value_count;
    const char *creates, *deletes; /* Patterns for operations' names; `deletes` may be NULL. */

    /* A table's columns. `time_field` also picks among a benchmark's or a progression's times. */
    const char *operation_field, *parent_field, *time_field;
    const char *measure_field; /* What is fitted in place of time, or NULL. */
    bool is_throughput;        /* That is a throughput. */
    double unit_s;             /* Of times that name none; 0 where it was not given. */
    struct lp_locale locale;

    /* Patterns that replace the built-in ones for a log's lines, and for their pairing key.
     */
    struct lp_texts entries, exits, durations;
    const char *key;

    bool keep_failed; /* Use the times of failed spans and Rally iterations too. */
    const char *part; /* Of a load result: "steps" or "staging". NULL is both. */
};

/* Scale for inputs that do not state it: the ordinal of a run, or a running count of what has been
 * created and not yet deleted. */

/* Zeroed, it gives ordinals. */
struct lp_counter {
    uint64_t created;
    /* The rest is private. */
    struct lp_pattern *creates, *deletes;
    uint64_t alive;
    struct lp_interner names;
    struct lp_counted *counted; /* For each name. */
    size_t counted_count;
};

int lp_counter_init(struct lp_counter *counter, const struct lp_timings_options *options,
                    struct lp_error *err);
void lp_counter_done(struct lp_counter *counter);

/* The scale of the next run of this top-level operation; call it in the order of the runs. The
 * running count includes the item that is being created or deleted, and is NAN for a delete that
 * finds nothing left. A run that `failed` has an ordinal, but creates and deletes nothing. */
double lp_counter_next(struct lp_counter *counter, struct lp_slice name, bool failed);

/* What a reader of one format works with. It takes records from `stream`, and either adds each to
 * `timings` itself and counts it in `used`, or adds it to `calls`, or counts it in `left_out`. */

struct lp_timings_reading {
    const struct lp_timings_options *options;
    struct lp_timings *timings;
    struct lp_warnings *warnings;
    struct lp_counter *counter; /* Shared by all the files. */
    struct lp_calls *calls;     /* Likewise. */
    struct lp_span_set *spans;  /* Likewise. They become calls after the last file. */
    size_t file_count;

    /* The rest is this file's own. */
    uint32_t file;
    const char *name;
    const char *format;
    struct lp_stream *stream;
    double file_scale; /* With LP_SCALE_FROM_FILE. */
    bool has_measure;  /* It has called lp_reading_set_measure(). */
    uint64_t used;
    struct lp_reasons left_out;
};

/* Adds the file's counts to the timings. lp_timings_read() does so for its readers. */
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

/* Says that this file's figures are of `name`, in that unit (scale/measure.h); NULL is seconds.
 * Fails if an earlier file's were in another. */
int lp_reading_set_measure(struct lp_timings_reading *reading, const char *name, const char *unit,
                           struct lp_error *err);
/* The unit in which a field of this name is fitted, where it is not a time. */
const char *lp_reading_unit_of(const struct lp_timings_reading *reading, const char *name);

/* Reads the files, "-" for standard input, into `timings`, with a summary of each. What was left
 * out is also a warning. Files that give no sample at all are an error that says why. */
int lp_timings_read(const char *const *paths, size_t count,
                    const struct lp_timings_options *options, struct lp_timings *timings,
                    struct lp_warnings *warnings, struct lp_error *err);
