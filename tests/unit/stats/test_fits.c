#include "unit.h"

#include <stdlib.h>

#include "base/random.h"
#include "stats/line_fit.h"
#include "stats/median.h"
#include "stats/student.h"

TEST(a_line_matches_a_hand_calculation)
{
    const double x[] = {1, 2, 3, 9, 4, 5}, y[] = {1, 3, 2, NAN, 1, 3};
    struct lp_line line = lp_line_fit(x, y, 6); /* Sxx = 10, Sxy = 2, Syy = 4. */
    assert_near(line.slope, 0.2, 1e-15);
    assert_near(line.intercept, 1.4, 1e-15);
    assert_near(line.r, 2 / sqrt(40), 1e-15);
    assert_near(line.slope_error, sqrt(3.6 / 3 / 10), 1e-15);
}

TEST(what_the_points_do_not_determine_is_unknown)
{
    const double rising[] = {1, 2, 3}, same[] = {0.1, 0.1, 0.1};
    assert_true(isnan(lp_line_fit(same, rising, 3).slope));
    assert_true(isnan(lp_line_fit(rising, rising, 0).slope));
    assert_true(isnan(lp_line_fit(rising, rising, 2).slope_error));
    assert_true(isnan(lp_line_fit(rising, same, 3).r));
    assert_near(lp_line_fit(rising, same, 3).slope, 0, 0);
}

TEST(residuals_are_orthogonal_and_an_offset_costs_no_digits)
{
    struct lp_random random = {1};
    for (int trial = 0; trial < 200; trial++) {
        double x[64], far[64], y[64], sum = 0, moment = 0;
        size_t count = 3 + lp_random_below(&random, 61);
        for (size_t i = 0; i < count; i++) {
            x[i] = (double)(i + lp_random_below(&random, 2) * 100);
            far[i] = x[i] + 1e12;
            y[i] = x[i] + 50 * lp_random_fraction(&random);
        }
        struct lp_line line = lp_line_fit(x, y, count);
        for (size_t i = 0; i < count; i++) {
            sum += y[i] - line.intercept - line.slope * x[i];
            moment += x[i] * (y[i] - line.intercept - line.slope * x[i]);
        }
        assert_near(sum, 0, 1e-10);
        assert_near(moment, 0, 1e-8);
        assert_near(lp_line_fit(far, y, count).slope, line.slope, 1e-6);
    }
}

static int rising(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

TEST(the_median_is_the_middle_of_the_sorted_values)
{
    struct lp_random random = {2};
    for (int trial = 0; trial < 2000; trial++) {
        double values[100];
        size_t count = 1 + lp_random_below(&random, 100);
        uint64_t kinds = 1 + lp_random_below(&random, trial % 2 ? 4 : 1000);
        for (size_t i = 0; i < count; i++)
            values[i] = (double)lp_random_below(&random, kinds);
        double median = lp_median(values, count);
        qsort(values, count, sizeof(*values), rising);
        assert_near(median, (values[(count - 1) / 2] + values[count / 2]) / 2, 0);
    }
}

TEST(a_selected_value_stands_where_sorting_would_put_it)
{
    struct lp_random random = {4};
    for (int trial = 0; trial < 2000; trial++) {
        double values[100];
        size_t count = 1 + lp_random_below(&random, 100), rank = lp_random_below(&random, count);
        for (size_t i = 0; i < count; i++)
            values[i] = (double)lp_random_below(&random, trial % 2 ? 4 : 1000);
        double value = lp_select_rank(values, count, rank);
        for (size_t i = 0; i < count; i++)
            assert_true((i > rank || values[i] <= value) && (i < rank || values[i] >= value));
        qsort(values, count, sizeof(*values), rising);
        assert_near(value, values[rank], 0);
    }
}

TEST(students_t_matches_its_closed_forms_and_the_tables)
{
    for (int i = -40; i <= 40; i++) {
        double t = i * abs(i) / 16.0;
        assert_near(lp_student_cdf(t, 1), 0.5 + atan(t) / M_PI, 1e-13);
        assert_near(lp_student_cdf(t, 2), 0.5 + t / (2 * sqrt(2 + t * t)), 1e-13);
    }
    assert_near(lp_student_quantile(0.975, 10), 2.228139, 1e-6);
    assert_near(lp_student_quantile(0.005, 30), -2.749996, 1e-6);
    assert_near(lp_student_quantile(0.975, INFINITY), 1.959963984540054, 1e-14);
    assert_true(isnan(lp_student_quantile(1.5, 3)) && isnan(lp_student_cdf(1, 0)));
}

TEST(a_quantile_inverts_the_distribution)
{
    struct lp_random random = {3};
    for (int trial = 0; trial < 2000; trial++) {
        double freedom = exp(16 * lp_random_fraction(&random) - 0.5);
        double p = exp(-20 * lp_random_fraction(&random));
        assert_near(lp_student_cdf(lp_student_quantile(p, freedom), freedom) / p, 1, 1e-6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_matches_a_hand_calculation),
        cmocka_unit_test(what_the_points_do_not_determine_is_unknown),
        cmocka_unit_test(residuals_are_orthogonal_and_an_offset_costs_no_digits),
        cmocka_unit_test(the_median_is_the_middle_of_the_sorted_values),
        cmocka_unit_test(a_selected_value_stands_where_sorting_would_put_it),
        cmocka_unit_test(students_t_matches_its_closed_forms_and_the_tables),
        cmocka_unit_test(a_quantile_inverts_the_distribution),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
