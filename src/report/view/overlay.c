#include "report/view/overlay.h"

#include <string.h>

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static char *copy_text(const char *text)
{
    return text ? lp_words("%s", text) : NULL;
}

/* Steps that are not numbers stand at 0, 1, 2, whatever they are. */
static bool same_axis(const struct lp_axis *a, const struct lp_axis *b)
{
    for (size_t i = 0; i < a->ticks.count; i++)
        for (size_t j = 0; j < b->ticks.count; j++)
            if (a->ticks.items[i].at == b->ticks.items[j].at &&
                !same_text(a->ticks.items[i].text, b->ticks.items[j].text))
                return false;
    return a->quantity == b->quantity && same_text(a->title, b->title);
}

static bool is_comparable(const struct lp_chart *chart)
{
    return chart->kind == LP_CHART_PLOT && chart->lead_series < chart->series_count &&
           chart->series[chart->lead_series].style != LP_SERIES_BARS &&
           chart->x.quantity != LP_QUANTITY_TIME;
}

/* The view's line for the same thing on the same axes, or NULL. */
static const struct lp_series *find_match(const struct lp_view *view, const struct lp_chart *model,
                                          const struct lp_chart **out_chart)
{
    const struct lp_series *wanted = &model->series[model->lead_series];
    for (const struct lp_chart *chart = view->charts; chart < view->charts + view->chart_count;
         chart++) {
        if (!is_comparable(chart) || !same_text(chart->title, model->title) ||
            !same_axis(&chart->x, &model->x) || !same_axis(&chart->y, &model->y))
            continue;
        *out_chart = chart;
        for (size_t i = 0; i < chart->series_count; i++)
            if (same_text(chart->series[i].name, wanted->name))
                return &chart->series[i];
    }
    return NULL;
}

static void add_line(struct lp_chart *overlay, const struct lp_view *view,
                     const struct lp_chart *model)
{
    const struct lp_chart *chart = NULL;
    const struct lp_series *match = find_match(view, model, &chart);
    /* Even an empty series holds its place, so that a result has one colour throughout. */
    struct lp_series *line =
        lp_chart_add_series(overlay, model->series[model->lead_series].style, view->label);
    if (!match)
        return;
    line->is_fitted = match->is_fitted;
    for (size_t i = 0; i < chart->x.ticks.count; i++)
        lp_ticks_add(&overlay->x.ticks, chart->x.ticks.items[i].at, chart->x.ticks.items[i].text);
    for (size_t i = 0; i < match->point_count; i++) {
        struct lp_point point = match->points[i];
        point.hover = point.hover ? lp_words("%s: %s", view->label, point.hover) : NULL;
        lp_series_add(line, point);
    }
}

static void add_overlay(struct lp_view *out, const struct lp_view *views, size_t count,
                        const struct lp_chart *model)
{
    const char *lead = model->series[model->lead_series].name;
    struct lp_chart overlay = {
        .title = strstr(model->title, lead) ? copy_text(model->title)
                                            : lp_words("%s (%s)", model->title, lead),
        .x = {copy_text(model->x.title), model->x.scale, model->x.quantity,
              .whole = model->x.whole},
        .y = {copy_text(model->y.title), model->y.scale, model->y.quantity,
              .whole = model->y.whole},
        .bad_means = model->bad_means,
        .doubt_means = model->doubt_means,
    };
    size_t lines = 0;
    for (size_t i = 0; i < count; i++) {
        add_line(&overlay, &views[i], model);
        lines += overlay.series[i].point_count > 0;
    }
    if (lines > 1)
        lp_view_add_chart(out, &overlay);
    lp_chart_done(&overlay);
}

static bool is_in_any(const struct lp_view *views, size_t count, const struct lp_chart *model)
{
    const struct lp_chart *unused = NULL;
    for (size_t i = 0; i < count; i++)
        if (find_match(&views[i], model, &unused))
            return true;
    return false;
}

static bool shares_a_chart(const struct lp_view *views, size_t count, size_t index)
{
    const struct lp_view *view = &views[index];
    for (size_t i = 0; i < view->chart_count; i++)
        if (is_comparable(&view->charts[i]) &&
            (is_in_any(views, index, &view->charts[i]) ||
             is_in_any(view + 1, count - index - 1, &view->charts[i])))
            return true;
    return false;
}

bool lp_view_overlay(const struct lp_view *views, size_t count, struct lp_view *out)
{
    /* Shallow copies. A view with nothing to compare must not use up one of the few colours. */
    LP_AUTO(lp_freep) struct lp_view *alike = lp_alloc_array(count, sizeof *alike);
    size_t alike_count = 0;
    for (size_t i = 0; i < count; i++)
        if (shares_a_chart(views, count, i))
            alike[alike_count++] = views[i];
    for (size_t i = 0; i + 1 < alike_count; i++)
        for (size_t j = 0; j < alike[i].chart_count; j++)
            if (is_comparable(&alike[i].charts[j]) && !is_in_any(alike, i, &alike[i].charts[j]))
                add_overlay(out, alike, alike_count, &alike[i].charts[j]);
    return out->chart_count > 0;
}
