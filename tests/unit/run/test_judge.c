#include "run/judge.h"

#include "base/clock.h"
#include "plan/plans.h"
#include "plan/steps.h"

#define COUNT 1000
#define TWO_JOBS                                                                                   \
    PLAN(plan,                                                                                     \
         "jobs: [{name: a, type: randread, rate: 100}, {name: b, type: randread, rate: 100}]\n"    \
         "limits: {p99: 5ms}");                                                                    \
    LP_AUTO(lp_load_done) struct lp_load load = {0};                                               \
    struct lp_step *step = LP_APPEND(load.steps, load.step_count);                                 \
    *step = (struct lp_step)                                                                       \
    {                                                                                              \
        .window_s = 10, .busy = 0.1                                                                \
    }

/* Each request is served in 1 ms, after waiting for a slot and then for longpole. */
static void add_row(struct lp_step *step, const char *name, uint64_t queued_ns, uint64_t late_ns)
{
    struct lp_row *row = LP_APPEND(step->rows, step->row_count);
    *row = (struct lp_row){.name = lp_strdup(name),
                           .op = lp_strdup("read"),
                           .due = COUNT,
                           .ok = COUNT,
                           .sent_in_window = COUNT,
                           .rate = 100};
    lp_histogram_add(&row->service, LP_MS, COUNT);
    lp_histogram_add(&row->lateness, late_ns, COUNT);
    lp_histogram_add(&row->latency, LP_MS + queued_ns + late_ns, COUNT);
}

TEST(a_limit_that_our_lateness_broke_is_not_judged)
{
    TWO_JOBS;
    add_row(step, "a", 0, 10 * LP_MS);
    add_row(step, "b", 0, 1000);
    lp_judge_step(&plan, step);
    assert_contains(step->disturbed, "longpole itself");
    assert_int_equal(step->broken_count, 0);
}

TEST(lateness_in_one_job_does_not_excuse_the_queue_of_another)
{
    TWO_JOBS;
    add_row(step, "a", 0, 2 * LP_MS);
    add_row(step, "b", 5 * LP_S, 1000);
    lp_judge_step(&plan, step);
    assert_null(step->disturbed);
    assert_int_equal(step->broken_count, 1);
}

TEST(a_short_pause_does_not_excuse_a_long_queue)
{
    TWO_JOBS;
    step->suspended_s = 0.06;
    add_row(step, "a", 5 * LP_S, 1000);
    lp_judge_step(&plan, step);
    assert_null(step->disturbed);
    assert_int_equal(step->broken_count, 1);
}

TEST(a_request_with_no_outcome_in_a_slice_breaks_nothing)
{
    PLAN(plan, "jobs: [{name: a, type: http, rate: 100, session: [{name: pay, url: /}]}]\n"
               "limits: {a.pay.p99: 1s}");
    LP_AUTO(lp_step_done) struct lp_step slice = {.window_s = 10};
    add_row(&slice, "a", 0, 0);
    *LP_APPEND(slice.rows->requests, slice.rows->request_count) =
        (struct lp_row){.name = lp_strdup("pay")};
    lp_judge_slice(&plan, &slice);
    assert_int_equal(slice.broken_count, 0);
    lp_judge_step(&plan, &slice); /* A whole step must show that the limit held. */
    assert_int_equal(slice.broken_count, 1);
}

#define STEP_OF(job, limits)                                                                       \
    PLAN(plan, "jobs: [{name: a, type: http, " job "}]\nlimits: {" limits "}");                    \
    LP_AUTO(lp_step_done) struct lp_step step = {.window_s = 10, .busy = 0.1};                     \
    struct lp_row *row = LP_APPEND(step.rows, step.row_count);                                     \
    *row = (struct lp_row)                                                                         \
    {                                                                                              \
        .name = lp_strdup("a"), .op = lp_strdup("http"), .rate = 100                               \
    }

#define URLS "rate: 100, urls: [{name: x, url: /x}, {name: y, url: /y}]"
#define PHASES "phases: [{name: x, duration: 5s, rate: 100}, {name: y, duration: 5s, rate: 100}]"
#define SESSION "rate: 100, session: [{name: x, url: /x}, {name: y, url: /y}]"

/* Two requests or phases, x and y. */
static struct lp_row *add_parts(struct lp_row **parts, size_t *count)
{
    *LP_APPEND(*parts, *count) = (struct lp_row){.name = lp_strdup("x"), .rate = 50};
    *LP_APPEND(*parts, *count) = (struct lp_row){.name = lp_strdup("y"), .rate = 50};
    return *parts;
}

static void add_answers(struct lp_row *row, struct lp_row *part, uint64_t count,
                        uint64_t service_ms, uint64_t late_ms)
{
    for (struct lp_row *sum = part; sum; sum = sum == row ? NULL : row) {
        sum->ok += count;
        sum->sent_in_window = sum->due += count;
        sum->per_second = (double)sum->ok / 10;
        lp_histogram_add(&sum->latency, (service_ms + late_ms) * LP_MS, count);
        lp_histogram_add(&sum->service, service_ms * LP_MS, count);
    }
    lp_histogram_add(&row->lateness, late_ms * LP_MS, count);
}

static void assert_breaks(const struct lp_plan *plan, struct lp_step *step, const char *limit)
{
    lp_judge_step(plan, step);
    assert_null(step->disturbed);
    assert_true(step->broken_count > 0);
    assert_contains(step->broken_limits[0], limit);
}

static void assert_excused(const struct lp_plan *plan, struct lp_step *step, const char *why)
{
    lp_judge_step(plan, step);
    assert_int_equal(step->broken_count, 0);
    assert_contains(step->disturbed, why);
}

TEST(our_lateness_gives_no_samples_to_a_request_that_was_never_due)
{
    STEP_OF(URLS, "a.y.p90: 9s");
    add_answers(row, add_parts(&row->requests, &row->request_count), 10, 1, 2);
    assert_breaks(&plan, &step, "request y: p90 has no samples");
}

/* y is 0.5% of the job, so the job's p99 of service is x's. */
TEST(our_lateness_does_not_excuse_a_rare_slow_request)
{
    STEP_OF(URLS, "a.y.p99: 50ms");
    struct lp_row *parts = add_parts(&row->requests, &row->request_count);
    add_answers(row, &parts[0], 995, 1, 2);
    add_answers(row, &parts[1], 5, 200, 2);
    assert_breaks(&plan, &step, "request y: p99 202 ms");
}

TEST(a_busy_shard_does_not_excuse_a_slow_phase)
{
    STEP_OF(PHASES, "a.y.p50: 50ms");
    step.busy = 0.95;
    struct lp_row *parts = add_parts(&row->phases, &row->phase_count);
    add_answers(row, &parts[0], 700, 1, 20);
    add_answers(row, &parts[1], 300, 200, 20);
    assert_breaks(&plan, &step, "phase y: p50 220 ms");
}

TEST(a_slow_request_does_not_make_our_lateness_the_fault_of_a_fast_one)
{
    STEP_OF(URLS, "a.x.p99: 5ms");
    struct lp_row *parts = add_parts(&row->requests, &row->request_count);
    add_answers(row, &parts[0], 470, 1, 0);
    add_answers(row, &parts[0], 30, 1, 10);
    add_answers(row, &parts[1], 500, 200, 0);
    assert_excused(&plan, &step, "longpole itself sent 1% of the requests 10 ms late");
}

/* More of x's were sent late than y has requests. */
TEST(lateness_in_one_phase_does_not_excuse_another)
{
    STEP_OF(PHASES, "a.y.p50: 10ms");
    step.suspended_s = 0.12;
    struct lp_row *parts = add_parts(&row->phases, &row->phase_count);
    add_answers(row, &parts[0], 900, 1, 0);
    add_answers(row, &parts[0], 60, 1, 120);
    add_answers(row, &parts[1], 40, 100, 0);
    assert_breaks(&plan, &step, "phase y: p50 100 ms");
}

/* 120 ms of a phase of 5 s is 2.4% of its requests. */
static void end_phase_with_pause(struct lp_step *step, uint64_t answered)
{
    struct lp_row *parts = add_parts(&step->rows->phases, &step->rows->phase_count);
    add_answers(step->rows, &parts[0], 500, 1, 0);
    add_answers(step->rows, &parts[1], 500, 1, 0);
    step->suspended_s = 0.12;
    parts[0].rate = 100;
    parts[0].active_s = 5;
    parts[0].per_second = (double)answered / 5;
}

TEST(a_rate_that_a_pause_cut_short_is_not_judged)
{
    STEP_OF(PHASES, "a.x.per_second: 99");
    end_phase_with_pause(&step, 488);
    assert_excused(&plan, &step, "paused");
}

TEST(a_pause_excuses_no_more_of_a_rate_than_it_lasted)
{
    STEP_OF(PHASES, "a.x.per_second: 99");
    end_phase_with_pause(&step, 450);
    assert_breaks(&plan, &step, "phase x: per_second 90/s");
}

/* A pause of 300 ms, which may have spoilt 7% of ten seconds' requests: twice 350 ms. */
static struct lp_row *pause_for_long(struct lp_step *step)
{
    step->suspended_s = 0.3;
    struct lp_row *parts = add_parts(&step->rows->requests, &step->rows->request_count);
    add_answers(step->rows, &parts[0], 900, 1, 0);
    return &parts[1];
}

static void add_failures(struct lp_row *row, struct lp_row *part, uint64_t count)
{
    for (struct lp_row *sum = part; sum; sum = sum == row ? NULL : row) {
        sum->failed += count;
        sum->sent_in_window = sum->due += count;
        lp_row_add_cause(sum, "http_503", count);
    }
}

TEST(a_long_pause_does_not_excuse_a_dead_endpoint)
{
    STEP_OF(URLS, "a.y.errors: 1%, errors: none");
    add_failures(row, pause_for_long(&step), 100);
    assert_breaks(&plan, &step, "request y: errors 100%");
}

TEST(a_long_pause_excuses_the_failures_of_its_burst)
{
    STEP_OF(URLS, "errors: 0%, unanswered: 0");
    struct lp_row *part = pause_for_long(&step);
    add_answers(row, part, 94, 1, 0);
    add_failures(row, part, 6);
    assert_excused(&plan, &step, "paused");
}

TEST(a_long_pause_does_not_excuse_a_far_longer_latency)
{
    STEP_OF(URLS, "a.y.p50: 100ms");
    add_answers(row, pause_for_long(&step), 100, 2000, 0);
    assert_breaks(&plan, &step, "request y: p50 2 s");
}

TEST(a_long_pause_excuses_the_queue_that_it_left_at_the_target)
{
    STEP_OF(URLS, "a.y.p50: 100ms, a.y.max: 1s");
    struct lp_row *part = pause_for_long(&step);
    add_answers(row, part, 95, 400, 0);
    add_answers(row, part, 5, 3000, 0);
    assert_excused(&plan, &step, "paused");
}

TEST(a_pause_of_most_of_the_window_excuses_anything)
{
    STEP_OF(URLS, "errors: 1%");
    add_failures(row, pause_for_long(&step), 100);
    step.suspended_s = 6;
    assert_excused(&plan, &step, "paused");
}

TEST(the_timeout_of_one_request_leaves_no_doubt_of_another)
{
    STEP_OF(URLS, "a.x.max: 5ms");
    struct lp_row *parts = add_parts(&row->requests, &row->request_count);
    add_answers(row, &parts[0], 999, 1, 10);
    add_answers(row, &parts[1], 1, 5000, 0);
    row->service.at_least_ns = row->latency.at_least_ns = parts[1].latency.at_least_ns = 5 * LP_S;
    assert_excused(&plan, &step, "longpole itself");
}

TEST(a_rate_that_a_busy_shard_missed_is_not_the_fault_of_a_request)
{
    STEP_OF(URLS, "a.x.per_second: 45");
    step.busy = 0.95;
    struct lp_row *parts = add_parts(&row->requests, &row->request_count);
    add_answers(row, &parts[0], 300, 1, 0);
    add_answers(row, &parts[1], 300, 1, 0);
    assert_excused(&plan, &step, "longpole was the limit");
}

/* 500 sessions of two steps and a pause of 100 ms, each step sent 40 ms late. */
static void add_sessions(struct lp_row *row, uint64_t service_ms)
{
    struct lp_row *parts = add_parts(&row->requests, &row->request_count);
    add_answers(row, &parts[0], 500, service_ms, 40);
    add_answers(row, &parts[1], 500, service_ms, 40);
    row->sessions.started = row->sessions.completed = 500;
    lp_histogram_add(&row->sessions.latency, (100 + 2 * (service_ms + 40)) * LP_MS, 500);
    lp_histogram_add(&row->sessions.service, (100 + 2 * service_ms) * LP_MS, 500);
}

TEST(sessions_that_our_lateness_made_slow_are_not_judged)
{
    STEP_OF(SESSION, "a.session.p90: 110ms");
    add_sessions(row, 1);
    assert_excused(&plan, &step, "longpole itself");
}

TEST(our_lateness_does_not_excuse_slow_sessions)
{
    STEP_OF(SESSION, "a.session.p90: 110ms");
    add_sessions(row, 30);
    assert_breaks(&plan, &step, "sessions: p90 240 ms");
}

TEST(sessions_that_a_busy_shard_never_sent_are_not_the_errors_of_the_target)
{
    STEP_OF(SESSION, "errors: 1%");
    step.busy = 0.95;
    add_sessions(row, 1);
    row->due += row->unsent = 100;
    row->requests->due += row->requests->unsent = 100;
    row->sessions.started += row->sessions.failed = 100;
    assert_excused(&plan, &step, "longpole was the limit");
}

/* 995 sessions take 20 s, and five stop at a step that times out after 1 s. */
static size_t broken_by_hung_sessions(const char *limit)
{
    LP_AUTO(lp_freep)
    char *yaml = lp_format("jobs: [{name: a, type: http, " SESSION "}]\nlimits: {%s}", limit);
    PLAN(plan, yaml);
    LP_AUTO(lp_step_done) struct lp_step step = {.window_s = 10};
    add_row(&step, "a", 0, 0);
    struct lp_row *row = step.rows;
    row->ok -= row->timed_out = 5;
    row->latency.at_least_ns = LP_S;
    row->sessions = (struct lp_sessions){.started = 1000, .completed = 995, .failed = 5};
    lp_histogram_add(&row->sessions.latency, 20 * LP_S, 995);
    lp_judge_step(&plan, &step);
    return step.broken_count;
}

TEST(a_session_that_hung_is_slower_than_any_that_completed)
{
    assert_int_equal(broken_by_hung_sessions("a.session.p99: 21s"), 0);
    assert_int_equal(broken_by_hung_sessions("a.session.p99.9: 21s"), 1);
    assert_int_equal(broken_by_hung_sessions("a.session.max: 60s"), 1);
}

/* A queue that finishes 300 a second, asked for `rate` during one second. */
static size_t broken_by_queue(const char *yaml, uint64_t rate)
{
    LP_AUTO(lp_node_freep) struct lp_node *document = document_of(yaml);
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    struct lp_error err;
    assert_done(lp_progression_read_plan(document, 1, &plan, &err), err);
    LP_AUTO(lp_step_done) struct lp_step step = {.window_s = 1};
    add_row(&step, "a", 0, 0);
    for (uint64_t n = 0, end_ns = 0; n < rate; n++) {
        const uint64_t due_ns = n * LP_S / rate;
        end_ns = LP_MAX(end_ns, due_ns) + LP_S / 300;
        lp_backlog_add(&step.rows->backlog, due_ns, end_ns - due_ns);
    }
    lp_judge_step(&plan, &step);
    return step.broken_count;
}

#define ONE_JOB "jobs: [{name: a, type: randread, rate: 100}]\n"
#define SEARCH ONE_JOB "steps: {vary: a.rate, from: 100, to: 900, search: 5%}\n"

TEST(a_search_holds_no_rate_that_the_target_cannot_finish)
{
    assert_int_equal(broken_by_queue(SEARCH, 300), 0);
    assert_int_equal(broken_by_queue(SEARCH, 306), 1);
    assert_int_equal(broken_by_queue(SEARCH "limits: {backlog: 10%}", 322), 0);
    assert_int_equal(broken_by_queue(ONE_JOB, 322), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_that_our_lateness_broke_is_not_judged),
        cmocka_unit_test(lateness_in_one_job_does_not_excuse_the_queue_of_another),
        cmocka_unit_test(a_short_pause_does_not_excuse_a_long_queue),
        cmocka_unit_test(a_request_with_no_outcome_in_a_slice_breaks_nothing),
        cmocka_unit_test(our_lateness_gives_no_samples_to_a_request_that_was_never_due),
        cmocka_unit_test(our_lateness_does_not_excuse_a_rare_slow_request),
        cmocka_unit_test(a_busy_shard_does_not_excuse_a_slow_phase),
        cmocka_unit_test(a_slow_request_does_not_make_our_lateness_the_fault_of_a_fast_one),
        cmocka_unit_test(lateness_in_one_phase_does_not_excuse_another),
        cmocka_unit_test(a_rate_that_a_pause_cut_short_is_not_judged),
        cmocka_unit_test(a_pause_excuses_no_more_of_a_rate_than_it_lasted),
        cmocka_unit_test(a_long_pause_does_not_excuse_a_dead_endpoint),
        cmocka_unit_test(a_long_pause_excuses_the_failures_of_its_burst),
        cmocka_unit_test(a_long_pause_does_not_excuse_a_far_longer_latency),
        cmocka_unit_test(a_long_pause_excuses_the_queue_that_it_left_at_the_target),
        cmocka_unit_test(a_pause_of_most_of_the_window_excuses_anything),
        cmocka_unit_test(the_timeout_of_one_request_leaves_no_doubt_of_another),
        cmocka_unit_test(a_rate_that_a_busy_shard_missed_is_not_the_fault_of_a_request),
        cmocka_unit_test(sessions_that_our_lateness_made_slow_are_not_judged),
        cmocka_unit_test(our_lateness_does_not_excuse_slow_sessions),
        cmocka_unit_test(sessions_that_a_busy_shard_never_sent_are_not_the_errors_of_the_target),
        cmocka_unit_test(a_session_that_hung_is_slower_than_any_that_completed),
        cmocka_unit_test(a_search_holds_no_rate_that_the_target_cannot_finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
