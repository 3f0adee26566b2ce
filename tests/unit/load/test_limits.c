#include "plan/limits.h"

#include "base/clock.h"
#include "load/limits.h"
#include "plan/plans.h"

#define WITH(limits) "jobs: [{name: a, type: randread}, {name: b, type: cpu}]\nlimits: " limits
#define STEP(name, ok) LP_AUTO(lp_step_done) struct lp_step name = step_of(ok)

/* One second of job a, in which so many requests took 1 ms each. */
static struct lp_step step_of(uint64_t ok)
{
    struct lp_step step = {.window_s = 1};
    struct lp_row *row = LP_APPEND(step.rows, step.row_count);
    *row = (struct lp_row){.name = lp_strdup("a"), .op = lp_strdup("read"), .rate = NAN};
    row->due = row->ok = row->sent_in_window = ok;
    row->per_second = (double)ok;
    if (ok)
        lp_histogram_add(&row->latency, LP_MS, ok);
    return step;
}

/* `want` is the one limit that breaks, or NULL. */
static void assert_verdict(const char *text, struct lp_step *step, const char *want)
{
    PLAN(plan, text);
    size_t before = step->broken_count;
    lp_limits_judge(&plan.jobs->limits, step->rows, step);
    assert_int_equal(step->broken_count - before, want != NULL);
    if (want)
        assert_string_equal(step->broken_limits[before], want);
}

TEST(one_jobs_limit_wins_over_everyones_in_either_order)
{
    PLAN(plan, WITH("{a.p99: 2ms, p99: 5ms, p99.9: 7ms, b: {p99.9: none, errors: 5%}}"));
    const struct lp_limits *a = &plan.jobs[0].limits;
    const struct lp_limits *b = &plan.jobs[1].limits;
    assert_true(a->percentile_ns[3] == 2 * LP_MS && b->percentile_ns[3] == 5 * LP_MS);
    assert_true(a->percentile_ns[4] == 7 * LP_MS && b->percentile_ns[4] == 0);
    assert_near(a->errors, 0.01, 1e-15);
    assert_near(b->errors, 0.05, 1e-15);
    assert_near(b->shortfall, 0.2, 1e-15);
}

TEST(an_unknown_limit_or_job_is_refused)
{
    assert_plan_refused(WITH("{erors: 1%}"), "\"errors\"");
    assert_plan_refused(WITH("{c.p99: 1ms}"), "p:2:10: limits: no job is called \"c\"");
    assert_plan_refused(WITH("[p99]"), "expected a map");
}

TEST(a_share_holds_at_its_limit_and_breaks_above_it)
{
    STEP(step, 99);
    step.rows->due = step.rows->sent_in_window = 100;
    step.rows->failed = 1;
    assert_verdict(WITH("{}"), &step, NULL);
    assert_verdict(WITH("{errors: 0.5%}"), &step, "a: errors 1% is above 0.5%");
    step.rows->sent_in_window = 70;
    assert_verdict(WITH("{}"), &step, "a: shortfall 30% is above 20%");
    assert_verdict(WITH("{shortfall: none}"), &step, NULL);
}

TEST(a_latency_holds_at_exactly_its_limit)
{
    STEP(step, 100);
    assert_verdict(WITH("{p99: 1ms, mean: 1ms, max: 1ms}"), &step, NULL);
    assert_verdict(WITH("{p99: 900us}"), &step, "a: p99 1 ms is above 900 us");
    assert_verdict(WITH("{per_second: 100}"), &step, NULL);
    assert_verdict(WITH("{per_second: 101}"), &step, "a: per_second 100/s is below 101/s");
}

TEST(a_lower_bound_cannot_show_that_a_limit_held)
{
    STEP(step, 90);
    lp_histogram_add(&step.rows->latency, 5 * LP_MS, 10);
    step.rows->latency.at_least_ns = 5 * LP_MS;
    assert_verdict(WITH("{p50: 2ms}"), &step, NULL);
    assert_verdict(WITH("{p99: 2ms}"), &step, "a: p99 of at least 5 ms is above 2 ms");
    assert_verdict(WITH("{p99: 9ms}"), &step, "a: p99 of at least 5 ms is not known to hold 9 ms");
    assert_verdict(WITH("{mean: 9ms}"), &step,
                   "a: mean of at least 1.4 ms is not known to hold 9 ms");
}

TEST(no_samples_break_a_latency_limit)
{
    STEP(step, 0);
    assert_verdict(WITH("{}"), &step, NULL);
    assert_verdict(WITH("{p99: 1s}"), &step, "a: p99 has no samples to hold 1 s");
    step.rows->parallelism = 1; /* So the job was not idle. */
    assert_verdict(WITH("{}"), &step, "a: errors: nothing was answered inside the window");
}

TEST(a_job_with_several_rows_says_which_one_broke)
{
    STEP(step, 100);
    *LP_APPEND(step.rows, step.row_count) =
        (struct lp_row){.name = lp_strdup("a"), .op = lp_strdup("write")};
    assert_verdict(WITH("{max: 1us}"), &step, "a: read max 1 ms is above 1 us");
}

TEST(an_error_status_is_an_answer_and_a_count_of_zero_is_a_limit)
{
    STEP(step, 1000);
    step.rows->failed = 7;
    lp_row_add_cause(step.rows, "http_503", 7);
    assert_verdict(WITH("{unanswered: 0}"), &step, NULL);
    step.rows->timed_out = step.rows->unsent = 1;
    assert_verdict(WITH("{unanswered: 2}"), &step, NULL);
    assert_verdict(WITH("{unanswered: 0, a.unanswered: none}"), &step, NULL);
    assert_verdict(WITH("{unanswered: 0}"), &step, "a: unanswered 2 is above 0");
}

TEST(percentiles_that_results_do_not_list_can_be_limits)
{
    STEP(step, 76);
    lp_histogram_add(&step.rows->latency, LP_S, 24);
    assert_verdict(WITH("{p75: 2ms}"), &step, NULL);
    assert_verdict(WITH("{p75: 1us}"), &step, "a: p75 1 ms is above 1 us");
    assert_verdict(WITH("{p99.999: 2ms}"), &step, "a: p99.999 1 s is above 2 ms");
}

TEST(a_dead_request_among_good_ones_breaks_the_step_and_is_named)
{
    STEP(step, 995);
    struct lp_row *row = step.rows;
    row->failed = 5;
    row->due = row->sent_in_window = 1000;
    struct lp_row *good = lp_row_add_request(row, "browse");
    good->due = good->sent_in_window = good->ok = 995;
    struct lp_row *dead = lp_row_add_request(row, "checkout");
    dead->due = dead->sent_in_window = dead->failed = 5;
    assert_verdict(WITH("{}"), &step, "a: request checkout: errors 100% is above 1%");
    assert_verdict(WITH("{errors: none}"), &step, NULL);
}

TEST(a_jobs_only_phase_does_not_repeat_what_the_job_broke)
{
    STEP(step, 0);
    struct lp_row *phase = lp_row_add_phase(step.rows, "all");
    step.rows->due = step.rows->sent_in_window = step.rows->failed = 5;
    phase->due = phase->sent_in_window = phase->failed = 5;
    assert_verdict(WITH("{}"), &step, "a: errors 100% is above 1%");
}

TEST(an_operation_has_limits_of_its_own)
{
    STEP(step, 100);
    assert_verdict(WITH("{a.read.p99: 1us}"), &step, "a: p99 1 ms is above 1 us");
    assert_verdict(WITH("{p99: 1us, a.read.p99: 1s}"), &step, NULL);
    assert_verdict(WITH("{a.read.per_second: 101}"), &step, "a: per_second 100/s is below 101/s");
}

TEST(a_growing_backlog_breaks_a_step_by_default)
{
    STEP(step, 1001);
    for (uint64_t due_ns = 0; due_ns <= LP_S; due_ns += LP_MS)
        lp_backlog_add(&step.rows->backlog, due_ns, due_ns);
    assert_verdict(
        WITH("{}"), &step,
        "a: backlog 50% is above 10% (answers fell 1 s behind, and were not catching up)");
    assert_verdict(WITH("{backlog: 51%}"), &step, NULL);
}

TEST(a_backlog_that_has_reached_the_timeout_breaks_a_step_that_allows_errors)
{
    STEP(overloaded, 200);
    STEP(steady, 200);
    for (uint64_t due_ns = 0; due_ns < LP_S; due_ns += LP_MS) {
        lp_backlog_add(&overloaded.rows->backlog, due_ns, LP_MIN(due_ns, 200 * LP_MS));
        lp_backlog_add(&steady.rows->backlog, due_ns, due_ns / LP_MS % 5 ? 200 * LP_MS : LP_MS);
    }
    overloaded.rows->timed_out = steady.rows->timed_out = 800;
    overloaded.rows->due = overloaded.rows->sent_in_window = 1000;
    steady.rows->due = steady.rows->sent_in_window = 1000;
    assert_verdict(WITH("{errors: none}"), &overloaded,
                   "a: backlog 80% is above 10% (answers fell behind until they timed out)");
    assert_verdict(WITH("{}"), &overloaded, "a: errors 80% is above 1%");
    assert_verdict(WITH("{errors: none}"), &steady, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_jobs_limit_wins_over_everyones_in_either_order),
        cmocka_unit_test(an_unknown_limit_or_job_is_refused),
        cmocka_unit_test(a_share_holds_at_its_limit_and_breaks_above_it),
        cmocka_unit_test(a_latency_holds_at_exactly_its_limit),
        cmocka_unit_test(a_lower_bound_cannot_show_that_a_limit_held),
        cmocka_unit_test(no_samples_break_a_latency_limit),
        cmocka_unit_test(a_job_with_several_rows_says_which_one_broke),
        cmocka_unit_test(an_error_status_is_an_answer_and_a_count_of_zero_is_a_limit),
        cmocka_unit_test(percentiles_that_results_do_not_list_can_be_limits),
        cmocka_unit_test(a_dead_request_among_good_ones_breaks_the_step_and_is_named),
        cmocka_unit_test(a_jobs_only_phase_does_not_repeat_what_the_job_broke),
        cmocka_unit_test(an_operation_has_limits_of_its_own),
        cmocka_unit_test(a_growing_backlog_breaks_a_step_by_default),
        cmocka_unit_test(a_backlog_that_has_reached_the_timeout_breaks_a_step_that_allows_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
