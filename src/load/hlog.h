/* HdrHistogram's interval log, read as a load result of one step with a row for each tag. */
#pragma once

#include "load/load.h"
#include "result/result.h"
#include "text/input.h"

/* What a log does not say, and which part of it is wanted. */
struct lp_hlog_options {
    uint64_t unit_ns;    /* Of the values; 0 assumes nanoseconds, with a warning. */
    const char *tag;     /* Only this one; "" is the lines without one, and NULL is all. */
    const char *job;     /* The name of one row for all tags; may be NULL. */
    const char *op;      /* NULL is "unknown". */
    double from_s, to_s; /* Only intervals that start in between, from StartTime; NAN is open. */
};

/* Fills an empty load result, which is the caller's to release even after an error, and counts each
 * interval in `account`, whose `id` becomes that of the first dated one with samples, if any is
 * used. Errors start "NAME:LINE". */
int lp_hlog_read(const struct lp_input *input, const struct lp_hlog_options *options,
                 struct lp_result *result, struct lp_input_summary *account, struct lp_error *err);
