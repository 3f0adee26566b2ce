#include "load/view/charts.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "load/view/knee.h"
#include "load/view/summary.h"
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

static struct lp_point latency_point(const struct lp_subject *subject, size_t setting,
                                     double percent)
{
    struct lp_figure figure =
        lp_summary_percentile(&subject->track->at[setting].sum.latency, percent);
    LP_AUTO(lp_freep) char *words = lp_format("p%g %s", percent, lp_figure_words(figure).text);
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
            struct lp_point point = latency_point(subject, i, percents[p]);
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
    return latency_point(subject, setting, 99);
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
    lp_load_finish_curves(view, &chart);
}

/* The percentiles of the requests that are slowest at the p99. */
static void add_request_curves(struct lp_view *view, const struct lp_subject *subject)
{
    const size_t focus = lp_summary_focus(subject->summary, subject->job);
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
    }
    lp_load_finish_curves(view, &chart);
}

/* Beyond this, neighbouring intervals are drawn as one. */
#define POINTS_WANTED 160
#define RULES_MAX 12

static const double percents[] = {50, 99, 100};
static const char *const names[] = {"p50", "p99", "max"};

struct drawing {
    struct lp_chart latency, errors, answers;
    size_t joined;  /* Intervals to a point. */
    double from_ns; /* Where the next step begins. */
    bool after_gap, has_errors;
};

static const struct lp_row *row_of(const struct lp_subject *subject, const struct lp_step *step)
{
    static const struct lp_row none;
    const struct lp_row *row = lp_step_find_row(step, subject->job->name, subject->track->op);
    return row ? row : &none;
}

/* Errors are counted, not made a rate: the last interval also has those of the wait after it. */
static void add_points(struct drawing *drawing, double start_ns, double end_ns, bool is_last,
                       const struct lp_interval *interval)
{
    drawing->has_errors |= interval->errors > 0;
    lp_series_add(drawing->errors.series,
                  (struct lp_point){
                      .x = start_ns,
                      .x_end = end_ns,
                      .y = (double)interval->errors,
                      .hover = lp_words("%" PRIu64 " errors in %s%s", interval->errors,
                                        lp_units_round(end_ns - start_ns, LP_UNIT_DURATION).text,
                                        is_last ? ", or after the window" : "")});
    for (size_t i = 0; interval->latency.count > 0 && i < LP_COUNT(percents); i++) {
        struct lp_figure figure = lp_summary_percentile(&interval->latency, percents[i]);
        figure.scarce = false; /* Nearly all would be; the hover gives the count. */
        lp_series_add(&drawing->latency.series[i],
                      (struct lp_point){
                          .x = (start_ns + end_ns) / 2,
                          .y = figure.value,
                          .tone = figure.at_least ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                          .after_gap = drawing->after_gap,
                          .hover = lp_words("%s %s, of %" PRIu64 " samples", names[i],
                                            lp_figure_words(figure).text, interval->latency.count),
                      });
    }
    drawing->after_gap = interval->latency.count == 0;
}

/* The last interval ends with the window, which need not be a whole number of them. */
static double extent_ns(const struct lp_row *row)
{
    double total_ns = (double)row->timeline.count * (double)row->timeline.length_ns;
    double active_ns = row->active_s * 1e9;
    bool ends_inside = active_ns > total_ns - (double)row->timeline.length_ns + (double)LP_MS;
    return ends_inside && active_ns < total_ns ? active_ns : total_ns;
}

static void add_timeline(struct drawing *drawing, const struct lp_row *row)
{
    const struct lp_timeline *timeline = &row->timeline;
    double length_ns = (double)timeline->length_ns;
    for (size_t first = 0; first < timeline->count; first += drawing->joined) {
        size_t end = LP_MIN(first + drawing->joined, timeline->count);
        struct lp_interval sum = {0};
        for (size_t i = first; i < end; i++) {
            sum.errors += timeline->items[i].errors;
            lp_histogram_merge(&sum.latency, &timeline->items[i].latency);
        }
        const double start_ns = drawing->from_ns + (double)first * length_ns;
        const double end_ns = drawing->from_ns + fmin((double)end * length_ns, extent_ns(row));
        sum.latency = lp_histogram_within(&sum.latency, &row->latency);
        add_points(drawing, start_ns, end_ns, end == timeline->count, &sum);
        /* The last interval also has what ended after the window, so it has no rate. */
        if (end < timeline->count)
            lp_series_add(
                drawing->answers.series,
                (struct lp_point){.x = (start_ns + end_ns) / 2,
                                  .y = (double)sum.latency.count * LP_S / (end_ns - start_ns)});
        lp_histogram_done(&sum.latency);
    }
    drawing->from_ns += extent_ns(row);
}

static struct lp_chart chart_over_time(const struct lp_subject *subject, const char *what)
{
    bool several = subject->summary->load->step_count > 1;
    return (struct lp_chart){
        .title = lp_words("%s: %s over time", subject->name, what),
        .caption = lp_words(
            "By when each request ended; a window's last interval also has what ended after it.%s",
            several ? " The steps' windows are laid end to end." : ""),
        .x = {.title = lp_words("time measured"), .quantity = LP_QUANTITY_DURATION},
        .y = {.whole = true},
    };
}

static void add_rule(struct drawing *drawing, double at_ns, const char *text)
{
    lp_ticks_add(&drawing->latency.rules, at_ns, text);
    lp_ticks_add(&drawing->errors.rules, at_ns, text);
    lp_ticks_add(&drawing->answers.rules, at_ns, text);
}

static void add_phase_rules(struct drawing *drawing, const struct lp_row *row)
{
    double at_ns = 0;
    for (size_t i = 0; row->phase_count <= RULES_MAX && i < row->phase_count && !isnan(at_ns);
         i++) {
        add_rule(drawing, at_ns, row->phases[i].name);
        at_ns += row->phases[i].active_s * LP_S;
    }
}

static void add_settings(struct drawing *drawing, const struct lp_subject *subject)
{
    const struct lp_summary *summary = subject->summary;
    if (summary->load->step_count == 1)
        add_phase_rules(drawing, row_of(subject, summary->load->steps));
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_summary_setting *setting = &summary->settings[i];
        if (summary->load->varied_count == 1 && summary->setting_count <= RULES_MAX)
            add_rule(drawing, drawing->from_ns, setting->steps->values[0].text);
        for (size_t j = 0; j < setting->step_count; j++)
            add_timeline(drawing, row_of(subject, &setting->steps[j]));
    }
}

static bool rate_varies(const struct lp_subject *subject)
{
    for (size_t i = 0; i < subject->summary->setting_count; i++)
        if (subject->track->at[i].sum.phase_count > 0 || subject->track->at[i].changed > 0)
            return true;
    return false;
}

/* Latency, and errors if there were any, over time: every step's intervals, laid end to end. */
static void add_time_charts(struct lp_view *view, const struct lp_subject *subject)
{
    const struct lp_load *load = subject->summary->load;
    size_t total = 0;
    for (size_t i = 0; i < load->step_count; i++)
        total += row_of(subject, &load->steps[i])->timeline.count;
    if (total < 2)
        return;
    struct drawing drawing = {
        .latency = chart_over_time(subject, "latency"),
        .errors = chart_over_time(subject, "errors"),
        .answers = chart_over_time(subject, "rate"),
        .joined = (total + POINTS_WANTED - 1) / POINTS_WANTED,
    };
    drawing.latency.y = (struct lp_axis){.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION};
    drawing.latency.lead_series = 1;
    drawing.latency.doubt_means = "at least";
    for (size_t i = 0; i < LP_COUNT(names); i++)
        lp_chart_add_series(&drawing.latency, LP_SERIES_CURVE, names[i]);
    lp_chart_add_series(&drawing.errors, LP_SERIES_BARS, "failed, timed out or unsent");
    drawing.answers.y = (struct lp_axis){.quantity = LP_QUANTITY_RATE};
    free(drawing.answers.caption);
    drawing.answers.caption =
        lp_words("Requests that were answered or given up on, without those that failed.");
    lp_chart_add_series(&drawing.answers, LP_SERIES_CURVE, "ended");
    add_settings(&drawing, subject);
    if (rate_varies(subject))
        lp_view_add_chart(view, &drawing.answers);
    else
        lp_chart_done(&drawing.answers);
    lp_view_add_chart(view, &drawing.latency);
    if (drawing.has_errors)
        lp_view_add_chart(view, &drawing.errors);
    else
        lp_chart_done(&drawing.errors);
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
    add_time_charts(view, subject);
}
