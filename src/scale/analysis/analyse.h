/* From timings to findings: fits, growth verdicts, projections, the long pole and the sums by
 * name. The same input always gives the same result. The verdict comes from a robust fit on the
 * logarithm of time:
 *
 * 1. Levels. Samples are grouped by scale into at most 20 groups. A group's level is Huber's
 *    estimate, clipped at 1.5 deviations and ignoring samples beyond 5. Its variance is its own,
 *    shrunk towards that of all groups. A group of more than 4,096 samples is represented by
 *    that many.
 * 2. Outliers. A start that is slower than what follows is a warm-up, and a run of levels above
 *    both its neighbours is a stall. If they are beyond 3.5 deviations they are set aside, up to
 *    a third of the levels.
 * 3. Curves. `a + b f(n)` is fitted for log n, n, n log n, n^2 and n^3. A series that rises is
 *    also fitted with any power `a + b n^p`, and with sums of two terms: log n + n, n + n log n,
 *    n + n^2, n log n + n^2, n + n^3 and n^2 + n^3. A level may miss the curve through its own
 *    scatter, through an independent error, or, if the scales came in order, through drift,
 *    modelled as a random walk with a deviation of up to 0.35 over the run. The sizes of the
 *    last two are unknown, so the restricted likelihood is averaged over a grid of sizes, with
 *    half the prior on zero. The errors widen as far as the misses require.
 * 4. Choice. The line is chosen unless another curve makes the data 20 times likelier, or 60 for
 *    a cubic. A bend of less than about 6% could be drift, so it needs a ratio of a million,
 *    except for n log n. A quadratic term beside a linear one is named once it is about an
 *    eighth of the time at the largest scale, with a one-sided p under 12%. That becomes 0.3%
 *    where the data are too noisy to tell a quarter from nothing, or wander more than their
 *    scatter explains. A smaller term needs a p of one in a million. A power must make the data
 *    20 times likelier than any class or sum does.
 * 5. Steps. Two curves, one on each side of a scale, are a step or a cliff if the second starts
 *    at least `--min-rise` above where the first leads, and together they miss six times less
 *    than any smooth curve. The largest scale alone is a cliff if it has repeats and takes three
 *    times as long. */
#pragma once

#include "base/error.h"
#include "result/result.h"
#include "scale/scale.h"
#include "scale/timings.h"

struct lp_scale_options {
    double at;        /* The scale to project to. */
    bool at_given;    /* Without it, a progression over concurrency is not projected. */
    double threshold; /* The least r of a candidate. */
    double min_rise;  /* The least rise over the measured range that counts as growth. */
    bool cpu;         /* Fit CPU time instead of wall time. */
    /* Names of no-ops, or shell patterns; with none, what is called just "control". */
    const char *const *controls;
    size_t control_count;
};

#define LP_SCALE_DEFAULTS                                                                          \
    ((struct lp_scale_options){.at = 100000, .threshold = 0.3, .min_rise = 0.2})

/* Makes the result one of kind "scale", fills it (copying the timings' accounts) and adds warnings.
 * An operation that cannot be fitted is "undecided", with the reason and no figures. If none can
 * be, the result is filled all the same, so that it can be saved, and -EDOM says why. A control
 * that does not exist, or CPU time that was not recorded, is -EINVAL and fills nothing. */
int lp_scale_analyse(const struct lp_timings *timings, const struct lp_scale_options *options,
                     struct lp_result *result, struct lp_error *err);
