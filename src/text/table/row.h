/* One row of separated text (RFC 4180, with any separator), split into borrowed fields. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

enum lp_csv_row_status {
    LP_CSV_WHOLE,
    LP_CSV_UNFINISHED, /* It runs into the end of a text that goes on. */
    LP_CSV_OPEN_QUOTE,
    LP_CSV_AFTER_QUOTE,
    LP_CSV_ZERO_BYTE,
    LP_CSV_TOO_WIDE,
};

/* Zeroed to start with, and used for row after row. */
struct lp_csv_row {
    struct lp_slice *fields;
    size_t count;
    size_t size;     /* Of its text, with the line end. */
    uint64_t lines;  /* The line ends in it. */
    bool in_scratch; /* The fields are copies, which the next row overwrites. */
    size_t capacity;
    char *scratch;
};

void lp_csv_row_done(struct lp_csv_row *row);

/* Splits the first row of a stream's unread text, or of a tail of that. */
enum lp_csv_row_status lp_csv_row_split(struct lp_csv_row *row, struct lp_slice text, bool ended,
                                        char separator);
/* For a status that is an error. */
const char *lp_csv_row_describe(enum lp_csv_row_status status);
/* Adds a field. */
void lp_csv_row_add(struct lp_csv_row *row, struct lp_slice field);
/* Without the empty fields at its end. */
size_t lp_csv_row_width(const struct lp_csv_row *row);
