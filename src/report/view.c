#include "report/view.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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

/* The first that is not before `at`. Ticks mostly come in order, so this looks from the end. */
static size_t find_tick(const struct lp_ticks *ticks, double at)
{
    size_t index = ticks->count;
    while (index > 0 && ticks->items[index - 1].at >= at)
        index--;
    return index;
}

void lp_ticks_add(struct lp_ticks *ticks, double at, const char *text)
{
    const size_t index = find_tick(ticks, at);
    if (index < ticks->count && ticks->items[index].at == at)
        return;
    struct lp_tick *place = LP_APPEND(ticks->items, ticks->count);
    for (; place > ticks->items + index; place--)
        *place = place[-1];
    *place = (struct lp_tick){at, lp_words("%s", text)};
}

void lp_ticks_done(struct lp_ticks *ticks)
{
    for (size_t i = 0; i < ticks->count; i++)
        free(ticks->items[i].text);
    free(ticks->items);
    *ticks = (struct lp_ticks){0};
}

static void series_done(struct lp_series *series)
{
    free(series->name);
    for (size_t i = 0; i < series->point_count; i++)
        free(series->points[i].hover);
    free(series->points);
}

void lp_chart_done(struct lp_chart *chart)
{
    free(chart->title);
    free(chart->caption);
    free(chart->x.title);
    free(chart->y.title);
    lp_ticks_done(&chart->x.ticks);
    lp_ticks_done(&chart->y.ticks);
    lp_ticks_done(&chart->rules);
    lp_ticks_done(&chart->limits);
    for (size_t i = 0; i < chart->series_count; i++)
        series_done(&chart->series[i]);
    free(chart->series);
    for (size_t i = 0; i < chart->bar_count; i++) {
        free(chart->bars[i].name);
        free(chart->bars[i].hover);
    }
    free(chart->bars);
    *chart = (struct lp_chart){0};
}

struct lp_series *lp_chart_add_series(struct lp_chart *chart, enum lp_series_style style,
                                      const char *name)
{
    struct lp_series *series = LP_APPEND(chart->series, chart->series_count);
    *series = (struct lp_series){.name = lp_words("%s", name), .style = style};
    return series;
}

void lp_series_add(struct lp_series *series, struct lp_point point)
{
    if (!isfinite(point.x) || !isfinite(point.y)) {
        free(point.hover);
        return;
    }
    struct lp_point *place = LP_APPEND(series->points, series->point_count);
    for (; place > series->points && place[-1].x > point.x; place--)
        *place = place[-1];
    *place = point;
}

void lp_chart_add_bar(struct lp_chart *chart, struct lp_bar bar)
{
    *LP_APPEND(chart->bars, chart->bar_count) = bar;
}

void lp_chart_add_limit(struct lp_chart *chart, double at, const char *whose)
{
    struct lp_ticks *limits = &chart->limits;
    const size_t index = find_tick(limits, at);
    if (index == limits->count || limits->items[index].at != at) {
        lp_ticks_add(limits, at, whose);
    } else if (*whose) {
        LP_AUTO(lp_freep) char *others = limits->items[index].text;
        limits->items[index].text = lp_words("%s, %s", others, whose);
    }
}

bool lp_chart_is_empty(const struct lp_chart *chart)
{
    for (size_t i = 0; i < chart->series_count; i++)
        if (chart->series[i].point_count > 0)
            return false;
    return chart->bar_count == 0;
}

void lp_view_done(struct lp_view *view)
{
    free(view->title);
    free(view->target);
    free(view->label);
    free(view->method);
    for (size_t i = 0; i < view->finding_count; i++)
        free(view->findings[i].text);
    free(view->findings);
    lp_lines_done(&view->warnings);
    for (size_t i = 0; i < view->chart_count; i++)
        lp_chart_done(&view->charts[i]);
    free(view->charts);
    for (size_t i = 0; i < view->table_count; i++)
        lp_table_done(&view->tables[i]);
    free(view->tables);
    for (size_t i = 0; i < view->fact_count; i++) {
        free(view->facts[i].name);
        free(view->facts[i].value);
    }
    free(view->facts);
    for (size_t i = 0; i < view->listing_count; i++) {
        free(view->listings[i].title);
        lp_lines_done(&view->listings[i].lines);
    }
    free(view->listings);
    for (size_t i = 0; i < view->check_count; i++) {
        free(view->checks[i].group);
        free(view->checks[i].name);
        free(view->checks[i].detail);
    }
    free(view->checks);
    lp_table_done(&view->records);
    *view = (struct lp_view){0};
}

const struct lp_finding *lp_view_headline(const struct lp_view *view)
{
    const struct lp_finding *headline = view->finding_count ? view->findings : NULL;
    for (size_t i = 0; i < view->finding_count; i++) {
        const struct lp_finding *finding = &view->findings[i];
        if (finding->tone == LP_TONE_BAD)
            return finding;
        /* Green must not stand for a result that is in doubt. */
        if (finding->tone == LP_TONE_DOUBT && headline->tone == LP_TONE_GOOD)
            headline = finding;
    }
    return headline;
}

bool lp_view_has_bad_news(const struct lp_view *view)
{
    const struct lp_finding *headline = lp_view_headline(view);
    return headline && headline->tone == LP_TONE_BAD;
}

void lp_view_abridge(struct lp_view *view)
{
    struct lp_view kept = {.label = LP_TAKE(view->label), .is_abridged = true};
    const struct lp_finding *headline = lp_view_headline(view);
    if (headline)
        *LP_APPEND(kept.findings, kept.finding_count) =
            (struct lp_finding){headline->tone, lp_strdup(headline->text), headline->bad_from};
    lp_view_done(view);
    *view = kept;
}

void lp_view_add_finding(struct lp_view *view, enum lp_tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *LP_APPEND(view->findings, view->finding_count) =
        (struct lp_finding){.tone = tone, .text = lp_words_v(format, arguments)};
    va_end(arguments);
}

void lp_view_add_fact(struct lp_view *view, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *LP_APPEND(view->facts, view->fact_count) =
        (struct lp_fact){lp_words("%s", name), lp_words_v(format, arguments)};
    va_end(arguments);
}

void lp_view_add_check(struct lp_view *view, enum lp_check_outcome outcome, const char *group,
                       const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *LP_APPEND(view->checks, view->check_count) = (struct lp_check){
        lp_words("%s", group), lp_words("%s", name), outcome, lp_words_v(format, arguments)};
    va_end(arguments);
}

void lp_view_add_listing(struct lp_view *view, const char *title, const char *text)
{
    struct lp_listing *listing = LP_APPEND(view->listings, view->listing_count);
    listing->title = lp_words("%s", title);
    while (*text) {
        size_t size = strcspn(text, "\n");
        lp_lines_add(&listing->lines, "%.*s", (int)size, text);
        text += size + (text[size] == '\n');
    }
}

void lp_view_add_table(struct lp_view *view, struct lp_table *table)
{
    if (table->row_count == 0)
        lp_table_done(table);
    else
        *LP_APPEND(view->tables, view->table_count) = *table;
    *table = (struct lp_table){0};
}

void lp_view_add_chart(struct lp_view *view, struct lp_chart *chart)
{
    if (lp_chart_is_empty(chart))
        lp_chart_done(chart);
    else
        *LP_APPEND(view->charts, view->chart_count) = *chart;
    *chart = (struct lp_chart){0};
}
