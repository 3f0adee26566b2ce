/* One row of separated text (RFC 4180, with any separator), split into borrowed fields. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

enum lp_row_status {
    LP_ROW_WHOLE,
    LP_ROW_UNFINISHED, /* It runs into the end of a text that goes on. */
    LP_ROW_OPEN_QUOTE,
    LP_ROW_AFTER_QUOTE,
    LP_ROW_ZERO_BYTE,
    LP_ROW_TOO_WIDE,
};

/* Zeroed to start with, and used for row after row. */
struct lp_row {
    struct lp_slice *fields;
    size_t count;
    size_t size;    /* Of its text, with the line end. */
    uint64_t lines; /* The line ends in it. */
    size_t capacity;
    char *scratch;
};

void lp_row_done(struct lp_row *row);

/* Splits the first row of a stream's unread text, or of a tail of that. */
enum lp_row_status lp_row_split(struct lp_row *row, struct lp_slice text, bool ended,
                                char separator);
/* For a status that is an error. */
const char *lp_row_describe(enum lp_row_status status);
/* Adds a field. */
void lp_row_add(struct lp_row *row, struct lp_slice field);
/* Without the empty fields at its end. */
size_t lp_row_width(const struct lp_row *row);
