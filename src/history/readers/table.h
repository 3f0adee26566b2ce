/* A plain table of figures: a row for each run and a column for each metric, or a row for each
 * figure. docs/history.md lists the columns that it knows. */
#pragma once

#include "history/runs.h"
#include "text/format.h"

extern const struct lp_file_format lp_figures_table_format;

struct lp_runs_table {
    struct lp_locale locale;
    struct lp_input_summary *account; /* It has its name. */
    struct lp_warnings *warnings;
    bool names_runs; /* Set by reading: a column has the commit, the time or the number of a run. */
};

/* Adds to empty runs, which are the caller's to release even after an error, and sorts them. */
int lp_runs_table_read(struct lp_stream *stream, struct lp_runs_table *table, struct lp_runs *runs,
                       struct lp_error *err);
