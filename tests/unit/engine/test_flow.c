#include "engine/fake_workload.h"

/* Runs the first job to its end against a target that takes `service_ns` for everything. */
static void run_to_the_end(struct rig *rig, uint64_t service_ns)
{
    struct lp_flow *flow = &rig->flows[0];
    uint64_t now_ns = flow->window.begin_ns;
    for (uint64_t next_ns = 0; (next_ns = lp_flow_advance(flow, now_ns)) != LP_NEVER;) {
        uint64_t answer_ns =
            flow->out.count ? lp_request_list_first(&flow->out)->sent_ns + service_ns : LP_NEVER;
        now_ns = LP_MIN(next_ns, answer_ns);
        while (flow->out.count && lp_request_list_first(&flow->out)->sent_ns + service_ns <= now_ns)
            answer_oldest(flow, now_ns);
    }
    lp_flow_give_up(flow, now_ns);
}

TEST(a_backlog_is_timed_from_when_it_was_due)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 10ms, jobs: [{name: a, type: http, rate: 1000, parallelism: 1}]}");
    run_to_the_end(&rig, 3 * LP_MS);

    /* Request n is due at n ms and answered at 3 (n + 1) ms. */
    const struct lp_row *row = rig_row(&rig, 0);
    assert_int_equal(row->ok, 10);
    assert_int_equal(row->latency.min_ns, 3 * LP_MS);
    assert_int_equal(row->latency.max_ns, 21 * LP_MS);
    assert_int_equal((uint64_t)row->latency.sum_ns, 120 * LP_MS);
    assert_int_equal(row->service.max_ns, 3 * LP_MS);
    assert_int_equal(row->sent_in_window, 4); /* At 0, 3, 6 and 9 ms. */
    assert_int_equal(row->bytes, 3 * 4096);
    assert_int_equal(row->lateness.max_ns, 0); /* The waiting was not the generator's. */
}

TEST(concurrency_is_the_time_that_requests_were_out_inside_the_window)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 10ms, jobs: [{name: a, type: http, rate: 500, parallelism: 4}]}");
    run_to_the_end(&rig, 3 * LP_MS);
    /* Four whole requests, and the 2 ms of the one that is sent at 8 ms. */
    assert_int_equal(rig.flows[0].counters->out_ns, 14 * LP_MS);
}

TEST(a_long_sleep_ends_early_but_nothing_is_sent_before_it_is_due)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 1s, jobs: [{name: a, type: http, rate: 100, parallelism: 1}]}");
    struct lp_flow *flow = &rig.flows[0];
    lp_flow_advance(flow, T0);
    answer_oldest(flow, T0 + LP_MS);

    assert_int_equal(lp_flow_advance(flow, T0 + LP_MS), T0 + 9600 * LP_US);
    assert_int_equal(lp_flow_advance(flow, T0 + 9700 * LP_US), T0 + 10 * LP_MS);
    assert_int_equal(flow->out.count, 0);
    lp_flow_advance(flow, T0 + 10 * LP_MS);
    assert_int_equal(flow->out.count, 1);
}

TEST(what_is_never_answered_or_sent_stays_in_the_latency)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 50ms, jobs: [{name: a, type: http, rate: 100, parallelism: 1, "
                    "timeout: 105ms}]}");
    run_to_the_end(&rig, LP_S);

    /* The first times out at 105 ms; the second goes then, and the other three never do. */
    const struct lp_row *row = rig_row(&rig, 0);
    assert_int_equal(row->due, 5);
    assert_int_equal(row->timed_out, 2);
    assert_int_equal(row->unsent, 3);
    assert_int_equal(row->latency.count, 5);
    assert_int_equal(row->latency.at_least_ns, 105 * LP_MS);
    assert_int_equal(row->latency.max_ns, 200 * LP_MS);
}

TEST(a_late_disk_request_keeps_its_true_latency)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 1ms, jobs: [{name: a, type: randread, timeout: 10ms}]}");
    run_to_the_end(&rig, 700 * LP_MS);
    const struct lp_row *row = rig_row(&rig, 0);
    assert_int_equal(row->timed_out, 1);
    assert_int_equal(row->latency.max_ns, 700 * LP_MS);
    assert_int_equal(row->latency.at_least_ns, 0);
}

TEST(a_disk_request_that_never_ends_is_a_lower_bound)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 1ms, jobs: [{name: a, type: randread, timeout: 10ms}]}");
    run_to_the_end(&rig, 60 * LP_S);
    assert_int_equal(rig_row(&rig, 0)->timed_out, 1);
    assert_int_equal(rig.row.latency.at_least_ns, 1010 * LP_MS);
}

TEST(what_the_warmup_owes_is_dropped_and_counted_apart)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(
        &rig,
        "{warmup: 10ms, duration: 5ms, jobs: [{name: a, type: http, rate: 1000, parallelism: 1}]}");
    run_to_the_end(&rig, 4 * LP_MS);
    const struct lp_row *row = rig_row(&rig, 0);
    assert_int_equal(row->warmup_sent, 3); /* At 0, 4 and 8 ms. */
    assert_int_equal(row->warmup_dropped, 7);
    assert_int_equal(row->due, 5);
    assert_int_equal(row->latency.min_ns, 6 * LP_MS); /* It waited 2 ms for the warm-up's last. */
}

TEST(a_warmup_request_that_hangs_into_the_window_is_noted)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{warmup: 10ms, duration: 50ms, jobs: [{name: a, type: http, timeout: 40ms}]}");
    run_to_the_end(&rig, LP_S);
    assert_int_equal(rig_row(&rig, 0)->warmup_timed_out, 1);
    assert_int_equal(rig.row.warmup_held_ns, 30 * LP_MS);
}

TEST(a_failure_is_counted_by_cause_and_has_no_latency)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{jobs: [{name: a, type: http}]}");
    lp_flow_advance(&rig.flows[0], T0);
    lp_flow_fail(&rig.flows[0], lp_request_list_first(&rig.flows[0].out), LP_FAILURE_HTTP + 503,
                 T0 + 1);
    const struct lp_row *row = rig_row(&rig, 0);
    assert_int_equal(row->due, 1);
    assert_int_equal(row->latency.count, 0);
    assert_string_equal(row->causes[0].name, "http_503");
}

TEST(slow_answers_earn_the_slots_that_the_rate_needs)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 2s, jobs: [{name: a, type: http, rate: 1000}]}");
    run_to_the_end(&rig, 300 * LP_MS);
    assert_int_equal(rig_row(&rig, 0)->sent_in_window, 2000);
    assert_int_equal(rig.row.latency.max_ns, 300 * LP_MS);
    assert_int_equal(rig.flows[0].slots_in_use, 600);
}

TEST(a_limit_is_exact_and_shortens_the_active_time)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{jobs: [{name: a, type: randread, parallelism: 4, limit: 10}]}");
    run_to_the_end(&rig, LP_MS);
    assert_int_equal(rig_row(&rig, 0)->due, 10);
    assert_int_equal(lp_flow_active_ns(&rig.flows[0]), 3 * LP_MS);
}

TEST(a_limit_at_a_rate_keeps_that_rate)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{jobs: [{name: a, type: randread, rate: 100, limit: 5}]}");
    run_to_the_end(&rig, LP_MS);
    assert_int_equal(rig_row(&rig, 0)->ok, 5);
    assert_int_equal(lp_flow_active_ns(&rig.flows[0]), 50 * LP_MS);
}

TEST(a_mix_is_kept_even_among_the_unsent)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 1s, jobs: [{name: a, type: randrw, read_share: 70%, rate: 1000, "
                    "parallelism: 1, timeout: 20ms}]}");
    run_to_the_end(&rig, 5 * LP_MS);
    assert_int_equal(rig_row(&rig, 0)->due, 700);
    assert_true(rig.row.unsent > 0);
    assert_int_equal(rig_row(&rig, 1)->due, 300);
}

TEST(thinking_delays_the_next_request_but_is_not_latency)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(
        &rig,
        "{duration: 100ms, jobs: [{name: a, type: randread, parallelism: 5, think_time: 9ms}]}");
    run_to_the_end(&rig, LP_MS);
    assert_int_equal(rig_row(&rig, 0)->ok, 50);
    assert_int_equal(rig.row.latency.max_ns, LP_MS);
}

TEST(think_after_alternates_work_and_pause)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, "{duration: 100ms, jobs: [{name: a, type: randread, think_time: 40ms, "
                    "think_after: 10ms}]}");
    run_to_the_end(&rig, LP_MS);
    assert_int_equal(rig_row(&rig, 0)->ok, 20); /* Ten in each of two phases. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backlog_is_timed_from_when_it_was_due),
        cmocka_unit_test(concurrency_is_the_time_that_requests_were_out_inside_the_window),
        cmocka_unit_test(a_long_sleep_ends_early_but_nothing_is_sent_before_it_is_due),
        cmocka_unit_test(what_is_never_answered_or_sent_stays_in_the_latency),
        cmocka_unit_test(a_late_disk_request_keeps_its_true_latency),
        cmocka_unit_test(a_disk_request_that_never_ends_is_a_lower_bound),
        cmocka_unit_test(what_the_warmup_owes_is_dropped_and_counted_apart),
        cmocka_unit_test(a_warmup_request_that_hangs_into_the_window_is_noted),
        cmocka_unit_test(a_failure_is_counted_by_cause_and_has_no_latency),
        cmocka_unit_test(slow_answers_earn_the_slots_that_the_rate_needs),
        cmocka_unit_test(a_limit_is_exact_and_shortens_the_active_time),
        cmocka_unit_test(a_limit_at_a_rate_keeps_that_rate),
        cmocka_unit_test(a_mix_is_kept_even_among_the_unsent),
        cmocka_unit_test(thinking_delays_the_next_request_but_is_not_latency),
        cmocka_unit_test(think_after_alternates_work_and_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
