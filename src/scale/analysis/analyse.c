#include "scale/analysis/analyse.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/cpus.h"
#include "base/helper_thread.h"
#include "scale/analysis/control.h"
#include "scale/analysis/long_pole.h"
#include "scale/analysis/projection.h"
#include "scale/analysis/usl.h"
#include "scale/measure.h"
#include "stats/line_fit.h"

/* Everything that can be said of one operation from its own samples. */

/* The least for a least-squares line, which any two points would fit perfectly, and for a verdict.
 */
#define FIT_SAMPLES 3
#define VERDICT_SAMPLES 5
#define VERDICT_SCALES 3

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

static void keep_points(struct lp_scale_operation *operation, const struct lp_bin_summary *summary,
                        size_t count)
{
    operation->point_count = count;
    operation->points = lp_alloc_array(count, sizeof(*operation->points));
    memcpy(operation->points, summary->points, count * sizeof(*operation->points));
}

static void keep_judged(struct lp_scale_operation *operation, const struct lp_judgement *verdict)
{
    for (size_t i = 0; i < operation->point_count; i++) {
        operation->points[i].judged_s = verdict->summary.points[i].judged_s;
        operation->points[i].set_aside = verdict->summary.points[i].set_aside;
    }
}

static void judge(struct lp_scale_operation *operation, const struct lp_scale_series *series,
                  struct lp_bins *bins, const struct lp_controls *controls,
                  const struct lp_scale_options *options, bool is_time, bool steady)
{
    struct lp_judgement raw, adjusted;
    lp_judgement_make(&raw, bins, series->seconds, options->min_rise);
    struct lp_bin_summary measured = raw.summary;
    if (bins->picked_start[bins->count] < bins->samples)
        lp_bin_summary_describe(&measured, bins, series->seconds);
    keep_points(operation, &measured, bins->count);

    LP_AUTO(lp_freep)
    double *steadied = operation->control || !is_time ? NULL : lp_controls_adjust(controls, series);
    operation->controlled = steadied != NULL;
    if (steadied) {
        lp_judgement_make(&adjusted, bins, steadied, options->min_rise);
        lp_judgement_reconcile(&adjusted, &raw, options->min_rise);
    }
    keep_judged(operation, steadied ? &adjusted : &raw);
    if (operation->control) {
        /* Any change in a control is the machine's drift, which its `rise` gives. */
        raw.growth = LP_GROWTH_FLAT;
        raw.shapes.chosen = raw.shapes.next = LP_GROWTH_FLAT;
        raw.step = 0;
        raw.reason = LP_REASON_CONTROL;
        raw.shapes.plausible = 1U << LP_GROWTH_FLAT;
    } else if (!steadied && is_time && !steady) {
        lp_judgement_doubt_sweep(&raw, bins);
    }
    lp_projection_fill(operation, steadied ? &adjusted : &raw, options->at);
}

static void fit_throughput(struct lp_scale_operation *operation, const struct lp_bins *bins,
                           const double *throughput)
{
    lp_usl_fit(bins->scales, throughput, bins->samples, &operation->usl);
    for (size_t bin = 0; bin < operation->point_count; bin++)
        operation->points[bin].throughput = 0;
    for (size_t i = 0; i < bins->samples; i++) {
        struct lp_scale_point *point = &operation->points[bins->bin_of[i]];
        point->throughput += throughput[i] / (double)point->samples;
    }
}

/* Fills in an operation that came from lp_scale_operation_unknown() and has `control` set. Its
 * own slope is left unknown unless the samples give it. */
static void analyse_operation(struct lp_scale_operation *operation,
                              const struct lp_timed_operation *timed,
                              const struct lp_scale_series *series,
                              const struct lp_controls *controls,
                              const struct lp_scale_options *options, const char *unit, bool steady)
{
    const bool is_rate = lp_measure_is_rate(unit);
    operation->samples = series->count;
    if (series->count == 0)
        return;
    double total_s = 0;
    for (size_t i = 0; i < series->count; i++)
        total_s += series->seconds[i];
    operation->total_s = total_s;
    if (series->count >= FIT_SAMPLES && !is_rate) {
        fit_times(operation, series, options->threshold);
        if (!isnan(operation->slope_s))
            fit_other_columns(operation, timed, options->cpu);
    }

    LP_AUTO(lp_bins_done) struct lp_bins bins = {0};
    lp_bins_init(&bins, series->scale, series->count);
    operation->min_scale = bins.min_scale;
    operation->max_scale = bins.max_scale;
    operation->sequential = bins.sequential;
    if (bins.count >= VERDICT_SCALES && series->count >= VERDICT_SAMPLES && !is_rate) {
        judge(operation, series, &bins, controls, options, !unit, steady);
    } else {
        struct lp_bin_summary summary;
        lp_bin_summary_describe(&summary, &bins, series->seconds);
        keep_points(operation, &summary, bins.count);
        operation->reason = bins.min_scale == bins.max_scale && series->count > 1
                                ? LP_REASON_ONE_SCALE
                                : LP_REASON_FEW_POINTS;
    }
    if (is_rate || (timed->throughput && !options->cpu))
        fit_throughput(operation, &bins, is_rate ? series->seconds : timed->throughput);
    if (is_rate && !isnan(operation->usl.single))
        operation->reason = LP_REASON_THROUGHPUT;
}

/* What a reader must be told about the input of a finished analysis. */

#define DRIFT_COULD_REACH 1.0 /* A machine can become twice as slow in the course of a run. */

struct group {
    size_t count;
    const struct lp_scale_operation *most_sampled;
};

struct warning_groups {
    struct group one_scale, few_points, uncontrolled, maybe_drift, growing_controls;
    size_t fitted, controls;
};

static void add_to_group(struct group *group, const struct lp_scale_operation *operation)
{
    group->count++;
    if (!group->most_sampled || operation->samples > group->most_sampled->samples)
        group->most_sampled = operation;
}

static void count_all(struct warning_groups *groups, const struct lp_scale_operation *operations,
                      size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct lp_scale_operation *at = &operations[i];
        groups->fitted += isnan(at->slope_s) && isnan(at->usl.single) ? 0 : 1;
        groups->controls += at->control;
        if (at->reason == LP_REASON_ONE_SCALE)
            add_to_group(&groups->one_scale, at);
        else if (at->reason == LP_REASON_FEW_POINTS)
            add_to_group(&groups->few_points, at);
        else if (lp_growth_grows(at->growth) && !at->controlled)
            add_to_group(&groups->uncontrolled, at);
        if (lp_growth_grows(at->growth) && !at->controlled && at->sequential &&
            at->rise.value < DRIFT_COULD_REACH)
            add_to_group(&groups->maybe_drift, at);
        if (at->control && at->rise.low > DRIFT_COULD_REACH)
            add_to_group(&groups->growing_controls, at);
        count_all(groups, at->children, at->child_count);
    }
}

static char *name_group(const struct group *group)
{
    if (group->count == 1)
        return lp_strdup(group->most_sampled->name);
    return lp_format("%s and %zu more", group->most_sampled->name, group->count - 1);
}

static char *one_scale_text(const struct group *group)
{
    LP_AUTO(lp_freep) char *names = name_group(group);
    return lp_format("%s: only one scale (%.15g), and a fit needs times at several", names,
                     group->most_sampled->min_scale);
}

static char *few_points_text(const struct group *group)
{
    LP_AUTO(lp_freep) char *names = name_group(group);
    return lp_format("%s: too few points (%s%" PRIu64 "); a line needs %d, and a growth verdict %d "
                     "at %d or more scales",
                     names, group->count > 1 ? "at most " : "", group->most_sampled->samples,
                     FIT_SAMPLES, VERDICT_SAMPLES, VERDICT_SCALES);
}

static void warn_of(struct lp_warnings *warnings, const char *code, const struct group *group,
                    const char *text)
{
    if (group->count == 0)
        return;
    LP_AUTO(lp_freep) char *names = name_group(group);
    lp_warnings_add(warnings, code, "%s: %s", names, text);
}

/* Warns of operations without a verdict. If no operation could be fitted at
 * all, gives -EDOM and says why. */
static int add_warnings(const struct lp_scale *scale, struct lp_warnings *warnings,
                        struct lp_error *err)
{
    struct warning_groups groups = {0};
    count_all(&groups, scale->operations, scale->count);
    LP_AUTO(lp_freep)
    char *one_scale = groups.one_scale.count > 0 ? one_scale_text(&groups.one_scale) : NULL;
    LP_AUTO(lp_freep)
    char *few_points = groups.few_points.count > 0 ? few_points_text(&groups.few_points) : NULL;

    /* With no fit at all, the first reason is the error, and is not also a warning. */
    const char *why = groups.fitted > 0 ? NULL : one_scale ? one_scale : few_points;
    if (one_scale && one_scale != why)
        lp_warnings_add(warnings, "one_scale", "%s", one_scale);
    if (few_points && few_points != why)
        lp_warnings_add(warnings, "too_few_points", "%s", few_points);
    if (groups.controls > 0 && !scale->unit)
        warn_of(warnings, "control_apart", &groups.uncontrolled,
                "no control was timed alongside, so drift was not taken out");
    if (!scale->unit)
        warn_of(
            warnings, "maybe_drift", &groups.maybe_drift,
            "the time less than doubled, with the scales taken in order and no control, so a "
            "steady "
            "drift of the machine would look the same; a control or a shuffled order would tell");
    warn_of(warnings, "control_grows", &groups.growing_controls,
            "taken for a no-op, but its time more than doubled; if it does real work it hides "
            "growth, so rename it or name the no-op with --control");
    if (groups.fitted > 0)
        return 0;
    return lp_error_set(err, -EDOM, "nothing can be fitted: %s",
                        why ? why : "there are no samples");
}

#define ROUNDING 1e-6 /* Of a time. CPU times are held to seven digits. */

struct analysis {
    const struct lp_timings *timings;
    const struct lp_scale_options *options;
    struct lp_controls controls;
    struct lp_scale_series *series; /* For each operation. */
    bool *steady;                   /* Likewise: whether its runs show that there was no drift. */
};

static void analysis_done(struct analysis *analysis)
{
    for (size_t i = 0; analysis->options->cpu && i < analysis->timings->count; i++) {
        free((void *)analysis->series[i].scale);
        free((void *)analysis->series[i].seconds);
        free((void *)analysis->series[i].order);
    }
    free(analysis->series);
    free(analysis->steady);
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
            found = lp_control_matches(options->controls[i], timings->operations[j].name);
        if (!found)
            return lp_error_invalid(err, "the control \"%s\" is not an operation in the input",
                                    options->controls[i]);
    }
    return 0;
}

/* Of a parent's time, the least that its own must be to show drift; and of that, the most rise. */
#define TELLING_OWN_SHARE 0.02
#define STEADY_RISE 0.05

/* A machine that slowed down would also have lengthened a parent's time outside its children. */
static bool has_steady_own_time(const struct lp_timed_operation *timed)
{
    if (!timed->own_s || timed->count < VERDICT_SAMPLES)
        return false;
    double own_s = 0, total_s = 0, least = INFINITY, most = 0;
    for (size_t i = 0; i < timed->count; i++) {
        own_s += timed->own_s[i];
        total_s += timed->seconds[i];
        least = LP_MIN(least, timed->scale[i]);
        most = LP_MAX(most, timed->scale[i]);
    }
    if (!(own_s > TELLING_OWN_SHARE * total_s))
        return false;
    const struct lp_line line = lp_line_fit(timed->scale, timed->own_s, timed->count);
    return (fabs(line.slope) + 3 * line.slope_error) * (most - least) <
           STEADY_RISE * own_s / (double)timed->count;
}

static void prepare(struct analysis *analysis, struct lp_warnings *warnings)
{
    const struct lp_timings *timings = analysis->timings;
    analysis->series = lp_alloc_array(timings->count, sizeof(*analysis->series));
    analysis->steady = lp_alloc_array(timings->count, sizeof(*analysis->steady));
    size_t without_cpu = 0;
    for (size_t i = 0; i < timings->count; i++) {
        const struct lp_timed_operation *timed = &timings->operations[i];
        analysis->series[i] = analysis->options->cpu
                                  ? cpu_series(timed)
                                  : (struct lp_scale_series){timed->scale, timed->seconds,
                                                             timed->order, timed->count};
        analysis->steady[i] =
            (timed->parent != LP_NO_OPERATION && analysis->steady[timed->parent]) ||
            (!analysis->options->cpu && has_steady_own_time(timed));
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
static void include_children(struct lp_scale_operation *operation)
{
    lp_scale_sort_operations(operation->children, operation->child_count);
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

/* Below this many samples, a thread would cost more than it saves. */
#define THREAD_SAMPLES 100000
/* Fitting the curves of one operation takes about as long as this many samples do. */
#define OPERATION_SAMPLES 1000

/* Operations are fitted independently, so threads take them in turn. */
struct fitting {
    const struct analysis *analysis;
    struct lp_scale_operation *all;
    atomic_size_t next;
};

static void *fit_operations(void *argument)
{
    struct fitting *fitting = argument;
    const struct analysis *analysis = fitting->analysis;
    for (size_t i; (i = atomic_fetch_add(&fitting->next, 1)) < analysis->timings->count;) {
        const struct lp_timed_operation *timed = &analysis->timings->operations[i];
        fitting->all[i] = lp_scale_operation_unknown(lp_strdup(timed->name));
        fitting->all[i].control = lp_control_is_named(analysis->options, timed->name);
        fitting->all[i].asynchronous = timed->asynchronous;
        analyse_operation(&fitting->all[i], timed, &analysis->series[i], &analysis->controls,
                          analysis->options, analysis->timings->unit, analysis->steady[i]);
    }
    return NULL;
}

static void fit_all(const struct analysis *analysis, struct lp_scale_operation *all)
{
    const struct lp_timings *timings = analysis->timings;
    struct fitting fitting = {analysis, all, 0};
    const size_t work = timings->samples + timings->count * OPERATION_SAMPLES;
    size_t wanted = LP_MIN(work / THREAD_SAMPLES, timings->count), started = 0;
    wanted = wanted > 1 ? LP_MIN(wanted, lp_cpus_usable()) - 1 : 0;
    LP_AUTO(lp_freep) pthread_t *threads = lp_alloc_array(wanted, sizeof(*threads));
    while (started < wanted &&
           lp_helper_thread_start(&threads[started], "fit", fit_operations, &fitting) == 0)
        started++;
    fit_operations(&fitting);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

/* Slow drift can hide a quadratic term, and a no-op does not slow down as real work does. But an
 * operation that was timed in turn with a linear one shares its drift, which that one's misses from
 * its line give. */

static bool taken_in_turn(const struct lp_scale_series *a, const struct lp_scale_series *b)
{
    bool in_turn = a->count == b->count;
    for (size_t i = 0; in_turn && i + 1 < a->count; i++)
        in_turn = a->scale[i] == b->scale[i] && a->order[i] < b->order[i + 1] &&
                  b->order[i] < a->order[i + 1];
    return in_turn;
}

static void judge_beside_line(struct lp_scale_operation *operation,
                              const struct lp_scale_series *series,
                              const struct lp_scale_operation *line,
                              const struct lp_scale_series *of_line,
                              const struct lp_scale_options *options)
{
    LP_AUTO(lp_freep) double *steadied = lp_resize(NULL, series->count, sizeof(*steadied));
    for (size_t i = 0; i < series->count; i++) {
        double slowness = of_line->seconds[i] / lp_scale_curve_at(line, of_line->scale[i]);
        steadied[i] = series->seconds[i] / (slowness > 1e-6 && slowness < 1e6 ? slowness : 1);
    }
    LP_AUTO(lp_bins_done) struct lp_bins bins = {0};
    lp_bins_init(&bins, series->scale, series->count);
    if (!lp_judgement_may_uncover_square(&bins, steadied))
        return;
    struct lp_judgement raw, beside;
    lp_judgement_make(&raw, &bins, series->seconds, options->min_rise);
    lp_judgement_make(&beside, &bins, steadied, options->min_rise);
    if (!lp_judgement_uncover_square(&beside, &raw))
        return;
    free(LP_TAKE(operation->trace));
    operation->trace_count = 0;
    lp_projection_fill(operation, &beside, options->at);
    keep_judged(operation, &beside);
}

/* Among the operations under one parent, the slowest linear one serves the others. */
static void judge_beside_lines(const struct analysis *analysis, struct lp_scale_operation *all)
{
    const struct lp_timings *timings = analysis->timings;
    /* Indexed by the parent plus one, which is 0 for a root. */
    LP_AUTO(lp_freep) uint32_t *lines = lp_alloc_array(timings->count + 1, sizeof(*lines));
    for (uint32_t i = 0; !timings->unit && i < timings->count; i++) {
        uint32_t *line = &lines[(uint32_t)(timings->operations[i].parent + 1)];
        if (all[i].growth == LP_GROWTH_LINEAR &&
            (!*line || all[i].projected_s.value > all[*line - 1].projected_s.value))
            *line = i + 1;
    }
    for (uint32_t i = 0; i < timings->count; i++) {
        const uint32_t line = lines[(uint32_t)(timings->operations[i].parent + 1)];
        if (line && line != i + 1 && all[i].sequential && all[i].open_term == LP_GROWTH_QUADRATIC &&
            all[i].growth != LP_GROWTH_STEP &&
            taken_in_turn(&analysis->series[i], &analysis->series[line - 1]))
            judge_beside_line(&all[i], &analysis->series[i], &all[line - 1],
                              &analysis->series[line - 1], analysis->options);
    }
}

/* Children come after their parents, so going backwards finishes each before it is moved. */
static void build_tree(const struct analysis *analysis, struct lp_scale *scale)
{
    const struct lp_timings *timings = analysis->timings;
    LP_AUTO(lp_freep) struct lp_scale_operation *all = lp_alloc_array(timings->count, sizeof(*all));
    fit_all(analysis, all);
    judge_beside_lines(analysis, all);
    for (size_t i = timings->count; i-- > 0;) {
        const struct lp_timed_operation *timed = &timings->operations[i];
        include_children(&all[i]);
        if (timed->parent == LP_NO_OPERATION)
            *LP_APPEND(scale->operations, scale->count) = all[i];
        else
            *LP_APPEND(all[timed->parent].children, all[timed->parent].child_count) = all[i];
    }
    lp_scale_sort_operations(scale->operations, scale->count);
}

/* The largest concurrency that was measured, if that is the scale; or 0. */
static double largest_concurrency(const struct lp_timings *timings)
{
    double largest = 0;
    for (size_t i = 0; timings->scale_is_concurrency && i < timings->count; i++) {
        const struct lp_timed_operation *timed = &timings->operations[i];
        for (size_t j = 0; j < timed->count; j++)
            largest = fmax(largest, timed->scale[j]);
    }
    return largest;
}

int lp_scale_analyse(const struct lp_timings *timings, const struct lp_scale_options *options,
                     struct lp_result *result, struct lp_error *err)
{
    int rc = check_options(timings, options, err);
    if (rc < 0)
        return rc;

    /* Nobody runs at a depth of 100,000. The peak of the throughput takes the projection's place,
     * and the long pole is that of the largest step. */
    struct lp_scale_options resolved = *options;
    const double concurrency = options->at_given ? 0 : largest_concurrency(timings);
    resolved.at = concurrency > 0 ? concurrency : options->at;
    options = &resolved;

    struct lp_scale *scale = lp_result_set_kind(result, &lp_scale_kind);
    *scale = (struct lp_scale){
        .at = options->at,
        .threshold = options->threshold,
        .min_rise = options->min_rise,
        .measure = lp_strdup(timings->measure ? timings->measure
                             : options->cpu   ? "cpu"
                                              : "wall"),
        .unit = lp_strdup(timings->unit),
        .scale_name = lp_strdup(timings->scale_name),
    };
    for (size_t i = 0; i < timings->inputs.count; i++)
        lp_inputs_add_copy(&scale->inputs, &timings->inputs.items[i]);

    LP_AUTO(analysis_done) struct analysis analysis = {.timings = timings, .options = options};
    prepare(&analysis, &result->warnings);
    build_tree(&analysis, scale);
    lp_scale_find_descents(scale);
    lp_scale_find_long_pole(scale);
    lp_scale_sum_by_name(scale);
    lp_scale_drop_undrawn_points(scale);
    for (size_t i = 0; concurrency > 0 && i < scale->count; i++)
        scale->operations[i].projected_s = (struct lp_estimate){NAN, NAN, NAN};
    return add_warnings(scale, &result->warnings, err);
}
