#include "scale/analysis/usl.h"

#include <math.h>

/* The time for each request, n / throughput, is linear in 1, n - 1 and n (n - 1). It is fitted by
 * least squares on relative misses, with no coefficient negative. */
enum {
    TERMS = 3,
    CONTENTION = 1 << 1,
    COHERENCY = 1 << 2,
    ROUNDS = 6,
};

/* In variances: what a coefficient must explain to be kept. */
#define WORTH_A_TERM 4.0
/* A sample that misses by more than this share counts for less, as in Huber's estimate. */
#define CLIP 0.15

struct samples {
    const double *concurrency, *throughput;
    size_t count;
};

struct fit {
    double coefficients[TERMS];
    double misfit, used;
};

static bool is_usable(const struct samples *samples, size_t i)
{
    return samples->concurrency[i] >= 1 && samples->throughput[i] > 0;
}

static double predict(const struct fit *fit, double n)
{
    return fit->coefficients[0] + (fit->coefficients[1] + fit->coefficients[2] * n) * (n - 1);
}

/* Gauss-Jordan elimination of the normal equations. A term that is not in them is 0. */
static void solve(double sums[TERMS][TERMS + 1], struct fit *fit)
{
    for (size_t at = 0; at < TERMS; at++) {
        for (size_t j = 0; sums[at][at] > 0 && j < TERMS; j++) {
            double ratio = j == at ? 0 : sums[j][at] / sums[at][at];
            for (size_t k = 0; k <= TERMS; k++)
                sums[j][k] -= ratio * sums[at][k];
        }
    }
    for (size_t j = 0; j < TERMS; j++)
        fit->coefficients[j] = sums[j][j] > 0 ? sums[j][TERMS] / sums[j][j] : 0;
}

/* One round, weighted by the fit before it, if there is one. */
static void improve(struct fit *fit, const struct samples *samples, unsigned terms)
{
    double sums[TERMS][TERMS + 1] = {{0}};
    for (size_t i = 0; i < samples->count; i++) {
        if (!is_usable(samples, i))
            continue;
        double n = samples->concurrency[i], each_s = n / samples->throughput[i];
        double expected_s = predict(fit, n) > 0 ? predict(fit, n) : each_s;
        double miss = log(each_s / expected_s);
        double weight = CLIP / fmax(fabs(miss), CLIP) / (expected_s * expected_s);
        const double row[] = {1, terms & CONTENTION ? n - 1 : 0,
                              terms & COHERENCY ? n * (n - 1) : 0, expected_s * (1 + miss)};
        for (size_t j = 0; j < TERMS; j++)
            for (size_t k = 0; k <= TERMS; k++)
                sums[j][k] += weight * row[j] * row[k];
    }
    solve(sums, fit);
}

/* The misfit is INFINITY if a coefficient comes out negative. */
static struct fit fit_terms(const struct samples *samples, unsigned terms)
{
    struct fit fit = {0};
    for (int round = 0; round < ROUNDS; round++)
        improve(&fit, samples, terms);
    for (size_t i = 0; i < samples->count; i++) {
        if (!is_usable(samples, i))
            continue;
        double n = samples->concurrency[i];
        double miss = fabs(log(n / samples->throughput[i] / predict(&fit, n)));
        fit.misfit += miss <= CLIP ? miss * miss : CLIP * (2 * miss - CLIP);
        fit.used++;
    }
    if (!(fit.coefficients[0] > 0 && fit.coefficients[1] >= 0 && fit.coefficients[2] >= 0))
        fit.misfit = INFINITY;
    return fit;
}

static bool has_three_concurrencies(const struct samples *samples)
{
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < samples->count; i++) {
        least = is_usable(samples, i) ? fmin(least, samples->concurrency[i]) : least;
        most = is_usable(samples, i) ? fmax(most, samples->concurrency[i]) : most;
    }
    for (size_t i = 0; i < samples->count; i++)
        if (is_usable(samples, i) && samples->concurrency[i] > least &&
            samples->concurrency[i] < most)
            return true;
    return false;
}

void lp_usl_fit(const double *concurrency, const double *throughput, size_t count,
                struct lp_usl *out)
{
    const struct samples samples = {concurrency, throughput, count};
    if (!has_three_concurrencies(&samples))
        return;
    static const unsigned simplest_first[] = {CONTENTION, COHERENCY, CONTENTION | COHERENCY};
    struct fit best = fit_terms(&samples, 0);
    for (size_t i = 0; i < LP_COUNT(simplest_first); i++) {
        struct fit fit = fit_terms(&samples, simplest_first[i]);
        double variance = fit.misfit / fmax(fit.used - TERMS, 1) + 1e-14;
        if (best.misfit - fit.misfit > WORTH_A_TERM * variance)
            best = fit;
    }
    *out = (struct lp_usl){
        .single = 1 / best.coefficients[0],
        .contention = best.coefficients[1] / best.coefficients[0],
        .coherency = best.coefficients[2] / best.coefficients[0],
        .peak_at = NAN,
        .peak = NAN,
        .miss = expm1(sqrt(best.misfit / best.used)),
    };
    if (out->coherency > 0 || out->contention > 1) {
        out->peak_at =
            out->contention < 1 ? fmax(sqrt((1 - out->contention) / out->coherency), 1) : 1;
        out->peak = lp_usl_throughput(out, out->peak_at);
    } else if (out->contention > 0) {
        out->peak = out->single / out->contention;
    }
}
