#include "scale/metrics.h"

#include "scale/scale.h"
#include <math.h>

/* An intercept below this share of the time at the largest scale is lost in the slope's own error,
 * and the doubling scale with it. */
#define LEAST_INTERCEPT_SHARE 0.1
/* A doubling scale whose relative error is as wide as the gate's fail band cannot be judged. */
#define LARGEST_ERROR 0.25
/* A least-squares figure this far outside the robust line's interval is caused by a few stalls.
 */
#define DISAGREEMENT_FACTOR 1.1

/* Half the interval, as a share of the estimate; 0 if it is not known. */
static double error_of(struct lp_estimate estimate)
{
    double error = (estimate.high - estimate.low) / 2 / estimate.value;
    return error > 0 && isfinite(error) ? error : 0;
}

static void add(struct lp_metric_job *job, const char *name, double value, uint32_t marks)
{
    lp_metric_add_run(job, name, (struct lp_metric_run){value, marks});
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

/* An operation that grows is gated on its slope. For any other the slope is only noise, so it
 * is gated on its rise. */
static void add_growth(struct lp_metric_job *job, const struct lp_scale_operation *operation)
{
    bool grows = lp_growth_grows(operation->growth);
    uint32_t unproven = grows ? 0 : LP_MARK_UNPROVEN;
    uint32_t if_growing = grows ? 0 : LP_MARK_OPTIONAL | LP_MARK_UNPROVEN;
    double slope_s = slope_of(operation);
    double doubling_scale = doubling_scale_of(operation);
    bool reliable =
        doubling_scale >= LEAST_INTERCEPT_SHARE * (doubling_scale + operation->max_scale) &&
        error_of(operation->relative_slope) <= LARGEST_ERROR;
    bool decided = operation->growth != LP_GROWTH_UNDECIDED;

    add(job, "growth", lp_growth_rank(operation->growth),
        decided ? 0 : LP_MARK_OPTIONAL | LP_MARK_UNPROVEN);
    add(job, "slope_s", slope_s, if_growing | (slope_s > 0 ? 0 : LP_MARK_OPTIONAL));
    add(job, "doubling_scale", doubling_scale, if_growing | (reliable ? 0 : LP_MARK_OPTIONAL));
    lp_metric_get(job, "slope_s")->fit_error = error_of(operation->robust_slope_s);
    lp_metric_get(job, "doubling_scale")->fit_error = error_of(operation->relative_slope);
    /* A fall counts as no rise, so that a later flat run is no regression. */
    double rise = operation->rise.value < 0 ? 0 : operation->rise.value;
    add(job, "rise", rise, grows ? LP_MARK_OPTIONAL : unproven);
}

static void add_operations(const struct lp_scale_operation *operations, size_t count,
                           const char *parent, struct lp_metrics *metrics)
{
    for (size_t i = 0; i < count; i++) {
        const struct lp_scale_operation *operation = &operations[i];
        LP_AUTO(lp_freep)
        char *path = lp_format("%s%s%s", parent, *parent ? " > " : "", operation->name);
        if (!operation->control && isfinite(operation->slope_s))
            add_growth(lp_metrics_job(metrics, path), operation);
        add_operations(operation->children, operation->child_count, path, metrics);
    }
}

void lp_scale_metrics(const struct lp_result *result, const char *name, struct lp_metrics *metrics)
{
    (void)name;
    const struct lp_scale *scale = lp_scale_of(result);
    add_operations(scale->operations, scale->count, "", metrics);
    for (size_t i = 0; scale->measure && i < metrics->job_count; i++)
        lp_metrics_set_workload(metrics, metrics->jobs[i].name, "measure", scale->measure);
}
