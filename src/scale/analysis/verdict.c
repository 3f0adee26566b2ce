#include "scale/analysis/verdict.h"

#include <math.h>

#include "base/memory.h"
#include "scale/analysis/levels.h"
#include "stats/student.h"

/* One-sided chances of the rise being noise: for a verdict; for what is left of it without one end,
 * or without the end that was measured first; and for projecting an undecided one along a line. */
#define SHOWN 0.01
#define WITHOUT_END 0.2
#define WITHOUT_START 0.025
#define SUSPECTED 0.05

/* How many times likelier another curve must make the data: to leave one out of the interval (the
 * likelihood-ratio test at 95%); to be named in place of the line; the same with a bend as slight
 * as drift could make; and, beyond either, to be called cubic. */
#define IMPLAUSIBLE 6.8
#define RULED_OUT 20.0
#define RULED_OUT_BY_SLIGHT_BEND 1e6
#define CUBIC_PENALTY 3.0

static double log_rise(const struct lp_curve *curve)
{
    return curve->log_last - curve->log_first;
}

/* The furthest that a curve strays from the line at any point, in log time. */
static double bend_of(const struct lp_judgement *verdict, enum lp_growth shape)
{
    const struct lp_levels *levels = &verdict->summary.levels;
    double bend = 0;
    for (size_t i = 0; i < levels->count; i++) {
        double scale = levels->items[i].scale;
        bend = fmax(bend, fabs(log(lp_curve_time(&verdict->curves[shape], scale) /
                                   lp_curve_time(&verdict->curves[LP_GROWTH_LINEAR], scale))));
    }
    return bend;
}

/* The log of the odds by which a shape must beat the line to be named. The bend of n log n is
 * always slight, but it changes a projection little. */
static double penalty_of(const struct lp_judgement *verdict, enum lp_growth shape, double least)
{
    if (shape == LP_GROWTH_LINEAR)
        return 0;
    bool slight = shape != LP_GROWTH_NLOGN && bend_of(verdict, shape) < least / 3;
    return log((slight ? RULED_OUT_BY_SLIGHT_BEND : RULED_OUT) *
               (shape == LP_GROWTH_CUBIC ? CUBIC_PENALTY : 1));
}

/* The line, unless it is ruled out. */
static enum lp_growth choose_shape(struct lp_judgement *verdict, double least)
{
    const struct lp_levels *levels = &verdict->summary.levels;
    struct lp_curve *curves = verdict->curves;
    double best_misfit = curves[lp_curve_fit_all(levels, curves)].misfit, most = -INFINITY;
    for (enum lp_growth shape = LP_GROWTH_LOG; shape < LP_GROWTH_COUNT; shape++) {
        lp_curve_estimate_errors(&curves[shape], levels, best_misfit);
        most = fmax(most, curves[shape].evidence);
    }

    enum lp_growth chosen = LP_GROWTH_LINEAR;
    double best = curves[chosen].evidence;
    for (enum lp_growth shape = LP_GROWTH_LOG; shape < LP_GROWTH_COUNT; shape++) {
        double score = curves[shape].evidence - penalty_of(verdict, shape, least);
        if (score > best) {
            best = score;
            chosen = shape;
        }
    }

    /* If even the best misses, the truth may lie between two shapes, so more are kept. */
    double odds = curves[chosen].adequate < 1 / RULED_OUT ? RULED_OUT : IMPLAUSIBLE;
    for (enum lp_growth shape = LP_GROWTH_LOG; shape < LP_GROWTH_COUNT; shape++)
        if (shape == chosen || curves[shape].evidence > most - log(odds))
            verdict->plausible |= 1U << shape;
    return chosen;
}

static bool rises_within(const struct lp_levels *levels, enum lp_growth shape, size_t from,
                         size_t to, double chance, double least)
{
    struct lp_levels part = *levels;
    part.count = to - from;
    for (size_t i = from; i < to; i++)
        part.items[i - from] = levels->items[i];
    struct lp_curve curve = lp_curve_fit(&part, shape);
    lp_curve_estimate_errors(&curve, &part, curve.misfit);
    return curve.chance < chance && log_rise(&curve) >= least;
}

/* A stall can lift the last point, and an empty system can be unusually quick at the first. Where
 * the largest scales were measured first, a warm-up looks just like steep growth. */
static bool rises_without_either_end(const struct lp_levels *levels, enum lp_growth shape,
                                     bool descending, double least)
{
    size_t count = levels->count, end = LP_MAX(count / 5, 1);
    if (!rises_within(levels, shape, end, count, WITHOUT_END, least / 4))
        return false;
    if (descending)
        return rises_within(levels, shape, 0, count - LP_MAX(count / 4, 1), WITHOUT_START,
                            least * 0.75);
    return rises_within(levels, shape, 0, count - end, WITHOUT_END, least / 4);
}

/* Whether the drift that revisits show is most of the rise, and leaves too little to count. */
static bool is_drift(const struct lp_judgement *verdict, struct lp_bins *bins,
                     const double *seconds, double rise, double least)
{
    double drift = lp_bins_drift(bins, seconds, verdict->summary.offset_s);
    return drift > rise / 2 && fabs(rise - drift) < least;
}

static void conclude(struct lp_judgement *verdict, enum lp_growth growth,
                     enum lp_growth_reason reason)
{
    verdict->growth = growth;
    verdict->reason = reason;
    verdict->curve = lp_growth_grows(growth) ? growth : LP_GROWTH_FLAT;
    /* A steep curve with a small enough factor fits any flat series, and says nothing. */
    if (growth == LP_GROWTH_FLAT)
        verdict->plausible = 1U << LP_GROWTH_LINEAR;
    if (!lp_growth_grows(growth))
        verdict->plausible |= 1U << LP_GROWTH_FLAT;
}

/* Flat is a finding too: it needs a rise of min_rise to be ruled out. */
static void judge_without_growth(struct lp_judgement *verdict, const struct lp_curve *chosen,
                                 double least)
{
    const struct lp_curve *line = &verdict->curves[LP_GROWTH_LINEAR];
    double margin = lp_student_quantile(0.95, line->freedom) * lp_curve_rise_error(line);
    bool rises = chosen->chance < SHOWN;
    if (rises && log_rise(chosen) >= least / 4) {
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_SMALL_RISE);
    } else if (log_rise(line) + margin < least && log_rise(chosen) < least) {
        bool falls = log_rise(line) < -least && log_rise(line) + margin < 0;
        conclude(verdict, LP_GROWTH_FLAT, falls ? LP_REASON_FALLS : LP_REASON_NO_RISE);
    } else if (chosen->drift > 0.75) {
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_DRIFT);
    } else {
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_NOISE);
    }
}

void lp_judgement_make(struct lp_judgement *verdict, struct lp_bins *bins, const double *seconds,
                       double min_rise)
{
    *verdict = (struct lp_judgement){0};
    lp_bin_summary_make(&verdict->summary, bins, seconds);
    double least = fmax(log1p(min_rise), 1e-5);
    enum lp_growth shape = choose_shape(verdict, least);
    const struct lp_curve *chosen = &verdict->curves[shape];

    if (log_rise(chosen) >= least && is_drift(verdict, bins, seconds, log_rise(chosen), least))
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_DRIFT);
    else if (!(log_rise(chosen) >= least && chosen->chance < SHOWN))
        judge_without_growth(verdict, chosen, least);
    else if (!rises_without_either_end(&verdict->summary.levels, shape, bins->descending, least))
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_ONE_END);
    else
        conclude(verdict, shape, LP_REASON_GROWS);

    const struct lp_curve *line = &verdict->curves[LP_GROWTH_LINEAR];
    bool could_be_line = verdict->reason == LP_REASON_NOISE ||
                         (verdict->reason == LP_REASON_ONE_END && shape == LP_GROWTH_LINEAR);
    if (could_be_line && log_rise(line) >= least && line->chance < SUSPECTED)
        verdict->curve = LP_GROWTH_LINEAR;
}

static double least_error(const struct lp_judgement *verdict)
{
    double error = INFINITY;
    for (enum lp_growth shape = LP_GROWTH_LOG; shape < LP_GROWTH_COUNT; shape++)
        if (verdict->plausible & (1U << shape))
            error = fmin(error, lp_curve_rise_error(&verdict->curves[shape]));
    return error;
}

void lp_judgement_reconcile(struct lp_judgement *adjusted, const struct lp_judgement *raw,
                            double min_rise)
{
    /* Where dividing steadies the series, the operation does follow the control. */
    if (least_error(adjusted) <= least_error(raw))
        return;

    enum lp_growth shape = lp_growth_grows(raw->growth) ? raw->growth : LP_GROWTH_LINEAR;
    double as_measured = log_rise(&raw->curves[shape]);
    double drift = as_measured - log_rise(&adjusted->curves[shape]);
    if (fabs(drift) < fmax(log1p(min_rise) / 4, as_measured / 10))
        *adjusted = *raw; /* The control was steady, and would only add its own noise. */
    else if (lp_growth_grows(adjusted->growth) && raw->growth == LP_GROWTH_FLAT)
        conclude(adjusted, LP_GROWTH_UNDECIDED, LP_REASON_DRIFT); /* Only the control moved. */
}
