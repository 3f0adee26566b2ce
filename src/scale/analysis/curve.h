/* Fits time = a + b * term(scale) to a few points, on the logarithm of time, since the noise of a
 * timing is in proportion to it.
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

/* A curve is held by its times at the first and the last point, so it is positive between them. */
struct lp_curve {
    enum lp_growth shape;
    double first_term, last_term;
    double log_first, log_last;
    double var_first, var_last, covariance;
    double freedom;  /* For Student's t. */
    double misfit;   /* The weighted sum of squared misses. */
    double evidence; /* The log of its marginal likelihood, to compare with other shapes'. */
    double chance;   /* Of so large a rise, if there were none. */
    double adequate; /* The chance that the scatter alone explains the misses. */
    double drift;    /* The chance that the misses are drift. */
};

/* Weighted least squares alone: no errors and no evidence. Needs two points. */
struct lp_curve lp_curve_fit(const struct lp_levels *levels, enum lp_growth shape);
/* Fits every growing shape into `curves`, indexed by shape; gives the one that fits best. */
enum lp_growth lp_curve_fit_all(const struct lp_levels *levels,
                                struct lp_curve curves[LP_GROWTH_COUNT]);
/* Adds the errors and the evidence to a fit. `best_misfit` is the least of the shapes that are to
 * be compared. */
void lp_curve_estimate_errors(struct lp_curve *curve, const struct lp_levels *levels,
                              double best_misfit);

/* 0 at the first point and 1 at the last. */
static inline double lp_curve_position(const struct lp_curve *curve, double scale)
{
    return (lp_growth_term(curve->shape, scale) - curve->first_term) /
           (curve->last_term - curve->first_term);
}

double lp_curve_time(const struct lp_curve *curve, double scale);
/* The standard error of log_last - log_first. */
double lp_curve_rise_error(const struct lp_curve *curve);
