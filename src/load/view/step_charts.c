#include "load/view/step_charts.h"

#include <math.h>

#include "load/view/points.h"
#include "load/view/shape.h"

static bool is_numeric(const struct lp_summary *summary)
{
    return summary->load->varied[0].numeric;
}

static double place_of(const struct lp_summary *summary, size_t setting)
{
    return is_numeric(summary) ? summary->settings[setting].steps->values[0].number
                               : (double)setting;
}

/* Whichever spreads the ticks more evenly: 1, 4, 16 call for a log scale and 10, 20, 30 do not. */
static enum lp_axis_scale scale_for(const struct lp_ticks *ticks)
{
    if (ticks->count < 3 || !(ticks->items[0].at > 0))
        return LP_AXIS_LINEAR;
    double first = ticks->items[0].at;
    double last = ticks->items[ticks->count - 1].at;
    double widest_linear = 0;
    double widest_log = 0;
    for (size_t i = 1; i < ticks->count; i++) {
        double from = ticks->items[i - 1].at;
        double to = ticks->items[i].at;
        widest_linear = fmax(widest_linear, (to - from) / (last - first));
        widest_log = fmax(widest_log, log(to / from) / log(last / first));
    }
    return widest_log < widest_linear ? LP_AXIS_LOG : LP_AXIS_LINEAR;
}

static struct lp_chart chart_against_steps(const struct lp_subject *subject, const char *what)
{
    const struct lp_summary *summary = subject->summary;
    struct lp_chart chart = {
        .title = lp_words("%s: %s", subject->name, what),
        .x = {.title = lp_words("%s", lp_load_key_name(summary->load, 0))},
        .bad_means = lp_load_broken_means(subject),
    };
    for (size_t i = 0; i < summary->setting_count; i++)
        lp_ticks_add(&chart.x.ticks, place_of(summary, i),
                     summary->settings[i].steps->values[0].text);
    chart.x.scale = scale_for(&chart.x.ticks);

    LP_AUTO(lp_shape_done) struct lp_shape shape = {0};
    lp_shape_init(&shape, summary, subject->job);
    if (shape.kind == LP_SHAPE_KNEE)
        lp_ticks_add(&chart.rules, place_of(summary, shape.knee), "knee");
    for (size_t i = 0; shape.kind == LP_SHAPE_UNDECIDED && i < shape.repeat_count; i++)
        lp_ticks_add(&chart.rules, place_of(summary, shape.repeat_knees[i]), "knee?");
    return chart;
}

static struct lp_series *add_measured(struct lp_chart *chart, const struct lp_subject *subject,
                                      const char *name)
{
    return lp_chart_add_series(
        chart, is_numeric(subject->summary) ? LP_SERIES_LINE : LP_SERIES_DOTS, name);
}

static void add_asked(struct lp_chart *chart, const struct lp_subject *subject)
{
    struct lp_series *series = lp_chart_add_series(chart, LP_SERIES_GUIDE, "asked");
    for (size_t i = 0; i < subject->summary->setting_count; i++)
        lp_series_add(series, (struct lp_point){.x = place_of(subject->summary, i),
                                                .y = subject->track->at[i].sum.rate});
}

static void add_throughput(struct lp_view *view, const struct lp_subject *subject)
{
    struct lp_chart chart = chart_against_steps(subject, "throughput");
    chart.y.quantity = lp_summary_quantity(subject->job);
    chart.doubt_means = "cut short";
    struct lp_series *series =
        add_measured(&chart, subject, subject->job->paced ? "achieved" : "throughput");
    for (size_t i = 0; i < subject->summary->setting_count; i++) {
        struct lp_point point = lp_load_throughput_point(subject, i);
        point.x = place_of(subject->summary, i);
        lp_series_add(series, point);
        if (subject->track->at[i].repeats > 1 && !chart.caption)
            chart.caption = lp_words("The median of the repeats, with their range.");
    }
    if (subject->job->paced && !subject->job->by_bandwidth)
        add_asked(&chart, subject);
    lp_view_add_chart(view, &chart);
}

static void add_latency(struct lp_view *view, const struct lp_subject *subject)
{
    static const double percents[] = {50, 99, 99.9};
    struct lp_chart chart = chart_against_steps(subject, "latency");
    chart.y = (struct lp_axis){.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION};
    chart.doubt_means = "a lower bound, few samples or cut short";
    chart.lead_series = 1;
    if (subject->job->paced)
        chart.caption = lp_words("Counted from when each request was due.");
    for (size_t p = 0; p < LP_COUNT(percents); p++) {
        LP_AUTO(lp_freep) char *name = lp_format("p%g", percents[p]);
        struct lp_series *series = add_measured(&chart, subject, name);
        for (size_t i = 0; i < subject->summary->setting_count; i++) {
            struct lp_point point = lp_load_latency_point(subject, i, percents[p]);
            point.x = place_of(subject->summary, i);
            lp_series_add(series, point);
        }
    }
    lp_view_add_chart(view, &chart);
}

static void add_errors(struct lp_view *view, const struct lp_subject *subject)
{
    const struct lp_summary *summary = subject->summary;
    bool has_any = false;
    for (size_t i = 0; i < summary->setting_count; i++)
        has_any |= lp_row_errors(&subject->track->at[i].sum) > 0;
    if (!has_any)
        return;
    struct lp_chart chart = chart_against_steps(subject, "errors");
    chart.caption = lp_words("Failed, timed out or unsent, as a share of what was due.");
    chart.y.quantity = LP_QUANTITY_FRACTION;
    struct lp_series *series = add_measured(&chart, subject, "errors");
    for (size_t i = 0; i < summary->setting_count; i++) {
        double share = lp_row_errors(&subject->track->at[i].sum);
        lp_series_add(series,
                      (struct lp_point){
                          .x = place_of(summary, i),
                          .y = share,
                          .hover = lp_words("%s: %s", summary->settings[i].label,
                                            lp_quantity_label(share, LP_QUANTITY_FRACTION).text)});
    }
    lp_view_add_chart(view, &chart);
}

void lp_load_add_step_charts(struct lp_view *view, const struct lp_subject *subject)
{
    add_throughput(view, subject);
    add_latency(view, subject);
    add_errors(view, subject);
}
