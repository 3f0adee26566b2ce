#include <math.h>

#include "base/memory.h"
#include "base/random.h"
#include "history/trend.h"
#include "stats/median_sequence.h"
#include "unit.h"

#define RUNS 200

static double normal(struct lp_random *random)
{
    const double radius = sqrt(-2 * log1p(-lp_random_fraction(random)));
    return radius * cos(2 * M_PI * lp_random_fraction(random));
}

/* Student's t with 4 degrees of freedom, scaled to a deviation of 1. */
static double heavy_tailed(struct lp_random *random)
{
    const double chi_squared =
        -2 * (log1p(-lp_random_fraction(random)) + log1p(-lp_random_fraction(random)));
    return normal(random) / sqrt(chi_squared / 4) / M_SQRT2;
}

static void seeded_steps_are_found_and_little_else(void **state)
{
    (void)state;
    enum {
        SERIES = 200
    };
    struct lp_random random = {7};
    size_t found = 0;
    size_t reported = 0;
    for (size_t series = 0; series < SERIES; series++) {
        const size_t at = 20 + lp_random_below(&random, RUNS - 40);
        const double step = (series % 2 ? 1 : -1) * (2 + 4 * lp_random_fraction(&random));
        const double share = 0.01 + 0.07 * lp_random_fraction(&random);
        const double correlation = series % 3 ? 0 : 0.5;
        double values[RUNS];
        double noise = 0;
        for (size_t i = 0; i < RUNS; i++) {
            noise =
                correlation * noise + sqrt(1 - correlation * correlation) * heavy_tailed(&random);
            const double spike = lp_random_fraction(&random) < 0.02 ? 8 : 0;
            values[i] = exp(share * (noise + spike + (i >= at ? step : 0)));
        }
        LP_AUTO(lp_trend_done) struct lp_trend trend = lp_trend_find(values, RUNS);
        reported += trend.step_count;
        for (size_t i = 0; i < trend.step_count; i++)
            found += trend.steps[i].index + 2 >= at && trend.steps[i].index <= at + 2;
    }
    assert_in_range(found, SERIES * 95 / 100, SERIES);
    assert_in_range(reported - found, 0, SERIES * RUNS / 2000);
}

static void levels_cover_any_series(void **state)
{
    (void)state;
    struct lp_random random = {3};
    for (size_t round = 0; round < 600; round++) {
        double values[RUNS];
        const size_t count = 1 + lp_random_below(&random, round % 2 ? 20 : RUNS);
        double walk = 0;
        for (size_t i = 0; i < count; i++) {
            walk += heavy_tailed(&random);
            const double kinds[] = {
                walk,          rint(walk / 4), 0, 1e100 * sin(walk), 1e-300 * walk,
                exp(walk / 4), (double)(i * i)};
            values[i] = kinds[round % LP_COUNT(kinds)];
        }
        LP_AUTO(lp_trend_done) struct lp_trend trend = lp_trend_find(values, count);
        size_t covered = 0;
        for (size_t i = 0; i < trend.level_count; i++) {
            assert_int_equal(trend.levels[i].from, covered);
            assert_true(isfinite(trend.levels[i].first) && isfinite(trend.levels[i].last));
            covered = trend.levels[i].to;
        }
        assert_int_equal(covered, count);
        for (size_t i = 0; i < trend.step_count; i++) {
            assert_in_range(trend.steps[i].earliest, 1, trend.steps[i].index);
            assert_in_range(trend.steps[i].latest, trend.steps[i].index, count - 1);
        }
    }
}

/* By hand: n values on one side weigh C(2n, n) / 2^n, which is 26.8 for 7 and 50.3 for 8. */
static void looking_after_every_value_keeps_the_doubt(void **state)
{
    (void)state;
    enum {
        TRIALS = 1000,
        LOOKS = 60
    };
    struct lp_random random = {5};
    size_t missed = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        double values[LOOKS];
        bool has_missed = false;
        for (size_t count = 1; count <= LOOKS; count++) {
            values[count - 1] = heavy_tailed(&random);
            double low = 0;
            double high = 0;
            assert_int_equal(lp_median_sequence_interval(values, count, 0.02, &low, &high),
                             count >= 8);
            has_missed |= low > 0 || high < 0;
        }
        missed += has_missed;
    }
    assert_in_range(missed, 1, TRIALS * 2 / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seeded_steps_are_found_and_little_else),
        cmocka_unit_test(levels_cover_any_series),
        cmocka_unit_test(looking_after_every_value_keeps_the_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
