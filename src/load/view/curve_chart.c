#include "load/view/curve_chart.h"

#include <math.h>

/* More lines than this cannot be told apart. */
#define CURVES_MAX 6
#define POINTS_PER_NINE 10

/* 1 for p90, 2 for p99. */
static double nines_of(double percent)
{
    return -log10(1 - percent / 100);
}

/* False once too few samples lie beyond. */
static bool add_point(struct lp_series *series, const struct lp_histogram *histogram,
                      double percent)
{
    struct lp_figure figure = lp_summary_percentile(histogram, percent);
    if (histogram->count == 0 || figure.scarce)
        return false;
    int digits = (int)nines_of(percent) + 2;
    lp_series_add(series, (struct lp_point){
                              .x = nines_of(percent),
                              .y = figure.value,
                              .tone = figure.at_least ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                              .hover = lp_words("%s: p%.*g %s", series->name, digits, percent,
                                                lp_figure_words(figure).text),
                          });
    return true;
}

void lp_load_add_curve(struct lp_chart *chart, const char *name,
                       const struct lp_histogram *histogram)
{
    struct lp_series *series = lp_chart_add_series(chart, LP_SERIES_CURVE, name);
    bool more = add_point(series, histogram, 50);
    /* Four tenths of a nine, p60, is the first past the median. */
    for (int i = 4; more; i++)
        more = add_point(series, histogram, 100 - pow(10, 2 - (double)i / POINTS_PER_NINE));
}

static void add_ticks(struct lp_chart *chart)
{
    double end = 1;
    for (size_t i = 0; i < chart->series_count; i++)
        if (chart->series[i].point_count > 0)
            end = fmax(end, chart->series[i].points[chart->series[i].point_count - 1].x);
    lp_ticks_add(&chart->x.ticks, nines_of(50), "p50");
    for (int nines = 1; nines <= end + 0.5; nines++) {
        LP_AUTO(lp_freep)
        char *text = lp_format("p%.*f", LP_MAX(nines - 2, 0), 100 - pow(10, 2 - nines));
        lp_ticks_add(&chart->x.ticks, nines, text);
    }
}

void lp_load_finish_curves(struct lp_view *view, struct lp_chart *chart)
{
    chart->x = (struct lp_axis){.title = lp_words("percentile")};
    chart->y = (struct lp_axis){.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION};
    chart->doubt_means = "at least";
    add_ticks(chart);
    lp_view_add_chart(view, chart);
}

static void add_curves(struct lp_chart *chart, const struct lp_subject *subject)
{
    size_t count = subject->summary->setting_count;
    if (count == 1) {
        lp_load_add_curve(chart, "latency", &subject->track->at->sum.latency);
        if (subject->job->paced)
            lp_load_add_curve(chart, "service", &subject->track->at->sum.service);
        return;
    }
    size_t shown = LP_MIN(count, CURVES_MAX);
    for (size_t i = 0; i < shown; i++) {
        size_t setting = i * (count - 1) / (shown - 1);
        lp_load_add_curve(chart, subject->summary->settings[setting].label,
                          &subject->track->at[setting].sum.latency);
    }
}

void lp_load_add_curve_chart(struct lp_view *view, const struct lp_subject *subject)
{
    struct lp_chart chart = {
        .title = lp_words("%s: percentiles", subject->name),
        .caption = lp_words(
            "A curve ends where fewer than %d samples lie beyond it.%s", LP_HISTOGRAM_ENOUGH_BEYOND,
            subject->summary->setting_count > CURVES_MAX ? " Only some of the settings are drawn."
                                                         : ""),
    };
    add_curves(&chart, subject);
    lp_load_finish_curves(view, &chart);
}
