#include "load/view/grid_charts.h"

#include <math.h>
#include <string.h>

#include "load/view/points.h"

/* What orders a setting along an axis: its number, or else where its text first appears. */
static double rank_of(const struct lp_summary *summary, size_t axis, size_t setting)
{
    const struct lp_value *value = &summary->settings[setting].steps->values[axis];
    if (isfinite(value->number))
        return value->number;
    size_t first = 0;
    while (strcmp(summary->settings[first].steps->values[axis].text, value->text) != 0)
        first++;
    return (double)first;
}

static struct lp_axis axis_of(const struct lp_summary *summary, size_t axis)
{
    struct lp_axis result = {.title = lp_words("%s", lp_load_key_name(summary->load, axis))};
    for (size_t i = 0; i < summary->setting_count; i++)
        lp_ticks_add(&result.ticks, rank_of(summary, axis, i),
                     summary->settings[i].steps->values[axis].text);
    return result;
}

static double cell_of(const struct lp_axis *axis, double rank)
{
    size_t index = 0;
    while (axis->ticks.items[index].at != rank)
        index++;
    return (double)index;
}

static struct lp_point p99_point(const struct lp_subject *subject, size_t setting)
{
    return lp_load_latency_point(subject, setting, 99);
}

static void add_map(struct lp_view *view, const struct lp_subject *subject, const char *what,
                    struct lp_point (*point_at)(const struct lp_subject *subject, size_t setting))
{
    const struct lp_summary *summary = subject->summary;
    struct lp_chart chart = {
        .kind = LP_CHART_HEAT_MAP,
        .title = lp_words("%s: %s", subject->name, what),
        .x = axis_of(summary, 0),
        .y = axis_of(summary, 1),
        .bad_means = lp_load_broken_means(subject),
    };
    if (summary->setting_count < chart.x.ticks.count * chart.y.ticks.count)
        chart.caption = lp_words("Blank cells were not run.");
    struct lp_series *series = lp_chart_add_series(&chart, LP_SERIES_DOTS, what);
    for (size_t i = 0; i < summary->setting_count; i++) {
        struct lp_point point = point_at(subject, i);
        point.x = cell_of(&chart.x, rank_of(summary, 0, i));
        point.y = cell_of(&chart.y, rank_of(summary, 1, i));
        lp_series_add(series, point);
    }
    lp_view_add_chart(view, &chart);
}

void lp_load_add_grid_charts(struct lp_view *view, const struct lp_subject *subject)
{
    add_map(view, subject, "throughput", lp_load_throughput_point);
    add_map(view, subject, "p99 latency", p99_point);
}
