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

/* An interval of a second, with `samples` latencies of 1 ms. */
static void add_interval(struct lp_row *row, uint64_t samples, uint64_t errors)
{
    row->timeline.length_ns = LP_S;
    struct lp_interval *interval = LP_APPEND(row->timeline.items, row->timeline.count);
    interval->errors = errors;
    if (samples > 0)
        lp_histogram_add(&interval->latency, LP_MS, samples);
}

/* A job that began so many seconds after 1970, and answered `count` in each of three seconds. */
static struct lp_row *add_timed(struct lp_step *step, const char *job, uint64_t start_s,
                                uint64_t count)
{
    struct lp_row *row = add_row(step, job, "read", 3 * count, LP_MS);
    lp_spans_add(&row->ran, (struct lp_span){start_s * LP_S, (start_s + 3) * LP_S});
    for (int i = 0; i < 3; i++)
        add_interval(row, count, 0);
    return row;
}

TEST(all_jobs_share_one_timeline_by_the_clock)
{
    RESULT(result);
    struct lp_step *step = add_step(&result, NULL, 1);
    add_timed(step, "early", 3600, 100);
    add_timed(step, "late", 3602, 7);
    VIEW(view, &result);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(view.charts[i].series_count, 2);
        assert_near(view.charts[i].span.from, 3600, 0);
        assert_near(view.charts[i].span.to, 3605, 0);
    }
    const struct lp_series *late = &view.charts[0].series[1];
    assert_int_equal(late->point_count, 2); /* The last interval has no rate. */
    assert_near(late->points[0].x, 3602.5, 0);
    assert_string_equal(late->points[0].hover, "late at 01:00:02: 7/s");
}

TEST(requests_that_timed_out_are_no_throughput)
{
    RESULT(result);
    struct lp_row *row = add_reads(&result, NULL, 1, 90, LP_MS)->rows;
    time_out(row, 100, LP_S);
    add_interval(row, 100, 10);
    add_interval(row, 90, 90);
    VIEW(view, &result);
    assert_int_equal(view.charts[0].series->point_count, 1);
    assert_near(view.charts[0].series->points[0].y, 90, 0);
    assert_near(view.charts[2].series->points[0].y, 0.1, 1e-12);
    assert_near(view.charts[2].series->points[1].y, 1, 0);

    /* Any of the first ten errors may now be failures, which have no latency. */
    row->failed = 10;
    VIEW(mixed, &result);
    assert_string_equal(mixed.charts[0].series->points[0].hover, "reads at 500 ms: at least 90/s");
}

TEST(an_interval_with_answers_to_the_warm_up_has_no_rate)
{
    RESULT(result);
    add_timed(add_step(&result, NULL, 1), "reads", 0, 100)->warmup_held_ns = 400 * LP_MS;
    VIEW(view, &result);
    assert_int_equal(view.charts[0].series->point_count, 1);
    assert_near(view.charts[0].series->points[0].x, 1.5, 0);
}

TEST(jobs_beyond_the_fifth_are_added_up)
{
    RESULT(result);
    struct lp_step *step = add_step(&result, NULL, 1);
    for (char name[] = "a"; name[0] <= 'i'; name[0]++)
        add_timed(step, name, 60, 10);
    break_limit(step, "i: slow");
    VIEW(view, &result);
    const struct lp_series *lines = view.charts[0].series;
    assert_int_equal(view.charts[0].series_count, 6);
    assert_string_equal(lines[4].name, "i");
    assert_string_equal(lines[5].name, "the other 4 together");
    for (size_t i = 0; i < lines[5].point_count; i++)
        assert_near(lines[5].points[i].y, 40, 1e-9);
    assert_true(lines[5].point_count > 0);
}

TEST(green_covers_only_what_held)
{
    RESULT(result);
    vary(&result, "parallelism", true);
    add_reads(&result, "1", 1, 1000, LP_MS);
    break_limit(add_reads(&result, "2", 1, 2000, LP_MS), "reads: slow");
    VIEW(view, &result);
    assert_int_equal(view.findings->tone, LP_TONE_GOOD);
    assert_string_equal(view.findings->text + view.findings->bad_from,
                        "It breaks a limit at parallelism 2: slow.");

    result.status = LP_STATUS_INTERRUPTED;
    REPORT(page, &result, "html");
    assert_contains(page, "<p class=\"finding bad continued\">It breaks");
    assert_lacks(page, "finding good");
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
        cmocka_unit_test(all_jobs_share_one_timeline_by_the_clock),
        cmocka_unit_test(requests_that_timed_out_are_no_throughput),
        cmocka_unit_test(an_interval_with_answers_to_the_warm_up_has_no_rate),
        cmocka_unit_test(jobs_beyond_the_fifth_are_added_up),
        cmocka_unit_test(green_covers_only_what_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
