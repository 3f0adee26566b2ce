#include "workloads/http/connection_gauge.h"

#include "unit.h"

static const struct lp_window window = {.begin_ns = 50, .start_ns = 100, .stop_ns = 200};

TEST(only_time_inside_the_window_counts)
{
    struct lp_connection_gauge census = {0};
    for (int i = 0; i < 3; i++)
        lp_connection_gauge_open(&census, &(struct lp_window){0}, 10);
    lp_connection_gauge_close(&census, &window, 60);  /* Two from the start, */
    lp_connection_gauge_close(&census, &window, 125); /* one from a quarter of the way, */
    lp_connection_gauge_open(&census, &window, 175);  /* two for the last quarter. */
    lp_connection_gauge_open(&census, &window, 300);
    assert_near(lp_connection_gauge_mean(&census, &window), 1.5, 0);
    assert_int_equal(census.opened, 1);
}

TEST(connections_that_never_change_are_all_held)
{
    struct lp_connection_gauge census = {0};
    lp_connection_gauge_open(&census, &(struct lp_window){0}, 10);
    assert_near(lp_connection_gauge_mean(&census, &window), 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_time_inside_the_window_counts),
        cmocka_unit_test(connections_that_never_change_are_all_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
