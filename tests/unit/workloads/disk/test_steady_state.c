#include "workloads/disk/steady_state.h"

#include <math.h>

#include "unit.h"

/* 100, 104, 102, 110 have the mean 104. At 2 s apart, their fitted slope is 28 / 20 a second. */
static struct lp_steady_finding judge(const char *text)
{
    static const struct lp_steady_sample samples[] = {
        {{100, 4096}}, {{104, 4096}}, {{102, 4096}}, {{110, 4096}}};
    struct lp_steady_criterion criterion;
    struct lp_error err;
    assert_int_equal(lp_steady_criterion_parse(text, &criterion, &err), 0);
    return lp_steady_judge(&criterion, samples, LP_COUNT(samples), 2);
}

TEST(no_sample_may_be_as_far_from_the_mean_as_the_limit)
{
    assert_true(fabs(judge("iops:5%").criterion - 6.0 / 104) < 1e-12);
    assert_false(judge("iops:5%").is_steady);
    assert_true(judge("iops:6%").is_steady);
    assert_false(judge("iops:6").is_steady);
    assert_true(judge("bw:1").is_steady);
}

TEST(the_slope_is_that_of_least_squares)
{
    assert_true(fabs(judge("iops_slope:2").criterion - 1.4) < 1e-12);
    assert_true(judge("iops_slope:1.4%").is_steady);
    assert_false(judge("iops_slope:1.3%").is_steady);
}

TEST(nothing_at_all_is_not_steady)
{
    assert_false(judge("lat:5%").is_steady);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_sample_may_be_as_far_from_the_mean_as_the_limit),
        cmocka_unit_test(the_slope_is_that_of_least_squares),
        cmocka_unit_test(nothing_at_all_is_not_steady),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
