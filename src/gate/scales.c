#include "gate/scales.h"

#include <math.h>
#include <stdlib.h>

#include "scale/scale.h"
#include "stats/median.h"

/* Below the largest scale, a slowdown counts if it is this many times the fail band over one of
 * this many parts of the range. */
#define STRETCH_BANDS 3
#define STRETCHES 4
#define SCALES_LOOKED_AT 32

struct range {
    double from, to;
};

static bool starts_run(const struct lp_metric *metric, size_t index)
{
    return index == 0 || index == metric->time_count ||
           metric->times[index].run != metric->times[index - 1].run;
}

static void narrow(struct range *range, const struct lp_metric *metric)
{
    for (size_t i = 0; i < metric->time_count; i++) {
        if (starts_run(metric, i))
            range->from = fmax(range->from, metric->times[i].scale);
        if (starts_run(metric, i + 1))
            range->to = fmin(range->to, metric->times[i].scale);
    }
}

static bool has_scale(const struct lp_metric *metric, double scale)
{
    for (size_t i = 0; i < metric->time_count; i++)
        if (metric->times[i].scale == scale)
            return true;
    return metric->time_count == 0;
}

double lp_scales_largest_shared(const struct lp_metric *got, const struct lp_metric *want)
{
    struct range range = {-INFINITY, INFINITY};
    narrow(&range, got);
    narrow(&range, want);
    if (range.from > range.to)
        return NAN;
    /* One that both measured needs no interpolation, and is preferred unless it is much smaller. */
    double exact = NAN;
    for (size_t i = 0; i < got->time_count; i++) {
        double scale = got->times[i].scale;
        if (scale >= fmax(range.from, range.to / 2) && scale <= range.to && has_scale(want, scale))
            exact = fmax(exact, scale);
    }
    return isnan(exact) ? range.to : exact;
}

/* Along a power of the scale, which is exact for a flat time and for a pure n or n^2. */
static double interpolate(const struct lp_metric_time *below, const struct lp_metric_time *above,
                          double scale)
{
    if (!(below->scale > 0 && below->seconds > 0 && above->seconds > 0))
        return below->seconds + (above->seconds - below->seconds) * (scale - below->scale) /
                                    (above->scale - below->scale);
    double along = log(scale / below->scale) / log(above->scale / below->scale);
    return below->seconds * pow(above->seconds / below->seconds, along);
}

struct lp_metric lp_scales_metric_at(const struct lp_metric *metric, double scale)
{
    struct lp_metric copy = *metric;
    copy.runs = NULL;
    copy.run_count = 0;
    LP_AUTO(lp_freep) double *values = lp_alloc_array(metric->time_count, sizeof *values);
    LP_AUTO(lp_freep) double *ends = lp_alloc_array(metric->time_count, sizeof *ends);
    size_t end_count = 0;
    copy.noise = 0;
    for (size_t i = 0; i < metric->time_count; i++) {
        const struct lp_metric_time *time = &metric->times[i];
        if (starts_run(metric, i + 1))
            ends[end_count++] = time->seconds;
        const bool first = starts_run(metric, i);
        if (time->scale < scale || (!first && time[-1].scale >= scale))
            continue;
        const bool exact = first || time->scale == scale;
        const double seconds = exact ? time->seconds : interpolate(time - 1, time, scale);
        values[copy.run_count] = seconds;
        LP_APPEND(copy.runs, copy.run_count)->value = seconds;
        copy.noise = fmax(copy.noise, time->noise);
    }
    /* A figure that was edited in a baseline moves the times at every scale with it. */
    const double end_s = lp_median(ends, end_count);
    if (end_s > 0)
        copy.value = lp_median(values, copy.run_count) * (metric->value / end_s);
    return copy;
}

static double time_at(const struct lp_metric *metric, double scale)
{
    struct lp_metric at = lp_scales_metric_at(metric, scale);
    free(at.runs);
    return at.value;
}

static double ratio_at(const struct lp_metric *got, const struct lp_metric *want, double scale)
{
    const double wanted_s = time_at(want, scale);
    return wanted_s > 0 ? time_at(got, scale) / wanted_s : 1;
}

double lp_scales_to_judge(const struct lp_metric *got, const struct lp_metric *want, double largest,
                          double band)
{
    if (!(ratio_at(got, want, largest) <= 1 + STRETCH_BANDS * band))
        return largest;
    struct range range = {-INFINITY, largest};
    narrow(&range, got);
    narrow(&range, want);
    size_t first = 0;
    while (got->times[first].scale < range.from)
        first++;
    size_t end = first + 1;
    while (!starts_run(got, end) && got->times[end].scale <= range.to)
        end++;

    const size_t count = LP_MIN(end - first, SCALES_LOOKED_AT);
    double scales[SCALES_LOOKED_AT];
    double ratios[SCALES_LOOKED_AT];
    for (size_t i = 0; i < count; i++) {
        scales[i] = fmin(got->times[first + i * (end - first) / count].scale, range.to);
        ratios[i] = ratio_at(got, want, scales[i]);
    }
    /* Each stretch is as bad as its best scale, so that a stall makes none. */
    const size_t length = LP_MAX(count / STRETCHES, 2);
    double worst = 1 + STRETCH_BANDS * band;
    double scale = largest;
    for (size_t i = 0; i + length <= count; i++) {
        size_t best = i;
        for (size_t j = i; j < i + length; j++)
            best = ratios[j] < ratios[best] ? j : best;
        if (ratios[best] > worst) {
            worst = ratios[best];
            scale = scales[best];
        }
    }
    return scale;
}

struct lp_metric lp_scales_time_on_line(const struct lp_metric_job *job, double scale)
{
    struct lp_metric time = {.value = NAN};
    const struct lp_metric *growth = lp_metric_find(job, "growth");
    const struct lp_metric *slope = lp_metric_find(job, "slope_s");
    const struct lp_metric *doubling = lp_metric_find(job, "doubling_scale");
    if (growth && slope && growth->value == lp_growth_rank(LP_GROWTH_LINEAR)) {
        time.value = slope->value * ((doubling ? doubling->value : 0) + scale);
        time.marks = doubling ? 0 : LP_MARK_AT_LEAST;
    }
    return time;
}
