#include "load/view/sample_results.h"

TEST(renderers_are_found_by_name_or_ending)
{
    assert_non_null(lp_renderer_find("text"));
    assert_string_equal(lp_renderer_name_for("MD"), "markdown");
    assert_null(lp_renderer_find("pdf"));
}

TEST(the_whole_of_a_small_report)
{
    RESULT(result);
    vary(&result, "parallelism", true);
    add_reads(&result, "1", 1, 10240, 100 * LP_US);
    add_reads(&result, "16", 1, 40960, 1200 * LP_US);
    lp_warnings_add(&result.warnings, "cache", "reads may have hit a cache");
    REPORT(text, &result, "text");
    assert_string_equal(
        text, "reads holds its limits up to parallelism 16: 41k/s, p99 1.2 ms; throughput was\n"
              "  still rising at the last step.\n"
              "\n"
              "parallelism     rate  bandwidth     p50     p99   p99.9  errors\n"
              "          1  10.2k/s   40 MiB/s  100 us  100 us  100 us      0%\n"
              "         16    41k/s  160 MiB/s  1.2 ms  1.2 ms  1.2 ms      0%\n"
              "\n"
              "A single run on io_uring: only repeats tell a finding from noise.\n"
              "warning: reads may have hit a cache\n");
}

TEST(repeats_give_the_median_rate_and_merged_percentiles)
{
    RESULT(result);
    add_reads(&result, NULL, 1, 9000, LP_MS);
    add_reads(&result, NULL, 2, 1000, 100 * LP_MS);
    add_reads(&result, NULL, 3, 2560, LP_MS);
    add_reads(&result, NULL, 4, 50000, 900 * LP_MS)->partial = true;
    PROSE(text, &result);
    /* 1000 of 12560 are slow. The mean of the three p99s would be 34 ms. */
    assert_contains(text, "reads 2.56k/s 1k-9k 10 MiB/s 1 ms 100 ms 100 ms 0%\n");
    assert_contains(text, "Left out: 1 repeat cut short.");
}

TEST(connections_are_shown_once_some_were_lost_or_renewed)
{
    RESULT(result);
    const struct lp_connections all = {.known = true, .asked = 10, .held = 10};
    add_reads(&result, NULL, 1, 100, LP_MS)->rows->connections = all;
    PROSE(quiet, &result);
    assert_lacks(quiet, "Connections");

    add_reads(&result, NULL, 2, 100, LP_MS)->rows->connections =
        (struct lp_connections){.known = true, .asked = 10, .held = 6, .opened = 5, .resent = 1};
    PROSE(text, &result);
    assert_contains(text, "job asked held opened resent\nreads 10 8 5 1\n");
}

TEST(a_percentile_is_never_above_the_maximum)
{
    RESULT(result);
    /* Its slot ends at 1005055 ns, which would read 1.01 ms. */
    add_reads(&result, NULL, 1, 20000, 1004900);
    PROSE(text, &result);
    assert_contains(text, " 1 ms 1 ms 1 ms ");
}

TEST(doubtful_percentiles_are_marked_and_errors_have_causes)
{
    RESULT(result);
    struct lp_row *row = add_reads(&result, NULL, 1, 1900, LP_MS)->rows;
    time_out(row, 60, 5 * LP_S);
    row->failed = 30;
    row->unsent = 10;
    row->due = 2000;
    lp_row_add_cause(row, "http_503", 28);
    lp_row_add_cause(row, "reset", 2);
    PROSE(text, &result);
    assert_contains(text, " 1 ms >=5 s >=5 s* 5%\n");
    assert_contains(text, "job due timed out unsent failed causes\n"
                          "reads 2000 60 10 30 http_503 28, reset 2\n");
    assert_contains(text, "\n>= at least");
    assert_contains(text, "\n* too few samples");
}

TEST(unknown_is_a_dash)
{
    RESULT(result);
    struct lp_step *step = add_reads(&result, NULL, 1, 0, 0);
    step->window_s = 0;
    step->rows->per_second = NAN;
    PROSE(text, &result);
    assert_contains(text, "\nreads - - - - - -\n");
}

TEST(options_add_percentiles_and_drop_warnings)
{
    RESULT(result);
    add_reads(&result, NULL, 1, 1000, LP_MS);
    lp_warnings_add(&result.warnings, "code", "careful");
    REPORT(usual, &result, "text");
    assert_lacks(usual, "p99.99");
    LP_AUTO(lp_freep)
    char *text = report_with(
        &result, 1, "text", (struct lp_report_options){.percentiles = true, .omit_warnings = true});
    assert_contains(text, "Percentiles of reads\n"
                          "samples  mean   p50   p90   p95   p99  p99.9  p99.99   max\n"
                          "   1000  1 ms  1 ms  1 ms  1 ms  1 ms  1 ms*   1 ms*  1 ms\n");
    assert_lacks(text, "careful");
}

TEST(two_jobs_in_a_progression_fit_a_screen)
{
    static const char *const values[] = {"1", "4", "16", "64"};
    RESULT(result);
    vary(&result, "reads.parallelism", true);
    for (uint32_t i = 0; i < 12; i++) {
        struct lp_step *step = add_reads(&result, values[i / 3], i % 3 + 1, 41234, 1234567);
        add_row(step, "web", "http", 12345, 1234567)->rate = 12345;
        if (i >= 9)
            break_limit(step, "reads: p99 25.1 ms is above 20 ms");
    }
    REPORT(text, &result, "text");
    size_t lines = 0;
    for (const char *line = text; *line; line = strchr(line, '\n') + 1, lines++)
        assert_in_range(strcspn(line, "\n"), 0, 100);
    assert_in_range(lines, 16, 24);
}

TEST(users_text_cannot_steer_the_terminal)
{
    RESULT(result);
    vary(&result, "k\033[2J", false);
    add_row(add_step(&result, "v\r\n", 1), "j\033]0;x\a", "read", 1000, LP_MS);
    lp_warnings_add(&result.warnings, "code", "w\033[31m\xff");
    REPORT(text, &result, "text");
    assert_null(strpbrk(text, "\033\r\a\xff"));
    assert_contains(text, "j?]0;x? holds its limits at k?[2J v??");
}

TEST(several_results_are_told_apart)
{
    struct lp_result results[2] = {empty_load(), empty_load()};
    lp_load_of(&results[0])->name = lp_strdup("before");
    add_reads(&results[1], NULL, 1, 1000, LP_MS);
    LP_AUTO(lp_freep) char *text = report_of(results, 2, "text");
    assert_contains(text,
                    "== result 1: before ==\nNo step was measured.\n\n== result 2: reads ==\n");
    lp_result_done(&results[0]);
    lp_result_done(&results[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(renderers_are_found_by_name_or_ending),
        cmocka_unit_test(the_whole_of_a_small_report),
        cmocka_unit_test(repeats_give_the_median_rate_and_merged_percentiles),
        cmocka_unit_test(a_percentile_is_never_above_the_maximum),
        cmocka_unit_test(doubtful_percentiles_are_marked_and_errors_have_causes),
        cmocka_unit_test(unknown_is_a_dash),
        cmocka_unit_test(connections_are_shown_once_some_were_lost_or_renewed),
        cmocka_unit_test(options_add_percentiles_and_drop_warnings),
        cmocka_unit_test(two_jobs_in_a_progression_fit_a_screen),
        cmocka_unit_test(users_text_cannot_steer_the_terminal),
        cmocka_unit_test(several_results_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
