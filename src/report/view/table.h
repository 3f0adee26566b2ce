/* A table of typed cells. It is filled row by row, and each cell names its column, so that a
 * heading and its values are written in one place. The first row defines the columns. */
#pragma once

#include <stdint.h>

#include "report/view/figure.h"
#include "report/view/tone.h"
#include "report/view/words.h"

enum lp_cell_kind {
    LP_CELL_TEXT,
    LP_CELL_COUNT,
    LP_CELL_FIGURE,
};

struct lp_cell {
    enum lp_cell_kind kind;
    char *text; /* As people read it, whatever the kind. */
    struct lp_figure figure;
};

struct lp_column {
    char *name;
    bool numeric;  /* Set flush right. */
    bool optional; /* May be left out where there is no room. */
};

struct lp_table_row {
    enum lp_tone tone;
    struct lp_cell *cells;
    size_t cell_count;
};

struct lp_table {
    char *title; /* May be NULL. */
    bool detail; /* Shown only where there is room, or on request. */
    struct lp_column *columns;
    size_t column_count;
    struct lp_table_row *rows;
    size_t row_count;
};

void lp_table_done(struct lp_table *table);
void lp_table_add_row(struct lp_table *table, enum lp_tone tone);
/* Leaves only the columns. */
void lp_table_clear(struct lp_table *table);
/* Each adds a cell to the last row and gives its column, borrowed until the next call. */
struct lp_column *lp_table_put_text(struct lp_table *table, const char *column, const char *format,
                                    ...) LP_PRINTF(3, 4);
struct lp_column *lp_table_put_count(struct lp_table *table, const char *column, uint64_t count);
struct lp_column *lp_table_put_figure(struct lp_table *table, const char *column,
                                      struct lp_figure figure);
struct lp_column *lp_table_put_number(struct lp_table *table, const char *column, double value,
                                      enum lp_quantity quantity);

/* The marks that a reader needs explained. */
struct lp_marks {
    bool at_least, scarce;
};
/* Adds those that a column uses. */
void lp_table_find_marks(const struct lp_table *table, size_t column, struct lp_marks *marks);
