/* What the parts of the table reader share. */
#pragma once

#include "base/interner.h"
#include "text/json/pull.h"
#include "text/table/row.h"
#include "text/table/table.h"

struct lp_table_column {
    char *header;
    uint32_t fingerprint;
    char *awaited; /* For a JSON column whose key has not come yet: its names. */
    /* What its values have shown, as bits 1 << lp_decimal and 1 << lp_date_order. */
    unsigned decimals, date_orders;
    bool reads_plainly; /* "1.234" needs no second thought. */
    double unit_ns;     /* Of the header's unit of time; 0 if it has none. */
    size_t text_offset; /* Of the row's field, in the records' text. */
};

struct lp_table_records {
    struct lp_pull pull;
    struct lp_interner keys;
    int *column_of_key;
    char *text;
    size_t size, capacity;
};

struct lp_table_reader {
    struct lp_stream *stream;
    struct lp_table_options options;
    struct lp_error *err;
    int rc;
    char separator; /* 0 for JSON. */
    struct lp_table_column *columns;
    size_t column_count, named_count;
    struct lp_csv_row row;
    uint64_t line;
    bool total_is_a_name;
    struct lp_table_records records;
};

/* Records "NAME:LINE: MESSAGE" as bad input, unless there is an error already; gives the error. */
int lp_table_fail(struct lp_table_reader *table, const char *format, ...) LP_PRINTF(2, 3);
int lp_table_add_column(struct lp_table_reader *table, struct lp_slice header);

/* lp_table_next() for JSON. */
int lp_table_next_record(struct lp_table_reader *table);

/* Notes what the row shows about decimal marks and dates. */
void lp_table_observe(struct lp_table_reader *table);
/* Draws the conclusions; to be called after observing, and when a header changes. */
void lp_table_settle(struct lp_table_reader *table, struct lp_table_column *column);
