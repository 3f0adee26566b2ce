/* Charts as HTML. The places of bars are percentages that can be worked out by hand. */
#include "load/view/sample_results.h"

#include "report/html/page.h"

#define CHART(name, its_kind) LP_AUTO(lp_chart_done) struct lp_chart name = {.kind = (its_kind)}
#define DRAWN(name, writer, chart) LP_AUTO(lp_freep) char *(name) = draw(writer, chart)

static char *draw(void (*writer)(FILE *, const struct lp_chart *), const struct lp_chart *chart)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    writer(out, chart);
    fclose(out);
    return text;
}

TEST(a_box_is_as_wide_as_its_share)
{
    CHART(chart, LP_CHART_TREE);
    lp_chart_add_bar(&chart, (struct lp_bar){lp_words("root"), .to = 8});
    lp_chart_add_bar(&chart, (struct lp_bar){lp_words("<a>"), .from = 6, .to = 8, .depth = 1,
                                             .tone = LP_TONE_BAD});
    DRAWN(html, lp_html_tree, &chart);
    assert_contains(html, "plain\" style=\"left:0.00%;width:100.00%\"");
    assert_contains(html, "<div class=\"track\"><div class=\"box name bad\" style=\"left:75.00%;"
                          "width:25.00%\" title=\"&#60;a&#62;\">&#60;a&#62;</div>");
}

TEST(an_interval_lies_against_its_bands)
{
    /* From -0.5 to 0.5, and a tenth of that more at each end: 1.2 in all. */
    CHART(chart, LP_CHART_INTERVALS);
    lp_chart_add_bar(&chart, (struct lp_bar){lp_words("iops"), .from = -0.5, .middle = 0.12,
                                             .to = 0.5, .doubt_from = NAN, .bad_from = 0.3});
    DRAWN(html, lp_html_intervals, &chart);
    assert_contains(html, "zone bad\" style=\"left:75.00%;width:25.00%");
    assert_contains(html, "whisker plain\" style=\"left:8.33%;width:83.33%");
    assert_contains(html, "estimate plain\" style=\"left:60.00%");
    assert_lacks(html, "zone doubt\" style");
    assert_lacks(html, "beyond");
}

TEST(one_wild_estimate_does_not_squash_the_bands)
{
    CHART(chart, LP_CHART_INTERVALS);
    lp_chart_add_bar(&chart, (struct lp_bar){lp_words("p99"), .from = NAN, .middle = 500, .to = NAN,
                                             .doubt_from = 0.1, .bad_from = 0.25});
    DRAWN(html, lp_html_intervals, &chart);
    assert_contains(html, "zone bad\" style=\"left:29.17%"); /* 0.35 of 1.2 */
    assert_contains(html, "goes beyond it");
}

TEST(one_long_wait_among_135000_tasks_is_drawn_in_a_small_page)
{
    CHART(chart, LP_CHART_GANTT);
    chart.x.quantity = LP_QUANTITY_TIME;
    for (int i = 0; i < 135000; i++) {
        double from = i * 0.64;
        double wait = i == 67500 ? 25000 : 100 + i % 997;
        lp_chart_add_bar(&chart,
                         (struct lp_bar){lp_words("%0100d", i), lp_words("%0150d", i), .from = from,
                                         .middle = from + wait, .to = i ? from + wait + 900 : 1e5});
    }
    DRAWN(html, lp_html_gantt, &chart);
    /* Row 200 of 400, from 43,200 s for 25,000 s, of 100,000. */
    assert_contains(html, "M432.0 200h250.0v1H432.0z");
    assert_contains(html, "67500\t");
    assert_true(strlen(html) < 3500000);
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(a_point_joined_to_no_other_is_marked)
{
    CHART(chart, LP_CHART_PLOT);
    struct lp_series *series = lp_chart_add_series(&chart, LP_SERIES_CURVE, "longest");
    for (int i = 0; i < 5; i++)
        lp_series_add(series, (struct lp_point){i, 1, .after_gap = i == 2 || i == 3});
    DRAWN(html, lp_html_plot, &chart);
    assert_int_equal(count_of(html, "class=\"solid\""), 3); /* It, the end and the legend. */
}

TEST(a_long_curve_gives_few_values_on_hovering_and_its_peak_among_them)
{
    CHART(chart, LP_CHART_PLOT);
    struct lp_series *series = lp_chart_add_series(&chart, LP_SERIES_CURVE, "waiting");
    for (int i = 0; i < 600; i++)
        lp_series_add(series, (struct lp_point){i, .y = i == 333 ? 70 : 1});
    DRAWN(html, lp_html_plot, &chart);
    assert_int_equal(count_of(html, "<title>"), 60);
    assert_contains(html, "<title>waiting: 70 at 333</title>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_box_is_as_wide_as_its_share),
        cmocka_unit_test(an_interval_lies_against_its_bands),
        cmocka_unit_test(one_wild_estimate_does_not_squash_the_bands),
        cmocka_unit_test(one_long_wait_among_135000_tasks_is_drawn_in_a_small_page),
        cmocka_unit_test(a_point_joined_to_no_other_is_marked),
        cmocka_unit_test(a_long_curve_gives_few_values_on_hovering_and_its_peak_among_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
