#include "history/series.h"

#include <math.h>
#include <stdlib.h>

#include "stats/median.h"
#include "stats/student.h"

/* Two levels differ if they are this many standard errors apart. */
#define DISTINCT_ERRORS 3
/* The chance that normal noise takes any of a run's metrics beyond each band. */
#define CHANCE_TO_WARN 0.01
#define CHANCE_TO_FAIL 0.001
/* However quiet a series is, a smaller share of its level passes. */
#define WARN_MIN 0.01
#define FAIL_MIN 0.02
/* Noise does not take a time to 0 from this many deviations above it. */
#define VOID_DEVIATIONS 6
/* A series has spikes if at least this many of its last runs were, and a run is like them if it is
 * within this factor of their sizes. */
#define SPIKES_MIN 2
#define SPIKE_RUNS 200
#define SPIKE_LIKENESS 1.5

void lp_series_data_done(struct lp_series_data *series)
{
    free(series->values);
    free(series->runs);
    lp_trend_done(&series->trend);
}

static double worsening_by(const struct lp_series_data *series, double distance)
{
    return series->rule->either_way         ? fabs(distance)
           : series->rule->higher_is_better ? -distance
                                            : distance;
}

double lp_series_worsening(const struct lp_series_data *series, double from, double to)
{
    return worsening_by(series, lp_trend_distance(&series->trend, from, to));
}

/* How many of the series' runs come up to the accepted one; 0 if that is of another setup. */
static size_t runs_up_to(const struct lp_series_data *series,
                         const struct lp_acceptance *acceptance)
{
    if (series->setups->of_run[acceptance->run] != series->setup)
        return 0;
    size_t count = series->count;
    while (count > 0 && series->runs[count - 1] > acceptance->run)
        count--;
    return count;
}

const struct lp_acceptance *lp_series_acceptance(const struct lp_series_data *series, size_t index)
{
    size_t recovery = series->count;
    for (size_t i = series->trend.step_count; i-- > 0;) {
        const struct lp_shift *step = &series->trend.steps[i];
        if (step->index > index && lp_series_worsening(series, step->before, step->after) < 0)
            recovery = step->index;
    }
    for (size_t i = 0; i < series->metric->acceptance_count; i++) {
        const size_t end = runs_up_to(series, &series->metric->acceptances[i]);
        if (end > index && end <= recovery)
            return &series->metric->acceptances[i];
    }
    return NULL;
}

static bool is_surely_worse(const struct lp_series_data *series,
                            const struct lp_reference *reference, const struct lp_level *level,
                            double errors)
{
    return lp_series_worsening(series, reference->value, level->last) >
           errors * hypot(reference->error, level->error);
}

/* Half the proof will do for a level that a change for the worse led to, since that was proved. */
static bool is_regressed(const struct lp_series_data *series, const struct lp_reference *reference,
                         const struct lp_level *level)
{
    const bool worsened = level->from > reference->since &&
                          lp_series_worsening(series, level[-1].last, level->last) > 0;
    return is_surely_worse(series, reference, level,
                           worsened ? DISTINCT_ERRORS / 2.0 : DISTINCT_ERRORS);
}

bool lp_series_is_void(const struct lp_series_data *series, double value)
{
    const struct lp_metric_rule *rule = series->rule;
    const struct lp_trend *trend = &series->trend;
    const bool is_time = rule->unit == LP_METRIC_SECONDS || rule->unit == LP_METRIC_MS;
    return is_time && value <= 0 && series->count > 0 &&
           (trend->logarithmic ? 1 : trend->levels[0].first) > VOID_DEVIATIONS * trend->noise;
}

static struct lp_reference find_reference(const struct lp_series_data *series)
{
    const struct lp_trend *trend = &series->trend;
    struct lp_reference reference = {.value = trend->levels[0].first,
                                     .error = trend->levels[0].error};
    size_t accepted = 0;
    for (size_t i = 0; i < series->metric->acceptance_count; i++) {
        const struct lp_acceptance *acceptance = &series->metric->acceptances[i];
        const size_t end = runs_up_to(series, acceptance);
        if (end == 0 || end < accepted)
            continue;
        accepted = end;
        reference = (struct lp_reference){
            acceptance->level, trend->noise / sqrt(acceptance->level_runs), end - 1, false};
    }
    /* An accepted level may have been known from one run. Later runs then show it better, once. */
    bool may_refine = accepted > 0;
    const struct lp_level *level = trend->levels;
    for (; level < trend->levels + trend->level_count; level++) {
        if (level->to < LP_MAX(level->from, accepted) + LP_TREND_RUNS_TO_CONFIRM ||
            lp_series_is_void(series, level->last))
            continue;
        if (lp_series_worsening(series, reference.value, level->last) <= 0 ||
            (may_refine && !is_surely_worse(series, &reference, level, DISTINCT_ERRORS))) {
            reference.value = level->last;
            reference.error = level->error;
        }
        if (!is_regressed(series, &reference, level))
            reference.since = LP_MAX(reference.since, level->from);
        may_refine = false;
    }
    reference.is_regressed = is_regressed(series, &reference, level - 1);
    return reference;
}

static struct lp_series_data data_of(const struct lp_run_metric *metric,
                                     const struct lp_setups *setups, uint32_t setup,
                                     const struct lp_run_point *points, size_t count)
{
    struct lp_series_data series = {
        metric,
        lp_metric_rule(metric->name),
        setups,
        setup,
        .values = lp_alloc_array(count, sizeof(double)),
        .runs = lp_alloc_array(count, sizeof(uint32_t)),
    };
    for (size_t i = 0; i < count; i++) {
        if (setups->of_run[points[i].run] != setup)
            continue;
        series.values[series.count] = points[i].value;
        series.runs[series.count++] = points[i].run;
    }
    if (series.count > 0) {
        series.trend = lp_trend_find(series.values, series.count);
        series.reference = find_reference(&series);
    }
    return series;
}

struct lp_series_data lp_series_data_of(const struct lp_run_metric *metric,
                                        const struct lp_setups *setups, uint32_t setup)
{
    return data_of(metric, setups, setup, metric->points, metric->count);
}

static int compare_by_setup(const void *left, const void *right, void *context)
{
    const uint32_t *of_run = context;
    const uint32_t a = ((const struct lp_run_point *)left)->run;
    const uint32_t b = ((const struct lp_run_point *)right)->run;
    return of_run[a] != of_run[b] ? (of_run[a] > of_run[b]) - (of_run[a] < of_run[b])
                                  : (a > b) - (a < b);
}

void lp_series_visit(const struct lp_run_metric *metric, const struct lp_setups *setups,
                     void (*visit)(void *context, const struct lp_series_data *series),
                     void *context)
{
    if (metric->count == 0)
        return;
    LP_AUTO(lp_freep) struct lp_run_point *points = lp_alloc_array(metric->count, sizeof *points);
    memcpy(points, metric->points, metric->count * sizeof *points);
    if (setups->count > 1)
        qsort_r(points, metric->count, sizeof *points, compare_by_setup, setups->of_run);
    for (size_t from = 0, to = 0; from < metric->count; from = to) {
        const uint32_t setup = setups->of_run[points[from].run];
        while (to < metric->count && setups->of_run[points[to].run] == setup)
            to++;
        LP_AUTO(lp_series_data_done)
        struct lp_series_data series = data_of(metric, setups, setup, points + from, to - from);
        visit(context, &series);
    }
}

/* How far a run lies above its own level, on the trend's axis. */
static double residual_of(const struct lp_series_data *series, size_t run)
{
    const struct lp_trend *trend = &series->trend;
    const struct lp_level *level = &trend->levels[trend->level_count - 1];
    while (level->from > run)
        level--;
    const double along =
        (double)(run - level->from) / fmax((double)(level->to - level->from - 1), 1);
    return lp_trend_distance(trend, level->first, series->values[run]) -
           along * lp_trend_distance(trend, level->first, level->last);
}

/* Heavy tails widen the bands. The worst twentieth of the runs, and at least two, count as spikes.
 */
static double noise_with_tails(const struct lp_series_data *series)
{
    const struct lp_trend *trend = &series->trend;
    if (trend->noise_runs < 20)
        return trend->noise;
    LP_AUTO(lp_freep) double *distances = lp_alloc_array(trend->noise_runs, sizeof *distances);
    for (size_t i = 0; i < trend->noise_runs; i++)
        distances[i] = fabs(residual_of(series, series->count - trend->noise_runs + i));
    const size_t rank = trend->noise_runs - 1 - LP_MAX(trend->noise_runs / 20, 2);
    return fmax(trend->noise, lp_select_rank(distances, trend->noise_runs, rank) / 1.96);
}

/* A distance on the axis, the bad way, as the gate counts a regression. */
static double as_regression(const struct lp_series_data *series, double distance)
{
    const double level = series->reference.value;
    if (!series->trend.logarithmic)
        return series->rule->absolute ? distance : distance / level;
    const double share = series->rule->higher_is_better ? -expm1(-distance) : expm1(distance);
    return series->rule->absolute ? share * level : share;
}

/* Three or four runs show their noise so roughly that only a far larger change stands out. */
static struct lp_band band_of_few_runs(const struct lp_series_data *series, double tests)
{
    if (series->count < 3 || !series->trend.logarithmic)
        return (struct lp_band){0};
    const double count = (double)series->count;
    double squares = 0;
    for (size_t i = 0; i < series->count; i++)
        squares += pow(log(series->values[i] / series->reference.value), 2);
    const double noise = sqrt(squares / (count - 1) * (1 + 1 / count));
    const double edge =
        as_regression(series, noise * lp_student_quantile(1 - CHANCE_TO_FAIL / tests, count - 1));
    return (struct lp_band){series->rule->band.warn, fmax(edge, series->rule->band.warn)};
}

struct lp_band lp_series_band(const struct lp_series_data *series, size_t metric_count)
{
    if (series->count == 0)
        return (struct lp_band){0};
    const double tests = (double)LP_MAX(metric_count, 1) * (series->rule->either_way ? 2 : 1);
    if (series->count < LP_TREND_RUNS_MIN)
        return band_of_few_runs(series, tests);
    const struct lp_trend *trend = &series->trend;
    const struct lp_reference *reference = &series->reference;
    const struct lp_band least =
        series->rule->absolute ? series->rule->band : (struct lp_band){WARN_MIN, FAIL_MIN};
    /* Nothing is a share of zero. A series that stays there fails on any rise. */
    if (!series->rule->absolute && reference->value <= 0)
        return trend->is_exact ? least : (struct lp_band){0};

    const double noise = hypot(noise_with_tails(series), reference->error);
    const double freedom = fmin((double)trend->noise_runs - 1, 60);
    double warn = noise * lp_student_quantile(1 - CHANCE_TO_WARN / tests, freedom);
    double fail = noise * lp_student_quantile(1 - CHANCE_TO_FAIL / tests, freedom);
    /* A regression that many runs have shown needs no such proof from this one: the question is
     * only which of the two levels it is at. */
    const struct lp_level *latest = &trend->levels[trend->level_count - 1];
    if (reference->is_regressed && latest->to - latest->from >= LP_TREND_RUNS_TO_CONFIRM) {
        const double halfway = lp_series_worsening(series, reference->value, latest->last) / 2;
        warn = fmin(warn, halfway);
        fail = fmin(fail, fmax(halfway, 2 * trend->noise));
    }
    return (struct lp_band){fmax(as_regression(series, warn), least.warn),
                            fmax(as_regression(series, fail), least.fail)};
}

bool lp_series_may_be_spike(const struct lp_series_data *series, size_t metric_count, double value)
{
    if (series->count < LP_TREND_RUNS_MIN || series->reference.is_regressed ||
        lp_series_fails(series, metric_count, series->values[series->count - 1]))
        return false;
    const double fail = lp_series_band(series, metric_count).fail;
    double least = INFINITY;
    double most = 0;
    size_t spikes = 0;
    for (size_t run = series->count - LP_MIN(series->count, SPIKE_RUNS); run < series->count;
         run++) {
        const double size = worsening_by(series, residual_of(series, run));
        if (as_regression(series, size) > fail) {
            spikes++;
            least = fmin(least, size);
            most = fmax(most, size);
        }
    }
    const double own = lp_series_worsening(series, series->reference.value, value);
    return spikes >= SPIKES_MIN && own >= least / SPIKE_LIKENESS && own <= most * SPIKE_LIKENESS;
}

bool lp_series_fails(const struct lp_series_data *series, size_t metric_count, double value)
{
    const double fail = lp_series_band(series, metric_count).fail;
    return fail > 0 && as_regression(series, lp_series_worsening(series, series->reference.value,
                                                                 value)) > fail;
}
