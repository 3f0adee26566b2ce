/* Fits a curve to a few points, on the logarithm of time, since the noise of a timing is in
 * proportion to it. A curve is a constant and one term, two terms, or any power of the scale.
 *
 * Points miss a curve for three reasons: the scatter of their samples, which is known; something
 * particular to each point; and the machine's drift, a random walk from one point to the next. The
 * sizes of the last two are unknown, so the fit is averaged over a grid of them, each weighted by
 * how well it explains the misses. That widens the errors by as much as the data call for. */
#pragma once

#include "scale/scale.h"

#define LP_MAX_BINS 20

struct lp_level {
    double scale;
    double log_s;
    double variance; /* Of log_s, in units of one typical sample's variance. */
};

struct lp_levels {
    struct lp_level items[LP_MAX_BINS]; /* By rising scale. */
    size_t count;
    double squares, freedom; /* Their ratio is a typical sample's variance. Both may be 0. */
    bool sequential;         /* Drift is possible. */
};

/* A sum has a `lower` term. */
struct lp_shape {
    enum lp_growth term, lower;
};

enum {
    LP_FIRST,
    LP_LAST,
    LP_EXTRA,
    LP_PARAMETERS
};

/* A term's value at the first point, and how much higher it is at the last. */
struct lp_term_range {
    double first, span;
};

/* A curve is held by its times at the first and the last point, so it is positive between them. */
struct lp_curve {
    struct lp_shape shape;
    double first_scale, last_scale;
    struct lp_term_range term, lower; /* Those of a power are not kept: its exponent moves. */
    double log_first, log_last;
    /* Of a sum, how much of the rise its higher term makes, which may come out negative; of a
     * power, the exponent. */
    double extra;
    double covariance[LP_PARAMETERS][LP_PARAMETERS];
    double freedom; /* For Student's t. */
    double misfit;  /* The weighted sum of squared misses. */
    /* The log of its marginal likelihood, with `extra` taken as given, to compare with others'. */
    double evidence;
    double chance;       /* Of so large a rise, if there were none. */
    double extra_chance; /* Of so large a higher term, if there were none. */
    double adequate;     /* The chance that the scatter alone explains the misses. */
    double drift;        /* The chance that the misses are drift. */
};

static inline bool lp_shape_is_sum(struct lp_shape shape)
{
    return shape.lower != LP_GROWTH_FLAT;
}

/* The levels from `from` up to `to`. */
struct lp_levels lp_levels_part(const struct lp_levels *levels, size_t from, size_t to);
/* A typical sample's variance, given the misfit of a curve with so many parameters. */
double lp_levels_variance(const struct lp_levels *levels, double misfit, size_t parameters);

/* Weighted least squares alone: no errors and no evidence. Needs a point for each parameter. */
struct lp_curve lp_curve_fit(const struct lp_levels *levels, struct lp_shape shape);
/* Fits every class into `curves`, indexed by class; gives the one that fits best. */
enum lp_growth lp_curve_fit_classes(const struct lp_levels *levels, struct lp_curve *curves);
/* Adds the errors and the evidence to a fit. `best_misfit` is the least of the shapes that are to
 * be compared. */
void lp_curve_estimate_errors(struct lp_curve *curve, const struct lp_levels *levels,
                              double best_misfit);

double lp_curve_time(const struct lp_curve *curve, double scale);
/* The standard error of that. */
double lp_curve_time_error(const struct lp_curve *curve, double scale);
/* What multiplies the curve's term, or with `lower` that of a sum. */
double lp_curve_factor(const struct lp_curve *curve, bool lower);

static inline double lp_curve_rise(const struct lp_curve *curve)
{
    return curve->log_last - curve->log_first;
}
/* The standard error of that. */
double lp_curve_rise_error(const struct lp_curve *curve);
