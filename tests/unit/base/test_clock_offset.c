#include "base/clock_offset.h"

#include "base/clock.h"
#include "base/memory.h"
#include "unit.h"

TEST(the_shortest_round_trip_sets_the_offset_until_a_clock_is_reset)
{
    struct lp_offset offset = {0};
    /* Redis is 500 s behind. The first answer was held up on its way back. */
    lp_offset_learn(&offset, 1000 * LP_S, 500 * LP_S + LP_MS, 1000 * LP_S + 40 * LP_MS);
    assert_int_equal(offset.ahead_ns + 500 * LP_S + 19 * LP_MS, 0);
    lp_offset_learn(&offset, 1001 * LP_S, 501 * LP_S + LP_MS, 1001 * LP_S + 2 * LP_MS);
    lp_offset_learn(&offset, 1002 * LP_S, 502 * LP_S + LP_MS, 1002 * LP_S + 30 * LP_MS);
    assert_int_equal(offset.ahead_ns + 500 * LP_S, 0);
    /* Half the trip, a microsecond for Redis's grain, and 100 ppm of ten seconds. */
    assert_int_equal(lp_offset_error_ns(&offset, 1011 * LP_S + 2 * LP_MS), 2 * LP_MS + LP_US);

    lp_offset_learn(&offset, 1003 * LP_S, 1010 * LP_S + 15 * LP_MS, 1003 * LP_S + 30 * LP_MS);
    assert_int_equal(offset.ahead_ns, 7 * LP_S);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shortest_round_trip_sets_the_offset_until_a_clock_is_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
