/* A cell of CSV, for rows that are written without a view. */
#pragma once

#include <stdio.h>

/* Quoted if need be, and never a formula. The text is of one line. */
void lp_csv_write_text(FILE *out, const char *text);

struct lp_view;
/* Its records, under a header unless the previous view, which may be NULL, had the same. */
void lp_csv_write_view(FILE *out, const struct lp_view *view, const struct lp_view *previous);
