#include "load/view/charts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "load/view/knee.h"
#include "load/view/summary.h"
#include "load/view/timeline.h"
#include "plan/plan.h"
#include "report/view.h"

/* A setting's figures as points of a chart, with their tone and the words shown on hovering. The
 * caller places them. */

static const char own_limit[] = "a limit broke";
static const char anothers_limit[] = "another's limit broke";

/* What the points of broken settings mean to this job. Static text. */
static const char *broken_means(const struct lp_subject *subject)
{
    for (size_t i = 0; i < subject->summary->setting_count; i++)
        if (lp_blame_falls_on(subject->summary, i, subject->job->name))
            return own_limit;
    return anothers_limit;
}

/* NULL if the setting held. */
static const char *remark_on(const struct lp_subject *subject, size_t setting)
{
    switch (subject->summary->settings[setting].verdict) {
    case LP_VERDICT_BROKEN:
        return lp_blame_falls_on(subject->summary, setting, subject->job->name) ? own_limit
                                                                                : anothers_limit;
    case LP_VERDICT_UNJUDGED:
        return lp_summary_disturbance(&subject->summary->settings[setting]) ? "not judged"
                                                                            : "cut short";
    case LP_VERDICT_HELD:
        break;
    }
    return NULL;
}

static struct lp_point point_of(const struct lp_subject *subject, size_t setting,
                                struct lp_figure figure, const char *words)
{
    const struct lp_summary_setting *at = &subject->summary->settings[setting];
    const char *remark = remark_on(subject, setting);
    struct lp_point point = {.y = figure.value, .shade = figure};
    point.hover =
        lp_words("%s: %s%s%s", at->label, words, remark ? "; " : "", remark ? remark : "");
    if (at->verdict == LP_VERDICT_BROKEN)
        point.tone = LP_TONE_BAD;
    else if (at->verdict == LP_VERDICT_UNJUDGED || figure.at_least || figure.scarce)
        point.tone = LP_TONE_DOUBT;
    return point;
}

/* The figure is both `y` and `shade`. */
static struct lp_point throughput_point(const struct lp_subject *subject, size_t setting)
{
    const struct lp_outcome *outcome = &subject->track->at[setting];
    struct lp_spread spread = lp_summary_throughput(subject->job, outcome);
    struct lp_figure median = {.value = spread.median,
                               .quantity = lp_summary_quantity(subject->job)};

    LP_AUTO(lp_phrase_done) struct lp_phrase words = {0};
    fputs(lp_figure_words(median).text, lp_phrase_open(&words));
    if (outcome->repeats > 1)
        fprintf(words.out, " (%s to %s)", lp_quantity_label(spread.low, median.quantity).text,
                lp_quantity_label(spread.high, median.quantity).text);
    struct lp_point point = point_of(subject, setting, median, lp_phrase_text(&words));
    point.low = spread.low;
    point.high = spread.high;
    return point;
}

/* A figure of latency that a limit can bound. */
struct measure {
    const char *name;
    double percent; /* NAN for the mean. */
    uint64_t limit_ns;
};

/* The first three are always drawn, and the rest where they have a limit. */
#define MEASURES 10
#define MEASURES_USUAL 3

static void list_measures(const struct lp_limits *limits, struct measure out[MEASURES])
{
    const uint64_t *at = limits->percentile_ns;
    const struct measure all[MEASURES] = {
        {"p50", 50, at[0]},           {"p99", 99, at[3]},
        {"p99.9", 99.9, at[4]},       {"p75", 75, limits->p75_ns},
        {"p90", 90, at[1]},           {"p95", 95, at[2]},
        {"p99.99", 99.99, at[5]},     {"p99.999", 99.999, limits->p99_999_ns},
        {"max", 100, limits->max_ns}, {"mean", NAN, limits->mean_ns},
    };
    memcpy(out, all, sizeof all);
}

static void add_latency_limits(struct lp_chart *chart, const struct lp_limits *limits,
                               const char *whose)
{
    struct measure measures[MEASURES];
    list_measures(limits, measures);
    for (size_t i = 0; i < MEASURES; i++) {
        LP_AUTO(lp_freep)
        char *name = lp_format("%s%s%s", whose, *whose ? " " : "", measures[i].name);
        if (measures[i].limit_ns)
            lp_chart_add_limit(chart, (double)measures[i].limit_ns, name);
    }
}

static struct lp_point latency_point(const struct lp_subject *subject, size_t setting,
                                     struct measure measure)
{
    const struct lp_histogram *latency = &subject->track->at[setting].sum.latency;
    struct lp_figure figure =
        lp_summary_percentile(latency, isnan(measure.percent) ? 100 : measure.percent);
    figure.scarce &= measure.percent < 100;
    if (isnan(measure.percent))
        figure.value = lp_histogram_mean(latency);
    LP_AUTO(lp_freep) char *words = lp_format("%s %s", measure.name, lp_figure_words(figure).text);
    return point_of(subject, setting, figure, words);
}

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
        .bad_means = broken_means(subject),
    };
    for (size_t i = 0; i < summary->setting_count; i++)
        lp_ticks_add(&chart.x.ticks, place_of(summary, i),
                     summary->settings[i].steps->values[0].text);
    chart.x.scale = scale_for(&chart.x.ticks);

    LP_AUTO(lp_shape_done) struct lp_load_shape shape = {0};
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
        struct lp_point point = throughput_point(subject, i);
        point.x = place_of(subject->summary, i);
        lp_series_add(series, point);
        if (subject->track->at[i].repeats > 1 && !chart.caption)
            chart.caption = lp_words("The median of the repeats, with their range.");
    }
    if (subject->job->paced && !subject->job->by_bandwidth)
        add_asked(&chart, subject);
    if (subject->limits.per_second > 0 && !subject->job->by_bandwidth)
        lp_chart_add_limit(&chart, subject->limits.per_second, "");
    lp_view_add_chart(view, &chart);
}

static void add_latency(struct lp_view *view, const struct lp_subject *subject)
{
    struct measure measures[MEASURES];
    list_measures(&subject->limits, measures);
    struct lp_chart chart = chart_against_steps(subject, "latency");
    chart.y = (struct lp_axis){.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION};
    chart.doubt_means = "a lower bound, few samples or cut short";
    chart.lead_series = 1;
    if (subject->job->paced)
        chart.caption = lp_words("Counted from when each request was due.");
    add_latency_limits(&chart, &subject->limits, "");
    for (size_t p = 0; p < MEASURES; p++) {
        if (p >= MEASURES_USUAL && !measures[p].limit_ns)
            continue;
        struct lp_series *series = add_measured(&chart, subject, measures[p].name);
        for (size_t i = 0; i < subject->summary->setting_count; i++) {
            struct lp_point point = latency_point(subject, i, measures[p]);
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
    if (subject->limits.errors < 1)
        lp_chart_add_limit(&chart, subject->limits.errors, "");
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

/* Throughput and latency against the one key that a run varies. */
static void add_step_charts(struct lp_view *view, const struct lp_subject *subject)
{
    add_throughput(view, subject);
    add_latency(view, subject);
    add_errors(view, subject);
}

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

/* From this size on, a disk's limit is its bandwidth. */
#define LARGE_REQUEST_BYTES (64 * 1024)

/* Where the key is the rate of a job whose requests have one large size, that size; else NAN. */
static double bytes_each(const struct lp_summary *summary, size_t axis)
{
    const struct lp_node *jobs = lp_node_get(summary->load->plan, "jobs");
    for (size_t i = 0; jobs && i < jobs->count; i++) {
        const struct lp_node *name = lp_node_get(jobs->items[i], "name");
        const struct lp_node *size = lp_node_get(jobs->items[i], "reqsize");
        if (!name || !name->text || !size || !size->text)
            continue;
        LP_AUTO(lp_freep) char *key = lp_format("%s.rate", name->text);
        double bytes = 0;
        struct lp_error ignored;
        if (strcmp(key, summary->load->varied[axis].key) == 0 &&
            !strstr(summary->load->varied[1 - axis].key, "reqsize") &&
            lp_units_parse(size->text, LP_UNIT_BYTES, &bytes, &ignored) == 0 &&
            bytes >= LARGE_REQUEST_BYTES)
            return bytes;
    }
    return NAN;
}

static struct lp_axis axis_of(const struct lp_summary *summary, size_t axis)
{
    const double size = bytes_each(summary, axis);
    struct lp_axis result = {.title = lp_words("%s%s", lp_load_key_name(summary->load, axis),
                                               isnan(size) ? "" : ", in bytes")};
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_value *value = &summary->settings[i].steps->values[axis];
        lp_ticks_add(&result.ticks, rank_of(summary, axis, i),
                     isnan(size * value->number)
                         ? value->text
                         : lp_quantity_label(size * value->number, LP_QUANTITY_BANDWIDTH).text);
    }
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
    return latency_point(subject, setting, (struct measure){.name = "p99", .percent = 99});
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
        .bad_means = broken_means(subject),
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

/* Throughput and p99 as heat maps over the two keys that a run varies. */
static void add_grid_charts(struct lp_view *view, const struct lp_subject *subject)
{
    add_map(view, subject, "throughput", throughput_point);
    add_map(view, subject, "p99 latency", p99_point);
}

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

/* Latency against its percentile, on an axis that gives each nine the same room. */
static void add_curve_chart(struct lp_view *view, const struct lp_subject *subject)
{
    struct lp_chart chart = {
        .title = lp_words("%s: percentiles", subject->name),
        .caption = lp_words(
            "A curve ends where fewer than %d samples lie beyond it.%s", LP_HISTOGRAM_ENOUGH_BEYOND,
            subject->summary->setting_count > CURVES_MAX ? " Only some of the settings are drawn."
                                                         : ""),
    };
    add_curves(&chart, subject);
    add_latency_limits(&chart, &subject->limits, "");
    lp_load_finish_curves(view, &chart);
}

/* The percentiles of the requests that are slowest at the p99. */
static void add_request_curves(struct lp_view *view, const struct lp_subject *subject)
{
    const size_t focus = subject->job->focus;
    const struct lp_row *sum = &subject->track->at[focus].sum;
    if (sum->request_count < 2)
        return;
    LP_AUTO(lp_freep) char *where = lp_summary_where(&subject->summary->settings[focus]);
    struct lp_chart chart = {
        .title = lp_words("%s: percentiles by request%s", subject->name, where),
        .caption = sum->request_count > CURVES_MAX
                       ? lp_words("Of %zu requests, the slowest that have enough samples.",
                                  sum->request_count)
                       : NULL,
    };
    LP_AUTO(lp_freep) uint64_t *p99_ns = lp_alloc_array(sum->request_count, sizeof *p99_ns);
    for (size_t i = 0; i < sum->request_count; i++)
        if (lp_histogram_beyond(&sum->requests[i].latency, 60) >= LP_HISTOGRAM_ENOUGH_BEYOND)
            p99_ns[i] = lp_histogram_percentile(&sum->requests[i].latency, 99);
    while (chart.series_count < CURVES_MAX) {
        size_t slowest = 0;
        for (size_t i = 1; i < sum->request_count; i++)
            slowest = p99_ns[i] > p99_ns[slowest] ? i : slowest;
        if (p99_ns[slowest] == 0)
            break;
        p99_ns[slowest] = 0;
        lp_load_add_curve(&chart, lp_words_shorten(sum->requests[slowest].name, 30).text,
                          &sum->requests[slowest].latency);
        struct lp_limits of_job, own;
        if (lp_plan_saved_limits(subject->summary->load->plan, subject->job->name, LP_LIMIT_REQUEST,
                                 sum->requests[slowest].name, &of_job, &own))
            add_latency_limits(&chart, &own, sum->requests[slowest].name);
    }
    lp_load_finish_curves(view, &chart);
}

void lp_load_add_charts(struct lp_view *view, const struct lp_subject *subject)
{
    const struct lp_summary *summary = subject->summary;
    if (summary->setting_count > 1 && summary->load->varied_count == 1)
        add_step_charts(view, subject);
    if (summary->setting_count > 1 && summary->load->varied_count == 2)
        add_grid_charts(view, subject);
    add_curve_chart(view, subject);
    add_request_curves(view, subject);
    lp_load_add_time_charts(view, subject);
}
