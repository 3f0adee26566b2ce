#include "gate/counts.h"

#include <math.h>

/* Larger counts are scaled down to this, which keeps the sum short and errs towards chance. */
#define SAMPLES_MAX 1e6
/* Any run can have this many slow requests. */
#define UNLUCKY_MAX 2

struct proportion {
    double hits, samples;
};

static double log_choose(double n, double k)
{
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

static struct proportion in_whole_numbers(struct proportion counted)
{
    double scale = fmin(SAMPLES_MAX / counted.samples, 1);
    return (struct proportion){round(fmin(counted.hits, counted.samples) * scale),
                               round(counted.samples * scale)};
}

/* Fisher's exact test, one-sided. A chance that is not small is only a lower bound. */
static double chance_of(struct proportion got, struct proportion want)
{
    got = in_whole_numbers(got);
    want = in_whole_numbers(want);
    const double hits = got.hits + want.hits;
    const double all = log_choose(got.samples + want.samples, hits);
    double chance = 0;
    for (uint32_t k = (uint32_t)got.hits;
         k <= fmin(hits, got.samples) && chance < LP_COUNTS_POSSIBLE; k++)
        chance += exp(log_choose(got.samples, k) + log_choose(want.samples, hits - k) - all);
    return chance;
}

static double count_beyond(const struct lp_metric *metric, double limit)
{
    double count = 0;
    for (size_t i = 0; i < metric->group_count; i++)
        count += metric->groups[i].value > limit ? metric->groups[i].count : 0;
    return count;
}

double lp_counts_share_beyond(const struct lp_metric *metric, double limit)
{
    return metric->samples > 0 ? count_beyond(metric, limit) / metric->samples : 0;
}

/* A baseline that does not state its samples is taken to have as many as the run, as far as its
 * mark of few samples allows. */
static double samples_of_baseline(const struct lp_metric *got, const struct lp_metric *want,
                                  double share_beyond)
{
    if (want->samples > 0)
        return want->samples;
    double enough = LP_HISTOGRAM_ENOUGH_BEYOND / share_beyond * (double)LP_MAX(want->run_count, 1);
    return (want->marks & LP_MARK_SCARCE ? fmin : fmax)(got->samples, enough);
}

static double count_outliers(const struct lp_metric *got, const struct lp_metric *want,
                             double factor)
{
    return count_beyond(got, factor * fmax(want->max, want->value));
}

static double chance_against_none(double hits, const struct lp_metric *got,
                                  const struct lp_metric *want)
{
    const struct proportion none = {0, samples_of_baseline(got, want, 1 - got->percent / 100)};
    return chance_of((struct proportion){hits, got->samples}, none);
}

bool lp_counts_has_outliers(const struct lp_metric *got, const struct lp_metric *want,
                            double factor, double chance)
{
    const double count = count_outliers(got, want, factor);
    return count > UNLUCKY_MAX && chance_against_none(count, got, want) < chance;
}

double lp_counts_chance_of_slower(const struct lp_metric *got, const struct lp_metric *want,
                                  double factor)
{
    if (!(got->samples > 0))
        return 1;
    const double share = 1 - got->percent / 100;
    const double samples = samples_of_baseline(got, want, share);
    /* About half of several runs have a percentile above the median of theirs. */
    const double beyond = floor(samples * share + 1e-6) + floor((double)want->run_count / 2);
    const struct proportion slow = {count_beyond(got, factor * want->value), got->samples};
    return fmin(chance_of(slow, (struct proportion){beyond, samples}),
                want->max > 0 ? chance_against_none(count_outliers(got, want, factor), got, want)
                              : 1);
}

double lp_counts_chance_of_share(const struct lp_metric *got, const struct lp_metric *want)
{
    if (!(got->samples > 0))
        return 0;
    const double samples = want->samples > 0 ? want->samples : got->samples;
    return chance_of((struct proportion){got->value * got->samples, got->samples},
                     (struct proportion){want->value * samples, samples});
}
