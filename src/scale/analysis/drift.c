#include "scale/analysis/drift.h"

#include <math.h>

#include "stats/median.h"

/* Shares of the run: between a bin's halves, for it to count as revisited; and between the two end
 * bins, for drift to matter. */
#define LEAST_ABSENCE 0.25
#define LEAST_LAG 0.125

/* When each half of a bin's samples was taken, on average, as a share of the run. */
struct visit {
    double early, late;
};

static void find_visits(const struct lp_bins *bins, struct visit *visits)
{
    size_t seen[LP_MAX_BINS] = {0};
    for (size_t i = 0; i < bins->samples; i++) {
        size_t bin = bins->bin_of[i], size = lp_bins_size(bins, bin), turn = seen[bin]++;
        visits[bin].early += turn < size / 2 ? (double)i : 0;
        visits[bin].late += turn >= size - size / 2 ? (double)i : 0;
    }
    for (size_t bin = 0; bin < bins->count; bin++) {
        size_t half = seen[bin] / 2;
        visits[bin].early /= half > 0 ? (double)half * (double)bins->samples : NAN;
        visits[bin].late /= half > 0 ? (double)half * (double)bins->samples : NAN;
    }
}

static bool is_revisited(struct visit visit)
{
    return visit.late - visit.early >= LEAST_ABSENCE;
}

double lp_revisits_drift(struct lp_bins *bins, const double *seconds, double offset_s)
{
    struct visit visits[LP_MAX_BINS] = {0};
    find_visits(bins, visits);
    const struct visit first = visits[0], last = visits[bins->count - 1];
    double lag = (last.early + last.late - first.early - first.late) / 2;
    if (!is_revisited(first) || !is_revisited(last) || fabs(lag) < LEAST_LAG)
        return 0;

    double rates[LP_MAX_BINS];
    size_t count = 0;
    lp_bins_deal(bins, seconds);
    for (size_t bin = 0; bin < bins->count; bin++) {
        if (!is_revisited(visits[bin]))
            continue;
        double *values = bins->work + bins->start[bin];
        size_t size = lp_bins_size(bins, bin), half = size / 2;
        double early = lp_median(values, half), late = lp_median(values + size - half, half);
        rates[count++] =
            log((late + offset_s) / (early + offset_s)) / (visits[bin].late - visits[bin].early);
    }
    return lp_median(rates, count) * lag;
}
