#include "plan/classes.h"

#include "plan/plans.h"

#define JOB(name, keys) "- {name: " name ", type: randread, " keys "}\n"
#define GROUPS                                                                                     \
    "sched_groups: [{name: low, shares: 5, parent: top}, {name: top, shares: 100}]\njobs:\n"
#define DEVICE(more)                                                                               \
    "io_properties: {read_iops: 1000, read_bandwidth: 100M, write_iops: 500, "                     \
    "write_bandwidth: 10M" more "}\njobs:\n" JOB("a", "")

static const struct lp_class *class_of(const struct lp_plan *plan, size_t job)
{
    return &plan->classes[plan->jobs[job].class_index];
}

TEST(a_job_is_its_own_class_with_ten_shares)
{
    PLAN(plain, "jobs:\n" JOB("a", "") JOB("b", ""));
    assert_false(plain.has_shares);
    PLAN(plan, "jobs:\n" JOB("a", "") JOB("b", "shard_info: {shares: 200}"));
    assert_true(plan.has_shares);
    assert_int_equal(class_of(&plan, 0)->shares, 10);
    assert_int_equal(class_of(&plan, 1)->shares, 200);
}

TEST(a_job_joins_the_class_that_another_has_joined)
{
    PLAN(plan, "jobs:\n" JOB("a", "class: b, bandwidth: 1M") JOB("b", "class: c") JOB("c", ""));
    assert_int_equal(plan.class_count, 1);
    assert_string_equal(class_of(&plan, 0)->name, "c");
    assert_int_equal(class_of(&plan, 2)->bandwidth, 1 << 20);
}

TEST(a_group_may_name_a_parent_below_it)
{
    PLAN(plan, GROUPS JOB("a", "class: low"));
    const struct lp_class *parent = &plan.classes[class_of(&plan, 0)->parent];
    assert_string_equal(parent->name, "top");
    assert_true(parent->is_parent && parent->parent == LP_NO_CLASS);
}

TEST(a_class_that_cannot_be_joined_is_refused)
{
    assert_plan_refused("jobs:\n" JOB("a", "class: z"), "p:2:36: class: no group");
    assert_plan_refused("jobs:\n" JOB("a", "class: b") JOB("b", "class: a"), "class: no group");
    assert_plan_refused(GROUPS JOB("a", "class: top"), "holds other groups");
    assert_plan_refused(GROUPS JOB("a", "class: low, shares: 1"), "one or the other");
    assert_plan_refused("jobs:\n" JOB("a", "bandwidth: 1M") JOB("b", "class: a, bandwidth: 2M"),
                        "already has another cap");
}

TEST(groups_have_distinct_names_and_two_levels)
{
    assert_plan_refused("sched_groups: [{name: g, shares: 1}, {name: g, shares: 2}]\n"
                        "jobs:\n" JOB("a", ""),
                        "two groups are called \"g\"");
    assert_plan_refused("sched_groups: [{name: g, shares: 1, parent: g}]\njobs:\n" JOB("a", ""),
                        "two levels");
    assert_plan_refused("sched_groups: [{name: g, shares: 1, parent: z}]\njobs:\n" JOB("a", ""),
                        "no group is called \"z\"");
}

TEST(a_request_costs_its_count_or_its_bytes_whichever_is_more)
{
    PLAN(plan, DEVICE(""));
    assert_near(lp_io_properties_cost(&plan.device, false, 4096), 1 / 1000.0, 1e-15);
    assert_near(lp_io_properties_cost(&plan.device, false, 1 << 20), 1 / 100.0, 1e-15);
    assert_near(lp_io_properties_cost(&plan.device, true, 4096), 1 / 500.0, 1e-15);
    assert_near(lp_io_properties_cost(&plan.device, true, 1 << 20), 1 / 10.0, 1e-15);
    PLAN(halved, DEVICE(", rate_factor: 0.5"));
    assert_near(lp_io_properties_cost(&halved.device, false, 4096), 1 / 500.0, 1e-15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_its_own_class_with_ten_shares),
        cmocka_unit_test(a_job_joins_the_class_that_another_has_joined),
        cmocka_unit_test(a_group_may_name_a_parent_below_it),
        cmocka_unit_test(a_class_that_cannot_be_joined_is_refused),
        cmocka_unit_test(groups_have_distinct_names_and_two_levels),
        cmocka_unit_test(a_request_costs_its_count_or_its_bytes_whichever_is_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
