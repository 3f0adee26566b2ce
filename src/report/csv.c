/* For programs and spreadsheets: each view's records, as RFC 4180 has them. */
#include "report/csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/report.h"
#include "text/digits.h"

/* A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes
 * first. Some split at semicolons, so a cell that has one is quoted as well. */
void lp_csv_write_text(FILE *out, const char *text)
{
    char first = text[strspn(text, " ")];
    bool quoted = strpbrk(text, ",;\"") != NULL;
    if (quoted)
        fputc('"', out);
    if (first != '\0' && strchr("=+-@", first))
        fputc('\'', out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    if (quoted)
        fputc('"', out);
}

/* With the fewest digits that read back as the same number. */
static void write_number(FILE *out, double value)
{
    char text[32];
    if (value > 0 && value < 1e15 && value == floor(value)) {
        fwrite(text, 1, (size_t)(lp_digits_put(text, (int64_t)value) - text), out);
        return;
    }
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    fputs(text, out);
}

static void write_cell(FILE *out, const struct lp_cell *cell)
{
    if (cell->kind != LP_CELL_FIGURE)
        lp_csv_write_text(out, cell->text);
    else if (isfinite(cell->figure.value))
        write_number(out, cell->figure.value);
}

/* With no cells, the header. */
static void write_line(FILE *out, const struct lp_table *table, const struct lp_cell *cells)
{
    for (size_t j = 0; j < table->column_count; j++) {
        if (j > 0)
            fputc(',', out);
        if (cells)
            write_cell(out, &cells[j]);
        else
            lp_csv_write_text(out, table->columns[j].name);
    }
    fputs("\r\n", out);
}

static bool same_columns(const struct lp_table *a, const struct lp_table *b)
{
    if (a->column_count != b->column_count)
        return false;
    for (size_t j = 0; j < a->column_count; j++)
        if (strcmp(a->columns[j].name, b->columns[j].name) != 0)
            return false;
    return true;
}

void lp_csv_write_view(FILE *out, const struct lp_view *view, const struct lp_view *previous)
{
    const struct lp_table *records = &view->records;
    if (!previous || !same_columns(records, &previous->records))
        write_line(out, records, NULL);
    for (size_t row = 0; row < records->row_count; row++)
        write_line(out, records, records->rows[row].cells);
}

static void write_csv(FILE *out, const struct lp_view *views, size_t count, bool details)
{
    (void)details;
    for (size_t i = 0; i < count; i++)
        lp_csv_write_view(out, &views[i], i > 0 ? &views[i - 1] : NULL);
}

const struct lp_renderer lp_renderer_csv = {
    .name = "csv", .omits.charts = true, .write = write_csv};
