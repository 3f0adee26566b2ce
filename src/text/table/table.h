/* Rows with named columns, streamed: text separated by commas, semicolons, tabs or bars, or JSON
 * objects (one a line, or in an array), whose keys are the columns.
 *
 * Titles above the header, blank rows and "#" comments are skipped; fields may be quoted, and
 * lose the spaces around them. A row of units under the header is part of it. In JSON, null is
 * empty and a list of scalars is joined by spaces.
 *
 * `names` below is one or more spellings of a column, the best first: "operation|op|name". They
 * match in any letter case, whatever spaces, "_" and "-" are in them, and with or without a unit in
 * brackets: "depends_on" matches "Depends On", and "time" matches "Time (ms)". */
#pragma once

#include "base/reasons.h"
#include "text/locale.h"
#include "text/stream.h"

#define LP_NO_COLUMN (-1)

struct lp_table_reader;

struct lp_table_options {
    /* Every name that the caller may look for, joined by "|". The header is the line near the top
     * that has the most of them, or else the first that is as wide as the rows below it. */
    const char *names;
    struct lp_locale locale;
    /* Rows that the table itself leaves out are counted here, and never given: "too_many_fields",
     * "repeated_header", "total_row", "not_an_object". Required. */
    struct lp_reasons *left_out;
};

/* How many columns of the table that starts this way have one of `names`; 0 if it is no table. */
size_t lp_table_sniff(struct lp_slice head, const char *names);

/* Reads up to the first row. Borrows the stream, and `err`, in which later errors are described. */
int lp_table_open(struct lp_stream *stream, const struct lp_table_options *options,
                  struct lp_table_reader **out, struct lp_error *err);
/* The same for values that may be any text: no row is taken for units, a comment or a total. */
int lp_table_open_data(struct lp_stream *stream, const struct lp_table_options *options,
                       struct lp_table_reader **out, struct lp_error *err);
void lp_table_close(struct lp_table_reader *table); /* Accepts NULL. */
void lp_table_closep(struct lp_table_reader **table);

/* The columns; for JSON, the keys of the records that a sniff can see. */
int lp_table_column_count(const struct lp_table_reader *table);
const char *lp_table_header(const struct lp_table_reader *table,
                            int column); /* As it is written. */
/* What the header has in brackets, "ms" for "Time (ms)" or "time [ms]"; else empty. */
struct lp_slice lp_table_header_unit(const struct lp_table_reader *table, int column);
/* LP_NO_COLUMN if there is none. Two columns of the name found are an error at the first row. */
int lp_table_find(struct lp_table_reader *table, const char *names);
/* The same for a column that rows may lack. In JSON, where the key may first come a million
 * records in, this always gives a column. */
int lp_table_find_optional(struct lp_table_reader *table, const char *names);

/* 1 and moves to the next row; 0 after the last; or an error, which may be one that a function
 * below met in the row before. So read on to 0 before trusting what was read. */
int lp_table_next(struct lp_table_reader *table);
/* Where the row starts; before the first, where the header is. */
uint64_t lp_table_line(const struct lp_table_reader *table);

/* Valid until the next row. Empty for LP_NO_COLUMN, and past the end of a short row. */
struct lp_slice lp_table_text(const struct lp_table_reader *table, int column);
/* These give false for a field that is empty or something else. Decimal commas, grouped digits and
 * the order of day and month are decided by the options or by the table's other values. Where
 * nothing decides "1,234" or "01/02/2024", that is an error which names the flag. */
bool lp_table_number(struct lp_table_reader *table, int column, double *out); /* Finite. */
/* A number and what follows it, which may be nothing: "1,5 ms" gives 1.5 and "ms". */
bool lp_table_quantity(struct lp_table_reader *table, int column, double *out,
                       struct lp_slice *out_unit);
/* A timestamp with a year, "h:mm:ss", or a number: in the header's unit (base/time_unit.h) if
 * it has one, else as lp_timestamp_parse_number() reads it. */
bool lp_table_time(struct lp_table_reader *table, int column, int64_t *out_ns);

/* Reads a large table on every core, as text/batches.h says. */
struct lp_table_visitor {
    /* Reads its table's row into the context, or into a part. A part's text stays valid until the
     * join, and it gives false for a row that only the context can read. */
    bool (*read)(void *context);
    /* A new part that reads from `copy`. What is in `left_out` joins the table's own counts. */
    void *(*fork)(const void *context, struct lp_table_reader *copy, struct lp_reasons *left_out);
    void (*join)(void *context, void *part);
    void (*free)(void *part);
    /* Whether parts can take over by now. Optional. */
    bool (*may_fork)(const void *context);
};
/* Visits every remaining row. Gives 0, or an error as lp_table_next() does. */
int lp_table_visit(struct lp_table_reader *table, const struct lp_table_visitor *visitor,
                   void *context);
