#include "load/steady.h"

#include "base/clock.h"
#include "unit.h"

/* Intervals of half a second. */
static bool changes(const uint64_t *counts, size_t count, double active_s,
                    struct lp_rate_change *out)
{
    struct lp_interval items[LP_TIMELINE_MAX] = {0};
    for (size_t i = 0; i < count; i++)
        items[i].latency.count = counts[i];
    const struct lp_row row = {
        .active_s = active_s,
        .timeline = {.length_ns = 500 * LP_MS, .items = items, .count = count}};
    return lp_steady_find_change(&row, out);
}

TEST(a_fall_gives_both_levels_and_its_time)
{
    const uint64_t counts[] = {620, 630, 625, 600, 200, 90, 85, 80};
    struct lp_rate_change change;
    assert_true(changes(counts, LP_COUNT(counts), 4, &change));
    assert_near(change.before_per_s, 1250, 1e-9);
    assert_near(change.after_per_s, 170, 1e-9);
    assert_near(change.at_s, 2, 1e-9);
}

TEST(scatter_a_stall_few_requests_and_a_short_last_interval_are_no_change)
{
    const uint64_t cases[][8] = {
        {900, 400, 1100, 700, 300, 800, 350, 500},
        {600, 600, 600, 600, 600, 600, 0, 600},
        {4, 4, 4, 4, 2, 2, 2, 2},
        {600, 600, 600, 600, 500, 500, 500, 500},
    };
    struct lp_rate_change change;
    for (size_t i = 0; i < LP_COUNT(cases); i++)
        assert_false(changes(cases[i], 8, 4, &change));
    assert_false(changes((const uint64_t[]){600, 600, 600, 600, 60, 1}, 6, 2.05, &change));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fall_gives_both_levels_and_its_time),
        cmocka_unit_test(scatter_a_stall_few_requests_and_a_short_last_interval_are_no_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
