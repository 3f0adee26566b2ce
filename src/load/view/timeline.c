#include "load/view/timeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "load/packets.h"

/* Beyond this, neighbouring intervals are drawn as one. */
#define POINTS_WANTED 160
#define RULES_MAX 24
/* More lines than this cannot be told apart, so the last then stands for all the rest. */
#define LINES_MAX 6

/* What one operation did in one or more neighbouring intervals. */
struct period {
    double from_s, to_s;
    bool after_gap, ends_window;
    /* An interval counts errors and samples, and a request that was given up on is both. So where
     * some errors were of that kind and some not, `ok` is a lower bound. */
    uint64_t ok, errors, samples;
    bool ok_is_bound;
    double rated_ok, rated_s; /* Of only the intervals that have a rate. */
    struct lp_figure p50, p99, max;
};

struct periods {
    struct period *items;
    size_t count;
};

static void periods_done(struct periods *periods)
{
    free(periods->items);
}

/* Where each step stands in time. */
struct time_axis {
    const struct lp_load *load;
    bool is_clock;    /* Seconds since 1970; otherwise the steps' windows are laid end to end. */
    double *starts_s; /* By step; NAN for one without intervals. */
    double from_s, to_s;
};

static void time_axis_done(struct time_axis *axis)
{
    free(axis->starts_s);
}

/* The last interval ends with the window, which need not be a whole number of them. */
static double extent_s(const struct lp_row *row)
{
    const double length_s = lp_seconds(row->timeline.length_ns);
    const double total_s = (double)row->timeline.count * length_s;
    const bool ends_inside = row->active_s > total_s - length_s + 0.001;
    return ends_inside && row->active_s < total_s ? row->active_s : total_s;
}

static double start_of(const struct time_axis *axis, const struct lp_step *step,
                       const struct lp_row *row)
{
    return axis->is_clock ? lp_seconds(row->ran.items->start_ns)
                          : axis->starts_s[step - axis->load->steps];
}

/* A merged row that ran in several stretches has no one place on the clock. */
static bool is_dated(const struct lp_load *load)
{
    for (const struct lp_step *step = load->steps; step < load->steps + load->step_count; step++)
        for (size_t i = 0; i < step->row_count; i++)
            if (step->rows[i].timeline.count > 0 &&
                (step->rows[i].ran.count == 0 ||
                 (load->inputs.count && step->rows[i].ran.count > 1)))
                return false;
    return true;
}

static struct time_axis clock_axis(const struct lp_load *load)
{
    struct time_axis axis = {load, is_dated(load), lp_alloc_array(load->step_count, sizeof(double)),
                             NAN, NAN};
    for (size_t i = 0; i < load->step_count; i++) {
        const struct lp_step *step = &load->steps[i];
        axis.starts_s[i] = axis.is_clock ? NAN : fmax(axis.to_s, 0);
        for (const struct lp_row *row = step->rows; row < step->rows + step->row_count; row++) {
            if (row->timeline.count == 0)
                continue;
            const double start_s = start_of(&axis, step, row);
            axis.starts_s[i] = fmin(axis.starts_s[i], start_s);
            axis.from_s = fmin(axis.from_s, start_s);
            axis.to_s = fmax(axis.to_s, start_s + extent_s(row));
        }
    }
    return axis;
}

/* Only the time in which this operation was measured. */
static struct time_axis measured_axis(const struct lp_load *load, const struct lp_track *track)
{
    struct time_axis axis = {load, .starts_s = lp_alloc_array(load->step_count, sizeof(double))};
    for (size_t i = 0; i < track->row_count; i++) {
        axis.starts_s[track->rows[i].step - load->steps] = axis.to_s;
        axis.to_s += extent_s(track->rows[i].row);
    }
    return axis;
}

/* Joins intervals into periods. */
struct joiner {
    struct periods periods;
    struct period open;
    struct lp_histogram latency;
    uint64_t max_ns; /* Of the rows that the open period has a part of. */
    size_t intervals;
};

static void close_period(struct joiner *joiner)
{
    if (joiner->intervals == 0)
        return;
    const struct lp_histogram whole = {.count = 1, .max_ns = joiner->max_ns};
    const struct lp_histogram latency = lp_histogram_within(&joiner->latency, &whole);
    struct period *period = LP_APPEND(joiner->periods.items, joiner->periods.count);
    *period = joiner->open;
    period->samples = latency.count;
    period->p50 = lp_summary_percentile(&latency, 50);
    period->p99 = lp_summary_percentile(&latency, 99);
    period->max = lp_summary_percentile(&latency, 100);
    /* Nearly all would be; the hover gives the count. */
    period->p50.scarce = period->p99.scarce = period->max.scarce = false;
    lp_histogram_done(&joiner->latency);
    *joiner = (struct joiner){.periods = joiner->periods};
}

static void join_interval(struct joiner *joiner, const struct lp_row *row, size_t index,
                          double start_s)
{
    const struct lp_interval *interval = &row->timeline.items[index];
    const double length_s = lp_seconds(row->timeline.length_ns);
    struct period *open = &joiner->open;
    if (joiner->intervals++ == 0)
        open->from_s = start_s + (double)index * length_s;
    open->to_s = start_s + fmin((double)(index + 1) * length_s, extent_s(row));

    const uint64_t abandoned = LP_MIN(interval->errors, row->timed_out + row->unsent);
    const uint64_t ok = interval->latency.count - LP_MIN(abandoned, interval->latency.count);
    open->ends_window |= index + 1 == row->timeline.count;
    open->ok += ok;
    open->errors += interval->errors;
    open->ok_is_bound |= abandoned > 0 && row->failed > 0 && interval->latency.count > 0;
    /* No interval has the answers to the warm-up, so those that they fell in would look slow. The
     * last also has what ended after the window. */
    const bool is_whole = lp_seconds(row->warmup_held_ns) <= ((double)index + 0.02) * length_s;
    if (index + 1 < row->timeline.count && is_whole) {
        open->rated_ok += (double)ok;
        open->rated_s += length_s;
    } else if (row->timeline.count == 1 && isfinite(row->per_second)) {
        open->rated_ok += row->per_second * extent_s(row);
        open->rated_s += extent_s(row);
    }
    lp_histogram_merge(&joiner->latency, &interval->latency);
    joiner->max_ns = LP_MAX(joiner->max_ns, row->latency.max_ns);
}

struct placed_row {
    const struct lp_row *row;
    double start_s;
};

static int by_start(const void *a, const void *b)
{
    const double first = ((const struct placed_row *)a)->start_s;
    const double second = ((const struct placed_row *)b)->start_s;
    return (first > second) - (first < second);
}

static size_t count_intervals(const struct lp_track *track)
{
    size_t count = 0;
    for (size_t i = 0; i < track->row_count; i++)
        count += track->rows[i].row->timeline.count;
    return count;
}

/* By rising time. A period keeps within a step, unless the steps are too many for that. */
static struct periods periods_of(const struct time_axis *axis, const struct lp_track *track)
{
    LP_AUTO(lp_freep) struct placed_row *rows = lp_alloc_array(track->row_count, sizeof *rows);
    size_t count = 0;
    for (const struct lp_track_row *at = track->rows; at < track->rows + track->row_count; at++)
        if (at->row->timeline.count > 0)
            rows[count++] = (struct placed_row){at->row, start_of(axis, at->step, at->row)};
    qsort(rows, count, sizeof *rows, by_start); /* A search's steps are saved by value. */

    const size_t joined = (count_intervals(track) + POINTS_WANTED - 1) / POINTS_WANTED;
    struct joiner joiner = {0};
    for (size_t i = 0; i < count; i++) {
        if (count <= POINTS_WANTED) {
            close_period(&joiner);
            joiner.open.after_gap = axis->is_clock;
        }
        for (size_t j = 0; j < rows[i].row->timeline.count; j++) {
            join_interval(&joiner, rows[i].row, j, rows[i].start_s);
            if (joiner.intervals == joined)
                close_period(&joiner);
        }
    }
    close_period(&joiner);
    return joiner.periods;
}

/* Drawing. */

static double place_of(const struct time_axis *axis, double at_s)
{
    return axis->is_clock ? at_s : at_s * LP_S;
}

static struct lp_label clock_label(double since_1970_s, const char *format)
{
    struct lp_label label = {""};
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)since_1970_s}, &parts))
        strftime(label.text, sizeof label.text, format, &parts);
    return label;
}

/* A period without the figure leaves a gap. `detail` ends the hover. */
static void add_point(struct lp_series *series, const struct time_axis *axis,
                      const struct period *period, struct lp_figure figure, const char *detail,
                      bool *after_gap)
{
    *after_gap |= period->after_gap;
    if (isnan(figure.value)) {
        *after_gap = true;
        return;
    }
    const double at_s = (period->from_s + period->to_s) / 2;
    const struct lp_label when = axis->is_clock
                                     ? clock_label(at_s, "%T")
                                     : lp_quantity_label(at_s * LP_S, LP_QUANTITY_DURATION);
    lp_series_add(series, (struct lp_point){
                              .x = place_of(axis, at_s),
                              .y = figure.value,
                              .tone = figure.at_least ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                              .after_gap = *after_gap,
                              .hover = lp_words("%s at %s: %s%s", series->name, when.text,
                                                lp_figure_words(figure).text, detail),
                          });
    *after_gap = false;
}

static struct lp_label of_samples(const struct period *period)
{
    return lp_words_label(", of %" PRIu64, period->samples);
}

static void add_phase_rules(struct lp_chart *chart, const struct time_axis *axis,
                            const struct lp_track_row *at)
{
    if (at->row->timeline.count == 0 || chart->rules.count + at->row->phase_count > RULES_MAX)
        return;
    double at_s = start_of(axis, at->step, at->row);
    for (size_t i = 0; i < at->row->phase_count && !isnan(at_s); i++) {
        lp_ticks_add(&chart->rules, place_of(axis, at_s),
                     lp_words_shorten(at->row->phases[i].name, 20).text);
        at_s += at->row->phases[i].active_s;
    }
}

/* Marks each step that has another setting than the one that ran before it. */
static void add_step_rules(struct lp_chart *chart, const struct time_axis *axis,
                           const struct lp_summary *summary)
{
    const struct lp_load *load = summary->load;
    if (load->varied_count == 0 || summary->setting_count > RULES_MAX)
        return;
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_summary_setting *setting = &summary->settings[i];
        const struct lp_value *values = setting->steps->values;
        const bool is_grid = load->varied_count > 1;
        LP_AUTO(lp_freep)
        char *text =
            lp_format("%s%s%s", values[0].text, is_grid ? ", " : "", is_grid ? values[1].text : "");
        /* Only a search comes back to a setting. */
        for (size_t j = 0; j < (load->search.ran && axis->is_clock ? setting->step_count : 1);
             j++) {
            const double at_s = axis->starts_s[&setting->steps[j] - load->steps];
            if (!isnan(at_s))
                lp_ticks_add(&chart->rules, place_of(axis, at_s), lp_words_shorten(text, 20).text);
        }
    }
}

static struct lp_chart chart_over_time(const struct lp_subject *subject,
                                       const struct time_axis *axis, const char *what)
{
    const struct lp_load *load = subject->summary->load;
    struct lp_chart chart = {
        .title = lp_words("%s: %s over time", subject->name, what),
        .caption =
            load->step_count > 1 ? lp_words("The steps' windows are laid end to end.") : NULL,
        .x = {.title = lp_words("time measured"), .quantity = LP_QUANTITY_DURATION},
    };
    if (load->step_count == 1)
        add_phase_rules(&chart, axis, subject->track->rows);
    else if (subject->track->row_count == load->step_count)
        add_step_rules(&chart, axis, subject->summary);
    return chart;
}

/* Errors are counted, not made a rate: the last interval also has those of the wait after it. */
static void add_errors(struct lp_view *view, const struct lp_subject *subject,
                       const struct time_axis *axis, const struct periods *periods)
{
    LP_AUTO(lp_chart_done) struct lp_chart chart = chart_over_time(subject, axis, "errors");
    chart.y.whole = true;
    struct lp_series *bars =
        lp_chart_add_series(&chart, LP_SERIES_BARS, "failed, timed out or unsent");
    bool has_any = false;
    for (const struct period *at = periods->items; at < periods->items + periods->count; at++) {
        has_any |= at->errors > 0;
        const double length_ns = (at->to_s - at->from_s) * LP_S;
        lp_series_add(bars, (struct lp_point){
                                .x = place_of(axis, at->from_s),
                                .x_end = place_of(axis, at->to_s),
                                .y = (double)at->errors,
                                .hover = lp_words("%" PRIu64 " errors in %s%s", at->errors,
                                                  lp_units_round(length_ns, LP_UNIT_DURATION).text,
                                                  at->ends_window ? ", or after the window" : "")});
    }
    if (has_any)
        lp_view_add_chart(view, &chart);
}

static void add_latency(struct lp_view *view, const struct lp_subject *subject,
                        const struct time_axis *axis, const struct periods *periods)
{
    struct lp_chart chart = chart_over_time(subject, axis, "latency");
    chart.y = (struct lp_axis){.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION};
    chart.lead_series = 1;
    chart.doubt_means = "at least";
    const char *const names[] = {"p50", "p99", "max"};
    const uint64_t limits_ns[] = {subject->limits.percentile_ns[0],
                                  subject->limits.percentile_ns[3], subject->limits.max_ns};
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        struct lp_series *series = lp_chart_add_series(&chart, LP_SERIES_CURVE, names[i]);
        bool after_gap = false;
        for (const struct period *at = periods->items; at < periods->items + periods->count; at++)
            add_point(series, axis, at, (struct lp_figure[]){at->p50, at->p99, at->max}[i],
                      of_samples(at).text, &after_gap);
        if (limits_ns[i])
            lp_chart_add_limit(&chart, (double)limits_ns[i], names[i]);
    }
    lp_view_add_chart(view, &chart);
}

void lp_load_add_time_charts(struct lp_view *view, const struct lp_subject *subject)
{
    if (count_intervals(subject->track) < 2)
        return;
    LP_AUTO(time_axis_done)
    struct time_axis axis = measured_axis(subject->summary->load, subject->track);
    LP_AUTO(periods_done) struct periods periods = periods_of(&axis, subject->track);
    add_latency(view, subject, &axis, &periods);
    add_errors(view, subject, &axis, &periods);
}

/* The timeline of all jobs. */

enum strip {
    THROUGHPUT,
    LATENCY,
    ERRORS,
    STRIPS
};

static void add_lines(struct lp_chart strips[STRIPS], const struct time_axis *axis,
                      const char *name, const struct periods *periods)
{
    for (enum strip strip = 0; strip < STRIPS; strip++)
        lp_chart_add_series(&strips[strip], LP_SERIES_CURVE, lp_words_shorten(name, 40).text);
    const size_t line = strips->series_count - 1;
    bool after_gap[STRIPS] = {false};
    for (size_t i = 0; i < periods->count; i++) {
        const struct period *at = &periods->items[i];
        const double ended = (double)at->ok + (double)at->errors;
        const struct lp_figure figures[STRIPS] = {
            {at->rated_s > 0 ? at->rated_ok / at->rated_s : NAN, LP_QUANTITY_RATE,
             .at_least = at->ok_is_bound},
            at->p99,
            {ended > 0 ? (double)at->errors / ended : NAN, .quantity = LP_QUANTITY_FRACTION},
        };
        const struct lp_label details[STRIPS] = {
            [LATENCY] = at->samples ? of_samples(at) : (struct lp_label){""},
            [ERRORS] =
                lp_words_label("%s (%" PRIu64 ")", at->ok_is_bound ? " at most" : "", at->errors),
        };
        for (enum strip strip = 0; strip < STRIPS; strip++)
            add_point(&strips[strip].series[line], axis, at, figures[strip], details[strip].text,
                      &after_gap[strip]);
    }
}

/* The operations that have no line of their own, as they stood at evenly spaced moments. */
struct rest {
    struct moment {
        double per_second; /* NAN once one of them has no rate there. */
        double ok, errors; /* In the time between two moments. */
        bool ran, ok_is_bound;
        struct lp_figure p99;
    } moments[POINTS_WANTED];
    size_t count;
};

static double moment_s(const struct time_axis *axis, double index)
{
    return axis->from_s + index * (axis->to_s - axis->from_s) / POINTS_WANTED;
}

static void add_to_rest(struct rest *rest, const struct time_axis *axis,
                        const struct periods *periods)
{
    rest->count++;
    for (const struct period *at = periods->items; at < periods->items + periods->count; at++) {
        for (size_t i = 0; i < POINTS_WANTED; i++) {
            const double from_s = moment_s(axis, (double)i), to_s = moment_s(axis, (double)i + 1);
            const double shared_s = fmin(to_s, at->to_s) - fmax(from_s, at->from_s);
            if (!(shared_s > 0))
                continue;
            struct moment *moment = &rest->moments[i];
            const double middle_s = (from_s + to_s) / 2;
            if (at->from_s <= middle_s && middle_s < at->to_s) {
                moment->per_second += at->rated_s > 0 ? at->rated_ok / at->rated_s : NAN;
                moment->ran = true;
            }
            moment->ok += (double)at->ok * shared_s / (at->to_s - at->from_s);
            moment->errors += (double)at->errors * shared_s / (at->to_s - at->from_s);
            moment->ok_is_bound |= at->ok_is_bound;
            if (at->p99.value > moment->p99.value)
                moment->p99 = at->p99;
        }
    }
}

static void add_rest(struct lp_chart strips[STRIPS], const struct time_axis *axis,
                     const struct rest *rest)
{
    for (enum strip strip = 0; strip < STRIPS; strip++) {
        LP_AUTO(lp_freep)
        char *name =
            lp_format(strip == LATENCY ? "the slowest of the other %zu" : "the other %zu together",
                      rest->count);
        struct lp_series *series = lp_chart_add_series(&strips[strip], LP_SERIES_CURVE, name);
        bool after_gap = false;
        for (size_t i = 0; i < POINTS_WANTED; i++) {
            const struct moment *at = &rest->moments[i];
            const struct lp_figure figures[STRIPS] = {
                {at->ran ? at->per_second : NAN, LP_QUANTITY_RATE, .at_least = at->ok_is_bound},
                at->p99.value > 0 ? at->p99 : (struct lp_figure){.value = NAN},
                {at->ok + at->errors > 0 ? at->errors / (at->ok + at->errors) : NAN,
                 .quantity = LP_QUANTITY_FRACTION},
            };
            const struct period period = {.from_s = moment_s(axis, (double)i),
                                          .to_s = moment_s(axis, (double)i + 1)};
            add_point(series, axis, &period, figures[strip], "", &after_gap);
        }
    }
}

/* NAN for none. */
static double limit_on(enum strip strip, const struct lp_limits *limits)
{
    if (strip == ERRORS)
        return limits->errors < 1 ? limits->errors : NAN;
    const double limit = strip == LATENCY ? (double)limits->percentile_ns[3] : limits->per_second;
    return limit > 0 ? limit : NAN;
}

/* A limit that every line has needs no name. */
static void add_limits(struct lp_chart strips[STRIPS], const struct lp_subject *lines, size_t count)
{
    for (enum strip strip = 0; strip < STRIPS; strip++) {
        bool is_shared = true;
        for (size_t i = 1; i < count; i++)
            is_shared &= limit_on(strip, &lines[i].limits) == limit_on(strip, &lines->limits);
        for (size_t i = 0; i < count; i++)
            if (!isnan(limit_on(strip, &lines[i].limits)))
                lp_chart_add_limit(&strips[strip], limit_on(strip, &lines[i].limits),
                                   is_shared ? "" : lines[i].name);
    }
}

static void init_strips(struct lp_chart strips[STRIPS], const struct time_axis *axis,
                        const struct lp_summary *summary)
{
    static const char *const titles[] = {"Throughput", "p99 latency", "Errors"};
    static const enum lp_quantity quantities[] = {LP_QUANTITY_RATE, LP_QUANTITY_DURATION,
                                                  LP_QUANTITY_FRACTION};
    for (enum strip strip = 0; strip < STRIPS; strip++) {
        struct lp_chart *chart = &strips[strip];
        *chart = (struct lp_chart){
            .title = lp_words("%s", titles[strip]),
            .x = {.quantity = axis->is_clock ? LP_QUANTITY_TIME : LP_QUANTITY_DURATION},
            .y = {.scale = strip == LATENCY ? LP_AXIS_LOG : LP_AXIS_LINEAR,
                  .quantity = quantities[strip]},
            .span = {place_of(axis, axis->from_s), place_of(axis, axis->to_s)},
            .is_strip = true,
            .doubt_means = "at least",
        };
        add_step_rules(chart, axis, summary);
        for (size_t i = 0; summary->load->step_count == 1 && i < summary->job_count; i++)
            add_phase_rules(chart, axis, summary->jobs[i].all.rows);
    }
    LP_AUTO(lp_freep)
    char *times = axis->is_clock ? lp_format("Times are UTC, from %s.",
                                             clock_label(axis->from_s, "%F %T").text)
                                 : lp_strdup("The steps' windows are laid end to end.");
    const struct lp_load *load = summary->load;
    LP_AUTO(lp_freep)
    char *marks = load->varied_count > 0 && load->step_count > 1 && strips->rules.count > 0
                      ? lp_format(" Steps are marked with their %s%s%s.", lp_load_key_name(load, 0),
                                  load->varied_count > 1 ? " and " : "",
                                  load->varied_count > 1 ? lp_load_key_name(load, 1) : "")
                      : NULL;
    strips[ERRORS].caption =
        lp_words("%s%s %s, and errors are a share of those. The first and last moments of a "
                 "window may have no rate. Limits judge a whole step, not a moment.",
                 times, marks ? marks : "",
                 strcmp(lp_load_noun(load), "packets") == 0
                     ? "Packets count when they arrive or are given up on"
                     : "Requests count when they end");
}

/* Of a job's operations that have intervals. */
static size_t count_lines(const struct lp_summary_job *job)
{
    size_t count = 0;
    for (size_t i = 0; i < job->op_count; i++)
        count += count_intervals(&job->ops[i]) > 0;
    return count;
}

/* How many jobs, by rank, have lines of their own. */
static size_t count_jobs_with_lines(const struct lp_summary *summary)
{
    LP_AUTO(lp_freep) size_t *by_rank = lp_alloc_array(summary->job_count, sizeof *by_rank);
    size_t total = 0;
    for (size_t i = 0; i < summary->job_count; i++)
        total += by_rank[summary->jobs[i].rank] = count_lines(&summary->jobs[i]);
    size_t jobs = 0;
    for (size_t room = LINES_MAX - (total > LINES_MAX);
         jobs < summary->job_count && by_rank[jobs] <= room; jobs++)
        room -= by_rank[jobs];
    return jobs;
}

void lp_load_add_timeline(struct lp_view *view, const struct lp_summary *summary)
{
    bool is_long = false;
    for (size_t i = 0; i < summary->job_count; i++)
        is_long |= count_intervals(&summary->jobs[i].all) > summary->jobs[i].op_count;
    if (!is_long)
        return;
    LP_AUTO(time_axis_done) struct time_axis axis = clock_axis(summary->load);
    struct lp_chart strips[STRIPS];
    init_strips(strips, &axis, summary);

    const size_t named = count_jobs_with_lines(summary);
    struct lp_subject lines[LINES_MAX];
    size_t line_count = 0;
    LP_AUTO(lp_freep) struct rest *rest = lp_alloc_array(1, sizeof *rest);
    for (size_t i = 0; i < summary->job_count; i++) {
        const struct lp_summary_job *job = &summary->jobs[i];
        for (const struct lp_track *op = job->ops; op < job->ops + job->op_count; op++) {
            LP_AUTO(periods_done) struct periods periods = periods_of(&axis, op);
            if (periods.count > 0 && job->rank < named) {
                lp_subject_init(&lines[line_count], summary, job, op);
                add_lines(strips, &axis, lines[line_count++].name, &periods);
            } else if (periods.count > 0) {
                add_to_rest(rest, &axis, &periods);
            }
        }
    }
    if (rest->count > 0)
        add_rest(strips, &axis, rest);
    add_limits(strips, lines, line_count);
    for (size_t i = 0; i < line_count; i++)
        lp_subject_done(&lines[i]);
    for (enum strip strip = 0; strip < STRIPS; strip++)
        lp_view_add_chart(view, &strips[strip]);
}
