#include "scale/analysis/analyse.h"

#include <stdlib.h>
#include <string.h>

#include "scale/analysis/operation.h"
#include "scale/analysis/projection.h"
#include "scale/analysis/ranking.h"
#include "scale/analysis/warnings.h"

#define ROUNDING 1e-6 /* Of a time. CPU times are held to seven digits. */

struct analysis {
    const struct lp_timings *timings;
    const struct lp_scale_options *options;
    struct lp_controls controls;
    struct lp_scale_series *series; /* For each operation. */
};

static void analysis_done(struct analysis *analysis)
{
    for (size_t i = 0; analysis->options->cpu && i < analysis->timings->count; i++) {
        free((void *)analysis->series[i].scale);
        free((void *)analysis->series[i].seconds);
        free((void *)analysis->series[i].order);
    }
    free(analysis->series);
    lp_controls_done(&analysis->controls);
}

/* New arrays of the samples that have a CPU time. */
static struct lp_scale_series cpu_series(const struct lp_timed_operation *timed)
{
    size_t size = timed->cpu_s ? timed->count : 0, count = 0;
    double *scale = lp_alloc_array(size, sizeof(*scale));
    double *seconds = lp_alloc_array(size, sizeof(*seconds));
    uint32_t *order = lp_alloc_array(size, sizeof(*order));
    for (size_t i = 0; i < size; i++) {
        if (lp_sample_fault(timed->scale[i], timed->cpu_s[i]))
            continue;
        scale[count] = timed->scale[i];
        seconds[count] = timed->cpu_s[i];
        order[count++] = timed->order[i];
    }
    return (struct lp_scale_series){scale, seconds, order, count};
}

static int check_options(const struct lp_timings *timings, const struct lp_scale_options *options,
                         struct lp_error *err)
{
    bool has_cpu = false;
    for (size_t i = 0; i < timings->count; i++)
        has_cpu |= timings->operations[i].cpu_s != NULL;
    if (options->cpu && !has_cpu && timings->samples > 0)
        return lp_error_invalid(err, "the input records no CPU time");

    for (size_t i = 0; i < options->control_count; i++) {
        bool found = false;
        for (size_t j = 0; j < timings->count && !found; j++)
            found = strcmp(timings->operations[j].name, options->controls[i]) == 0;
        if (!found)
            return lp_error_invalid(err, "the control \"%s\" is not an operation in the input",
                                    options->controls[i]);
    }
    return 0;
}

static void prepare(struct analysis *analysis, struct lp_warnings *warnings)
{
    const struct lp_timings *timings = analysis->timings;
    analysis->series = lp_alloc_array(timings->count, sizeof(*analysis->series));
    size_t without_cpu = 0;
    for (size_t i = 0; i < timings->count; i++) {
        const struct lp_timed_operation *timed = &timings->operations[i];
        analysis->series[i] = analysis->options->cpu
                                  ? cpu_series(timed)
                                  : (struct lp_scale_series){timed->scale, timed->seconds,
                                                             timed->order, timed->count};
        without_cpu += timed->count - analysis->series[i].count;
        if (lp_control_is_named(analysis->options, timed->name) &&
            !lp_controls_add(&analysis->controls, &analysis->series[i]))
            lp_warnings_add(warnings, "control_unusable",
                            "%s: too few samples, or times of zero, to take out any drift as a "
                            "control",
                            timed->name);
    }
    if (without_cpu > 0)
        lp_warnings_add(warnings, "no_cpu_time", "samples left out for lack of a CPU time: %zu",
                        without_cpu);
}

/* What follows for an operation from its finished children. */
static void settle(struct lp_scale_operation *operation)
{
    lp_ranking_sort(operation->children, operation->child_count);
    for (size_t i = 0; i < operation->child_count; i++)
        lp_projection_include(operation, &operation->children[i]);

    if (operation->child_count == 0) {
        operation->own_slope_s = operation->slope_s;
        return;
    }
    /* Slopes add up, so where the samples do not give a parent's own time, it has what is left. */
    if (isnan(operation->own_slope_s)) {
        operation->own_slope_s = operation->slope_s;
        for (size_t i = 0; i < operation->child_count; i++)
            if (!isnan(operation->children[i].slope_s))
                operation->own_slope_s -= operation->children[i].slope_s;
    }
    double longest_s =
        fabs(operation->intercept_s) + fabs(operation->slope_s) * operation->max_scale;
    double own_rise_s = operation->own_slope_s * (operation->max_scale - operation->min_scale);
    if (fabs(own_rise_s) < ROUNDING * longest_s)
        operation->own_slope_s = 0;
}

/* Children come after their parents, so going backwards finishes each before it is moved. */
static void build_tree(const struct analysis *analysis, struct lp_scale *scale)
{
    const struct lp_timings *timings = analysis->timings;
    LP_AUTO(lp_freep) struct lp_scale_operation *all = lp_alloc_array(timings->count, sizeof(*all));
    for (size_t i = 0; i < timings->count; i++)
        all[i] = lp_scale_operation_unknown(lp_strdup(timings->operations[i].name));

    for (size_t i = timings->count; i-- > 0;) {
        const struct lp_timed_operation *timed = &timings->operations[i];
        all[i].control = lp_control_is_named(analysis->options, timed->name);
        lp_operation_analyse(&all[i], timed, &analysis->series[i], &analysis->controls,
                             analysis->options);
        settle(&all[i]);
        if (timed->parent == LP_NO_OPERATION)
            *LP_APPEND(scale->operations, scale->count) = all[i];
        else
            *LP_APPEND(all[timed->parent].children, all[timed->parent].child_count) = all[i];
    }
    lp_ranking_sort(scale->operations, scale->count);
}

int lp_scale_analyse(const struct lp_timings *timings, const struct lp_scale_options *options,
                     struct lp_result *result, struct lp_error *err)
{
    int rc = check_options(timings, options, err);
    if (rc < 0)
        return rc;

    struct lp_scale *scale = lp_result_set_kind(result, &lp_scale_kind);
    *scale = (struct lp_scale){
        .at = options->at,
        .threshold = options->threshold,
        .min_rise = options->min_rise,
        .measure = lp_strdup(options->cpu ? "cpu" : "wall"),
        .scale_name = lp_strdup(timings->scale_name),
    };
    for (size_t i = 0; i < timings->inputs.count; i++)
        lp_inputs_add_copy(&scale->inputs, &timings->inputs.items[i]);

    LP_AUTO(analysis_done) struct analysis analysis = {.timings = timings, .options = options};
    prepare(&analysis, &result->warnings);
    build_tree(&analysis, scale);
    lp_ranking_find_descents(scale);
    lp_ranking_find_long_pole(scale);
    lp_ranking_roll_up(scale);
    lp_ranking_thin(scale);
    return lp_scale_remark(scale, &result->warnings, err);
}
