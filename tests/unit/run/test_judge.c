#include "run/judge.h"

#include "base/clock.h"
#include "plan/plans.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_that_our_lateness_broke_is_not_judged),
        cmocka_unit_test(lateness_in_one_job_does_not_excuse_the_queue_of_another),
        cmocka_unit_test(a_short_pause_does_not_excuse_a_long_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
