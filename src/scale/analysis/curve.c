#include "scale/analysis/curve.h"

#include <assert.h>
#include <math.h>

#include "base/memory.h"
#include "stats/student.h"

/* Standard deviations of log time. A machine can drift by a factor of two in a run (two deviations)
 * but hardly by more; a single point can be off by anything. */
#define LARGEST_DRIFT 0.35
#define LARGEST_MISS 2.8
#define GRID_STEPS 14 /* Each half the one before. */
/* Timings are not exact beyond this, and it keeps the logarithms finite when they seem to be. */
#define LEAST_NOISE 1e-7

#define LEAST_EXPONENT 0.05

/* At one scale: how far the curve has come, from 0 at the first point to 1 at the last, and how
 * `extra` changes that. */
struct basis {
    double position, bend;
};

/* A curve made linear about its present parameters: what each point misses it by, in log time, and
 * the derivatives of that. */
struct tangent {
    double miss[LP_MAX_BINS], slopes[LP_MAX_BINS][LP_PARAMETERS];
    double misfit;
};

struct noise {
    double own, walk; /* Variances in the units of lp_level: of a point, and of one step. */
    double prior;
};

struct solution {
    double shift[LP_PARAMETERS];
    double covariance[LP_PARAMETERS][LP_PARAMETERS]; /* In the units of lp_level. */
    double misfit;
    double log_volume;                     /* Of the determinants in the restricted likelihood. */
    double given_misfit, given_log_volume; /* The same two with `extra` taken as given. */
};

struct lp_levels lp_levels_part(const struct lp_levels *levels, size_t from, size_t to)
{
    struct lp_levels part = *levels;
    part.count = to - from;
    for (size_t i = from; i < to; i++)
        part.items[i - from] = levels->items[i];
    return part;
}

double lp_levels_variance(const struct lp_levels *levels, double misfit, size_t parameters)
{
    double freedom = levels->freedom + (double)levels->count - (double)parameters;
    return (levels->squares + misfit) / fmax(freedom, 1) + LEAST_NOISE * LEAST_NOISE;
}

static bool has_extra(struct lp_shape shape)
{
    return lp_shape_is_sum(shape) || shape.term == LP_GROWTH_POWER;
}

static double term_of(const struct lp_curve *curve, enum lp_growth term, double scale)
{
    return term == LP_GROWTH_POWER ? pow(scale, curve->extra) : lp_growth_term(term, scale);
}

static struct lp_term_range range_of(const struct lp_curve *curve, enum lp_growth term)
{
    double first = term_of(curve, term, curve->first_scale);
    return (struct lp_term_range){first, term_of(curve, term, curve->last_scale) - first};
}

static double position_on(const struct lp_curve *curve, enum lp_growth term,
                          struct lp_term_range range, double scale)
{
    return range.span > 0 ? (lp_growth_term(term, scale) - range.first) / range.span
                          : scale >= curve->last_scale;
}

static struct basis power_basis(const struct lp_curve *curve, double scale)
{
    double x = scale / curve->last_scale, x0 = curve->first_scale / curve->last_scale;
    double y = pow(x, curve->extra), y0 = pow(x0, curve->extra);
    double dy = x > 0 ? y * log(x) : 0, dy0 = x0 > 0 ? y0 * log(x0) : 0;
    double span = fmax(1 - y0, 1e-300), position = (y - y0) / span;
    return (struct basis){position, (dy - dy0 * (1 - position)) / span};
}

static struct basis basis_at(const struct lp_curve *curve, double scale)
{
    if (curve->shape.term == LP_GROWTH_POWER)
        return power_basis(curve, scale);
    double position = position_on(curve, curve->shape.term, curve->term, scale);
    if (!lp_shape_is_sum(curve->shape))
        return (struct basis){position, 0};
    double lower = position_on(curve, curve->shape.lower, curve->lower, scale);
    return (struct basis){lower, position - lower};
}

/* The time, and its derivative by each parameter. */
static double evaluate(const struct lp_curve *curve, double first, double last, struct basis at,
                       double slopes[LP_PARAMETERS])
{
    bool sum = lp_shape_is_sum(curve->shape);
    slopes[LP_FIRST] = first * (1 - at.position);
    slopes[LP_LAST] = last * at.position;
    slopes[LP_EXTRA] = sum ? at.bend : (last - first) * at.bend;
    return slopes[LP_FIRST] + slopes[LP_LAST] + (sum ? curve->extra * at.bend : 0);
}

static void find_bases(const struct lp_curve *curve, const struct lp_levels *levels,
                       struct basis *bases)
{
    for (size_t i = 0; i < levels->count; i++)
        bases[i] = basis_at(curve, levels->items[i].scale);
}

/* The misfit is NAN for a sum that dips below zero. */
static void linearize(const struct lp_levels *levels, const struct basis *bases,
                      const struct lp_curve *curve, struct tangent *tangent)
{
    double first = exp(curve->log_first), last = exp(curve->log_last);
    tangent->misfit = 0;
    for (size_t i = 0; i < levels->count; i++) {
        double time = evaluate(curve, first, last, bases[i], tangent->slopes[i]), share = 1 / time;
        for (size_t j = 0; j < LP_PARAMETERS; j++)
            tangent->slopes[i][j] *= share;
        tangent->miss[i] = levels->items[i].log_s - log(time);
        tangent->misfit += tangent->miss[i] * tangent->miss[i] / levels->items[i].variance;
    }
}

/* The products of the regressors and, in the last place, of the misses. A Kalman filter takes the
 * walk out of each, which leaves independent innovations. Gives the log of their variances. */
static double sum_products(const struct lp_levels *levels, const struct tangent *tangent,
                           struct noise noise, double sums[LP_PARAMETERS + 1][LP_PARAMETERS + 1])
{
    double walk[LP_PARAMETERS + 1] = {0}, walk_variance = 0, volume = 1;
    double unit = 1 + noise.own + noise.walk; /* Keeps the product within range. */
    for (size_t i = 0; i < levels->count; i++) {
        double variance = walk_variance + levels->items[i].variance + noise.own;
        double weight = 1 / variance, gain = walk_variance * weight;
        const double *slopes = tangent->slopes[i];
        const double row[] = {slopes[0] - walk[0], slopes[1] - walk[1], slopes[2] - walk[2],
                              tangent->miss[i] - walk[3]};
#pragma GCC unroll 4
        for (size_t j = 0; j < LP_COUNT(row); j++) {
#pragma GCC unroll 4
            for (size_t k = 0; k < LP_COUNT(row); k++)
                sums[j][k] += row[j] * weight * row[k];
            walk[j] += gain * row[j];
        }
        walk_variance = walk_variance * (1 - gain) + noise.walk;
        volume *= variance / unit;
    }
    return log(volume) + (double)levels->count * log(unit);
}

/* The sweep operator: takes one regressor into the fit. Gives the pivot. */
static inline double sweep(double sums[LP_PARAMETERS + 1][LP_PARAMETERS + 1], size_t at,
                           double least)
{
    double pivot = fmax(sums[at][at], least), inverse = 1 / pivot;
#pragma GCC unroll 4
    for (size_t j = 0; j <= LP_PARAMETERS; j++) {
        const double factor = sums[j][at] * inverse;
#pragma GCC unroll 4
        for (size_t k = 0; k <= LP_PARAMETERS; k++)
            if (j != at && k != at)
                sums[j][k] -= factor * sums[at][k];
    }
#pragma GCC unroll 4
    for (size_t j = 0; j <= LP_PARAMETERS; j++)
        sums[j][at] = sums[at][j] = sums[j][at] * inverse;
    sums[at][at] = -inverse;
    return pivot;
}

/* Generalised least squares. */
static struct solution solve(const struct lp_levels *levels, const struct tangent *tangent,
                             struct noise noise, size_t parameters)
{
    double sums[LP_PARAMETERS + 1][LP_PARAMETERS + 1] = {{0}};
    double log_volume = sum_products(levels, tangent, noise, sums);
    const double least[] = {sums[0][0] * 1e-15, sums[1][1] * 1e-15, sums[2][2] * 1e-15 + 1e-300};
    double pivot = sweep(sums, LP_FIRST, least[LP_FIRST]);
    log_volume += log(pivot * sweep(sums, LP_LAST, least[LP_LAST]));
    struct solution solution = {.given_misfit = fmax(sums[LP_PARAMETERS][LP_PARAMETERS], 0),
                                .given_log_volume = log_volume,
                                .log_volume = log_volume};
    if (parameters > LP_EXTRA)
        solution.log_volume += log(sweep(sums, LP_EXTRA, least[LP_EXTRA]));
    solution.misfit = fmax(sums[LP_PARAMETERS][LP_PARAMETERS], 0);
    for (size_t j = 0; j < parameters; j++) {
        solution.shift[j] = sums[j][LP_PARAMETERS];
        for (size_t k = 0; k < parameters; k++)
            solution.covariance[j][k] = -sums[j][k];
    }
    return solution;
}

static void move(struct lp_curve *curve, const double shift[LP_PARAMETERS], double stride)
{
    curve->log_first += stride * shift[LP_FIRST];
    curve->log_last += stride * shift[LP_LAST];
    curve->extra += stride * shift[LP_EXTRA];
    if (curve->shape.term == LP_GROWTH_POWER)
        curve->extra = fmin(fmax(curve->extra, LEAST_EXPONENT), LP_MOST_EXPONENT);
}

struct lp_curve lp_curve_fit(const struct lp_levels *levels, struct lp_shape shape)
{
    const struct lp_level *first = &levels->items[0], *last = &levels->items[levels->count - 1];
    struct lp_curve curve = {
        .shape = shape,
        .first_scale = first->scale,
        .last_scale = last->scale,
        .log_first = first->log_s,
        .log_last = last->log_s,
        .extra = shape.term == LP_GROWTH_POWER,
    };
    if (shape.term != LP_GROWTH_POWER) {
        curve.term = range_of(&curve, shape.term);
        curve.lower = range_of(&curve, shape.lower);
    }
    struct basis bases[LP_MAX_BINS];
    find_bases(&curve, levels, bases);

    /* Gauss-Newton, with a shorter step after one that made things worse. */
    struct tangent tangent, tried;
    linearize(levels, bases, &curve, &tangent);
    double stride = 1;
    for (int round = 0; round < 40; round++) {
        struct solution step = solve(levels, &tangent, (struct noise){0}, 2 + has_extra(shape));
        if (!(tangent.misfit - step.misfit > 1e-6 * tangent.misfit + 1e-26))
            break;
        struct lp_curve moved = curve;
        move(&moved, step.shift, stride);
        if (shape.term == LP_GROWTH_POWER)
            find_bases(&moved, levels, bases);
        linearize(levels, bases, &moved, &tried);
        if (tried.misfit < tangent.misfit) {
            curve = moved;
            tangent = tried;
            stride = fmin(stride * 1.5, 1);
        } else {
            stride /= 2;
        }
    }
    curve.misfit = tangent.misfit;
    return curve;
}

enum lp_growth lp_curve_fit_classes(const struct lp_levels *levels, struct lp_curve *curves)
{
    enum lp_growth best = LP_GROWTH_LOG;
    for (enum lp_growth term = LP_GROWTH_LOG; term <= LP_GROWTH_CUBIC; term++) {
        curves[term] = lp_curve_fit(levels, (struct lp_shape){.term = term});
        if (curves[term].misfit < curves[best].misfit)
            best = term;
    }
    return best;
}

/* Adds sizes from `largest` down to where they vanish in the points' own scatter. Together they
 * have the given prior chance. */
static size_t add_sizes(struct noise *grid, const struct lp_levels *levels, double sample_variance,
                        bool walk, double prior)
{
    double typical = 0;
    for (size_t i = 0; i < levels->count; i++)
        typical += levels->items[i].variance / (double)levels->count;

    double largest = walk ? LARGEST_DRIFT : LARGEST_MISS;
    double size = largest * largest / sample_variance;
    size_t count = 0;
    for (; count < GRID_STEPS && (count == 0 || size > typical / 2); count++) {
        grid[count] = walk ? (struct noise){.walk = size / (double)(levels->count - 1)}
                           : (struct noise){.own = size};
        size /= 4;
    }
    for (size_t i = 0; i < count; i++)
        grid[i].prior = prior / (double)count;
    return count;
}

static size_t make_grid(struct noise *grid, const struct lp_levels *levels, double best_misfit)
{
    double variance = levels->freedom >= 3
                          ? fmax(levels->squares / levels->freedom, LEAST_NOISE * LEAST_NOISE)
                          : lp_levels_variance(levels, best_misfit, 2);
    size_t count = 0;
    grid[count++] = (struct noise){.prior = 0.5};
    /* Without repeats, a point's own miss cannot be told from the scatter, which stands for it. */
    if (levels->freedom > 0)
        count += add_sizes(grid + count, levels, variance, false, levels->sequential ? 0.15 : 0.5);
    if (levels->sequential)
        count += add_sizes(grid + count, levels, variance, true, 0.35);
    return count;
}

/* Sums over the grid, each term weighted by its posterior chance. */
struct mixture {
    double weight, drift, chance, extra_chance, shift[LP_PARAMETERS];
    double log_variance, log_variance_squared;       /* Of the rise. */
    double covariance[LP_PARAMETERS][LP_PARAMETERS]; /* As multiples of that. */
};

static double rise_variance(const double covariance[LP_PARAMETERS][LP_PARAMETERS])
{
    return covariance[LP_FIRST][LP_FIRST] + covariance[LP_LAST][LP_LAST] -
           2 * covariance[LP_FIRST][LP_LAST];
}

static void mixture_add(struct mixture *mixture, const struct solution *solution, double weight,
                        double sample_variance, bool walk)
{
    double of_rise = rise_variance(solution->covariance);
    double log_variance = log(of_rise * sample_variance);
    mixture->weight += weight;
    mixture->drift += walk ? weight : 0;
    mixture->log_variance += weight * log_variance;
    mixture->log_variance_squared += weight * log_variance * log_variance;
    for (size_t j = 0; j < LP_PARAMETERS; j++) {
        mixture->shift[j] += weight * solution->shift[j];
        for (size_t k = 0; k < LP_PARAMETERS; k++)
            mixture->covariance[j][k] += weight * solution->covariance[j][k] / of_rise;
    }
}

static void mixture_add_chance(struct mixture *mixture, const struct lp_curve *curve,
                               const struct solution *solution, double weight,
                               double sample_variance, double freedom)
{
    if (lp_shape_is_sum(curve->shape)) {
        double error = sqrt(solution->covariance[LP_EXTRA][LP_EXTRA] * sample_variance);
        mixture->extra_chance +=
            weight * lp_student_cdf(-(curve->extra + solution->shift[LP_EXTRA]) / error, freedom);
    }
    double rise = lp_curve_rise(curve) + solution->shift[LP_LAST] - solution->shift[LP_FIRST];
    double error = sqrt(rise_variance(solution->covariance) * sample_variance);
    mixture->chance += weight * lp_student_cdf(-rise / error, freedom);
}

/* For intervals, replaces the mixture with one t distribution: the variance is the geometric mean,
 * and doubt about it costs degrees of freedom, as in Satterthwaite's rule. */
static void apply_mixture(struct lp_curve *curve, const struct mixture *mixture, double freedom)
{
    double mean = mixture->log_variance / mixture->weight, of_rise = exp(mean);
    double spread = fmax(mixture->log_variance_squared / mixture->weight - mean * mean, 0);
    move(curve, mixture->shift, 1 / mixture->weight);
    for (size_t j = 0; j < LP_PARAMETERS; j++)
        for (size_t k = 0; k < LP_PARAMETERS; k++)
            curve->covariance[j][k] = of_rise * mixture->covariance[j][k] / mixture->weight;
    curve->freedom = fmax(1 / (1 / freedom + spread / 2), fmin(freedom, 4));
    curve->chance = mixture->chance / mixture->weight;
    curve->extra_chance = mixture->extra_chance / mixture->weight;
    curve->drift = mixture->drift / mixture->weight;
}

static double freedom_of(const struct lp_levels *levels, size_t parameters)
{
    return fmax(levels->freedom + (double)levels->count - (double)parameters, 1);
}

static double log_likelihood(const struct lp_levels *levels, double misfit, double log_volume,
                             size_t parameters)
{
    double variance = lp_levels_variance(levels, misfit, parameters);
    return -(log_volume + freedom_of(levels, parameters) * log(variance)) / 2;
}

void lp_curve_estimate_errors(struct lp_curve *curve, const struct lp_levels *levels,
                              double best_misfit)
{
    struct basis bases[LP_MAX_BINS];
    struct tangent tangent;
    find_bases(curve, levels, bases);
    linearize(levels, bases, curve, &tangent);

    struct noise grid[2 * GRID_STEPS + 1];
    struct solution solutions[LP_COUNT(grid)];
    double evidence[LP_COUNT(grid)], given[LP_COUNT(grid)];
    double most = -INFINITY, most_given = -INFINITY;
    size_t count = make_grid(grid, levels, best_misfit), parameters = 2 + has_extra(curve->shape);
    assert(count > 0);
    for (size_t i = 0; i < count; i++) {
        const struct solution *at = &solutions[i];
        solutions[i] = solve(levels, &tangent, grid[i], parameters);
        double prior = log(grid[i].prior);
        given[i] = prior + log_likelihood(levels, at->given_misfit, at->given_log_volume, 2);
        evidence[i] = parameters == 2
                          ? given[i]
                          : prior + log_likelihood(levels, at->misfit, at->log_volume, parameters);
        most = fmax(most, evidence[i]);
        most_given = fmax(most_given, given[i]);
    }

    struct mixture mixture = {0};
    double freedom = freedom_of(levels, parameters), given_weight = 0;
    for (size_t i = 0; i < count; i++) {
        given_weight += exp(given[i] - most_given);
        double weight = exp(evidence[i] - most);
        if (weight < 1e-6)
            continue;
        double variance = lp_levels_variance(levels, solutions[i].misfit, parameters);
        mixture_add(&mixture, &solutions[i], weight, variance, grid[i].walk > 0);
        mixture_add_chance(&mixture, curve, &solutions[i], weight, variance, freedom);
    }
    apply_mixture(curve, &mixture, freedom);
    curve->adequate = exp(evidence[0] - most) / mixture.weight;
    curve->evidence = most_given + log(given_weight);
}

double lp_curve_time(const struct lp_curve *curve, double scale)
{
    double slopes[LP_PARAMETERS];
    return evaluate(curve, exp(curve->log_first), exp(curve->log_last), basis_at(curve, scale),
                    slopes);
}

double lp_curve_time_error(const struct lp_curve *curve, double scale)
{
    double slopes[LP_PARAMETERS], variance = 0;
    evaluate(curve, exp(curve->log_first), exp(curve->log_last), basis_at(curve, scale), slopes);
    for (size_t j = 0; j < LP_PARAMETERS; j++)
        for (size_t k = 0; k < LP_PARAMETERS; k++)
            variance += slopes[j] * curve->covariance[j][k] * slopes[k];
    return sqrt(fmax(variance, 0));
}

double lp_curve_factor(const struct lp_curve *curve, bool lower)
{
    double rise = exp(curve->log_last) - exp(curve->log_first);
    double of_term = lp_shape_is_sum(curve->shape) ? curve->extra : rise;
    return lower ? (rise - of_term) / curve->lower.span
                 : of_term / range_of(curve, curve->shape.term).span;
}

double lp_curve_rise_error(const struct lp_curve *curve)
{
    return sqrt(rise_variance(curve->covariance));
}
