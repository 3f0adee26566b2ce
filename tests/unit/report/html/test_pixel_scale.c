#include "unit.h"

#include "report/html/pixel_scale.h"

#define SCALE(name) LP_AUTO(lp_pixel_scale_done) struct lp_pixel_scale name = {0}

static void assert_ticks(const struct lp_pixel_scale *scale, const char *want)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase got = {0};
    FILE *out = lp_phrase_open(&got);
    for (size_t i = 0; i < scale->ticks.count; i++)
        fprintf(out, "%s%s", i ? ", " : "", scale->ticks.items[i].text);
    assert_string_equal(lp_phrase_text(&got), want);
}

TEST(a_linear_axis_runs_from_zero_to_a_round_number)
{
    SCALE(scale);
    lp_pixel_scale_init(&scale, &(struct lp_axis){.quantity = LP_QUANTITY_RATE}, 30e3, 42e3);
    assert_ticks(&scale, "0, 10k/s, 20k/s, 30k/s, 40k/s, 50k/s");
    scale.from_px = 200;
    assert_near(lp_pixel_scale_place(&scale, 10e3), 160, 1e-9);
    assert_near(lp_pixel_scale_place(&scale, 99e3), 0, 1e-9);
}

TEST(long_times_are_round_on_a_clock)
{
    SCALE(linear);
    lp_pixel_scale_init(&linear, &(struct lp_axis){.quantity = LP_QUANTITY_DURATION}, 0, 1300e9);
    assert_ticks(&linear, "0, 5 min, 10 min, 15 min, 20 min, 25 min");
    SCALE(log);
    lp_pixel_scale_init(&log,
                        &(struct lp_axis){.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION},
                        1.5e9, 7200e9);
    assert_ticks(&log, "1 s, 10 s, 60 s, 10 min, 1 h");
    SCALE(clock); /* date -u -d @1700000000: 22:13:20 */
    lp_pixel_scale_init(&clock, &(struct lp_axis){.quantity = LP_QUANTITY_TIME}, 1700000000,
                        1700007200);
    assert_ticks(&clock, "22:30, 23:00, 23:30, 00:00");
}

TEST(bandwidth_is_round_in_powers_of_1024)
{
    SCALE(scale);
    lp_pixel_scale_init(&scale, &(struct lp_axis){.quantity = LP_QUANTITY_BANDWIDTH}, 0, 140 << 20);
    assert_ticks(&scale, "0, 50 MiB/s, 100 MiB/s, 150 MiB/s");
}

TEST(a_log_axis_thins_its_ticks_as_it_grows)
{
    const struct lp_axis axis = {.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION};
    SCALE(narrow);
    lp_pixel_scale_init(&narrow, &axis, 130e3, 800e3);
    assert_ticks(&narrow, "100 us, 200 us, 500 us, 1 ms");
    SCALE(wide);
    lp_pixel_scale_init(&wide, &axis, 130e3, 800e6);
    assert_ticks(&wide, "100 us, 1 ms, 10 ms, 100 ms, 1 s");
    wide.to_px = 400;
    assert_near(lp_pixel_scale_place(&wide, 1e6), 100, 1e-9);
}

TEST(degenerate_values_still_get_a_place)
{
    static const double values[] = {0, 1e-300, 7, 1e308};
    for (size_t i = 0; i < 2 * LP_COUNT(values); i++) {
        SCALE(scale);
        const struct lp_axis axis = {.scale = i % 2 ? LP_AXIS_LOG : LP_AXIS_LINEAR};
        lp_pixel_scale_init(&scale, &axis, values[i / 2], values[i / 2]);
        assert_true(isfinite(scale.high) && scale.low < scale.high);
        assert_in_range(scale.ticks.count, 2, 7);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_linear_axis_runs_from_zero_to_a_round_number),
        cmocka_unit_test(long_times_are_round_on_a_clock),
        cmocka_unit_test(bandwidth_is_round_in_powers_of_1024),
        cmocka_unit_test(a_log_axis_thins_its_ticks_as_it_grows),
        cmocka_unit_test(degenerate_values_still_get_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
