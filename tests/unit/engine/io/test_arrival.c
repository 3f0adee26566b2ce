#include "engine/io/arrival.h"

#include "unit.h"

#define WALL (1700000000 * LP_S)

static uint64_t date(struct lp_arrival_clock *clock, uint64_t wall_ns, uint64_t now_ns)
{
    const struct {
        size_t size;
        int level, type;
        struct timespec wall;
    } control = {sizeof control, SOL_SOCKET, SCM_TIMESTAMPNS, lp_timespec(wall_ns)};
    return lp_arrival_time(clock, &control, sizeof control, now_ns);
}

static void read_clocks(struct lp_arrival_clock *clock, uint64_t now_ns, uint64_t offset_ns)
{
    lp_arrival_clock_note(clock, now_ns - 20, now_ns + offset_ns, now_ns + 20);
}

TEST(a_reply_is_dated_when_it_arrived_and_not_when_it_was_read)
{
    struct lp_arrival_clock clock = {0};
    read_clocks(&clock, 5 * LP_S, WALL);
    /* A reading during which the thread was held up is no step. */
    lp_arrival_clock_note(&clock, 6 * LP_S, WALL + 6 * LP_S + 50, 7 * LP_S);
    assert_int_equal(date(&clock, WALL + 4 * LP_S, 7 * LP_S), 4 * LP_S);
    assert_int_equal(lp_arrival_time(&clock, "", 0, 7 * LP_S), 7 * LP_S);
    assert_false(clock.is_exact);
}

TEST(a_step_of_the_wall_clock_does_not_reach_a_date)
{
    const uint64_t offsets[] = {WALL + 3600 * LP_S, WALL - 3600 * LP_S, WALL + 10 * LP_US};
    for (size_t i = 0; i < 3; i++) {
        struct lp_arrival_clock clock = {0};
        read_clocks(&clock, 5 * LP_S, WALL);
        read_clocks(&clock, 6 * LP_S, offsets[i]);
        assert_int_equal(date(&clock, WALL + 6 * LP_S - LP_MS, 6 * LP_S), 6 * LP_S);
        read_clocks(&clock, 8 * LP_S, offsets[i]);
        assert_int_equal(date(&clock, offsets[i] + 8 * LP_S - LP_MS, 8 * LP_S), 8 * LP_S - LP_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_is_dated_when_it_arrived_and_not_when_it_was_read),
        cmocka_unit_test(a_step_of_the_wall_clock_does_not_reach_a_date),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
