#include "load/timeline.h"

#include "base/clock.h"
#include "base/memory.h"
#include "unit.h"

TEST(a_long_timeline_joins_neighbours_and_keeps_every_sample)
{
    LP_AUTO(lp_timeline_done) struct lp_timeline timeline = {.length_ns = LP_S};
    for (uint64_t second = 0; second < 201; second++) {
        LP_AUTO(lp_histogram_done) struct lp_histogram latency = {0};
        lp_histogram_add(&latency, second, 2);
        lp_timeline_add(&timeline, second * LP_S, 1, &latency);
    }
    assert_int_equal(timeline.length_ns, 4 * LP_S);
    assert_int_equal(timeline.count, 51);
    for (uint64_t i = 0; i < 50; i++) {
        assert_true(timeline.items[i].errors == 4 && timeline.items[i].latency.count == 8);
        assert_int_equal(timeline.items[i].latency.min_ns, 4 * i);
        assert_int_equal(timeline.items[i].latency.max_ns, 4 * i + 3);
    }
    assert_int_equal(timeline.items[50].latency.count, 2);
}

TEST(a_slow_minute_shows_in_a_day_that_takes_little_room)
{
    LP_AUTO(lp_timeline_done) struct lp_timeline timeline = {.length_ns = LP_S};
    LP_AUTO(lp_histogram_done) struct lp_histogram usual = {0};
    LP_AUTO(lp_histogram_done) struct lp_histogram slow = {0};
    for (uint64_t i = 0; i < 200; i++) /* A slot is 1,024 ns wide here. */
        lp_histogram_add(&usual, 1100 * LP_US + i * 1024, 1);
    lp_histogram_add(&slow, 500 * LP_MS, 200);
    for (uint64_t second = 0; second < 86400; second += 4)
        lp_timeline_add(&timeline, second * LP_S, 0,
                        second >= 50000 && second < 50060 ? &slow : &usual);

    assert_int_equal(timeline.length_ns, 32 * LP_S);
    assert_int_equal(timeline.count, 2700);
    assert_int_equal(timeline.items[50016 / 32].latency.min_ns, 500 * LP_MS);
    for (size_t i = 0; i < 1500; i++) {
        const struct lp_histogram *latency = &timeline.items[i].latency;
        assert_int_equal(latency->count, 1600);
        assert_true(latency->bin_count <= 200 / 8 + 3);
        assert_true(latency->min_ns == usual.min_ns && latency->max_ns == usual.max_ns);
        assert_near((double)lp_histogram_percentile(latency, 50), 1.202e6, 0.005 * 1.202e6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_timeline_joins_neighbours_and_keeps_every_sample),
        cmocka_unit_test(a_slow_minute_shows_in_a_day_that_takes_little_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
