#include "scale/scale.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

const char *const lp_growth_names[] = {
    [LP_GROWTH_FLAT] = "flat",   [LP_GROWTH_UNDECIDED] = "undecided",
    [LP_GROWTH_LOG] = "log",     [LP_GROWTH_LINEAR] = "linear",
    [LP_GROWTH_NLOGN] = "nlogn", [LP_GROWTH_QUADRATIC] = "quadratic",
    [LP_GROWTH_CUBIC] = "cubic", [LP_GROWTH_POWER] = "power",
    [LP_GROWTH_STEP] = "step",   NULL,
};

const char *const lp_growth_reason_names[] = {
    [LP_REASON_GROWS] = "grows",           [LP_REASON_NO_RISE] = "no_rise",
    [LP_REASON_FALLS] = "falls",           [LP_REASON_NO_SAMPLES] = "no_samples",
    [LP_REASON_ONE_SCALE] = "one_scale",   [LP_REASON_FEW_POINTS] = "too_few_points",
    [LP_REASON_NOISE] = "noise",           [LP_REASON_DRIFT] = "drift",
    [LP_REASON_SMALL_RISE] = "small_rise", [LP_REASON_ONE_END] = "one_end",
    [LP_REASON_CONTROL] = "control",       [LP_REASON_ONE_SWEEP] = "one_sweep",
    [LP_REASON_THROUGHPUT] = "throughput", NULL,
};

double lp_growth_term(enum lp_growth growth, double n)
{
    switch (growth) {
    case LP_GROWTH_LOG:
        return n >= 1 ? log(n) : n - 1;
    case LP_GROWTH_LINEAR:
        return n;
    case LP_GROWTH_NLOGN:
        return n >= 1 ? n * log(n) : n - 1;
    case LP_GROWTH_QUADRATIC:
        return n * n;
    case LP_GROWTH_CUBIC:
        return n * n * n;
    default:
        return 0;
    }
}

double lp_scale_curve_at(const struct lp_scale_operation *operation, double n)
{
    double term = operation->curve == LP_GROWTH_POWER ? pow(n, operation->exponent)
                                                      : lp_growth_term(operation->curve, n);
    double lower_s = lp_growth_grows(operation->lower)
                         ? operation->lower_factor_s * lp_growth_term(operation->lower, n)
                         : 0;
    return operation->curve_base_s + lower_s + operation->curve_factor_s * term;
}

double lp_usl_throughput(const struct lp_usl *usl, double n)
{
    return usl->single * n / (1 + usl->contention * (n - 1) + usl->coherency * n * (n - 1));
}

static void free_operations(struct lp_scale_operation *operations, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(operations[i].name);
        free(operations[i].points);
        free(operations[i].trace);
        free_operations(operations[i].children, operations[i].child_count);
    }
    free(operations);
}

static void path_done(struct lp_scale_path *path)
{
    lp_free_texts(path->names, path->count);
}

void lp_scale_done(struct lp_scale *scale)
{
    free(scale->measure);
    free(scale->unit);
    free(scale->scale_name);
    lp_inputs_done(&scale->inputs);
    free_operations(scale->operations, scale->count);
    for (size_t i = 0; i < scale->descent_count; i++)
        path_done(&scale->descents[i]);
    free(scale->descents);
    path_done(&scale->long_pole);
    path_done(&scale->rival);
    for (size_t i = 0; i < scale->routine_count; i++)
        free(scale->by_name[i].name);
    free(scale->by_name);
    lp_timings_done(&scale->samples);
    *scale = (struct lp_scale){0};
}

struct lp_scale_operation lp_scale_operation_unknown(char *name)
{
    const struct lp_estimate unknown = {NAN, NAN, NAN};
    return (struct lp_scale_operation){
        .name = name,
        .min_scale = NAN,
        .max_scale = NAN,
        .slope_s = NAN,
        .intercept_s = NAN,
        .r = NAN,
        .r2 = NAN,
        .slope_error_s = NAN,
        .doubling_scale = NAN,
        .own_slope_s = NAN,
        .calls = NAN,
        .calls_slope = NAN,
        .cpu_slope_s = NAN,
        .growth = LP_GROWTH_UNDECIDED,
        .reason = LP_REASON_NO_SAMPLES,
        .curve_base_s = NAN,
        .curve_factor_s = NAN,
        .lower_factor_s = NAN,
        .exponent = NAN,
        .alternative_exponent = NAN,
        .alternative_s = NAN,
        .settle_scale = NAN,
        .step_after = NAN,
        .step_at = NAN,
        .step_from_s = NAN,
        .step_to_s = NAN,
        .total_s = NAN,
        .usl = {NAN, NAN, NAN, NAN, NAN, NAN},
        .robust_slope_s = unknown,
        .relative_slope = unknown,
        .rise = unknown,
        .projected_s = unknown,
        .beyond = NAN,
    };
}

const struct lp_scale_operation *lp_scale_find(const struct lp_scale *scale,
                                               const struct lp_scale_path *path, size_t depth)
{
    const struct lp_scale_operation *found = NULL;
    const struct lp_scale_operation *level = scale->operations;
    size_t count = scale->count;
    for (size_t at = 0; at < depth && at < path->count; at++) {
        found = NULL;
        for (size_t i = 0; i < count && !found; i++)
            if (strcmp(level[i].name, path->names[at]) == 0)
                found = &level[i];
        if (!found)
            return NULL;
        level = found->children;
        count = found->child_count;
    }
    return found;
}

bool lp_scale_holds_growth(const struct lp_scale_operation *operation)
{
    for (size_t i = 0; i < operation->child_count; i++)
        if (lp_scale_holds_growth(&operation->children[i]))
            return true;
    return lp_growth_grows(operation->growth);
}

/* A logarithm is a small step, since measurements seldom tell it from its neighbour. */
static const double ranks[LP_GROWTH_COUNT] = {
    [LP_GROWTH_FLAT] = 0,   [LP_GROWTH_UNDECIDED] = NAN, [LP_GROWTH_LOG] = 0.25,
    [LP_GROWTH_LINEAR] = 1, [LP_GROWTH_NLOGN] = 1.25,    [LP_GROWTH_QUADRATIC] = 2,
    [LP_GROWTH_CUBIC] = 3,  [LP_GROWTH_POWER] = 1.5,     [LP_GROWTH_STEP] = 0.75,
};

double lp_growth_rank(enum lp_growth growth)
{
    return ranks[growth];
}

const char *lp_growth_rank_name(double rank)
{
    for (size_t i = 0; i < LP_GROWTH_COUNT; i++)
        if (ranks[i] == rank)
            return lp_growth_names[i];
    return NULL;
}
