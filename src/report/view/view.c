#include "report/view/view.h"

#include <stdlib.h>
#include <string.h>

void lp_view_done(struct lp_view *view)
{
    free(view->title);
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

void lp_view_add_finding(struct lp_view *view, enum lp_tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *LP_APPEND(view->findings, view->finding_count) =
        (struct lp_finding){tone, lp_words_v(format, arguments)};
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
