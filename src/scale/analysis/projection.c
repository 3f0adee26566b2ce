#include "scale/analysis/projection.h"

#include <math.h>

#include "base/memory.h"
#include "stats/student.h"

#define TRACE_STEPS 12 /* Within the data, and as many again beyond. */

struct projector {
    const struct lp_judgement *verdict;
    double t[LP_GROWTH_COUNT]; /* Each curve's 97.5% point. */
    struct lp_estimate level;  /* The time, if it is flat. */
};

/* The standard error of a * first + b * last, the times at a curve's ends. */
static double error_of(const struct lp_curve *curve, double a, double b)
{
    a *= exp(curve->log_first);
    b *= exp(curve->log_last);
    return sqrt(fmax(
        a * a * curve->var_first + 2 * a * b * curve->covariance + b * b * curve->var_last, 0));
}

static struct lp_estimate times_or_over(double log_value, double margin)
{
    return (struct lp_estimate){exp(log_value), exp(log_value - margin), exp(log_value + margin)};
}

static struct lp_estimate along(const struct lp_curve *curve, double t, double scale)
{
    double position = lp_curve_position(curve, scale);
    double value = lp_curve_time(curve, scale);
    double margin = t * error_of(curve, 1 - position, position);
    if (position >= 0 && position <= 1)
        return times_or_over(log(value), fmin(margin / value, 30));

    /* An end's error is a factor, so the interval leans upwards. */
    double at_end = fmin(t * sqrt(position > 1 ? curve->var_last : curve->var_first), 30);
    double lean = at_end > 0 ? expm1(at_end) / at_end : 1;
    struct lp_estimate time = {value, value - margin, value + margin * lean};
    if (position > 1) {
        /* A fall, which is a warm-up or a cache, is not carried on beyond the data. */
        struct lp_estimate last = times_or_over(curve->log_last, at_end);
        time = (struct lp_estimate){fmax(time.value, last.value), fmax(time.low, last.low),
                                    fmax(time.high, last.high)};
    }
    return time;
}

static struct lp_estimate find_level(const struct lp_judgement *verdict, double t)
{
    const struct lp_curve *line = &verdict->curves[LP_GROWTH_LINEAR];
    const struct lp_levels *levels = &verdict->summary.levels;
    if (verdict->reason == LP_REASON_FALLS)
        return times_or_over(levels->items[levels->count - 1].log_s, t * sqrt(line->var_last));

    double sum = 0, weight = 0;
    for (size_t i = 0; i < levels->count; i++) {
        sum += levels->items[i].log_s / levels->items[i].variance;
        weight += 1 / levels->items[i].variance;
    }
    double variance = (line->var_first + 2 * line->covariance + line->var_last) / 4;
    return times_or_over(sum / weight, t * sqrt(fmax(variance, 0)));
}

static struct lp_estimate project(const struct projector *projector, double scale)
{
    const struct lp_judgement *verdict = projector->verdict;
    struct lp_estimate time = {projector->level.value, INFINITY, 0};
    for (enum lp_growth shape = LP_GROWTH_FLAT; shape < LP_GROWTH_COUNT; shape++) {
        if (!(verdict->plausible & (1U << shape)) && shape != verdict->curve)
            continue;
        struct lp_estimate one = shape == LP_GROWTH_FLAT
                                     ? projector->level
                                     : along(&verdict->curves[shape], projector->t[shape], scale);
        time.value = shape == verdict->curve ? one.value : time.value;
        time.low = fmin(time.low, one.low);
        time.high = fmax(time.high, one.high);
    }
    /* Taking the offset from an equal time leaves rounding, which is no time at all. */
    double offset = verdict->summary.offset_s;
    double value = time.value > offset * (1 + 1e-9) ? time.value - offset : 0;
    return (struct lp_estimate){value, fmin(fmax(time.low - offset, 0), value),
                                fmax(time.high - offset, value)};
}

static struct lp_estimate rise_of(const struct lp_curve *curve, double t)
{
    double rise = curve->log_last - curve->log_first, margin = t * lp_curve_rise_error(curve);
    return (struct lp_estimate){expm1(rise), expm1(rise - margin), expm1(rise + margin)};
}

static void fill_line(struct lp_scale_operation *operation, const struct lp_curve *line, double t)
{
    double span = line->last_term - line->first_term;
    double slope = (exp(line->log_last) - exp(line->log_first)) / span;
    double margin = t * error_of(line, -1, 1) / span;
    operation->robust_slope_s = (struct lp_estimate){slope, slope - margin, slope + margin};
    struct lp_estimate rise = rise_of(line, t);
    operation->relative_slope =
        (struct lp_estimate){rise.value / span, rise.low / span, rise.high / span};
    operation->rise = rise;
}

static void fill_curve(struct lp_scale_operation *operation, const struct projector *projector)
{
    const struct lp_judgement *verdict = projector->verdict;
    operation->curve = verdict->curve;
    if (verdict->curve == LP_GROWTH_FLAT) {
        operation->curve_base_s = project(projector, operation->max_scale).value;
        operation->curve_factor_s = 0;
        return;
    }
    const struct lp_curve *curve = &verdict->curves[verdict->curve];
    double first = exp(curve->log_first);
    operation->curve_factor_s =
        (exp(curve->log_last) - first) / (curve->last_term - curve->first_term);
    operation->curve_base_s =
        first - operation->curve_factor_s * curve->first_term - verdict->summary.offset_s;
    operation->rise = rise_of(curve, projector->t[verdict->curve]);
}

/* Adds the steps after `from`, evenly spaced on a logarithmic axis. */
static void trace_to(struct lp_scale_operation *operation, const struct projector *projector,
                     double from, double to)
{
    for (int step = operation->trace_count > 0; step <= TRACE_STEPS; step++) {
        double scale = step == TRACE_STEPS ? to : from * pow(to / from, (double)step / TRACE_STEPS);
        *LP_APPEND(operation->trace, operation->trace_count) =
            (struct lp_scale_trace){scale, project(projector, scale)};
    }
}

void lp_projection_fill(struct lp_scale_operation *operation, const struct lp_judgement *verdict,
                        double at)
{
    struct projector projector = {.verdict = verdict};
    for (enum lp_growth shape = LP_GROWTH_LOG; shape < LP_GROWTH_COUNT; shape++)
        if (shape == LP_GROWTH_LINEAR || (verdict->plausible & (1U << shape)))
            projector.t[shape] = lp_student_quantile(0.975, verdict->curves[shape].freedom);
    projector.level = find_level(verdict, projector.t[LP_GROWTH_LINEAR]);

    operation->growth = verdict->growth;
    operation->reason = verdict->reason;
    operation->plausible = verdict->plausible;
    fill_line(operation, &verdict->curves[LP_GROWTH_LINEAR], projector.t[LP_GROWTH_LINEAR]);
    fill_curve(operation, &projector);
    operation->projected_s = project(&projector, at);
    operation->beyond = at / operation->max_scale;

    const struct lp_scale_point *points = verdict->summary.points;
    trace_to(operation, &projector, points[points[0].scale > 0 ? 0 : 1].scale,
             operation->max_scale);
    if (at > operation->max_scale)
        trace_to(operation, &projector, operation->max_scale, at);
}

static void raise_to(struct lp_estimate *time, struct lp_estimate least)
{
    time->low = fmax(time->low, least.low);
    time->value = fmax(time->value, least.value);
    time->high = fmax(time->high, least.value);
}

void lp_projection_include(struct lp_scale_operation *parent,
                           const struct lp_scale_operation *child)
{
    if (parent->trace_count == 0 || child->trace_count == 0 || !lp_scale_holds_growth(child))
        return;
    /* Calls that run side by side can add up to more than their parent, and then bound nothing. */
    if (child->trace[TRACE_STEPS].seconds.value > parent->trace[TRACE_STEPS].seconds.value ||
        child->projected_s.low > parent->projected_s.high)
        return;
    raise_to(&parent->projected_s, child->projected_s);
    for (size_t i = 0; i < LP_MIN(parent->trace_count, child->trace_count); i++)
        if (parent->trace[i].scale == child->trace[i].scale)
            raise_to(&parent->trace[i].seconds, child->trace[i].seconds);
}
