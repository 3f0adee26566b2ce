#include "scale/analysis/projection.h"

#include <math.h>

#include "base/memory.h"
#include "stats/student.h"

#define TRACE_STEPS 12 /* Within the data, and as many again beyond. */

/* A higher term matters if it could make the projection this many times what it is. */
#define OPEN_FACTOR 2.0
/* The least share of the time at which a higher term can be expected to show. */
#define TELLING_SHARE 0.125
/* By how much two curves must differ at the largest scale for a new fit to tell them apart. */
#define TELLING_FACTOR 2.0
/* The most by which the interval takes an exponent to be off. */
#define EXPONENT_MARGIN 0.75

struct projector {
    const struct lp_judgement *verdict;
    const struct lp_shapes *shapes;
    double t[LP_CURVE_COUNT]; /* Each curve's 97.5% point. */
    struct lp_estimate level; /* The time, if it is flat. */
};

static double t_of(const struct lp_curve *curve)
{
    return lp_student_quantile(0.975, curve->freedom);
}

static struct lp_estimate times_or_over(double log_value, double margin)
{
    return (struct lp_estimate){exp(log_value), exp(log_value - margin), exp(log_value + margin)};
}

static struct lp_estimate along(const struct lp_curve *curve, double t, double scale)
{
    double value = lp_curve_time(curve, scale), margin = t * lp_curve_time_error(curve, scale);
    if (scale >= curve->first_scale && scale <= curve->last_scale)
        return times_or_over(log(value), fmin(margin / value, 30));

    /* An end's error is a factor, so the interval leans upwards. */
    const size_t end = scale > curve->last_scale ? LP_LAST : LP_FIRST;
    double at_end = fmin(t * sqrt(curve->covariance[end][end]), 30);
    double lean = at_end > 0 ? expm1(at_end) / at_end : 1;
    struct lp_estimate time = {value, value - margin, value + margin * lean};
    if (end == LP_FIRST)
        return time;
    if (curve->shape.term == LP_GROWTH_POWER && value > 0)
        time = times_or_over(
            log(value),
            fmin(margin / value, at_end + EXPONENT_MARGIN * log(scale / curve->last_scale)));
    /* A fall, which is a warm-up or a cache, is not carried on beyond the data. */
    struct lp_estimate last = times_or_over(curve->log_last, at_end);
    return (struct lp_estimate){fmax(time.value, last.value), fmax(time.low, last.low),
                                fmax(time.high, last.high)};
}

static struct lp_estimate along_one(const struct projector *projector, unsigned index, double scale)
{
    if (index == LP_GROWTH_FLAT)
        return projector->level;
    const struct lp_curve *curve = &projector->shapes->curves[index];
    struct lp_estimate time = along(curve, projector->t[index], scale);
    if (!lp_shape_is_sum(curve->shape) || scale <= curve->last_scale)
        return time;
    /* The higher term is not negative, even where the noise makes it seem so. */
    const struct lp_estimate without = along_one(projector, curve->shape.lower, scale);
    time.low = fmin(fmax(time.low, without.low), fmax(time.value, without.low));
    if (curve->extra < 0)
        time.high = without.value + projector->t[index] * lp_curve_time_error(curve, scale);
    return time;
}

static struct lp_estimate find_level(const struct lp_judgement *verdict, double t)
{
    const struct lp_curve *line = &verdict->shapes.curves[LP_GROWTH_LINEAR];
    const struct lp_levels *levels = &verdict->summary.levels;
    if (verdict->reason == LP_REASON_FALLS)
        return times_or_over(levels->items[levels->count - 1].log_s,
                             t * sqrt(line->covariance[LP_LAST][LP_LAST]));

    double sum = 0, weight = 0;
    for (size_t i = verdict->step; i < levels->count; i++) {
        sum += levels->items[i].log_s / levels->items[i].variance;
        weight += 1 / levels->items[i].variance;
    }
    double variance = line->covariance[LP_FIRST][LP_FIRST] + line->covariance[LP_LAST][LP_LAST] +
                      2 * line->covariance[LP_FIRST][LP_LAST];
    return times_or_over(sum / weight, t * sqrt(fmax(variance / 4, 0)));
}

static struct lp_estimate over_plausible(const struct projector *projector, double scale)
{
    const struct lp_shapes *shapes = projector->shapes;
    struct lp_estimate time = {projector->level.value, INFINITY, 0};
    for (unsigned i = LP_GROWTH_FLAT; i < LP_CURVE_COUNT; i++) {
        if (!(shapes->plausible & (1U << i)) && i != shapes->chosen)
            continue;
        struct lp_estimate one = along_one(projector, i, scale);
        time.value = i == shapes->chosen ? one.value : time.value;
        time.low = fmin(time.low, one.low);
        time.high = fmax(time.high, one.high);
    }
    /* A curve that bends down may be on its way to a ceiling. */
    const struct lp_curve *chosen = &shapes->curves[shapes->chosen];
    if (shapes->chosen != LP_GROWTH_FLAT && scale > chosen->last_scale &&
        (shapes->chosen == LP_GROWTH_LOG ||
         (shapes->chosen == LP_GROWTH_POWER && chosen->extra < 1))) {
        const struct lp_levels *levels = &projector->verdict->summary.levels;
        time.low = fmin(time.low, along_one(projector, shapes->chosen, chosen->last_scale).low);
        time.low = fmin(time.low, exp(levels->items[levels->count - 1].log_s));
    }
    return time;
}

static struct lp_estimate project(const struct projector *projector, double scale)
{
    const struct lp_judgement *verdict = projector->verdict;
    struct lp_estimate time = over_plausible(projector, scale);
    if (verdict->step && scale < verdict->step_at) {
        double high = time.high;
        time = along(&verdict->before, t_of(&verdict->before), scale);
        time.high = scale > verdict->step_after ? fmax(high, time.high) : time.high;
    } else if (verdict->step && !lp_growth_grows(verdict->growth)) {
        time.low = fmin(time.low, exp(verdict->before.log_last)); /* It may be the machine's. */
    }
    /* Taking the offset from an equal time leaves rounding, which is no time at all. */
    double offset = verdict->summary.offset_s;
    double value = time.value > offset * (1 + 1e-9) ? time.value - offset : 0;
    return (struct lp_estimate){value, fmin(fmax(time.low - offset, 0), value),
                                fmax(time.high - offset, value)};
}

static struct lp_estimate rise_of(double rise, double margin)
{
    return (struct lp_estimate){expm1(rise), expm1(rise - margin), expm1(rise + margin)};
}

static void fill_line(struct lp_scale_operation *operation, const struct lp_curve *line)
{
    double first = exp(line->log_first), last = exp(line->log_last), t = t_of(line);
    double span = line->last_scale - line->first_scale, slope = (last - first) / span;
    double variance = first * first * line->covariance[LP_FIRST][LP_FIRST] +
                      last * last * line->covariance[LP_LAST][LP_LAST] -
                      2 * first * last * line->covariance[LP_FIRST][LP_LAST];
    double margin = t * sqrt(fmax(variance, 0)) / span;
    operation->robust_slope_s = (struct lp_estimate){slope, slope - margin, slope + margin};
    struct lp_estimate rise = rise_of(lp_curve_rise(line), t * lp_curve_rise_error(line));
    operation->relative_slope =
        (struct lp_estimate){rise.value / span, rise.low / span, rise.high / span};
    operation->rise = rise;
}

static void fill_curve(struct lp_scale_operation *operation, const struct projector *projector)
{
    const struct lp_judgement *verdict = projector->verdict;
    const struct lp_curve *curve = &projector->shapes->curves[projector->shapes->chosen];
    if (lp_growth_grows(verdict->growth)) {
        double t = verdict->step ? t_of(&verdict->before) : projector->t[projector->shapes->chosen];
        operation->rise = rise_of(verdict->rise, t * verdict->rise_error);
    }
    operation->curve = curve->shape.term;
    operation->lower = curve->shape.lower;
    operation->curve_base_s = operation->curve_factor_s = 0;
    if (operation->curve == LP_GROWTH_FLAT) {
        operation->curve_base_s = project(projector, operation->max_scale).value;
        return;
    }
    operation->curve_factor_s = lp_curve_factor(curve, false);
    if (lp_shape_is_sum(curve->shape))
        operation->lower_factor_s = lp_curve_factor(curve, true);
    if (operation->curve == LP_GROWTH_POWER)
        operation->exponent = curve->extra;
    operation->curve_base_s = exp(curve->log_first) - verdict->summary.offset_s -
                              lp_scale_curve_at(operation, curve->first_scale);
}

static void fill_step(struct lp_scale_operation *operation, const struct projector *projector)
{
    const struct lp_judgement *verdict = projector->verdict;
    operation->step_after = verdict->step_after;
    operation->step_at = verdict->step_at;
    operation->step_from_s = project(projector, verdict->step_after).value;
    operation->step_to_s = project(projector, verdict->step_at).value;
}

/* Rounds up to two digits, since the figure is a guide. */
static void settle_at(struct lp_scale_operation *operation, double scale, double at)
{
    double digit = pow(10, floor(log10(scale)) - 1);
    operation->settle_scale = fmax(operation->settle_scale, fmin(ceil(scale / digit) * digit, at));
}

/* The smallest term that matters at `at` shows once it is as large a share of the time as these
 * data could have told. */
static void fill_open_term(struct lp_scale_operation *operation, const struct projector *projector,
                           double at)
{
    const unsigned next = projector->shapes->next;
    const struct lp_curve *sum = &projector->shapes->curves[next];
    const double at_s = operation->projected_s.value;
    if (!next || at <= operation->max_scale ||
        !(along_one(projector, next, at).high > OPEN_FACTOR * at_s))
        return;
    double factor = (OPEN_FACTOR - 1) * at_s / lp_growth_term(sum->shape.term, at);
    double error = sqrt(sum->covariance[LP_EXTRA][LP_EXTRA]) / exp(sum->log_last);
    double telling = fmin(fmax(projector->t[next] * error, TELLING_SHARE), 2 * TELLING_SHARE);
    double scale = 2 * operation->max_scale;
    while (scale < at && factor * lp_growth_term(sum->shape.term, scale) <
                             telling * lp_scale_curve_at(operation, scale))
        scale *= 1.1;
    operation->open_term = sum->shape.term;
    settle_at(operation, scale, at);
}

/* The slowest curve that fits about as well, if it would change the projection much. The two are
 * told apart once they differ by more than a fit can take up. */
static void fill_alternative(struct lp_scale_operation *operation,
                             const struct projector *projector, double at)
{
    const struct lp_shapes *shapes = projector->shapes;
    if (!lp_growth_grows(operation->growth) || shapes->chosen == LP_GROWTH_FLAT ||
        at <= operation->max_scale)
        return;
    const struct lp_curve *found = NULL;
    double least_s = operation->projected_s.value / OPEN_FACTOR;
    for (unsigned i = LP_GROWTH_LOG; i < LP_CURVE_COUNT; i++) {
        if (!lp_shapes_could_be(shapes, i, &projector->verdict->summary.levels))
            continue;
        double at_s = along_one(projector, i, at).value - projector->verdict->summary.offset_s;
        /* A class is easier to act on than a power near it. */
        if (at_s > 0 && at_s * (found && i >= LP_GROWTH_POWER ? OPEN_FACTOR : 1) < least_s) {
            found = &shapes->curves[i];
            least_s = at_s;
        }
    }
    if (!found)
        return;
    operation->alternative = found->shape.term;
    operation->alternative_exponent = found->shape.term == LP_GROWTH_POWER ? found->extra : NAN;
    operation->alternative_s = least_s;
    double scale = 2 * operation->max_scale;
    while (scale < at && lp_curve_time(&shapes->curves[shapes->chosen], scale) <
                             TELLING_FACTOR * lp_curve_time(found, scale))
        scale *= 1.1;
    settle_at(operation, scale, at);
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
    const struct lp_shapes *shapes = &verdict->shapes;
    struct projector projector = {verdict, shapes, .t = {0}};
    uint32_t used = shapes->plausible | 1U << shapes->chosen | 1U << LP_GROWTH_LINEAR;
    operation->plausible = shapes->plausible & (1U << LP_GROWTH_FLAT);
    for (unsigned i = LP_CURVE_COUNT; i-- > LP_GROWTH_LOG;) {
        const struct lp_curve *curve = &shapes->curves[i];
        if (!(used & (1U << i)))
            continue;
        projector.t[i] = t_of(curve);
        used |= 1U << curve->shape.lower;
        /* A power next to a class, or a sum with one that is allowed alone, is no other growth. */
        bool apart = i == LP_GROWTH_POWER ? fabs(curve->extra - round(curve->extra)) > 0.25
                                          : !lp_shape_is_sum(curve->shape) ||
                                                !(shapes->plausible & (1U << curve->shape.lower));
        if ((shapes->plausible & (1U << i)) && (apart || i == shapes->chosen))
            operation->plausible |= 1U << curve->shape.term;
    }
    projector.level = find_level(verdict, projector.t[LP_GROWTH_LINEAR]);

    operation->growth = verdict->growth;
    operation->reason = verdict->reason;
    fill_line(operation, &verdict->line);
    fill_curve(operation, &projector);
    if (verdict->step)
        fill_step(operation, &projector);
    operation->projected_s = project(&projector, at);
    operation->beyond = at / operation->max_scale;
    operation->open_term = operation->alternative = LP_GROWTH_FLAT;
    operation->settle_scale = operation->alternative_s = operation->alternative_exponent = NAN;
    fill_open_term(operation, &projector, at);
    fill_alternative(operation, &projector, at);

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
