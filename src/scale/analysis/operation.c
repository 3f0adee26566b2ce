#include "scale/analysis/operation.h"

#include <string.h>

#include "scale/analysis/projection.h"
#include "stats/line_fit.h"

static void fit_times(struct lp_scale_operation *operation, const struct lp_scale_series *series,
                      double threshold)
{
    struct lp_line line = lp_line_fit(series->scale, series->seconds, series->count);
    operation->slope_s = line.slope;
    operation->intercept_s = line.intercept;
    operation->slope_error_s = line.slope_error;
    operation->r = line.r;
    operation->r2 = line.r * line.r;
    operation->doubling_scale =
        line.slope > 0 && line.intercept > 0 ? line.intercept / line.slope : NAN;
    operation->candidate = line.slope > 0 && line.r >= threshold;
}

static void fit_other_columns(struct lp_scale_operation *operation,
                              const struct lp_timed_operation *timed, bool cpu)
{
    if (timed->own_s && !cpu)
        operation->own_slope_s = lp_line_fit(timed->scale, timed->own_s, timed->count).slope;
    operation->calls = 1;
    operation->calls_slope = 0;
    if (!timed->calls && !timed->cpu_s)
        return;

    LP_AUTO(lp_freep) double *values = lp_resize(NULL, timed->count, sizeof(*values));
    if (timed->calls) {
        double sum = 0;
        for (size_t i = 0; i < timed->count; i++)
            sum += values[i] = timed->calls[i];
        operation->calls = sum / (double)timed->count;
        operation->calls_slope = lp_line_fit(timed->scale, values, timed->count).slope;
    }
    if (timed->cpu_s) {
        for (size_t i = 0; i < timed->count; i++)
            values[i] = timed->cpu_s[i];
        operation->cpu_slope_s = lp_line_fit(timed->scale, values, timed->count).slope;
    }
}

static void keep_points(struct lp_scale_operation *operation, const struct lp_digest *digest,
                        size_t count)
{
    operation->point_count = count;
    operation->points = lp_alloc_array(count, sizeof(*operation->points));
    memcpy(operation->points, digest->points, count * sizeof(*operation->points));
}

static void judge(struct lp_scale_operation *operation, const struct lp_scale_series *series,
                  struct lp_bins *bins, const struct lp_controls *controls,
                  const struct lp_scale_options *options)
{
    struct lp_judgement raw, adjusted;
    lp_judgement_reach(&raw, bins, series->seconds, options->min_rise);
    keep_points(operation, &raw.digest, bins->count);

    LP_AUTO(lp_freep)
    double *steadied = operation->control ? NULL : lp_controls_adjust(controls, series);
    operation->controlled = steadied != NULL;
    if (steadied) {
        lp_judgement_reach(&adjusted, bins, steadied, options->min_rise);
        lp_judgement_reconcile(&adjusted, &raw, options->min_rise);
        for (size_t i = 0; i < bins->count; i++) {
            operation->points[i].judged_s = adjusted.digest.points[i].judged_s;
            operation->points[i].set_aside = adjusted.digest.points[i].set_aside;
        }
    }
    if (operation->control) {
        /* Whatever it did was the machine's doing. Its `rise` says how much that was. */
        raw.growth = raw.curve = LP_GROWTH_FLAT;
        raw.reason = LP_REASON_CONTROL;
        raw.plausible = 1U << LP_GROWTH_FLAT;
    }
    lp_projection_fill(operation, steadied ? &adjusted : &raw, options->at);
}

void lp_operation_analyse(struct lp_scale_operation *operation,
                          const struct lp_timed_operation *timed,
                          const struct lp_scale_series *series, const struct lp_controls *controls,
                          const struct lp_scale_options *options)
{
    operation->samples = series->count;
    if (series->count == 0)
        return;
    if (series->count >= LP_FIT_SAMPLES) {
        fit_times(operation, series, options->threshold);
        if (!isnan(operation->slope_s))
            fit_other_columns(operation, timed, options->cpu);
    }

    LP_AUTO(lp_bins_done) struct lp_bins bins = {0};
    lp_bins_init(&bins, series->scale, series->count);
    operation->min_scale = bins.min_scale;
    operation->max_scale = bins.max_scale;
    operation->sequential = bins.sequential;
    if (bins.count >= LP_VERDICT_SCALES && series->count >= LP_VERDICT_SAMPLES) {
        judge(operation, series, &bins, controls, options);
        return;
    }
    struct lp_digest digest;
    lp_digest_describe(&digest, &bins, series->seconds);
    keep_points(operation, &digest, bins.count);
    operation->reason = bins.min_scale == bins.max_scale && series->count > 1
                            ? LP_REASON_ONE_SCALE
                            : LP_REASON_FEW_POINTS;
}
