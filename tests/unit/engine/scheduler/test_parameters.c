#include "engine/fake_workload.h"

#include "engine/scheduler/calibrate.h"
#include "engine/scheduler/parameters.h"

static struct lp_calibration device;

/* In place of the library's, which would load a disk. */
int lp_calibrate(const struct lp_step_config *config, const struct lp_job *job,
                 struct lp_depths depths, struct lp_calibration *out, struct lp_error *err)
{
    (void)config, (void)job, (void)depths, (void)err;
    *out = device;
    return 0;
}

struct outcome {
    double ratio; /* Of the shallow job's answers to the deep one's. */
    bool warned;
};

/* The device answers all that is out once a millisecond. */
static struct outcome run_beside_a_deep_rival(uint32_t least_depth)
{
    device = (struct lp_calibration){.cost_s = 1e-3, .depth = 4, .least_depth = least_depth};
    struct rig rig;
    rig_start(&rig, "{jobs: [{name: a, type: randread, shares: 1000, parallelism: 1},"
                    "        {name: b, type: randread, shares: 100, parallelism: 128}]}");
    LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
    const struct lp_step_config config = {.plan = &rig.plan, .warnings = &warnings};
    struct lp_scheduler_parameters terms[2] = {0};
    assert_int_equal(lp_scheduler_find_parameters(&config, 0, terms, &(struct lp_error){0}), 0);

    struct lp_fair_queue *queue = lp_fair_queue_new(&rig.plan, &(struct lp_meters){0});
    for (size_t i = 0; i < 2; i++)
        lp_fair_queue_add(queue, &rig.flows[i], &terms[i]);
    for (uint64_t now_ns = T0; now_ns < T0 + 2 * LP_S; now_ns += LP_MS) {
        for (struct lp_flow *flow = rig.flows; flow < rig.flows + 2; flow++) {
            while (flow->out.count > 0)
                answer_oldest(flow, now_ns);
            lp_flow_advance(flow, now_ns);
        }
        while (lp_fair_queue_send(queue, now_ns, &(uint64_t){LP_NEVER}))
            continue;
    }
    const struct outcome outcome = {(double)rig.flows[0].counters[0].ok /
                                        (double)rig.flows[1].counters[0].ok,
                                    warnings.count > 0};
    lp_fair_queue_free(queue);
    rig_done(&rig);
    return outcome;
}

TEST(a_job_of_one_request_gets_its_share_where_a_depth_of_one_will_do)
{
    const struct outcome outcome = run_beside_a_deep_rival(1);
    assert_near(outcome.ratio, 10, 0.2);
    assert_false(outcome.warned);
}

TEST(it_is_told_where_that_would_cost_too_much)
{
    const struct outcome outcome = run_beside_a_deep_rival(2);
    assert_true(outcome.ratio < 2);
    assert_true(outcome.warned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_of_one_request_gets_its_share_where_a_depth_of_one_will_do),
        cmocka_unit_test(it_is_told_where_that_would_cost_too_much),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
