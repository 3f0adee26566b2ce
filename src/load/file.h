/* Any file that holds measured load, known by its content: a result, an .hlog or fio's json+. */
#pragma once

#include "load/hlog.h"

/* "-" is standard input. The result lists the file among its `inputs`, and its sources are named
 * for the file; one that was merged before keeps the inputs and sources that it has. The caller
 * releases it with lp_result_done(). */
int lp_load_file_read(const char *path, const struct lp_hlog_options *options,
                      struct lp_result *out, struct lp_error *err);

/* What a format's read_load() works with. It fills `result`, an empty load, and counts its records.
 */
struct lp_load_reading {
    const struct lp_input *input;
    const struct lp_hlog_options *options;
    struct lp_result *result;
    struct lp_input_summary *account;
};
