/* Any file that holds measured load, known by its content: a result, an .hlog or fio's json+. */
#pragma once

#include "load/load.h"
#include "text/input.h"

/* What an .hlog does not say, and which part of it is wanted. */
struct lp_hlog_options {
    uint64_t unit_ns;    /* Of the values; 0 assumes nanoseconds, with a warning. */
    const char *tag;     /* Only this one; "" is the lines without one, and NULL is all. */
    const char *job;     /* The name of one row for all tags; may be NULL. */
    const char *op;      /* NULL is "unknown". */
    double from_s, to_s; /* Only intervals that start in between, from StartTime; NAN is open. */
};

/* "-" is standard input. The result lists the file among its `inputs`, and its sources are named
 * for the file; one that was merged before keeps the inputs and sources that it has. The caller
 * releases it with lp_result_done(). */
int lp_load_file_read(const char *path, const struct lp_hlog_options *options,
                      struct lp_result *out, struct lp_error *err);

/* What a format's read_load() works with. It fills `result`, an empty load, and counts the file's
 * records in `account`. */
struct lp_load_reading {
    const struct lp_input *input;
    const struct lp_hlog_options *options;
    struct lp_result *result;
    struct lp_input_summary *account;
};
