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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_timeline_joins_neighbours_and_keeps_every_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
