#include "load/view/sample_results.h"

#include "load/load.h"
#include "report/report.h"

#define VIEW(name, result)                                                                         \
    LP_AUTO(lp_view_done) struct lp_view name = {0};                                               \
    lp_result_view(result, &(name))

TEST(throughput_shows_the_knee_the_spread_and_what_broke)
{
    static const char *const values[] = {"1", "4", "16"};
    static const uint64_t rates[] = {1000, 1200, 4000, 4100, 4000, 4200};
    RESULT(result);
    vary(&result, "parallelism", true);
    for (uint32_t i = 0; i < 6; i++)
        add_reads(&result, values[i / 2], i % 2 + 1, rates[i], LP_MS);
    break_limit(&lp_load_of(&result)->steps[4], "reads: slow");
    break_limit(&lp_load_of(&result)->steps[5], "reads: slow");
    VIEW(view, &result);

    assert_int_equal(view.chart_count, 3);
    const struct lp_chart *chart = &view.charts[0];
    assert_int_equal(chart->x.scale, LP_AXIS_LOG);
    assert_int_equal(chart->rules.count, 1);
    assert_near(chart->rules.items[0].at, 4, 0);
    const struct lp_point *points = chart->series->points;
    assert_near(points[0].y, 1100, 0);
    assert_near(points[0].low, 1000, 0);
    assert_near(points[0].high, 1200, 0);
    assert_int_equal(points[1].tone, LP_TONE_PLAIN);
    assert_int_equal(points[2].tone, LP_TONE_BAD);
    assert_string_equal(points[2].hover, "parallelism 16: 4.1k/s (4k/s to 4.2k/s); a limit broke");
}

TEST(a_chart_does_not_blame_its_job_for_anothers_limit)
{
    RESULT(result);
    vary(&result, "shards", true);
    add_reads(&result, "1", 1, 1000, LP_MS);
    break_limit(add_reads(&result, "2", 1, 2000, LP_MS), "web: slow");
    VIEW(view, &result);
    assert_string_equal(view.charts[0].bad_means, "another's limit broke");
    assert_string_equal(view.charts[0].series->points[1].hover,
                        "shards 2: 2k/s; another's limit broke");
}

TEST(unordered_values_are_drawn_in_order_with_no_knee)
{
    RESULT(result);
    vary(&result, "parallelism", true);
    add_reads(&result, "20", 1, 2000, LP_MS);
    add_reads(&result, "30", 1, 2001, LP_MS);
    add_reads(&result, "10", 1, 1000, LP_MS);
    VIEW(view, &result);
    assert_int_equal(view.charts[0].x.scale, LP_AXIS_LINEAR);
    assert_int_equal(view.charts[0].rules.count, 0);
    assert_near(view.charts[0].series->points[0].y, 1000, 0);
}

TEST(a_curve_stops_where_the_samples_run_out)
{
    RESULT(result);
    time_out(add_reads(&result, NULL, 1, 9950, LP_MS)->rows, 50, 5 * LP_S);
    VIEW(view, &result);
    assert_int_equal(view.chart_count, 1);
    const struct lp_series *curve = view.charts[0].series;
    /* Of 10000 samples, ten lie beyond p99.9. */
    const struct lp_point *end = &curve->points[curve->point_count - 1];
    assert_near(end->x, 3, 1e-9);
    assert_string_equal(end->hover, "latency: p99.9 at least 5 s");
    assert_int_equal(end->tone, LP_TONE_DOUBT);
    assert_string_equal(curve->points[0].hover, "latency: p50 1 ms");
}

TEST(a_grid_is_a_heat_map_with_holes_where_nothing_ran)
{
    RESULT(result);
    vary(&result, "depth", true);
    vary(&result, "type", false);
    set_value(add_reads(&result, "8", 1, 1000, LP_MS), 1, "b");
    set_value(add_reads(&result, "8", 1, 2000, LP_MS), 1, "a");
    set_value(add_reads(&result, "2", 1, 3000, LP_MS), 1, "a");
    VIEW(view, &result);
    const struct lp_chart *map = &view.charts[0];
    assert_int_equal(map->kind, LP_CHART_HEAT_MAP);
    assert_string_equal(map->caption, "Blank cells were not run.");
    assert_string_equal(map->x.ticks.items[0].text, "2");
    assert_string_equal(map->y.ticks.items[1].text, "a");
    assert_near(map->series->points[0].x, 0, 0);
    assert_near(map->series->points[0].y, 1, 0);
    assert_near(map->series->points[0].shade.value, 3000, 0);
    REPORT(page, &result, "html");
    assert_contains(page, "<title>depth 2, type a: 3k/s</title><rect");
}

TEST(errors_after_the_window_make_no_rate)
{
    RESULT(result);
    struct lp_timeline *timeline = &add_reads(&result, NULL, 1, 1000, LP_MS)->rows->timeline;
    timeline->length_ns = 250 * LP_MS;
    LP_APPEND(timeline->items, timeline->count)->errors = 1;
    LP_APPEND(timeline->items, timeline->count)->errors = 90;
    VIEW(view, &result);
    const struct lp_point *last = &view.charts[view.chart_count - 1].series->points[1];
    assert_near(last->y, 90, 0);
    assert_string_equal(last->hover, "90 errors in 250 ms, or after the window");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(throughput_shows_the_knee_the_spread_and_what_broke),
        cmocka_unit_test(a_chart_does_not_blame_its_job_for_anothers_limit),
        cmocka_unit_test(unordered_values_are_drawn_in_order_with_no_knee),
        cmocka_unit_test(a_curve_stops_where_the_samples_run_out),
        cmocka_unit_test(a_grid_is_a_heat_map_with_holes_where_nothing_ran),
        cmocka_unit_test(errors_after_the_window_make_no_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
