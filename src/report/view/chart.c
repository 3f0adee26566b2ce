#include "report/view/chart.h"

#include <math.h>
#include <stdlib.h>

void lp_ticks_add(struct lp_ticks *ticks, double at, const char *text)
{
    for (size_t i = 0; i < ticks->count; i++)
        if (ticks->items[i].at == at)
            return;
    struct lp_tick *place = LP_APPEND(ticks->items, ticks->count);
    for (; place > ticks->items && place[-1].at > at; place--)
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

bool lp_chart_is_empty(const struct lp_chart *chart)
{
    for (size_t i = 0; i < chart->series_count; i++)
        if (chart->series[i].point_count > 0)
            return false;
    return chart->bar_count == 0;
}
