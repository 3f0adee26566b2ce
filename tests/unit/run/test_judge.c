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
        cmocka_unit_test(a_search_holds_no_rate_that_the_target_cannot_finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
