/* Named requests, sessions, phases and recordings, on a flow with a clock by hand. */
#include <math.h>

#include "engine/flow.h"
#include "engine/rates.h"
#include "plan/plans.h"

#define T0 (100 * LP_S)

static struct target {
    uint64_t service_ns;
    uint64_t gap_ns, free_ns; /* One queue, which takes a request each gap. */
    uint32_t failing_name, fail_every, replies, supply;
    uint32_t sent, sent_of_failing;
    uint64_t answer_ns[4096];
} target;

struct rig {
    struct lp_plan plan;
    struct lp_breakdown breakdown;
    struct lp_flow flow;
    struct lp_row row;
};

static void rig_done(struct rig *rig)
{
    lp_row_done(&rig->row);
    lp_flow_done(&rig->flow);
    lp_breakdown_done(&rig->breakdown);
    lp_plan_done(&rig->plan);
}

static void send_request(struct lp_flow *flow, struct lp_request *request)
{
    if (target.supply && target.sent == target.supply) {
        lp_flow_run_out(flow, request);
        return;
    }
    target.sent++;
    request->replies = target.replies;
    target.free_ns = LP_MAX(target.free_ns, request->sent_ns) + target.gap_ns;
    target.answer_ns[request->slot] = target.free_ns + target.service_ns;
}

static void cancel(struct lp_flow *flow, struct lp_request *request)
{
    (void)flow;
    (void)request;
}

static const struct lp_workload workload = {.send = send_request, .cancel = cancel};

/* The job is a cpu job only because that needs no other keys. */
static struct lp_job *prepare(struct rig *rig, const char *keys, struct target how)
{
    LP_AUTO(lp_freep) char *text = lp_format("{shards: 1, jobs: [{name: a, type: cpu, %s}]}", keys);
    *rig = (struct rig){.plan = plan_of(text)};
    target = how;
    return rig->plan.jobs;
}

static void add_request(struct lp_job *job, const char *name, double weight, uint64_t think_ns)
{
    lp_job_add_request(job, &(struct lp_named_request){name, weight, {.values = {think_ns}}});
}

static void answer(struct lp_flow *flow, struct lp_request *request, uint64_t now_ns)
{
    bool fails = target.fail_every && request->name == target.failing_name &&
                 ++target.sent_of_failing % target.fail_every == 0;
    if (request->replies > 1)
        lp_flow_count_reply(flow, request, LP_FAILURE_UNEXPECTED, 0, now_ns);
    lp_flow_count_status(flow, request, fails ? 500 : 200);
    if (fails)
        lp_flow_fail(flow, request, LP_FAILURE_HTTP + 500, now_ns);
    else
        lp_flow_succeed(flow, request, 10, now_ns);
}

static void open_flow(struct rig *rig)
{
    lp_breakdown_init(&rig->breakdown, rig->plan.jobs, NULL, 0);
    lp_flow_init(&rig->flow, rig->plan.jobs, &workload, 0, 1);
    rig->flow.breakdown = rig->breakdown.shards[0];
}

static uint64_t next_answer_ns(const struct lp_flow *flow)
{
    return flow->out.count ? target.answer_ns[lp_request_list_first(&flow->out)->slot] : LP_NEVER;
}

static const struct lp_row *run(struct rig *rig)
{
    struct lp_flow *flow = &rig->flow;
    if (!flow->job)
        open_flow(rig);
    lp_flow_start(flow, &(struct lp_window){T0, T0, T0 + flow->job->duration_ns});
    uint64_t now_ns = T0;
    for (uint64_t next_ns = 0; (next_ns = lp_flow_advance(flow, now_ns)) != LP_NEVER;) {
        now_ns = LP_MAX(now_ns, LP_MIN(next_ns, next_answer_ns(flow)));
        while (next_answer_ns(flow) <= now_ns)
            answer(flow, lp_request_list_first(&flow->out), now_ns);
    }
    lp_flow_give_up(flow, now_ns);

    struct lp_row *row = &rig->row;
    *row = (struct lp_row){.rate = lp_job_op_rate(flow->job, 0),
                           .active_s = lp_seconds(lp_flow_active_ns(flow))};
    lp_counters_collect(flow->counters, lp_flow_has_service(flow), 0, row);
    lp_breakdown_collect(&rig->breakdown, 0, row);
    const struct lp_offer offer = {lp_seconds(lp_flow_offered_ns(flow)),
                                   .is_open_loop = flow->owes};
    lp_rates_find(&rig->breakdown, 0, &offer, row);
    return row;
}

#define RIG LP_AUTO(rig_done) struct rig rig

TEST(a_mix_gives_each_name_its_weight_and_its_own_failures)
{
    RIG;
    struct lp_job *job = prepare(&rig, "rate: 500, duration: 2s",
                                 (struct target){LP_MS, .failing_name = 1, .fail_every = 1});
    add_request(job, "browse", 199, 0);
    add_request(job, "checkout", 1, 0);
    const struct lp_row *row = run(&rig);

    assert_true(row->requests[0].due == 995 && row->requests[0].ok == 995);
    assert_true(row->requests[1].due == 5 && row->requests[1].failed == 5);
    assert_string_equal(row->requests[1].causes->name, "http_500");
    assert_string_equal(row->requests[1].statuses->name, "500");
    assert_int_equal((uint64_t)row->requests[0].latency.sum_ns, 995 * LP_MS);
    assert_near(row->requests[1].rate, 2.5, 1e-9);
    assert_int_equal(row->status_count, 2);
}

TEST(what_is_never_sent_has_a_name_too)
{
    RIG;
    struct lp_job *job = prepare(&rig, "rate: 100, duration: 1s, parallelism: 1, timeout: 200ms",
                                 (struct target){.service_ns = 10 * LP_S});
    add_request(job, "x", 3, 0);
    add_request(job, "y", 1, 0);
    const struct lp_row *row = run(&rig);

    assert_true(row->requests[0].due == 75 && row->requests[1].due == 25);
    assert_int_equal(row->requests[0].unsent + row->requests[1].unsent, row->unsent);
    assert_int_equal(row->requests[0].timed_out + row->requests[1].timed_out, row->timed_out);
    assert_int_equal(row->requests[0].sent_in_window + row->requests[1].sent_in_window,
                     row->sent_in_window);
    assert_true(row->unsent > 80 && row->requests[1].latency.at_least_ns > 0);
}

static void make_session(struct lp_job *job, uint64_t think_ns)
{
    job->is_session = true;
    add_request(job, "login", 0, think_ns);
    add_request(job, "cart", 0, think_ns);
    add_request(job, "pay", 0, 0);
}

TEST(a_session_takes_its_steps_in_order_and_stops_at_a_failure)
{
    RIG;
    make_session(prepare(&rig, "rate: 100, duration: 1s, parallelism: 200",
                         (struct target){10 * LP_MS, .failing_name = 0, .fail_every = 4}),
                 400 * LP_MS);
    const struct lp_row *row = run(&rig);

    assert_true(row->requests[0].due == 100 && row->requests[0].failed == 25);
    assert_true(row->requests[1].ok == 75 && row->requests[2].ok == 75 && row->due == 250);
    assert_true(row->sessions.started == 100 && row->sessions.completed == 75);
    assert_true(row->sessions.failed == 25 && row->sessions.skipped_steps == 50);
    assert_true(row->sessions.latency.min_ns == 830 * LP_MS);
    assert_true(row->sessions.latency.max_ns == 830 * LP_MS);
    assert_int_equal(row->latency.max_ns, 10 * LP_MS); /* A pause is no latency. */
    assert_int_equal(row->sent_in_window, 250);
    assert_near(row->per_second, 225, 1e-9);
}

TEST(a_limit_counts_sessions_and_a_closed_loop_reuses_its_users)
{
    RIG;
    make_session(prepare(&rig, "limit: 7, parallelism: 2", (struct target){.service_ns = LP_MS}),
                 LP_MS);
    const struct lp_row *row = run(&rig);
    assert_true(row->sessions.completed == 7 && row->ok == 21);
    assert_near(row->active_s, 4 * 0.005, 1e-9);
}

TEST(a_session_that_would_outlast_the_window_by_far_is_unfinished)
{
    RIG;
    make_session(
        prepare(&rig, "duration: 1s, parallelism: 3", (struct target){.service_ns = LP_MS}),
        20 * LP_S);
    const struct lp_row *row = run(&rig);
    assert_true(row->sessions.started == 3 && row->sessions.unfinished == 3);
    assert_true(row->sessions.skipped_steps == 3 && row->ok == 6);
}

TEST(phases_have_exact_counts_from_and_to_zero)
{
    RIG;
    prepare(&rig,
            "phases: [{duration: 1s, rate: 0}, {duration: 3s, rate: {from: 0, to: 100}},"
            " {duration: 100ms, rate: 700}, {duration: 1s, rate: 0},"
            " {duration: 700ms, rate: {from: 300, to: 0}}]",
            (struct target){.service_ns = LP_MS});
    const struct lp_row *row = run(&rig);
    const uint64_t expected[] = {0, 150, 70, 0, 105};
    for (size_t i = 0; i < LP_COUNT(expected); i++)
        assert_int_equal(row->phases[i].due, expected[i]);
    assert_near(row->phases[1].rate, 50, 1e-9);
    assert_near(row->phases[2].per_second, 700, 1e-6);
    assert_int_equal(row->due, 325);
}

TEST(a_ramp_is_due_at_the_root_of_its_count)
{
    PLAN(plan, "jobs: [{name: a, type: cpu, phases: [{duration: 10s, rate: {from: 0, to: 20}}]}]");
    const struct lp_schedule schedule = {0, plan.jobs->phases, 1, 1}; /* The count is t^2. */
    assert_near(lp_schedule_time_ns(&schedule, 49), 7e9, 1);
    assert_near(lp_schedule_count(&schedule, 3e9), 9, 1e-9);
    assert_true(isinf(lp_schedule_time_ns(&schedule, 100)));
}

TEST(poisson_arrivals_follow_the_phases)
{
    RIG;
    prepare(&rig,
            "arrivals: poisson, phases: [{duration: 2s, rate: {from: 0, to: 2500}},"
            " {duration: 1s, rate: 0}, {duration: 1s, rate: 400}]",
            (struct target){.service_ns = LP_MS});
    const struct lp_row *row = run(&rig);
    assert_in_range(row->phases[0].due, 2500 - 4 * 50, 2500 + 4 * 50);
    assert_int_equal(row->phases[1].due, 0);
    assert_in_range(row->phases[2].due, 400 - 4 * 20, 400 + 4 * 20);
}

TEST(the_queue_of_a_spike_is_in_the_next_phases_latency)
{
    RIG;
    prepare(&rig,
            "parallelism: 2000, phases: [{duration: 1s, rate: 1k}, {duration: 2s, rate: 100}]",
            (struct target){.gap_ns = 2 * LP_MS});
    const struct lp_row *row = run(&rig);
    /* The spike leaves a second of work, and the next request takes 2 ms itself. */
    assert_int_equal(row->phases[1].latency.max_ns, 1002 * LP_MS);
    assert_near(row->phases[0].per_second, 500, 10);
    assert_near(row->phases[1].per_second, 100, 1);
}

TEST(a_spike_on_a_slow_but_steady_target_waits_for_no_slot)
{
    RIG;
    prepare(&rig, "phases: [{duration: 4s, rate: 10}, {duration: 1s, rate: 5k}]",
            (struct target){.service_ns = 300 * LP_MS});
    assert_int_equal(run(&rig)->latency.max_ns, 300 * LP_MS);
    assert_false(rig.flow.outgrown);
    assert_near(rig.row.per_second, 5040.0 / 5, 1e-6);
}

TEST(the_wait_for_the_first_answers_is_not_held_against_the_rate)
{
    static const struct {
        const char *keys;
        uint64_t service_ms, gap_ms;
        double per_second, within;
    } cases[] = {
        {"rate: 100, duration: 2s", 300, 0, 100, 1e-9},
        {"rate: 100, duration: 1s", 1500, 0, 100, 0},
        {"rate: 100, limit: 200", 300, 0, 100, 1e-9},
        {"parallelism: 30, duration: 2s", 300, 0, 100, 1e-9},
        /* These targets take 100 a second, whatever is asked. */
        {"parallelism: 128, duration: 2s", 0, 10, 100, 1},
        {"rate: 200, duration: 3s", 0, 10, 100, 2},
        {"rate: 200, limit: 400", 0, 10, 100, 2},
        {"rate: 1000, duration: 2s, parallelism: 10, timeout: 500ms", 0, 10, 100, 1},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        RIG;
        prepare(&rig, cases[i].keys,
                (struct target){cases[i].service_ms * LP_MS, .gap_ns = cases[i].gap_ms * LP_MS});
        assert_near(run(&rig)->per_second, cases[i].per_second, cases[i].within);
    }
}

TEST(a_target_that_was_frozen_throughout_is_not_given_the_rate)
{
    for (uint64_t frozen_ms = 2100; frozen_ms < 5000; frozen_ms += 700) {
        RIG;
        prepare(&rig, "rate: 100, duration: 2s",
                (struct target){.free_ns = T0 + frozen_ms * LP_MS});
        assert_true(run(&rig)->per_second < 70);
    }
}

static uint64_t next_recorded(struct lp_flow *flow, uint32_t *name)
{
    (void)flow;
    static const uint64_t offsets_ms[] = {0, 0, 700, 2000};
    *name = target.sent % 2;
    return target.sent < LP_COUNT(offsets_ms) ? offsets_ms[target.sent] * LP_MS : LP_NEVER;
}

TEST(a_recording_gives_the_due_times_and_ends_the_job)
{
    RIG;
    struct lp_job *job =
        prepare(&rig, "parallelism: 1", (struct target){.service_ns = 100 * LP_MS});
    job->is_timed = true;
    add_request(job, "x", 0, 0);
    add_request(job, "y", 0, 0);
    open_flow(&rig);
    rig.flow.next_due = next_recorded;
    rig.flow.length_ns = 2 * LP_S;
    const struct lp_row *row = run(&rig);
    assert_true(row->ok == 4 && row->requests[1].latency.max_ns == 200 * LP_MS);
    assert_near(row->rate, 2, 1e-9);
    assert_false(rig.flow.out_of_supply);
}

static uint64_t pause_a_while(struct lp_flow *flow)
{
    (void)flow;
    return 90 * LP_MS;
}

TEST(a_workloads_pause_comes_before_every_request)
{
    RIG;
    prepare(&rig, "duration: 950ms", (struct target){.service_ns = 10 * LP_MS});
    open_flow(&rig);
    rig.flow.pause = pause_a_while;
    assert_int_equal(run(&rig)->ok, 9); /* At 90, 190 and so on. */
    assert_int_equal(rig.row.latency.max_ns, 10 * LP_MS);
}

TEST(each_reply_to_one_send_has_an_outcome)
{
    RIG;
    prepare(&rig, "limit: 5", (struct target){LP_MS, .replies = 3});
    const struct lp_row *row = run(&rig);
    assert_true(row->due == 15 && row->failed == 5 && row->ok == 10 && row->sent_in_window == 15);
}

TEST(a_request_that_the_workload_lacks_is_not_counted)
{
    RIG;
    prepare(&rig, "rate: 100", (struct target){LP_MS, .supply = 30});
    const struct lp_row *row = run(&rig);
    assert_true(row->due == 30 && row->sent_in_window == 30 && rig.flow.out_of_supply);
    assert_near(row->active_s, 0.3, 1e-9);
}

TEST(a_cap_owes_nothing)
{
    RIG;
    prepare(&rig, "rate: 256, parallelism: 1, duration: 2s",
            (struct target){.service_ns = 20 * LP_MS})
        ->rate_is_cap = true;
    const struct lp_row *row = run(&rig);
    assert_true(row->due == 100 && row->sent_in_window == 100 && row->latency.max_ns == 20 * LP_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mix_gives_each_name_its_weight_and_its_own_failures),
        cmocka_unit_test(what_is_never_sent_has_a_name_too),
        cmocka_unit_test(a_session_takes_its_steps_in_order_and_stops_at_a_failure),
        cmocka_unit_test(a_limit_counts_sessions_and_a_closed_loop_reuses_its_users),
        cmocka_unit_test(a_session_that_would_outlast_the_window_by_far_is_unfinished),
        cmocka_unit_test(phases_have_exact_counts_from_and_to_zero),
        cmocka_unit_test(a_ramp_is_due_at_the_root_of_its_count),
        cmocka_unit_test(poisson_arrivals_follow_the_phases),
        cmocka_unit_test(the_queue_of_a_spike_is_in_the_next_phases_latency),
        cmocka_unit_test(a_spike_on_a_slow_but_steady_target_waits_for_no_slot),
        cmocka_unit_test(the_wait_for_the_first_answers_is_not_held_against_the_rate),
        cmocka_unit_test(a_target_that_was_frozen_throughout_is_not_given_the_rate),
        cmocka_unit_test(a_recording_gives_the_due_times_and_ends_the_job),
        cmocka_unit_test(a_workloads_pause_comes_before_every_request),
        cmocka_unit_test(each_reply_to_one_send_has_an_outcome),
        cmocka_unit_test(a_request_that_the_workload_lacks_is_not_counted),
        cmocka_unit_test(a_cap_owes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
