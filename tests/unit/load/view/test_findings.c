#include "load/view/sample_results.h"

#include "load/load.h"

/* 10k, 30k, 41k and 42k a second: the knee is at 16. */
static void add_saturation(struct lp_result *result)
{
    vary(result, "parallelism", true);
    add_reads(result, "1", 1, 10000, 100 * LP_US);
    add_reads(result, "4", 1, 30000, 130 * LP_US);
    add_reads(result, "16", 1, 41000, 1200 * LP_US);
    add_reads(result, "64", 1, 42000, 25 * LP_MS);
}

TEST(one_step_is_one_sentence)
{
    RESULT(result);
    add_reads(&result, NULL, 1, 41000, 1200 * LP_US);
    PROSE(text, &result);
    assert_ptr_equal(strstr(text, "reads holds its limits: 41k/s, p99 1.2 ms.\n"), text);
    assert_contains(text, "A single run on io_uring");
}

TEST(a_knee_inside_the_limits_is_named_apart_from_them)
{
    RESULT(result);
    add_saturation(&result);
    PROSE(text, &result);
    assert_contains(text, "reads holds its limits up to parallelism 64; its knee is at parallelism "
                          "16: 41k/s, p99 1.2 ms; beyond it only latency grows.\n");
}

TEST(a_broken_limit_is_named_with_what_was_skipped)
{
    RESULT(result);
    add_saturation(&result);
    break_limit(&lp_load_of(&result)->steps[3], "reads: p99 25 ms is above 20 ms");
    lp_load_of(&result)->skipped = 2;
    PROSE(text, &result);
    assert_contains(text, "reads holds its limits up to parallelism 16: 41k/s, p99 1.2 ms; beyond "
                          "it only latency grows. It breaks a limit at parallelism 64: p99 25 ms "
                          "is above 20 ms.\n2 settings beyond a broken limit were skipped.\n");
}

TEST(a_knee_past_the_limit_is_not_offered_as_the_answer)
{
    RESULT(result);
    add_saturation(&result);
    break_limit(&lp_load_of(&result)->steps[2], "reads: p99 1.2 ms is above 1 ms");
    break_limit(&lp_load_of(&result)->steps[3], "reads: p99 25 ms is above 1 ms");
    PROSE(text, &result);
    assert_contains(
        text,
        "up to parallelism 4: 30k/s, p99 130 us; its knee, at parallelism 16, is past the limit. "
        "It breaks a limit at parallelism 16 (and at 1 more setting): p99 1.2 ms is above 1 ms.");
}

TEST(rising_throughput_has_no_knee_even_in_small_steps)
{
    RESULT(result);
    vary(&result, "parallelism", true);
    add_reads(&result, "18", 1, 18000, LP_MS);
    add_reads(&result, "19", 1, 19000, LP_MS);
    add_reads(&result, "20", 1, 20000, LP_MS);
    PROSE(text, &result);
    assert_contains(
        text,
        "up to parallelism 20: 20k/s, p99 1 ms; throughput was still rising at the last step.");
    assert_lacks(text, "knee");
}

TEST(only_latency_grows_is_not_said_of_a_collapse)
{
    RESULT(result);
    add_saturation(&result);
    add_reads(&result, "256", 1, 20000, 90 * LP_MS);
    PROSE(text, &result);
    assert_contains(text, "beyond it throughput falls, to 20k/s at parallelism 256.");
}

TEST(only_latency_grows_is_not_said_when_errors_do_too)
{
    RESULT(result);
    add_saturation(&result);
    time_out(&lp_load_of(&result)->steps[3].rows[0], 5, 5 * LP_S);
    PROSE(text, &result);
    assert_contains(text, "beyond it throughput stays level.");
}

TEST(only_latency_grows_is_not_said_when_it_does_not)
{
    RESULT(result);
    vary(&result, "parallelism", true);
    add_reads(&result, "1", 1, 10000, LP_MS);
    add_reads(&result, "2", 1, 10100, LP_MS);
    PROSE(text, &result);
    assert_contains(text, "it is near its peak already at parallelism 1: 10k/s, p99 1 ms; beyond "
                          "it throughput stays level.");
}

TEST(repeats_that_disagree_leave_the_knee_open)
{
    static const char *const values[] = {"1", "8", "64"};
    static const uint64_t rates[][3] = {
        {1000, 1000, 1000}, {9500, 8000, 8500}, {10000, 10000, 10000}};
    RESULT(result);
    vary(&result, "parallelism", true);
    for (size_t i = 0; i < 3; i++)
        for (uint32_t repeat = 0; repeat < 3; repeat++)
            add_reads(&result, values[i], repeat + 1, rates[i][repeat], LP_MS);
    PROSE(text, &result);
    assert_contains(text, "The repeats disagree about the knee (parallelism 8, 64 and 64): longer");
    assert_lacks(text, "still rising");
    assert_lacks(text, "single run");
}

TEST(repeats_that_disagree_about_a_limit_are_quoted)
{
    RESULT(result);
    add_reads(&result, NULL, 1, 1000, LP_MS);
    break_limit(add_reads(&result, NULL, 2, 1000, 25 * LP_MS), "reads: p99 25 ms is above 20 ms");
    add_reads(&result, NULL, 3, 1000, LP_MS);
    PROSE(text, &result);
    assert_contains(text, "reads holds its limits:");
    assert_contains(text, "The repeats disagree about a limit: one broke in 1 of 3 (repeat 2, "
                          "reads: p99 25 ms is above 20 ms). More repeats");
}

TEST(nothing_held_and_nothing_answered)
{
    RESULT(result);
    vary(&result, "parallelism", true);
    struct lp_step *step = add_reads(&result, "1", 1, 0, 0);
    step->rows->due = step->rows->failed = 50;
    break_limit(step, "reads: errors 100% is above 1%");
    lp_load_of(&result)->skipped = 1;
    PROSE(text, &result);
    assert_contains(text, "reads breaks a limit at parallelism 1: errors 100% is above 1%. "
                          "Measured there: 0/s, no latency measured, 100% errors.\nNo setting held "
                          "its limits.\n1 setting beyond a broken limit was");
}

TEST(a_job_is_not_blamed_for_anothers_limit_nor_given_its_knee)
{
    RESULT(result);
    add_saturation(&result);
    free(lp_load_of(&result)->varied[0].key);
    lp_load_of(&result)->varied[0].key = lp_strdup("reads.parallelism");
    for (size_t i = 0; i < 4; i++)
        add_row(&lp_load_of(&result)->steps[i], "read", "read", 4000 - 1000 * i, (i + 1) * LP_MS);
    break_limit(&lp_load_of(&result)->steps[3], "reads: p99 25 ms is above 20 ms");
    PROSE(text, &result);
    assert_contains(
        text,
        "\nread holds its limits up to reads.parallelism 16: 2k/s, p99 3 ms (at reads.parallelism "
        "1: 4k/s, p99 1 ms). It is not the job whose limit broke at reads.parallelism 64.\n");
}

TEST(jobs_that_take_turns_share_the_blame)
{
    RESULT(result);
    for (uint32_t repeat = 1; repeat <= 3; repeat++)
        add_row(add_reads(&result, NULL, repeat, 1000, LP_MS), "web", "http", 1000, LP_MS);
    break_limit(&lp_load_of(&result)->steps[0], "reads: one");
    break_limit(&lp_load_of(&result)->steps[1], "web: two");
    PROSE(turns, &result);
    assert_contains(turns, "reads breaks a limit: one.");
    assert_contains(turns, "web breaks a limit: two.");

    break_limit(&lp_load_of(&result)->steps[2], "web: three");
    PROSE(culprit, &result);
    assert_contains(culprit, "reads is not the job whose limit broke: 1k/s");
}

TEST(a_limit_of_no_job_is_still_named)
{
    RESULT(result);
    break_limit(add_reads(&result, NULL, 1, 1000, LP_MS), "probe ssh: no answer");
    PROSE(text, &result);
    assert_contains(text, "reads is not the job whose limit broke (probe ssh: no answer): 1k");
}

TEST(values_that_do_not_rise_have_a_best_and_no_knee)
{
    static const char *const cases[][3] = {{"64", "16", "1"}, {"64", "16", "99"}, {"a", "16", "b"}};
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        RESULT(result);
        vary(&result, "key", i < 2);
        add_reads(&result, cases[i][0], 1, 40000, LP_MS);
        add_reads(&result, cases[i][1], 1, 41000, LP_MS);
        add_reads(&result, cases[i][2], 1, 10000, LP_MS);
        PROSE(text, &result);
        assert_contains(
            text,
            "reads holds its limits at all 3 settings and is fastest at key 16: 41k/s, p99 1 ms.");
    }
}

TEST(a_best_within_the_spread_of_another_is_said_to_be)
{
    RESULT(result);
    vary(&result, "type", false);
    add_reads(&result, "a", 1, 1000, LP_MS);
    add_reads(&result, "a", 2, 1400, LP_MS);
    add_reads(&result, "b", 1, 1100, LP_MS);
    add_reads(&result, "b", 2, 1200, LP_MS);
    PROSE(text, &result);
    assert_contains(text, "at type a: 1.2k/s, p99 1 ms; the repeats do not tell it from type b.");
}

TEST(the_best_of_a_grid_is_one_that_held)
{
    RESULT(result);
    vary(&result, "x", true);
    vary(&result, "y", true);
    set_value(add_reads(&result, "1", 1, 1000, LP_MS), 1, "1");
    set_value(add_reads(&result, "1", 1, 3000, LP_MS), 1, "2");
    set_value(add_reads(&result, "2", 1, 9000, LP_MS), 1, "1");
    break_limit(&lp_load_of(&result)->steps[2], "reads: slow");
    PROSE(text, &result);
    assert_contains(text, "at 2 of 3 settings and is fastest at x 1, y 2: 3k/s, p99 1 ms. It "
                          "breaks a limit at x 2, y 1: slow.");
}

TEST(a_rate_that_was_asked_for_is_no_knee)
{
    RESULT(result);
    vary(&result, "parallelism", true);
    add_reads(&result, "1", 1, 1000, LP_MS)->rows->rate = 1000;
    struct lp_row *row = add_reads(&result, "4", 1, 1000, 9 * LP_MS)->rows;
    row->rate = 1000;
    row->per_second = 990;
    lp_histogram_done(&row->service);
    lp_histogram_add(&row->service, 2 * LP_MS, 1000);
    PROSE(text, &result);
    assert_contains(text, "up to parallelism 4: 990/s of 1k/s asked, p99 9 ms, service p99 2 ms.");
}

TEST(at_one_asked_rate_the_best_is_the_quickest)
{
    RESULT(result);
    vary(&result, "type", false);
    add_reads(&result, "a", 1, 1001, 5 * LP_MS)->rows->rate = 1000;
    add_reads(&result, "b", 1, 1000, LP_MS)->rows->rate = 1000;
    PROSE(text, &result);
    assert_contains(text, "has its lowest p99 at type b");
}

TEST(as_request_size_rises_throughput_is_bandwidth)
{
    RESULT(result);
    vary(&result, "reqsize", true);
    lp_load_of(&result)->varied[0].unit = LP_UNIT_BYTES;
    add_reads(&result, "4096", 1, 10240, LP_MS);
    add_reads(&result, "65536", 1, 2048, LP_MS)->rows->bytes = UINT64_C(2048) * 65536;
    PROSE(text, &result);
    assert_contains(text, "2.05k/s, 128 MiB/s, p99 1 ms; throughput was still rising");
}

TEST(a_job_with_two_operations_has_one_sentence)
{
    RESULT(result);
    add_row(add_reads(&result, NULL, 1, 3000, LP_MS), "reads", "write", 1000, 4 * LP_MS);
    PROSE(text, &result);
    assert_contains(text, "reads holds its limits: read 3k/s, p99 1 ms; write 1k/s, p99 4 ms.\n\n");
}

TEST(doubtful_percentiles_are_said_in_words)
{
    RESULT(result);
    time_out(add_reads(&result, NULL, 1, 95, LP_MS)->rows, 5, 5 * LP_S);
    PROSE(text, &result);
    assert_contains(text, "95/s, p99 at least 5 s (few samples), 5% errors.");
}

TEST(an_interruption_comes_first_and_its_step_is_not_judged)
{
    RESULT(result);
    add_saturation(&result);
    result.status = LP_STATUS_INTERRUPTED;
    lp_load_of(&result)->steps[3].partial = true;
    PROSE(text, &result);
    assert_ptr_equal(strstr(text, "The run was interrupted."), text);
    assert_contains(text, "up to parallelism 16: 41k/s, p99 1.2 ms; throughput was still rising");
    assert_contains(text, "The step at parallelism 64 was cut short");
}

TEST(a_lone_partial_step_holds_nothing)
{
    RESULT(result);
    add_reads(&result, NULL, 1, 1000, LP_MS)->partial = true;
    PROSE(text, &result);
    assert_contains(text, "reads was cut short, before its limits could be judged: 1k/s");
    assert_lacks(text, "holds");
}

TEST(a_run_with_no_steps_gives_its_cause)
{
    RESULT(result);
    result.status = LP_STATUS_INCOMPLETE;
    result.error = lp_strdup("disk full");
    PROSE(text, &result);
    assert_string_equal(text, "The run is incomplete: disk full. What follows covers only what "
                              "ran.\nNo step was measured.\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_step_is_one_sentence),
        cmocka_unit_test(a_knee_inside_the_limits_is_named_apart_from_them),
        cmocka_unit_test(a_broken_limit_is_named_with_what_was_skipped),
        cmocka_unit_test(a_knee_past_the_limit_is_not_offered_as_the_answer),
        cmocka_unit_test(rising_throughput_has_no_knee_even_in_small_steps),
        cmocka_unit_test(only_latency_grows_is_not_said_of_a_collapse),
        cmocka_unit_test(only_latency_grows_is_not_said_when_errors_do_too),
        cmocka_unit_test(only_latency_grows_is_not_said_when_it_does_not),
        cmocka_unit_test(repeats_that_disagree_leave_the_knee_open),
        cmocka_unit_test(repeats_that_disagree_about_a_limit_are_quoted),
        cmocka_unit_test(nothing_held_and_nothing_answered),
        cmocka_unit_test(a_job_is_not_blamed_for_anothers_limit_nor_given_its_knee),
        cmocka_unit_test(jobs_that_take_turns_share_the_blame),
        cmocka_unit_test(a_limit_of_no_job_is_still_named),
        cmocka_unit_test(values_that_do_not_rise_have_a_best_and_no_knee),
        cmocka_unit_test(a_best_within_the_spread_of_another_is_said_to_be),
        cmocka_unit_test(the_best_of_a_grid_is_one_that_held),
        cmocka_unit_test(a_rate_that_was_asked_for_is_no_knee),
        cmocka_unit_test(at_one_asked_rate_the_best_is_the_quickest),
        cmocka_unit_test(as_request_size_rises_throughput_is_bandwidth),
        cmocka_unit_test(a_job_with_two_operations_has_one_sentence),
        cmocka_unit_test(doubtful_percentiles_are_said_in_words),
        cmocka_unit_test(an_interruption_comes_first_and_its_step_is_not_judged),
        cmocka_unit_test(a_lone_partial_step_holds_nothing),
        cmocka_unit_test(a_run_with_no_steps_gives_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
