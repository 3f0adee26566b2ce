#include "stats/student.h"

#include <math.h>

/* From here on, the first term of the expansion about the normal is the more exact. */
#define NEARLY_NORMAL 1e6

double lp_normal_cdf(double z)
{
    return erfc(-z * M_SQRT1_2) / 2;
}

double lp_normal_quantile(double p)
{
    if (!(p > 0 && p < 1))
        return p == 0 ? -INFINITY : p == 1 ? INFINITY : NAN;
    if (p >= 0.5)
        return p == 0.5 ? 0 : -lp_normal_quantile(1 - p);

    /* Newton's method on the logarithm, which is concave: from below it cannot overshoot. */
    double z = -sqrt(-2 * log(p));
    for (int i = 0; i < 50; i++) {
        double tail = lp_normal_cdf(z);
        double step = log(tail / p) * tail * sqrt(2 * M_PI) / exp(-z * z / 2);
        if (!(fabs(step) > 1e-15))
            break;
        z -= step;
    }
    return z;
}

static double log_beta(double a, double b)
{
    int sign;
    return lgamma_r(a, &sign) + lgamma_r(b, &sign) - lgamma_r(a + b, &sign);
}

/* The continued fraction of the incomplete beta function, by Lentz's method. */
static double beta_fraction(double a, double b, double x)
{
    double c = 1, d = 0, value = 1;
    for (int i = 1; i < 10000; i++) {
        int whole = i / 2;
        double m = whole;
        double term = i % 2 ? -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
                            : m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
        d = 1 + term * d;
        c = 1 + term / c;
        d = 1 / (fabs(d) < 1e-300 ? 1e-300 : d);
        c = fabs(c) < 1e-300 ? 1e-300 : c;
        value *= c * d;
        if (fabs(c * d - 1) < 1e-15)
            break;
    }
    return 1 / value;
}

/* The chance of a value beyond |t| on one side. */
static double tail_of(double t, double freedom)
{
    double a = freedom / 2, ratio = t * t / freedom;
    if (isinf(ratio))
        return 0;
    double x = 1 / (1 + ratio), y = ratio / (1 + ratio);
    double front = exp(-a * log1p(ratio) + log(y) / 2 - log_beta(a, 0.5));
    if (x < (a + 1) / (a + 2.5))
        return front * beta_fraction(a, 0.5, x) / a / 2;
    return 0.5 - front * beta_fraction(0.5, a, y);
}

double lp_student_cdf(double t, double freedom)
{
    if (isnan(t) || !(freedom > 0))
        return NAN;
    if (freedom > NEARLY_NORMAL)
        return lp_normal_cdf(fabs(t) < 40 ? t - (t * t * t + t) / (4 * freedom) : t);
    return t > 0 ? 1 - tail_of(t, freedom) : tail_of(t, freedom);
}

double lp_student_quantile(double p, double freedom)
{
    if (!(freedom > 0))
        return NAN;
    if (p > 0.5 && p < 1)
        return -lp_student_quantile(1 - p, freedom);
    double z = lp_normal_quantile(p);
    if (!isfinite(z) || z == 0)
        return z;
    if (freedom > NEARLY_NORMAL)
        return z + (z * z * z + z) / (4 * freedom);

    /* Newton's method on log tail against log t, which is concave and ends in a straight line. */
    double t = -z, log_peak = -log_beta(freedom / 2, 0.5) - log(freedom) / 2;
    for (int i = 0; i < 100; i++) {
        double tail = tail_of(t, freedom);
        double density = exp(log_peak - (freedom + 1) / 2 * log1p(t * t / freedom));
        double step = fmin(log(tail / p) * tail / (density * t), 2);
        t *= exp(step);
        if (!(fabs(step) > 1e-13))
            break;
    }
    return -t;
}
