#include "report/view/table.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

void lp_table_clear(struct lp_table *table)
{
    for (size_t i = 0; i < table->row_count; i++) {
        for (size_t j = 0; j < table->rows[i].cell_count; j++)
            free(table->rows[i].cells[j].text);
        free(table->rows[i].cells);
    }
    free(table->rows);
    table->rows = NULL;
    table->row_count = 0;
}

void lp_table_done(struct lp_table *table)
{
    lp_table_clear(table);
    free(table->title);
    for (size_t i = 0; i < table->column_count; i++)
        free(table->columns[i].name);
    free(table->columns);
    *table = (struct lp_table){0};
}

void lp_table_add_row(struct lp_table *table, enum lp_tone tone)
{
    assert(table->row_count == 0 ||
           table->rows[table->row_count - 1].cell_count == table->column_count);
    LP_APPEND(table->rows, table->row_count)->tone = tone;
}

static struct lp_column *put(struct lp_table *table, const char *column, struct lp_cell cell)
{
    struct lp_table_row *row = &table->rows[table->row_count - 1];
    if (table->row_count == 1 && row->cell_count == table->column_count)
        *LP_APPEND(table->columns, table->column_count) = (struct lp_column){
            .name = lp_words("%s", column), .numeric = cell.kind != LP_CELL_TEXT};
    assert(row->cell_count < table->column_count);
    *LP_APPEND(row->cells, row->cell_count) = cell;
    return &table->columns[row->cell_count - 1];
}

struct lp_column *lp_table_put_text(struct lp_table *table, const char *column, const char *format,
                                    ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = lp_words_v(format, arguments);
    va_end(arguments);
    return put(table, column, (struct lp_cell){.kind = LP_CELL_TEXT, .text = text});
}

struct lp_column *lp_table_put_count(struct lp_table *table, const char *column, uint64_t count)
{
    char *text = lp_format("%" PRIu64, count);
    return put(table, column, (struct lp_cell){.kind = LP_CELL_COUNT, .text = text});
}

struct lp_column *lp_table_put_figure(struct lp_table *table, const char *column,
                                      struct lp_figure figure)
{
    char *text = lp_strdup(lp_figure_label(figure).text);
    return put(table, column,
               (struct lp_cell){.kind = LP_CELL_FIGURE, .text = text, .figure = figure});
}

struct lp_column *lp_table_put_number(struct lp_table *table, const char *column, double value,
                                      enum lp_quantity quantity)
{
    return lp_table_put_figure(table, column,
                               (struct lp_figure){.value = value, .quantity = quantity});
}

void lp_table_find_marks(const struct lp_table *table, size_t column, struct lp_marks *marks)
{
    for (size_t i = 0; i < table->row_count; i++) {
        marks->at_least |= table->rows[i].cells[column].figure.at_least;
        marks->scarce |= table->rows[i].cells[column].figure.scarce;
    }
}
