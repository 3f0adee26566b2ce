#include "load/view/time_chart.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

/* Beyond this, neighbouring intervals are drawn as one. */
#define POINTS_WANTED 160
#define RULES_MAX 12

static const double percents[] = {50, 99, 100};
static const char *const names[] = {"p50", "p99", "max"};

struct drawing {
    struct lp_chart latency, errors;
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
    double whole_ns = (double)row->timeline.count * (double)row->timeline.length_ns;
    double active_ns = row->active_s * 1e9;
    bool ends_inside = active_ns > whole_ns - (double)row->timeline.length_ns + (double)LP_MS;
    return ends_inside && active_ns < whole_ns ? active_ns : whole_ns;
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
        add_points(drawing, drawing->from_ns + (double)first * length_ns,
                   drawing->from_ns + fmin((double)end * length_ns, extent_ns(row)),
                   end == timeline->count, &sum);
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

static void add_settings(struct drawing *drawing, const struct lp_subject *subject)
{
    const struct lp_summary *summary = subject->summary;
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_summary_setting *setting = &summary->settings[i];
        if (summary->load->varied_count == 1 && summary->setting_count <= RULES_MAX) {
            lp_ticks_add(&drawing->latency.rules, drawing->from_ns, setting->steps->values[0].text);
            lp_ticks_add(&drawing->errors.rules, drawing->from_ns, setting->steps->values[0].text);
        }
        for (size_t j = 0; j < setting->step_count; j++)
            add_timeline(drawing, row_of(subject, &setting->steps[j]));
    }
}

void lp_load_add_time_charts(struct lp_view *view, const struct lp_subject *subject)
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
        .joined = (total + POINTS_WANTED - 1) / POINTS_WANTED,
    };
    drawing.latency.y = (struct lp_axis){.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION};
    drawing.latency.lead_series = 1;
    drawing.latency.doubt_means = "at least";
    for (size_t i = 0; i < LP_COUNT(names); i++)
        lp_chart_add_series(&drawing.latency, LP_SERIES_CURVE, names[i]);
    lp_chart_add_series(&drawing.errors, LP_SERIES_BARS, "failed, timed out or unsent");
    add_settings(&drawing, subject);
    lp_view_add_chart(view, &drawing.latency);
    if (drawing.has_errors)
        lp_view_add_chart(view, &drawing.errors);
    else
        lp_chart_done(&drawing.errors);
}
