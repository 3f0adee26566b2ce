/* A workload that the program does not have, put in through the two tables alone. */
#include "engine/flow.h"
#include "plan/plans.h"

enum {
    BROWSE,
    SEARCH,
    ADD,
    PAY,
    RECEIPT
};

struct shop_keys {
    uint32_t receipts;
};

static const struct lp_key shop_keys[] = {
    {"receipts", LP_FIELD(struct shop_keys, receipts), .scope = 1, .default_value = "1",
     .max = "9"},
    {0},
};

static int shop_finish(struct lp_job *job, struct lp_error *err)
{
    (void)err;
    lp_job_add_op(job, &(struct lp_op){"browse", .share = 0.4});
    lp_job_add_op(job, &(struct lp_op){"search", .share = 0.3});
    lp_job_add_op(job, &(struct lp_op){"add", .share = 0.2});
    lp_job_add_op(job, &(struct lp_op){"pay", .share = 0.1});
    lp_job_add_op(job, &(struct lp_op){"receipt", .is_follow_up = true});
    return 0;
}

static void shop_send(struct lp_flow *flow, struct lp_request *request)
{
    const struct shop_keys *keys = (const void *)flow->job->own;
    for (uint32_t i = 0; request->op == PAY && i < keys->receipts; i++)
        lp_flow_follow_up(flow, RECEIPT);
}

static const struct lp_job_kind shop_kind = {
    .types = (const char *const[]){"shop", NULL},
    .keys = shop_keys,
    .default_timeout_ns = LP_S,
    .finish = shop_finish,
};
static const struct lp_workload shop = {.send = shop_send};

/* In place of those of cli/workloads.c. */
const struct lp_job_kind *const lp_job_kinds[] = {&shop_kind, NULL};
const struct lp_workload *const lp_workloads[] = {&shop, NULL};

TEST(five_operations_get_their_shares_and_follow_ups_are_outside_the_limit)
{
    PLAN(plan, "{jobs: [{name: a, type: shop, receipts: 2, limit: 100}]}");
    LP_AUTO(lp_flow_done) struct lp_flow flow;
    lp_flow_init(&flow, plan.jobs, lp_workload_of(plan.jobs), 0, 1);
    lp_flow_start(&flow, &(struct lp_window){LP_S, LP_S, 9 * LP_S});
    for (uint64_t now_ns = LP_S; lp_flow_advance(&flow, now_ns) != LP_NEVER;) {
        now_ns += LP_MS;
        lp_flow_succeed(&flow, lp_request_list_first(&flow.out), 0, now_ns);
    }
    const uint64_t expected[] = {40, 30, 20, 10, 20};
    assert_int_equal(flow.op_count, 5);
    for (uint32_t op = 0; op < 5; op++)
        assert_int_equal(flow.counters[op].ok, expected[op]);
    assert_string_equal(flow.counters[RECEIPT].op, "receipt");
    assert_int_equal(lp_flow_active_ns(&flow), 120 * LP_MS);
}

TEST(an_operation_is_due_at_its_share_of_the_rate)
{
    PLAN(plan, "{jobs: [{name: a, type: shop, rate: 500}]}");
    assert_near(lp_job_op_rate(plan.jobs, SEARCH), 150, 1e-9);
    assert_true(isnan(lp_job_op_rate(plan.jobs, RECEIPT)));
}

TEST(its_keys_are_checked_and_written_like_any_other)
{
    assert_plan_refused("{jobs: [{name: a, type: shop, receipts: 10}]}", "above the maximum, 9");
    assert_plan_refused("{jobs: [{name: a, type: shop, url: x}]}", "unknown key \"url\"");
    assert_plan_refused("{jobs: [{name: a, type: shop, shares: 5}]}", "shares");
    PLAN(plan, "{jobs: [{name: a, type: shop}]}");
    NODE *map = lp_job_write(plan.jobs);
    assert_string_equal(lp_node_text(map, "receipts"), "1");
    assert_string_equal(lp_node_text(map, "timeout"), "1s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(five_operations_get_their_shares_and_follow_ups_are_outside_the_limit),
        cmocka_unit_test(an_operation_is_due_at_its_share_of_the_rate),
        cmocka_unit_test(its_keys_are_checked_and_written_like_any_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
