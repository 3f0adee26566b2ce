#include "scale/metrics.h"

#include <math.h>

#include "scale/measure.h"
#include "scale/scale.h"
#include "stats/median.h"

/* An intercept below this share of the time at the largest scale is lost in the slope's own error,
 * and the doubling scale with it. */
#define LEAST_INTERCEPT_SHARE 0.1
/* A doubling scale whose relative error is as wide as the gate's fail band cannot be judged. */
#define LARGEST_ERROR 0.25
/* A least-squares figure this far outside the robust line's interval is caused by a few stalls.
 */
#define DISAGREEMENT_FACTOR 1.1

/* Times this far above those of the smaller scales are a cliff, whatever curve fits them. */
#define CLIFF_FACTOR 3
/* The median distance of a normal value from its mean, in standard deviations. */
#define MEDIAN_DEVIATION 0.6745

/* Half the interval, as a share of the estimate; 0 if it is not known. */
static double error_of(struct lp_estimate estimate)
{
    double error = (estimate.high - estimate.low) / 2 / estimate.value;
    return error > 0 && isfinite(error) ? error : 0;
}

static void add(struct lp_metric_job *job, const char *name, double value, uint32_t marks)
{
    lp_metric_add_run(job, name, (struct lp_metric_run){.value = value, .marks = marks});
}

/* Only straight growth has one true line, on which the two fits should agree. */
static bool fits_disagree(const struct lp_scale_operation *operation, double value,
                          struct lp_estimate robust)
{
    return operation->growth == LP_GROWTH_LINEAR && robust.value > 0 &&
           (value < robust.low / DISAGREEMENT_FACTOR || value > robust.high * DISAGREEMENT_FACTOR);
}

static double slope_of(const struct lp_scale_operation *operation)
{
    return fits_disagree(operation, operation->slope_s, operation->robust_slope_s)
               ? operation->robust_slope_s.value
               : operation->slope_s;
}

/* The scale at which the robust line starts. */
static double first_scale(const struct lp_scale_operation *operation)
{
    for (size_t i = 0; i < operation->point_count; i++)
        if (!operation->points[i].set_aside)
            return operation->points[i].scale;
    return operation->min_scale;
}

/* Growth with no fixed cost left doubles at once, which is the worst case and not unknown. */
static double doubling_scale_of(const struct lp_scale_operation *operation)
{
    double first = first_scale(operation);
    double relative = operation->slope_s / (operation->intercept_s + operation->slope_s * first);
    if (fits_disagree(operation, relative, operation->relative_slope))
        return fmax(1 / operation->relative_slope.value - first, 0);
    bool no_fixed_cost =
        lp_growth_grows(operation->growth) && operation->slope_s > 0 && operation->intercept_s <= 0;
    return no_fixed_cost ? 0 : operation->doubling_scale;
}

/* The time at the largest scale over the median of the smaller half, less 1, if it is a cliff; or
 * 0. One slow sample at the end may be a stall, so it takes two points, or several samples. */
static double cliff_of(const struct lp_scale_operation *operation)
{
    const size_t count = operation->point_count;
    if (count < 3)
        return 0;
    LP_AUTO(lp_freep) double *early_s = lp_alloc_array(count / 2, sizeof *early_s);
    for (size_t i = 0; i < count / 2; i++)
        early_s[i] = fmax(operation->points[i].median_s, 0);
    const double level_s = lp_median(early_s, count / 2);
    const struct lp_scale_point *last = &operation->points[count - 1];
    const double least_s = last->samples >= 3 ? last->min_s : fmin(last->min_s, last[-1].min_s);
    return level_s > 0 && least_s > CLIFF_FACTOR * level_s ? last->median_s / level_s - 1 : 0;
}

/* The class that the gate goes by. A power counts as its nearest class, a step as what follows it
 * if that is worse, and a higher term only once the line is ruled out. */
static enum lp_growth class_of(const struct lp_scale_operation *operation)
{
    enum lp_growth growth = operation->growth;
    if (growth == LP_GROWTH_STEP && lp_growth_grows(operation->curve) &&
        operation->curve != LP_GROWTH_LOG)
        growth = operation->curve;
    if (growth > LP_GROWTH_LINEAR && growth != LP_GROWTH_STEP &&
        (operation->plausible & (1U << LP_GROWTH_LINEAR)))
        return LP_GROWTH_LINEAR;
    if (growth != LP_GROWTH_POWER)
        return growth;
    return operation->exponent < 0.3    ? LP_GROWTH_LOG
           : operation->exponent < 1.12 ? LP_GROWTH_LINEAR
           : operation->exponent < 1.35 ? LP_GROWTH_NLOGN
           : operation->exponent < 2.5  ? LP_GROWTH_QUADRATIC
                                        : LP_GROWTH_CUBIC;
}

/* What a rise in one sweep would be, were it not drift: the least that its data allow. */
static enum lp_growth doubted_class_of(const struct lp_scale_operation *operation)
{
    if (!isnan(operation->step_at))
        return LP_GROWTH_STEP;
    bool only_log = (operation->plausible & (1U << LP_GROWTH_LOG)) &&
                    !(operation->plausible & (1U << LP_GROWTH_LINEAR));
    return only_log ? LP_GROWTH_LOG : LP_GROWTH_LINEAR;
}

/* An operation that grows is gated on its slope. For any other the slope is only noise, so it
 * is gated on its rise. */
static void add_growth(struct lp_metric_job *job, const struct lp_scale_operation *operation,
                       const char *slope_name)
{
    /* A rise that only drift could explain away is not let through for that. */
    bool doubted = operation->reason == LP_REASON_ONE_SWEEP;
    bool grows = lp_growth_grows(operation->growth) || doubted;
    double cliff = grows ? 0 : cliff_of(operation);
    uint32_t unproven = grows || cliff > 0 ? 0 : LP_MARK_UNPROVEN;
    uint32_t if_growing = grows ? 0 : LP_MARK_OPTIONAL | unproven;
    double slope_s = slope_of(operation);
    double doubling_scale = doubling_scale_of(operation);
    bool reliable =
        doubling_scale >= LEAST_INTERCEPT_SHARE * (doubling_scale + operation->max_scale) &&
        error_of(operation->relative_slope) <= LARGEST_ERROR;
    bool decided = operation->growth != LP_GROWTH_UNDECIDED || doubted;

    add(job, "growth", lp_growth_rank(doubted ? doubted_class_of(operation) : class_of(operation)),
        decided ? 0 : LP_MARK_OPTIONAL | LP_MARK_UNPROVEN);
    add(job, slope_name, slope_s, if_growing | (slope_s > 0 ? 0 : LP_MARK_OPTIONAL));
    add(job, "doubling_scale", doubling_scale, if_growing | (reliable ? 0 : LP_MARK_OPTIONAL));
    lp_metric_get(job, slope_name)->fit_error = error_of(operation->robust_slope_s);
    lp_metric_get(job, "doubling_scale")->fit_error = error_of(operation->relative_slope);
    /* A fall counts as no rise, so that a later flat run is no regression. */
    double rise = operation->rise.value < 0 ? 0 : operation->rise.value;
    if (cliff > 0 && !(rise >= CLIFF_FACTOR - 1))
        rise = cliff;
    add(job, "rise", rise, unproven ? unproven : LP_MARK_OPTIONAL);
}

/* How far, in log time, a point lies from the line through two others on logarithmic axes. */
static double distance_from_line(const struct lp_scale_point *point, const struct lp_scale_point *a,
                                 const struct lp_scale_point *b)
{
    double along = log1p(point->scale) - log1p(a->scale);
    double power = log(b->median_s / a->median_s) / (log1p(b->scale) - log1p(a->scale));
    return fabs(log(point->median_s / a->median_s) - power * along);
}

/* Of a point about its neighbours, as a standard deviation in log time; 0 with too few points. */
static double scatter_of(const struct lp_scale_operation *operation)
{
    const struct lp_scale_point *points = operation->points;
    LP_AUTO(lp_freep) double *distances = lp_alloc_array(operation->point_count, sizeof *distances);
    size_t count = 0;
    for (size_t i = 1; i + 1 < operation->point_count; i++) {
        distances[count] = distance_from_line(&points[i], &points[i - 1], &points[i + 1]);
        count += isfinite(distances[count]) ? 1 : 0;
    }
    /* The mean of two neighbours adds half a point's variance. */
    return count < 3 ? 0 : lp_median(distances, count) / MEDIAN_DEVIATION / sqrt(1.5);
}

/* Several samples show their own spread, on the side that stalls do not reach. One or two are as
 * doubtful as they are far from what the points before them lead one to expect. */
static double noise_at(const struct lp_scale_operation *operation, size_t index)
{
    const struct lp_scale_point *point = &operation->points[index];
    if (point->samples >= 3)
        return point->min_s > 0
                   ? log(point->median_s / point->min_s) / sqrt(2 * log((double)point->samples))
                   : 0;
    if (index < 2)
        return 0;
    double noise = fmin(distance_from_line(point, point - 1, point - 2),
                        fabs(log(point->median_s / point[-1].median_s)));
    return isfinite(noise) ? noise : 0;
}

static void add_time(struct lp_metric_job *job, const struct lp_scale_operation *operation,
                     const char *name)
{
    const double scatter = scatter_of(operation);
    struct lp_metric *metric = lp_metric_get(job, name);
    struct lp_metric_time time = {0};
    for (size_t i = 0; i < operation->point_count; i++) {
        const struct lp_scale_point *point = &operation->points[i];
        time = (struct lp_metric_time){metric->run_count, point->scale, point->median_s,
                                       fmax(scatter, noise_at(operation, i))};
        *LP_APPEND(metric->times, metric->time_count) = time;
    }
    lp_metric_add_run(
        job, name,
        (struct lp_metric_run){time.seconds, time.seconds > 0 ? 0 : LP_MARK_OPTIONAL, time.noise});
}

static void add_operations(const struct lp_scale_operation *operations, size_t count,
                           const char *parent, const char *unit, struct lp_metrics *metrics)
{
    for (size_t i = 0; i < count; i++) {
        const struct lp_scale_operation *operation = &operations[i];
        LP_AUTO(lp_freep)
        char *path = lp_format("%s%s%s", parent, *parent ? " > " : "", operation->name);
        if (!operation->control && operation->point_count > 0)
            add_time(lp_metrics_job(metrics, path), operation,
                     lp_measure_is_rate(unit) ? "throughput"
                     : unit                   ? "amount"
                                              : "time_s");
        if (!operation->control && isfinite(operation->slope_s))
            add_growth(lp_metrics_job(metrics, path), operation, unit ? "slope" : "slope_s");
        add_operations(operation->children, operation->child_count, path, unit, metrics);
    }
}

void lp_scale_metrics(const struct lp_result *result, const char *name, struct lp_metrics *metrics)
{
    (void)name;
    const struct lp_scale *scale = lp_scale_of(result);
    add_operations(scale->operations, scale->count, "", scale->unit, metrics);
    for (size_t i = 0; scale->measure && i < metrics->job_count; i++)
        lp_metrics_set_workload(metrics, metrics->jobs[i].name, "measure", scale->measure);
}
