#include "plan/plans.h"

TEST(a_mixed_job_with_syncs_has_three_operations)
{
    PLAN(plan,
         "{jobs: [{name: a, type: randrw, read_share: 75%, write_reqsize: 16KiB, sync_every: 3}]}");
    const struct lp_op *ops = plan.jobs->ops;
    assert_int_equal(plan.jobs->op_count, 3);
    assert_string_equal(ops[0].name, "read");
    assert_true(ops[0].share == 0.75 && !ops[0].writes && ops[0].amounts.highest == 4096);
    assert_string_equal(ops[1].name, "write");
    assert_true(ops[1].share == 0.25 && ops[1].writes && ops[1].amounts.highest == 16384);
    assert_string_equal(ops[2].name, "sync");
    assert_true(ops[2].is_follow_up && ops[2].share == 0);
}

TEST(the_syncs_of_a_sync_job_are_its_own_requests)
{
    PLAN(plan, "{jobs: [{name: a, type: sync, rate: 10}]}");
    assert_int_equal(plan.jobs->op_count, 1);
    assert_near(lp_job_op_rate(plan.jobs, 0), 10, 1e-12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mixed_job_with_syncs_has_three_operations),
        cmocka_unit_test(the_syncs_of_a_sync_job_are_its_own_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
