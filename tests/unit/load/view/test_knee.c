#include "unit.h"

#include "load/view/knee.h"

TEST(the_knee_is_the_first_to_reach_nine_tenths_of_the_peak)
{
    assert_int_equal(lp_knee((const double[]){100, 899, 900, 1000}, 4), 2);
    assert_int_equal(lp_knee((const double[]){100, 950, 1000, 200}, 4), 1);
    assert_int_equal(lp_knee((const double[]){1, 2, 4}, 3), 2);
    assert_int_equal(lp_knee((const double[]){5, 5, 5}, 3), 0);
}

TEST(what_was_not_measured_is_passed_over)
{
    assert_int_equal(lp_knee((const double[]){NAN, 10, NAN, 100}, 4), 3);
}

TEST(without_throughput_there_is_no_knee)
{
    assert_int_equal(lp_knee((const double[]){0, NAN, 0}, 3), 3);
    assert_int_equal(lp_knee(NULL, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_knee_is_the_first_to_reach_nine_tenths_of_the_peak),
        cmocka_unit_test(what_was_not_measured_is_passed_over),
        cmocka_unit_test(without_throughput_there_is_no_knee),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
