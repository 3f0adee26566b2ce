/* How files of timings are to be read; docs/input.md describes each choice. Zeroed, all is
 * left to what the files say. Everything is borrowed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "text/locale.h"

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
    double unit_s; /* Of times that name none; 0 where it was not given. */
    struct lp_locale spelling;

    /* Patterns for a log's lines, in place of the built-in ones, and for the key that pairs them.
     */
    struct lp_texts entries, exits, durations;
    const char *key;

    bool keep_failed; /* Use the times of failed spans and Rally iterations too. */
    const char *part; /* Of a load result: "steps" or "staging". NULL is both. */
};
