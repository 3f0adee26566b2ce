/* Properties of the growth verdict, on seeded random series. */
#include "unit.h"

#include "base/random.h"
#include "scale/analysis/analyse.h"
#include "scale/scale.h"
#include "stats/student.h"

#define MOST 400

struct series {
    double scale[MOST], seconds[MOST];
    size_t count;
};

/* The figures of one operation, without what they point to. */
static struct lp_scale_operation analyse(const struct series *series, double at)
{
    LP_AUTO(lp_timings_done) struct lp_timings timings = {0};
    uint32_t operation = lp_timings_operation(&timings, LP_NO_OPERATION, "a", 1);
    for (size_t i = 0; i < series->count; i++)
        assert_null(lp_timings_add(
            &timings, operation,
            &(struct lp_sample){.scale = series->scale[i], .seconds = series->seconds[i]}));

    LP_AUTO(lp_result_done) struct lp_result result = {0};
    struct lp_scale_options options = LP_SCALE_DEFAULTS;
    struct lp_error err;
    options.at = at;
    int rc = lp_scale_analyse(&timings, &options, &result, &err);
    struct lp_scale_operation found = lp_scale_of(&result)->operations[0];
    assert_int_equal(rc, isnan(found.slope_s) ? -EDOM : 0);
    found.name = NULL, found.points = NULL, found.trace = NULL;
    return found;
}

static double between(struct lp_random *random, double low, double high)
{
    return low * pow(high / low, lp_random_fraction(random));
}

struct truth {
    enum lp_growth shape;
    double base_s, factor_s;
};

static double time_at(struct truth truth, double scale)
{
    return truth.base_s + truth.factor_s * lp_growth_term(truth.shape, scale);
}

/* Doubling scales with repeats, or every scale once; it rises by 1 to 30 times its base. */
static struct truth draw(struct lp_random *random, enum lp_growth shape, double noise,
                         struct series *series)
{
    bool doubling = lp_random_below(random, 2);
    size_t repeats = 3 + lp_random_below(random, 5);
    double first = floor(between(random, 1, 50));
    series->count =
        doubling ? repeats * (6 + lp_random_below(random, 4)) : 60 + lp_random_below(random, 300);
    for (size_t i = 0; i < series->count; i++)
        series->scale[i] = doubling ? ldexp(first, (int)(i / repeats)) : first * (double)(i + 1);

    struct truth truth = {shape, between(random, 1e-6, 100), 0};
    if (shape != LP_GROWTH_FLAT)
        truth.factor_s = truth.base_s * between(random, 1, 30) /
                         lp_growth_term(shape, series->scale[series->count - 1]);
    for (size_t i = 0; i < series->count; i++)
        series->seconds[i] = time_at(truth, series->scale[i]) *
                             exp(noise * lp_normal_quantile(lp_random_fraction(random)));
    return truth;
}

static enum lp_growth any_shape(int trial)
{
    return trial % 6 == 0 ? LP_GROWTH_FLAT : (enum lp_growth)(LP_GROWTH_LOG + trial % 6 - 1);
}

TEST(an_exact_curve_is_named_and_projected_exactly)
{
    struct lp_random random = {1};
    for (int trial = 0; trial < 300; trial++) {
        struct series series;
        struct truth truth = draw(&random, any_shape(trial), 0, &series);
        struct lp_scale_operation found = analyse(&series, 1e6);
        if (found.reason == LP_REASON_ONE_SWEEP) { /* Right only for a modest rise. */
            size_t end = series.count / 20; /* It is measured between the two outer groups. */
            assert_true(time_at(truth, series.scale[series.count - 1 - end]) <
                        1.7 * time_at(truth, series.scale[end]));
            continue;
        }
        assert_int_equal(found.growth, truth.shape);
        assert_near(found.projected_s.value / time_at(truth, 1e6), 1, 1e-3);
    }
}

TEST(a_faster_machine_changes_no_verdict)
{
    struct lp_random random = {2};
    for (int trial = 0; trial < 300; trial++) {
        struct series series;
        draw(&random, any_shape(trial), 0.1, &series);
        struct lp_scale_operation slow = analyse(&series, 1e6);
        for (size_t i = 0; i < series.count; i++)
            series.seconds[i] /= 37;
        struct lp_scale_operation fast = analyse(&series, 1e6);
        assert_int_equal(fast.growth, slow.growth);
        assert_near(fast.projected_s.high * 37 / slow.projected_s.high, 1, 1e-3);
        assert_near(fast.rise.value, slow.rise.value, 1e-3);
    }
}

TEST(intervals_cover_and_flat_series_stay_flat)
{
    struct lp_random random = {3};
    int covered = 0, false_growth = 0, missed_growth = 0;
    for (int trial = 0; trial < 1200; trial++) {
        struct series series;
        struct truth truth = draw(&random, any_shape(trial), between(&random, 0.01, 0.2), &series);
        struct lp_scale_operation found = analyse(&series, 1e6);
        double time = time_at(truth, 1e6);
        covered += found.projected_s.low <= time && time <= found.projected_s.high;
        false_growth += lp_growth_grows(found.growth) && !lp_growth_grows(truth.shape);
        missed_growth += !lp_growth_grows(found.growth) && lp_growth_grows(truth.shape);
    }
    assert_in_range(covered, 1200 * 90 / 100, 1200);
    assert_in_range(false_growth, 0, 200 * 3 / 100);
    assert_in_range(missed_growth, 0, 1000 * 10 / 100);
}

TEST(one_wild_sample_moves_the_least_squares_and_not_the_verdict)
{
    struct lp_random random = {4};
    int changed = 0;
    for (int trial = 0; trial < 200; trial++) {
        struct series series;
        draw(&random, trial % 2 ? LP_GROWTH_LINEAR : LP_GROWTH_FLAT, 0.03, &series);
        struct lp_scale_operation before = analyse(&series, 1e6);
        series.seconds[trial % 4 < 2 ? 0 : series.count - 1] *= 1e4;
        struct lp_scale_operation after = analyse(&series, 1e6);
        assert_true(fabs(after.slope_s) > 2 * fabs(before.slope_s));
        changed += after.growth != before.growth;
    }
    assert_in_range(changed, 0, 6);
}

TEST(a_warm_up_at_the_largest_scales_is_not_growth)
{
    struct series series = {.count = 200};
    for (size_t i = 0; i < series.count; i++) {
        series.scale[i] = 200 - (double)i;
        series.seconds[i] = 1 + 3 * exp(-(double)i / 8) + 0.01 * (double)(i % 3);
    }
    assert_int_equal(analyse(&series, 1e6).growth, LP_GROWTH_UNDECIDED);
}

TEST(growth_of_a_shape_that_is_not_listed_is_still_growth)
{
    for (int trial = 0; trial < 8; trial++) {
        struct series series = {.count = trial % 2 ? 100 : 30};
        for (size_t i = 0; i < series.count; i++) {
            double x = (double)(trial % 2 ? i + 1 : 10 * (i / 3 + 1));
            const double shapes[] = {sqrt(x), exp(x / 10), fmax(x, 50) - 40, 10 + pow(x, 1.5)};
            series.scale[i] = x;
            series.seconds[i] = shapes[trial / 2] * (1 + 0.02 * (double)(i % 3));
        }
        if (!lp_growth_grows(analyse(&series, 1e6).growth))
            fail_msg("trial %d", trial);
    }
}

TEST(any_samples_give_an_ordered_interval_of_real_times)
{
    struct lp_random random = {5};
    for (int trial = 0; trial < 6000; trial++) {
        struct series series = {.count = 1 + lp_random_below(&random, trial % 3 ? 12 : MOST)};
        double widths[] = {1.001, 3, 1e3, 1e14}, scales = between(&random, 2, 1e9);
        double width = widths[lp_random_below(&random, 4)], start = trial % 7 ? 0 : 1e17;
        for (size_t i = 0; i < series.count; i++) {
            series.scale[i] = start + floor(between(&random, 1, scales)) - 1;
            series.seconds[i] = between(&random, 1 / width, width);
            if (trial % 5 == 0)
                series.seconds[i] = floor(series.seconds[i]);
        }
        struct lp_scale_operation found = analyse(&series, between(&random, 1, 1e12));
        struct lp_estimate time = found.projected_s;
        if (found.reason == LP_REASON_ONE_SCALE || found.reason == LP_REASON_FEW_POINTS)
            assert_true(isnan(time.value));
        else if (!(0 <= time.low && time.low <= time.value && time.value <= time.high &&
                   isfinite(time.value)))
            fail_msg("trial %d: %g, %g, %g", trial, time.low, time.value, time.high);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exact_curve_is_named_and_projected_exactly),
        cmocka_unit_test(a_faster_machine_changes_no_verdict),
        cmocka_unit_test(intervals_cover_and_flat_series_stay_flat),
        cmocka_unit_test(one_wild_sample_moves_the_least_squares_and_not_the_verdict),
        cmocka_unit_test(a_warm_up_at_the_largest_scales_is_not_growth),
        cmocka_unit_test(growth_of_a_shape_that_is_not_listed_is_still_growth),
        cmocka_unit_test(any_samples_give_an_ordered_interval_of_real_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
