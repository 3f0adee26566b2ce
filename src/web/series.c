#include "web/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* An open point counts samples in runs of eight slots, which is to within 0.8%. It has an array of
 * them for each doubling of latency that it has met. */
#define SLOTS_A_BIN 8U
#define SLOTS_A_PAGE 1024U
#define BINS_A_PAGE (SLOTS_A_PAGE / SLOTS_A_BIN)
#define PAGES (LP_HISTOGRAM_SLOTS / SLOTS_A_PAGE)
#define FIRST_RESOLUTION_S 0.5

struct lp_open_point {
    struct lp_live_point point;    /* Its counts, and its agents. */
    double ended, asked, active_s; /* Added over the agents. */
    uint32_t agents_ended;         /* Those of the point's on which the job no longer ran. */
    double sum_ns;
    uint64_t *pages[PAGES];
};

/* The Renard series R10, in nanoseconds from a microsecond. */
#define DECADE(unit)                                                                               \
    100 * (unit), 125 * (unit), 160 * (unit), 200 * (unit), 250 * (unit), 315 * (unit),            \
        400 * (unit), 500 * (unit), 630 * (unit), 800 * (unit)
static const uint64_t bounds_ns[LP_BUCKET_COUNT] = {
    DECADE(LP_US / 100), DECADE(LP_US / 10), DECADE(LP_US),      DECADE(10 * LP_US),
    DECADE(100 * LP_US), DECADE(LP_MS),      DECADE(10 * LP_MS), DECADE(100 * LP_MS),
    100 * LP_S,          UINT64_MAX,
};

uint64_t lp_bucket_bound_ns(size_t bucket)
{
    return bounds_ns[bucket];
}

static void add_count(struct lp_counts *counts, const char *name, uint64_t count)
{
    if (count == 0)
        return;
    for (size_t i = 0; i < counts->count; i++) {
        if (strcmp(counts->items[i].name, name) == 0) {
            counts->items[i].count += count;
            return;
        }
    }
    *LP_APPEND(counts->items, counts->count) = (struct lp_cause){lp_strdup(name), count};
}

static void add_counts(struct lp_counts *counts, const struct lp_cause *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_count(counts, items[i].name, items[i].count);
}

static void counts_done(struct lp_counts *counts)
{
    for (size_t i = 0; i < counts->count; i++)
        free(counts->items[i].name);
    free(counts->items);
}

static void point_done(struct lp_live_point *point)
{
    counts_done(&point->causes);
    counts_done(&point->statuses);
}

/* Closed points */

static double weighted_mean(double a, double a_weight, double b, double b_weight)
{
    if (isnan(a) || isnan(b) || a_weight + b_weight == 0)
        return isnan(a) ? b : a;
    return (a * a_weight + b * b_weight) / (a_weight + b_weight);
}

static uint64_t lowest_given(uint64_t a, uint64_t b)
{
    return a && b ? LP_MIN(a, b) : a | b;
}

/* Takes `next`. */
static void join(struct lp_live_point *sum, struct lp_live_point *next)
{
    sum->asked = weighted_mean(sum->asked, sum->active_s, next->asked, next->active_s);
    sum->per_second =
        weighted_mean(sum->per_second, sum->active_s, next->per_second, next->active_s);
    sum->mean_ns =
        weighted_mean(sum->mean_ns, (double)sum->samples, next->mean_ns, (double)next->samples);
    sum->end_s = next->end_s;
    sum->active_s += next->active_s;
    sum->step = next->step;
    sum->agents = LP_MIN(sum->agents, next->agents);
    sum->ok += next->ok;
    sum->errors += next->errors;
    sum->samples += next->samples;
    add_counts(&sum->causes, next->causes.items, next->causes.count);
    add_counts(&sum->statuses, next->statuses.items, next->statuses.count);
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        sum->percentile_ns[i] = LP_MAX(sum->percentile_ns[i], next->percentile_ns[i]);
    sum->max_ns = LP_MAX(sum->max_ns, next->max_ns);
    sum->at_least_ns = lowest_given(sum->at_least_ns, next->at_least_ns);
    point_done(next);
}

/* Joins each point from `first` on to the one before it, if the resolution cannot tell them apart.
 */
static void join_from(struct lp_live_series *series, size_t first)
{
    struct lp_live_point *points = series->points;
    size_t kept = first;
    for (size_t i = first; i < series->point_count; i++) {
        if (floor(points[i].start_s / series->resolution_s) ==
            floor(points[kept - 1].start_s / series->resolution_s))
            join(&points[kept - 1], &points[i]);
        else
            points[kept++] = points[i];
    }
    series->point_count = kept;
}

static void keep(struct lp_live_series *series, struct lp_live_point point)
{
    *LP_APPEND(series->points, series->point_count) = point;
    if (series->resolution_s > 0 && series->point_count > 1)
        join_from(series, series->point_count - 1);
    while (series->point_count > LP_MAX(series->points_max, 1)) {
        series->resolution_s = fmax(2 * series->resolution_s, FIRST_RESOLUTION_S);
        join_from(series, 1);
    }
}

/* Open points */

static struct lp_open_point *open_point(const struct lp_live_series *series, uint64_t number)
{
    return &series->open[number % LP_OPEN_POINTS];
}

static void read_latency(const struct lp_open_point *open, struct lp_live_point *point)
{
    LP_AUTO(lp_histogram_done)
    struct lp_histogram latency = {.count = point->samples, .max_ns = point->max_ns};
    for (uint32_t page = 0; page < PAGES; page++)
        for (uint32_t i = 0; open->pages[page] && i < BINS_A_PAGE; i++)
            if (open->pages[page][i] > 0)
                *LP_APPEND(latency.bins, latency.bin_count) = (struct lp_bin){
                    page * SLOTS_A_PAGE + (i + 1) * SLOTS_A_BIN - 1, open->pages[page][i]};
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        point->percentile_ns[i] = lp_histogram_percentile(&latency, lp_percentiles[i].percent);
    point->mean_ns = point->samples ? open->sum_ns / (double)point->samples : NAN;
}

/* It borrows the open point's counts. What was asked is of the whole fleet; what was achieved is of
 * the agents that have told. */
static struct lp_live_point read_point(const struct lp_live_series *series, uint64_t number)
{
    const struct lp_live_series_window *window = &series->window;
    const struct lp_open_point *open = open_point(series, number);
    struct lp_live_point point = open->point;
    bool has_rates = open->active_s > 0;
    point.step = window->step;
    point.active_s = has_rates ? open->active_s / LP_MAX(point.agents - open->agents_ended, 1)
                               : window->length_s;
    point.start_s = window->start_s + (double)number * window->length_s;
    point.end_s = point.start_s + fmin(point.active_s, window->length_s);
    point.asked =
        has_rates ? open->asked / open->active_s * (window->agents - open->agents_ended) : NAN;
    point.per_second = has_rates ? open->ended / point.active_s : NAN;
    read_latency(open, &point);
    return point;
}

/* Agents go on sending intervals of a job that has ended. */
static bool has_figures(const struct lp_open_point *open)
{
    return open->active_s > 0 || open->point.ok + open->point.errors > 0;
}

static void close_points_before(struct lp_live_series *series, uint64_t end)
{
    for (uint64_t number = series->first_open; number < end && number <= series->newest; number++) {
        struct lp_open_point *open = open_point(series, number);
        if (has_figures(open)) {
            struct lp_live_point point = read_point(series, number);
            if (series->closed)
                series->closed(series, &point);
            keep(series, point);
        } else {
            point_done(&open->point);
        }
        for (size_t i = 0; i < PAGES; i++)
            free(open->pages[i]);
        *open = (struct lp_open_point){0};
    }
    series->first_open = LP_MAX(series->first_open, end);
}

/* An agent that is a whole point behind the rest is not waited for. */
static bool is_ready(const struct lp_live_series *series, uint64_t number)
{
    const struct lp_open_point *open = open_point(series, number);
    return has_figures(open) &&
           (open->point.agents >= series->window.agents || number + 2 <= series->newest);
}

static void add_to_point(struct lp_open_point *open, const struct lp_live_series_interval *interval)
{
    const struct lp_row *row = interval->row;
    struct lp_live_point *point = &open->point;
    if (interval->active_s > 0) {
        open->ended += interval->ended;
        open->asked += interval->asked;
        open->active_s += interval->active_s;
    } else {
        open->agents_ended += interval->is_new_agent;
    }
    point->agents += interval->is_new_agent;
    point->ok += row->ok;
    point->errors += row->due - row->ok;
    add_counts(&point->causes, row->causes, row->cause_count);
    add_count(&point->causes, "timed_out", row->timed_out);
    add_count(&point->causes, "unsent", row->unsent);
    add_counts(&point->statuses, row->statuses, row->status_count);

    const struct lp_histogram *latency = &row->latency;
    point->samples += latency->count;
    point->max_ns = LP_MAX(point->max_ns, latency->max_ns);
    point->at_least_ns = lowest_given(point->at_least_ns, latency->at_least_ns);
    open->sum_ns += (double)latency->sum_ns;
    for (size_t i = 0; i < latency->bin_count; i++) {
        struct lp_bin bin = latency->bins[i];
        uint64_t **page = &open->pages[bin.slot / SLOTS_A_PAGE];
        if (!*page)
            *page = lp_alloc_array(BINS_A_PAGE, sizeof **page);
        (*page)[bin.slot % SLOTS_A_PAGE / SLOTS_A_BIN] += bin.count;
    }
}

/* A slot that holds a bucket's bound goes into that bucket, which is an error of at most 0.1%. */
static void add_to_totals(struct lp_live_series_totals *totals, const struct lp_row *row)
{
    totals->ok += row->ok;
    totals->failed += row->failed;
    totals->timed_out += row->timed_out;
    totals->unsent += row->unsent;
    totals->bytes += row->bytes;
    add_counts(&totals->causes, row->causes, row->cause_count);
    add_counts(&totals->statuses, row->statuses, row->status_count);
    totals->latency_sum_ns += (double)row->latency.sum_ns;
    const struct lp_bin *bins = row->latency.bins;
    for (size_t i = 0, bucket = 0; i < row->latency.bin_count; bucket++) {
        uint32_t last = lp_histogram_slot(bounds_ns[bucket]);
        uint64_t count = 0;
        for (; i < row->latency.bin_count && bins[i].slot <= last; i++)
            count += bins[i].count;
        totals->buckets[bucket] += count;
    }
}

void lp_live_series_add(struct lp_live_series *series,
                        const struct lp_live_series_interval *interval)
{
    add_to_totals(&series->totals, interval->row);
    /* The answers that a job waited for after its end are dated by that end. */
    bool is_late = interval->point < series->first_open;
    if (!series->open || (is_late && interval->row->active_s > 0))
        return;
    uint64_t number = is_late ? series->newest : interval->point;
    /* A single agent's intervals come in order. */
    uint64_t depth = series->window.agents > 1 ? LP_OPEN_POINTS : 1;
    if (number >= depth)
        close_points_before(series, number - depth + 1);
    series->newest = LP_MAX(series->newest, number);
    add_to_point(open_point(series, number), interval);
}

void lp_live_series_close_window(struct lp_live_series *series)
{
    if (series->open)
        close_points_before(series, series->newest + 1);
    free(LP_TAKE(series->open));
}

void lp_live_series_open_window(struct lp_live_series *series, struct lp_live_series_window window)
{
    lp_live_series_close_window(series);
    series->window = window;
    series->open = lp_alloc_array(LP_OPEN_POINTS, sizeof *series->open);
    series->first_open = series->newest = 0;
}

void lp_live_series_each_point(const struct lp_live_series *series, double from_s,
                               void (*visit)(const struct lp_live_point *point, void *context),
                               void *context)
{
    for (size_t i = 0; i < series->point_count; i++)
        if (series->points[i].end_s > from_s)
            visit(&series->points[i], context);
    for (uint64_t number = series->first_open; series->open && number <= series->newest; number++) {
        if (!is_ready(series, number))
            continue;
        struct lp_live_point point = read_point(series, number);
        if (point.end_s > from_s)
            visit(&point, context);
    }
}

bool lp_live_series_latest(const struct lp_live_series *series, struct lp_live_point *out)
{
    for (uint64_t end = series->newest + 1; series->open && end > series->first_open; end--) {
        if (is_ready(series, end - 1)) {
            *out = read_point(series, end - 1);
            return true;
        }
    }
    if (series->point_count > 0)
        *out = series->points[series->point_count - 1];
    return series->point_count > 0;
}

void lp_live_series_done(struct lp_live_series *series)
{
    series->closed = NULL;
    lp_live_series_close_window(series);
    for (size_t i = 0; i < series->point_count; i++)
        point_done(&series->points[i]);
    free(series->points);
    counts_done(&series->totals.causes);
    counts_done(&series->totals.statuses);
}
