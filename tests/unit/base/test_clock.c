#include "base/clock.h"

#include "unit.h"

TEST(nanoseconds_convert)
{
    struct timespec time = lp_timespec(2 * LP_S + 5 * LP_US);
    assert_int_equal(time.tv_sec, 2);
    assert_int_equal(time.tv_nsec, 5000);
    assert_near(lp_seconds(1500 * LP_MS), 1.5, 0);
}

TEST(the_clock_counts_a_sleep)
{
    uint64_t start_ns = lp_now_ns();
    struct timespec nap = lp_timespec(2 * LP_MS);
    assert_int_equal(nanosleep(&nap, NULL), 0);
    assert_in_range(lp_now_ns() - start_ns, 2 * LP_MS, 60 * LP_S);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nanoseconds_convert),
        cmocka_unit_test(the_clock_counts_a_sleep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
