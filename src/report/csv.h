/* A cell of CSV, for rows that are written without a view. */
#pragma once

#include <stdio.h>

/* Quoted if need be, and never a formula. The text is of one line. */
void lp_csv_write_text(FILE *out, const char *text);
