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

/* A curve made linear about its present ends: what each point misses it by, and the share of the
 * time there that comes from the last end, which is the derivative by log_last. */
struct tangent {
    double miss[LP_MAX_BINS], share[LP_MAX_BINS];
    double misfit;
};

struct noise {
    double own, walk; /* Variances in the units of lp_level: of a point, and of one step. */
    double prior;
};

struct solution {
    double shift_first, shift_last;
    double var_first, var_last, covariance; /* In the units of lp_level. */
    double misfit;
    double log_volume; /* Of the two determinants in the restricted likelihood. */
};

static void linearize(const struct lp_levels *levels, const double *positions, double log_first,
                      double log_last, struct tangent *tangent)
{
    double first = exp(log_first), last = exp(log_last);
    tangent->misfit = 0;
    for (size_t i = 0; i < levels->count; i++) {
        double time = first * (1 - positions[i]) + last * positions[i];
        tangent->miss[i] = levels->items[i].log_s - log(time);
        tangent->share[i] = last * positions[i] / time;
        tangent->misfit += tangent->miss[i] * tangent->miss[i] / levels->items[i].variance;
    }
}

/* Generalised least squares. A Kalman filter takes the walk out of the misses and of both
 * regressors, which leaves independent innovations. */
static struct solution solve(const struct lp_levels *levels, const struct tangent *tangent,
                             struct noise noise)
{
    double aa = 0, ab = 0, bb = 0, ay = 0, by = 0, yy = 0, volume = 1;
    double walk_a = 0, walk_b = 0, walk_y = 0, walk_variance = 0;
    double unit = 1 + noise.own + noise.walk; /* Keeps the product within range. */
    for (size_t i = 0; i < levels->count; i++) {
        double variance = walk_variance + levels->items[i].variance + noise.own,
               weight = 1 / variance;
        double a = 1 - tangent->share[i] - walk_a, b = tangent->share[i] - walk_b;
        double y = tangent->miss[i] - walk_y, gain = walk_variance * weight;
        aa += a * a * weight, ab += a * b * weight, bb += b * b * weight;
        ay += a * y * weight, by += b * y * weight, yy += y * y * weight;
        walk_a += gain * a, walk_b += gain * b, walk_y += gain * y;
        walk_variance = walk_variance * (1 - gain) + noise.walk;
        volume *= variance / unit;
    }
    double determinant = fmax(aa * bb - ab * ab, aa * bb * 1e-15);
    struct solution solution = {
        .shift_first = (bb * ay - ab * by) / determinant,
        .shift_last = (aa * by - ab * ay) / determinant,
        .var_first = bb / determinant,
        .var_last = aa / determinant,
        .covariance = -ab / determinant,
        .log_volume = log(volume * determinant) + (double)levels->count * log(unit),
    };
    solution.misfit = fmax(yy - solution.shift_first * ay - solution.shift_last * by, 0);
    return solution;
}

static void find_positions(const struct lp_curve *curve, const struct lp_levels *levels,
                           double *positions)
{
    for (size_t i = 0; i < levels->count; i++) /* fmax() drops the NAN of equal terms. */
        positions[i] = fmin(fmax(lp_curve_position(curve, levels->items[i].scale), 0), 1);
    positions[levels->count - 1] = 1;
}

struct lp_curve lp_curve_fit(const struct lp_levels *levels, enum lp_growth shape)
{
    const struct lp_level *first = &levels->items[0], *last = &levels->items[levels->count - 1];
    struct lp_curve curve = {
        .shape = shape,
        .first_term = lp_growth_term(shape, first->scale),
        .last_term = lp_growth_term(shape, last->scale),
        .log_first = first->log_s,
        .log_last = last->log_s,
    };
    double positions[LP_MAX_BINS];
    find_positions(&curve, levels, positions);

    /* Gauss-Newton, with a shorter step after one that made things worse. */
    struct tangent tangent, tried;
    linearize(levels, positions, curve.log_first, curve.log_last, &tangent);
    double stride = 1;
    for (int round = 0; round < 40; round++) {
        struct solution step = solve(levels, &tangent, (struct noise){0});
        if (!(tangent.misfit - step.misfit > 1e-6 * tangent.misfit + 1e-26))
            break;
        double log_first = curve.log_first + stride * step.shift_first;
        double log_last = curve.log_last + stride * step.shift_last;
        linearize(levels, positions, log_first, log_last, &tried);
        if (tried.misfit < tangent.misfit) {
            curve.log_first = log_first;
            curve.log_last = log_last;
            tangent = tried;
        } else {
            stride /= 2;
        }
    }
    curve.misfit = tangent.misfit;
    return curve;
}

enum lp_growth lp_curve_fit_all(const struct lp_levels *levels,
                                struct lp_curve curves[LP_GROWTH_COUNT])
{
    enum lp_growth best = LP_GROWTH_LOG;
    for (enum lp_growth shape = LP_GROWTH_LOG; shape < LP_GROWTH_COUNT; shape++) {
        curves[shape] = lp_curve_fit(levels, shape);
        if (curves[shape].misfit < curves[best].misfit)
            best = shape;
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
                          ? levels->squares / levels->freedom
                          : (levels->squares + best_misfit) /
                                fmax(levels->freedom + (double)levels->count - 2, 1);
    variance = fmax(variance, LEAST_NOISE * LEAST_NOISE);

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
    double weight, drift, chance, shift_first, shift_last;
    double log_variance, log_variance_squared; /* Of the rise. */
    double first, last;                        /* The ends' variances, as multiples of that. */
};

static double rise_variance(const struct solution *solution)
{
    return solution->var_first + solution->var_last - 2 * solution->covariance;
}

static void mixture_add(struct mixture *mixture, const struct solution *solution, double weight,
                        double sample_variance, bool walk)
{
    double of_rise = rise_variance(solution);
    double log_variance = log(of_rise * sample_variance);
    mixture->weight += weight;
    mixture->drift += walk ? weight : 0;
    mixture->shift_first += weight * solution->shift_first;
    mixture->shift_last += weight * solution->shift_last;
    mixture->log_variance += weight * log_variance;
    mixture->log_variance_squared += weight * log_variance * log_variance;
    mixture->first += weight * solution->var_first / of_rise;
    mixture->last += weight * solution->var_last / of_rise;
}

static double chance_of(const struct lp_curve *curve, const struct solution *solution,
                        double sample_variance, double freedom)
{
    double rise = curve->log_last + solution->shift_last - curve->log_first - solution->shift_first;
    return lp_student_cdf(-rise / sqrt(rise_variance(solution) * sample_variance), freedom);
}

/* For intervals, replaces the mixture with one t distribution: the variance is the geometric mean,
 * and doubt about it costs degrees of freedom, as in Satterthwaite's rule. */
static void apply_mixture(struct lp_curve *curve, const struct mixture *mixture, double freedom)
{
    double mean = mixture->log_variance / mixture->weight, of_rise = exp(mean);
    double spread = fmax(mixture->log_variance_squared / mixture->weight - mean * mean, 0);
    curve->log_first += mixture->shift_first / mixture->weight;
    curve->log_last += mixture->shift_last / mixture->weight;
    curve->var_first = of_rise * mixture->first / mixture->weight;
    curve->var_last = of_rise * mixture->last / mixture->weight;
    curve->covariance = (curve->var_first + curve->var_last - of_rise) / 2;
    curve->freedom = fmax(1 / (1 / freedom + spread / 2), fmin(freedom, 4));
    curve->chance = mixture->chance / mixture->weight;
    curve->drift = mixture->drift / mixture->weight;
}

void lp_curve_estimate_errors(struct lp_curve *curve, const struct lp_levels *levels,
                              double best_misfit)
{
    double positions[LP_MAX_BINS];
    struct tangent tangent;
    find_positions(curve, levels, positions);
    linearize(levels, positions, curve->log_first, curve->log_last, &tangent);

    struct noise grid[2 * GRID_STEPS + 1];
    struct solution solutions[LP_COUNT(grid)];
    double variances[LP_COUNT(grid)], evidence[LP_COUNT(grid)], most = -INFINITY;
    double freedom = fmax(levels->freedom + (double)levels->count - 2, 1);
    size_t count = make_grid(grid, levels, best_misfit);
    assert(count > 0);
    for (size_t i = 0; i < count; i++) {
        solutions[i] = solve(levels, &tangent, grid[i]);
        variances[i] =
            (levels->squares + solutions[i].misfit) / freedom + LEAST_NOISE * LEAST_NOISE;
        evidence[i] =
            log(grid[i].prior) - (solutions[i].log_volume + freedom * log(variances[i])) / 2;
        most = fmax(most, evidence[i]);
    }

    struct mixture mixture = {0};
    for (size_t i = 0; i < count; i++) {
        double weight = exp(evidence[i] - most);
        if (weight < 1e-6)
            continue;
        mixture_add(&mixture, &solutions[i], weight, variances[i], grid[i].walk > 0);
        mixture.chance += weight * chance_of(curve, &solutions[i], variances[i], freedom);
    }
    apply_mixture(curve, &mixture, freedom);
    curve->adequate = exp(evidence[0] - most) / mixture.weight;
    curve->evidence = most + log(mixture.weight);
}

double lp_curve_time(const struct lp_curve *curve, double scale)
{
    double position = lp_curve_position(curve, scale);
    return exp(curve->log_first) * (1 - position) + exp(curve->log_last) * position;
}

double lp_curve_rise_error(const struct lp_curve *curve)
{
    return sqrt(curve->var_first + curve->var_last - 2 * curve->covariance);
}
