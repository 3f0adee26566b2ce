#include "scale/analysis/verdict.h"

#include <math.h>

#include "base/memory.h"
#include "scale/analysis/levels.h"
#include "stats/median.h"
#include "stats/student.h"

/* One-sided chances of the rise being noise: for a verdict; for what is left of it without one end,
 * or without the end that was measured first; and for projecting an undecided one along a line. */
#define SHOWN 0.01
#define WITHOUT_END 0.2
#define WITHOUT_START 0.025
#define SUSPECTED 0.05

/* Rises that one sweep without a control cannot tell from drift: any; one that is as even over the
 * run as drift is; and a step, as when another job starts. */
#define MODEST_RISE 0.5
#define MODEST_EVEN_RISE 0.7
#define MODEST_STEP 1.0
/* In sample variances: how much worse an even rise must fit to be ruled out. */
#define UNEVEN 12.0

static bool rises_within(const struct lp_levels *levels, enum lp_growth term, size_t from,
                         size_t to, double chance, double least)
{
    const struct lp_levels part = lp_levels_part(levels, from, to);
    struct lp_curve curve = lp_curve_fit(&part, (struct lp_shape){.term = term});
    lp_curve_estimate_errors(&curve, &part, curve.misfit);
    return curve.chance < chance && lp_curve_rise(&curve) >= least;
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
    if (lp_growth_grows(growth))
        return;
    verdict->shapes.chosen = LP_GROWTH_FLAT;
    verdict->shapes.next = 0;
    /* A steep curve with a small enough factor fits any flat series, and says nothing. */
    if (growth == LP_GROWTH_FLAT)
        verdict->shapes.plausible = 1U << LP_GROWTH_LINEAR;
    verdict->shapes.plausible |= 1U << LP_GROWTH_FLAT;
}

/* Flat is a finding too: it needs a rise of min_rise to be ruled out. */
static void judge_without_growth(struct lp_judgement *verdict, const struct lp_curve *chosen,
                                 double least)
{
    const struct lp_curve *line = &verdict->line;
    double margin = lp_student_quantile(0.95, line->freedom) * lp_curve_rise_error(line);
    bool rises = chosen->chance < SHOWN;
    if (rises && lp_curve_rise(chosen) >= least / 4) {
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_SMALL_RISE);
    } else if (lp_curve_rise(line) + margin < least && lp_curve_rise(chosen) < least) {
        bool falls = lp_curve_rise(line) < -least && lp_curve_rise(line) + margin < 0;
        conclude(verdict, LP_GROWTH_FLAT, falls ? LP_REASON_FALLS : LP_REASON_NO_RISE);
    } else if (chosen->drift > 0.75) {
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_DRIFT);
    } else {
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_NOISE);
    }
}

/* Levels may each stand for many scales. Between the two at the step, the samples below the middle
 * of it are counted, and the step lies after as many of the smallest scales. */
static void locate_step(struct lp_judgement *verdict, const struct lp_bins *bins,
                        const double *seconds)
{
    const struct lp_level *after = &verdict->summary.levels.items[verdict->step];
    double middle_s = exp((after[-1].log_s + after->log_s) / 2) - verdict->summary.offset_s;
    size_t count = 0, low = 0;
    bins->work[count++] = after[-1].scale;
    bins->work[count++] = after->scale;
    for (size_t i = 0; i < bins->samples && count < bins->samples; i++) {
        if (bins->scales[i] > after[-1].scale && bins->scales[i] < after->scale) {
            bins->work[count++] = bins->scales[i];
            low += seconds[i] < middle_s;
        }
    }
    lp_sort_values(bins->work, count);
    verdict->step_at = bins->work[low + 1];
    while (low > 0 && bins->work[low] == verdict->step_at)
        low--;
    verdict->step_after = bins->work[low];
}

/* What is projected is what follows the step. A single level gives only the line that leads to it,
 * as a bound. */
static void fit_after_step(struct lp_judgement *verdict, double least)
{
    const struct lp_levels *levels = &verdict->summary.levels;
    const struct lp_levels before = lp_levels_part(levels, 0, verdict->step);
    verdict->before = lp_curve_fit(&before, (struct lp_shape){.term = LP_GROWTH_LINEAR});
    lp_curve_estimate_errors(&verdict->before, &before, verdict->before.misfit);

    const struct lp_levels after =
        lp_levels_part(levels, LP_MIN(verdict->step, levels->count - 2), levels->count);
    struct lp_shapes *shapes = &verdict->shapes;
    lp_shapes_choose_class(shapes, &after, least);
    const struct lp_curve *chosen = &shapes->curves[shapes->chosen];
    verdict->rise = chosen->log_last - verdict->before.log_first;
    verdict->rise_error =
        sqrt(chosen->covariance[LP_LAST][LP_LAST] + verdict->before.covariance[LP_FIRST][LP_FIRST]);
    if (verdict->step + 1 < levels->count && lp_curve_rise(chosen) >= least &&
        chosen->chance < SUSPECTED)
        lp_shapes_refine(shapes, &after, least);
    else
        conclude(verdict, LP_GROWTH_FLAT, LP_REASON_NO_RISE);
    conclude(verdict, LP_GROWTH_STEP, LP_REASON_GROWS);
}

static void judge_smooth(struct lp_judgement *verdict, const struct lp_bins *bins, double least)
{
    const struct lp_levels *levels = &verdict->summary.levels;
    const struct lp_curve *chosen = &verdict->shapes.curves[verdict->shapes.chosen];
    const enum lp_growth term = chosen->shape.term;
    if (!(verdict->rise >= least && chosen->chance < SHOWN))
        judge_without_growth(verdict, chosen, least);
    else if (!rises_without_either_end(levels, term == LP_GROWTH_POWER ? LP_GROWTH_LINEAR : term,
                                       bins->descending, least))
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_ONE_END);
    else
        conclude(verdict, term, LP_REASON_GROWS);

    bool could_be_line = verdict->reason == LP_REASON_NOISE ||
                         (verdict->reason == LP_REASON_ONE_END && term == LP_GROWTH_LINEAR);
    if (could_be_line && lp_curve_rise(&verdict->line) >= least && verdict->line.chance < SUSPECTED)
        verdict->shapes.chosen = LP_GROWTH_LINEAR;
}

void lp_judgement_make(struct lp_judgement *verdict, struct lp_bins *bins, const double *seconds,
                       double min_rise)
{
    *verdict = (struct lp_judgement){0};
    lp_bin_summary_make(&verdict->summary, bins, seconds);
    const struct lp_levels *levels = &verdict->summary.levels;
    struct lp_shapes *shapes = &verdict->shapes;
    double least = fmax(log1p(min_rise), 1e-5);
    lp_shapes_choose_class(shapes, levels, least);
    verdict->line = shapes->curves[LP_GROWTH_LINEAR];
    const struct lp_curve *chosen = &shapes->curves[shapes->chosen];
    if (lp_curve_rise(chosen) >= least && chosen->chance < WITHOUT_END)
        lp_shapes_refine(shapes, levels, least);
    chosen = &shapes->curves[shapes->chosen];
    verdict->rise = lp_curve_rise(chosen);
    verdict->rise_error = lp_curve_rise_error(chosen);

    if (verdict->rise >= least && is_drift(verdict, bins, seconds, verdict->rise, least)) {
        conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_DRIFT);
        return;
    }
    verdict->step = lp_shapes_find_step(shapes, levels, least);
    /* Where the largest scales came first, a warm-up looks like a cliff. */
    if (bins->descending && levels->count - verdict->step <= LP_MAX(levels->count / 4, 1))
        verdict->step = 0;
    if (verdict->step == 0) {
        judge_smooth(verdict, bins, least);
        return;
    }
    locate_step(verdict, bins, seconds);
    fit_after_step(verdict, least);
}

/* Whether a rise that is even over the run, whatever the scales, fits about as well. */
static bool rises_evenly(const struct lp_judgement *verdict)
{
    struct lp_levels in_turn = verdict->summary.levels;
    for (size_t i = 0; i < in_turn.count; i++)
        in_turn.items[i].scale = (double)i;
    double even = lp_curve_fit(&in_turn, (struct lp_shape){.term = LP_GROWTH_LINEAR}).misfit;
    double misfit = verdict->shapes.curves[verdict->shapes.chosen].misfit;
    return even - misfit < UNEVEN * lp_levels_variance(&in_turn, misfit, 2);
}

void lp_judgement_doubt_sweep(struct lp_judgement *verdict, const struct lp_bins *bins)
{
    if (!bins->one_sweep || !lp_growth_grows(verdict->growth))
        return;
    double modest = verdict->step                            ? MODEST_STEP
                    : rises_evenly(verdict)                  ? MODEST_EVEN_RISE
                    : verdict->growth == LP_GROWTH_QUADRATIC ? 0
                                                             : MODEST_RISE;
    if (expm1(verdict->rise) >= modest)
        return;
    conclude(verdict, LP_GROWTH_UNDECIDED, LP_REASON_ONE_SWEEP);
    /* Where only the noise may make it modest, the line is the better guess. */
    if (!verdict->step && expm1(verdict->rise + 2 * verdict->rise_error) > MODEST_EVEN_RISE)
        verdict->shapes.chosen = LP_GROWTH_LINEAR;
}

static double least_error(const struct lp_judgement *verdict)
{
    double error = verdict->rise_error;
    for (unsigned i = LP_GROWTH_LOG; !verdict->step && i <= LP_GROWTH_CUBIC; i++)
        if (verdict->shapes.plausible & (1U << i))
            error = fmin(error, lp_curve_rise_error(&verdict->shapes.curves[i]));
    return error;
}

void lp_judgement_reconcile(struct lp_judgement *adjusted, const struct lp_judgement *raw,
                            double min_rise)
{
    /* Where dividing steadies the series, the operation does follow the control. */
    if (least_error(adjusted) <= least_error(raw))
        return;

    /* The two rises are compared along the same class. */
    bool of_class = lp_growth_grows(raw->growth) && raw->growth <= LP_GROWTH_CUBIC;
    const struct lp_curve *a = of_class ? &raw->shapes.curves[raw->growth] : &raw->line;
    const struct lp_curve *b = of_class ? &adjusted->shapes.curves[raw->growth] : &adjusted->line;
    bool stepped = raw->step || adjusted->step;
    double as_measured = stepped ? raw->rise : lp_curve_rise(a);
    double drift = as_measured - (stepped ? adjusted->rise : lp_curve_rise(b));
    if (fabs(drift) < fmax(log1p(min_rise) / 4, as_measured / 10))
        *adjusted = *raw; /* The control was steady, and would only add its own noise. */
    else if (lp_growth_grows(adjusted->growth) && raw->growth == LP_GROWTH_FLAT)
        conclude(adjusted, LP_GROWTH_UNDECIDED, LP_REASON_DRIFT); /* Only the control moved. */
}

/* The least share of the time at the largest scale, and the one-sided chance of its being noise. */
#define UNCOVERED_SHARE 0.15
#define UNCOVERED 0.03

static double square_share(const struct lp_curve *sum, double errors)
{
    return (sum->extra + errors * sqrt(sum->covariance[LP_EXTRA][LP_EXTRA])) / exp(sum->log_last);
}

static bool has_square(const struct lp_curve *sum)
{
    return !(sum->extra_chance >= UNCOVERED || square_share(sum, 0) < UNCOVERED_SHARE) &&
           lp_curve_factor(sum, true) > 0;
}

bool lp_judgement_may_uncover_square(struct lp_bins *bins, const double *seconds)
{
    struct lp_bin_summary summary = {0};
    lp_bin_summary_make(&summary, bins, seconds);
    struct lp_curve sum;
    return lp_shapes_fit_alone(&sum, LP_SUM_LINEAR_QUADRATIC, &summary.levels) && has_square(&sum);
}

bool lp_judgement_uncover_square(struct lp_judgement *beside, const struct lp_judgement *raw)
{
    const struct lp_curve *sum = &beside->shapes.curves[LP_SUM_LINEAR_QUADRATIC];
    const struct lp_curve *measured = &raw->shapes.curves[LP_SUM_LINEAR_QUADRATIC];
    if (!lp_growth_grows(beside->growth) || beside->step || raw->step ||
        !lp_shape_is_sum(sum->shape) || !lp_shape_is_sum(measured->shape))
        return false;
    /* Were there no room for it as measured, it would be the neighbour that bends down. */
    if (!has_square(sum) || square_share(sum, 0) > square_share(measured, 2.5) ||
        lp_curve_rise_error(sum) >= lp_curve_rise_error(measured))
        return false;
    beside->growth = LP_GROWTH_QUADRATIC;
    beside->shapes.chosen = LP_SUM_LINEAR_QUADRATIC;
    beside->shapes.next = 0;
    beside->shapes.plausible |= 1U << LP_SUM_LINEAR_QUADRATIC | 1U << LP_GROWTH_LINEAR;
    beside->rise = lp_curve_rise(sum);
    beside->rise_error = lp_curve_rise_error(sum);
    return true;
}
