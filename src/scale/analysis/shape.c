#include "scale/analysis/shape.h"

#include <math.h>

#include "base/memory.h"

/* How many times likelier another curve must make the data: to leave one out of the interval (the
 * likelihood-ratio test at 95%); to be named in place of the line; the same with a bend as slight
 * as drift could make; and, beyond either, to be called cubic. */
#define IMPLAUSIBLE 6.8
#define RULED_OUT 20.0
#define RULED_OUT_BY_SLIGHT_BEND 1e6
#define CUBIC_PENALTY 3.0
/* What a third parameter gains by chance, in log likelihood. */
#define EXTRA_GAIN 0.5

/* A higher term is told from none where it is nearer to a quarter of the time at the largest scale
 * than to nothing. A smaller one could be a cache or drift, so it must be beyond doubt. */
#define LARGE_SHARE 0.115
#define LEAST_SHARE 0.02
/* One-sided chances of the term being noise: where the data can tell a quarter from nothing; where
 * they are too noisy for that, or miss the curve by more than their scatter explains; to rule the
 * line out; and for a small term. */
#define TERM_SHOWN 0.12
#define TERM_SHOWN_IN_NOISE 0.003
#define LINE_RULED_OUT 1e-4
#define TERM_BEYOND_DOUBT 1e-6

/* n log n and a line with a small square bend alike, and the square is the dearer one to miss. */
#define SQUARE_FAVOUR 2.5

/* A cubic term widens an interval a hundredfold, so it must fit nearly as well to be allowed for.
 */
#define CUBIC_IN_REACH 4.0

/* An exponent this near a whole number is that class. */
#define NEAR_CLASS 0.12

static const struct lp_shape extended[LP_CURVE_COUNT] = {
    [LP_GROWTH_POWER] = {.term = LP_GROWTH_POWER},
    [LP_SUM_LOG_LINEAR] = {LP_GROWTH_LINEAR, LP_GROWTH_LOG},
    [LP_SUM_LINEAR_NLOGN] = {LP_GROWTH_NLOGN, LP_GROWTH_LINEAR},
    [LP_SUM_LINEAR_QUADRATIC] = {LP_GROWTH_QUADRATIC, LP_GROWTH_LINEAR},
    [LP_SUM_NLOGN_QUADRATIC] = {LP_GROWTH_QUADRATIC, LP_GROWTH_NLOGN},
    [LP_SUM_LINEAR_CUBIC] = {LP_GROWTH_CUBIC, LP_GROWTH_LINEAR},
    [LP_SUM_QUADRATIC_CUBIC] = {LP_GROWTH_CUBIC, LP_GROWTH_QUADRATIC},
};

/* The furthest that a curve strays from the line at any point, in log time. */
static double bend_of(const struct lp_curve *curve, const struct lp_curve *line,
                      const struct lp_levels *levels)
{
    double bend = 0;
    for (size_t i = 0; i < levels->count; i++) {
        double scale = levels->items[i].scale;
        bend = fmax(bend, fabs(log(lp_curve_time(curve, scale) / lp_curve_time(line, scale))));
    }
    return bend;
}

/* By how much, in log odds, a curve beats the line beyond what it must to be named. The bend of
 * n log n is always slight, but it changes a projection little. */
static double lead_over_line(const struct lp_shapes *shapes, unsigned index,
                             const struct lp_levels *levels, double least)
{
    const struct lp_curve *curve = &shapes->curves[index];
    const struct lp_curve *line = &shapes->curves[LP_GROWTH_LINEAR];
    double lead = curve->evidence - line->evidence;
    if (lead <= 0)
        return lead;
    bool slight = curve->shape.term != LP_GROWTH_NLOGN && bend_of(curve, line, levels) < least / 3;
    return lead - log((slight ? RULED_OUT_BY_SLIGHT_BEND : RULED_OUT) *
                      (curve->shape.term == LP_GROWTH_CUBIC ? CUBIC_PENALTY : 1));
}

static double fair_evidence(const struct lp_shapes *shapes, unsigned index)
{
    return shapes->curves[index].evidence - (index >= LP_GROWTH_POWER ? EXTRA_GAIN : 0);
}

static void find_plausible(struct lp_shapes *shapes, uint32_t allowed)
{
    double most = -INFINITY;
    for (unsigned i = LP_GROWTH_LOG; i < LP_CURVE_COUNT; i++)
        if (allowed & (1U << i))
            most = fmax(most, fair_evidence(shapes, i));
    /* If even the best misses, the truth may be none of these shapes, so more are kept. */
    double odds = shapes->curves[shapes->chosen].adequate < 1 / RULED_OUT ? RULED_OUT : IMPLAUSIBLE;
    shapes->plausible = 1U << shapes->chosen;
    for (unsigned i = LP_GROWTH_LOG; i < LP_CURVE_COUNT; i++)
        if ((allowed & (1U << i)) && shapes->curves[i].evidence > most - log(odds))
            shapes->plausible |= 1U << i;
}

#define CLASSES ((1U << LP_GROWTH_POWER) - (1U << LP_GROWTH_LOG))

static double least_misfit(const struct lp_shapes *shapes)
{
    double least = INFINITY;
    for (unsigned i = LP_GROWTH_LOG; i < LP_CURVE_COUNT; i++)
        if (shapes->curves[i].shape.term != LP_GROWTH_FLAT) /* It was fitted. */
            least = fmin(least, shapes->curves[i].misfit);
    return least;
}

void lp_shapes_choose_class(struct lp_shapes *shapes, const struct lp_levels *levels, double least)
{
    *shapes = (struct lp_shapes){.chosen = LP_GROWTH_LINEAR};
    double best_misfit = shapes->curves[lp_curve_fit_classes(levels, shapes->curves)].misfit;
    for (unsigned i = LP_GROWTH_LOG; i <= LP_GROWTH_CUBIC; i++)
        lp_curve_estimate_errors(&shapes->curves[i], levels, best_misfit);
    double best = 0;
    for (unsigned i = LP_GROWTH_LOG; i <= LP_GROWTH_CUBIC; i++) {
        double lead = lead_over_line(shapes, i, levels, least);
        if (lead > best) {
            best = lead;
            shapes->chosen = i;
        }
    }
    find_plausible(shapes, CLASSES);
}

static bool shows_higher_term(const struct lp_curve *sum)
{
    double last = exp(sum->log_last), share = sum->extra / last;
    double error = sqrt(sum->covariance[LP_EXTRA][LP_EXTRA]) / last;
    if (share < LARGE_SHARE)
        return share >= LEAST_SHARE && sum->extra_chance < TERM_BEYOND_DOUBT;
    bool telling = error < LARGE_SHARE && sum->adequate > 1 / RULED_OUT;
    return sum->extra_chance < (telling ? TERM_SHOWN : TERM_SHOWN_IN_NOISE);
}

/* Work is never negative, so neither term may be. */
static bool is_real_sum(const struct lp_curve *sum)
{
    return sum->extra > 0 && lp_curve_factor(sum, true) > 0;
}

/* The log odds by which a curve must beat the others that bend; INFINITY if it cannot be named. */
static double handicap_of(const struct lp_shapes *shapes, unsigned index,
                          const struct lp_levels *levels, double least)
{
    const struct lp_curve *curve = &shapes->curves[index];
    bool square_shown = shows_higher_term(&shapes->curves[LP_SUM_LINEAR_QUADRATIC]);
    if (index == LP_SUM_LINEAR_QUADRATIC)
        return square_shown && is_real_sum(curve) ? -log(SQUARE_FAVOUR) : INFINITY;
    if (index == LP_GROWTH_QUADRATIC && square_shown)
        return 0;
    if (!(lead_over_line(shapes, index, levels, least) > 0))
        return INFINITY;
    if (index == LP_GROWTH_POWER)
        return fabs(curve->extra - fmin(round(curve->extra), 3)) > NEAR_CLASS
                   ? log(RULED_OUT) + EXTRA_GAIN
                   : INFINITY;
    if (index == LP_SUM_LINEAR_NLOGN)
        return is_real_sum(curve) ? log(SQUARE_FAVOUR) + 2 * EXTRA_GAIN : INFINITY;
    if (index == LP_SUM_LOG_LINEAR)
        return shows_higher_term(curve) && is_real_sum(curve) ? log(RULED_OUT) + EXTRA_GAIN
                                                              : INFINITY;
    if (lp_shape_is_sum(curve->shape))
        return shows_higher_term(curve) && is_real_sum(curve) ? log(RULED_OUT * CUBIC_PENALTY)
                                                              : INFINITY;
    return index == LP_GROWTH_CUBIC ? log(RULED_OUT) : 0;
}

static unsigned next_sum(const struct lp_curve *chosen)
{
    switch (chosen->shape.term) {
    case LP_GROWTH_LOG:
        return LP_SUM_LOG_LINEAR;
    case LP_GROWTH_LINEAR:
        return LP_SUM_LINEAR_QUADRATIC;
    case LP_GROWTH_NLOGN:
        return LP_SUM_NLOGN_QUADRATIC;
    case LP_GROWTH_QUADRATIC:
        return lp_shape_is_sum(chosen->shape) ? 0 : LP_SUM_QUADRATIC_CUBIC;
    default:
        return 0;
    }
}

static bool can_refine(const struct lp_levels *levels)
{
    return levels->count >= LP_PARAMETERS &&
           levels->freedom + (double)levels->count > LP_PARAMETERS;
}

static struct lp_curve fit_extended(unsigned index, const struct lp_levels *levels,
                                    double best_misfit)
{
    struct lp_curve curve = lp_curve_fit(levels, extended[index]);
    lp_curve_estimate_errors(&curve, levels, best_misfit);
    return curve;
}

bool lp_shapes_fit_alone(struct lp_curve *curve, unsigned index, const struct lp_levels *levels)
{
    if (!can_refine(levels))
        return false;
    struct lp_shapes classes = {0};
    lp_curve_fit_classes(levels, classes.curves);
    *curve = fit_extended(index, levels, least_misfit(&classes));
    return true;
}

void lp_shapes_refine(struct lp_shapes *shapes, const struct lp_levels *levels, double least)
{
    if (!can_refine(levels))
        return;
    double best_misfit = least_misfit(shapes);
    for (unsigned i = LP_GROWTH_POWER; i < LP_CURVE_COUNT; i++)
        shapes->curves[i] = fit_extended(i, levels, best_misfit);

    const bool was_line = shapes->chosen == LP_GROWTH_LINEAR;
    double best = -INFINITY;
    for (unsigned i = LP_GROWTH_LOG; i < LP_CURVE_COUNT; i++) {
        double score = shapes->curves[i].evidence - handicap_of(shapes, i, levels, least);
        if (score > best) {
            best = score;
            shapes->chosen = i;
        }
    }

    /* A small enough term of any order hides in any data. Only the next one up is allowed for
     * without a sign of it. */
    const struct lp_curve *chosen = &shapes->curves[shapes->chosen];
    uint32_t allowed = CLASSES | 1U << LP_GROWTH_POWER;
    for (unsigned i = LP_SUM_LOG_LINEAR; i < LP_CURVE_COUNT; i++) {
        const struct lp_curve *sum = &shapes->curves[i];
        bool in_reach = sum->shape.term != LP_GROWTH_CUBIC ||
                        (chosen->shape.term >= LP_GROWTH_QUADRATIC && shows_higher_term(sum) &&
                         sum->evidence > chosen->evidence - log(CUBIC_IN_REACH));
        allowed |= is_real_sum(sum) && in_reach ? 1U << i : 0;
    }
    find_plausible(shapes, allowed);
    if (was_line && shapes->curves[LP_SUM_LINEAR_QUADRATIC].extra_chance > LINE_RULED_OUT)
        shapes->plausible |= 1U << LP_GROWTH_LINEAR;
    shapes->next = next_sum(chosen);
    shapes->plausible |= shapes->next ? 1U << shapes->next : 0;
}

bool lp_shapes_could_be(const struct lp_shapes *shapes, unsigned index,
                        const struct lp_levels *levels)
{
    const struct lp_curve *curve = &shapes->curves[index];
    const enum lp_growth named = shapes->curves[shapes->chosen].shape.term;
    if (!(shapes->plausible & (1U << index)) || curve->shape.term == named ||
        (lp_shape_is_sum(curve->shape) && !is_real_sum(curve)))
        return false;
    double lead = fair_evidence(shapes, index) - fair_evidence(shapes, shapes->chosen);
    /* The line is the presumption, so a doubt about it needs evidence. */
    if (named == LP_GROWTH_LINEAR)
        return lead > log(SQUARE_FAVOUR);
    if (index == LP_GROWTH_POWER && fabs(curve->extra - round(curve->extra)) <= NEAR_CLASS)
        return false;
    /* Drift bends a line in more ways than the fit allows for. */
    if (index == LP_GROWTH_LINEAR && levels->sequential)
        return true;
    return lead > -log(index == LP_GROWTH_LINEAR ? RULED_OUT : IMPLAUSIBLE);
}

/* Two pieces must explain this many sample variances more than any smooth curve, and leave this
 * many times less of a miss. */
#define STEP_GAIN 20.0
#define STEP_RATIO 6.0
/* A last level alone is a cliff only if it is this many times what the others lead to. */
#define CLIFF_FACTOR 3.0

/* The misfit of a piece on each side of `split`; INFINITY if the second does not jump. */
static double misfit_of_pieces(const struct lp_levels *levels, size_t split, enum lp_growth term,
                               double least)
{
    const struct lp_levels before = lp_levels_part(levels, 0, split);
    const struct lp_levels after = lp_levels_part(levels, split, levels->count);
    const struct lp_curve left = lp_curve_fit(&before, (struct lp_shape){.term = term});
    double led_to = fmax(log(lp_curve_time(&left, after.items[0].scale)), left.log_last);
    if (after.count == 1) {
        bool repeated = levels->freedom >= 2 * (double)levels->count;
        return repeated && after.items[0].log_s - led_to >= fmax(log(CLIFF_FACTOR), least)
                   ? left.misfit
                   : INFINITY;
    }
    const struct lp_curve right = lp_curve_fit(&after, (struct lp_shape){.term = term});
    return fmin(right.log_first, right.log_last) - led_to >= least ? left.misfit + right.misfit
                                                                   : INFINITY;
}

size_t lp_shapes_find_step(const struct lp_shapes *shapes, const struct lp_levels *levels,
                           double least)
{
    static const enum lp_growth terms[] = {LP_GROWTH_LINEAR, LP_GROWTH_QUADRATIC};
    enum {
        PIECES_PARAMETERS = 4
    };
    double smooth = least_misfit(shapes), best = INFINITY;
    if (levels->count <= PIECES_PARAMETERS || levels->freedom + (double)levels->count < 7 ||
        (levels->freedom > 0 && smooth < STEP_GAIN * levels->squares / levels->freedom))
        return 0;
    size_t found = 0;
    for (size_t split = 2; split < levels->count; split++) {
        if (levels->items[split].log_s - levels->items[split - 1].log_s < least / 2)
            continue;
        for (size_t i = 0; i < LP_COUNT(terms); i++) {
            double misfit = misfit_of_pieces(levels, split, terms[i], least);
            found = misfit < best ? split : found;
            best = fmin(best, misfit);
        }
    }
    /* Without repeats, the few misses that are left say little about the scatter. */
    double gain = levels->freedom > 0 ? STEP_GAIN : 3 * STEP_GAIN;
    bool clear = smooth - best > gain * lp_levels_variance(levels, best, PIECES_PARAMETERS) &&
                 smooth > STEP_RATIO * best;
    return clear ? found : 0;
}
