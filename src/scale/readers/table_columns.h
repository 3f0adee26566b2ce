/* Which columns of a table hold the operation, its parent, the scale and the time. */
#pragma once

#include "scale/readers/reading.h"
#include "text/table/table.h"

struct lp_time_column {
    int column;
    double unit_s;    /* 0 if neither the header nor the options give one. */
    char *operation;  /* For rows of a table with no column of operations. */
    const char *unit; /* Where it holds something other than time; see scale/measure.h. */
};

/* An index is LP_NO_COLUMN for what the table does not have. */
struct lp_timing_columns {
    int operation, parent, scale, calls;
    struct lp_time_column cpu;
    struct lp_time_column *times; /* One, or in a wide table one for each operation. */
    size_t time_count;
};

/* Also names the scale in reading->timings. The caller releases `columns` even after an error. */
int lp_timing_columns_find(struct lp_timings_reading *reading, struct lp_table_reader *table,
                           struct lp_timing_columns *columns, struct lp_error *err);
void lp_timing_columns_done(struct lp_timing_columns *columns);
/* A new string: every name that lp_timing_columns_find() looks for, for lp_table_options. */
char *lp_timing_columns_names(const struct lp_timings_options *options);
