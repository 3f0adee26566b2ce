#include "engine/fake_workload.h"

#define READS(name, more) "{name: " name ", type: randread, " more "}"

struct device {
    uint64_t service_ns[3]; /* For each job; it does one request at a time, in order of sending. */
    double load;
    bool simulated;
    uint32_t deepest;
    uint64_t done[3];
};

static struct lp_flow *oldest_out(struct rig *rig)
{
    struct lp_flow *oldest = NULL;
    for (struct lp_flow *flow = rig->flows; flow < rig->flows + rig->plan.job_count; flow++)
        if (flow->out.count && (!oldest || lp_request_list_first(&flow->out)->sent_ns <
                                               lp_request_list_first(&oldest->out)->sent_ns))
            oldest = flow;
    return oldest;
}

/* Runs the plan's jobs for ten seconds. */
static void compete(const char *text, struct device *device)
{
    LP_AUTO(rig_done) struct rig rig;
    rig_start(&rig, text);
    struct lp_meter class_meters[8] = {0};
    struct lp_meters meters = {.classes = class_meters};
    struct lp_fair_queue *queue = lp_fair_queue_new(&rig.plan, &meters);
    for (size_t i = 0; i < rig.plan.job_count; i++)
        lp_fair_queue_add(
            queue, &rig.flows[i],
            &(struct lp_scheduler_parameters){.metered = rig.plan.device.read_iops > 0,
                                              .simulated = device->simulated,
                                              .cost_s = lp_seconds(device->service_ns[i]),
                                              .load = device->load});

    for (uint64_t now_ns = T0; now_ns < T0 + 10 * LP_S;) {
        uint64_t next_ns = LP_NEVER;
        for (size_t i = 0; i < rig.plan.job_count; i++) {
            uint64_t own_ns = lp_flow_advance(&rig.flows[i], now_ns);
            next_ns = LP_MIN(next_ns, own_ns);
        }
        while (lp_fair_queue_send(queue, now_ns, &next_ns))
            continue;
        uint32_t depth = rig.flows[0].out.count + rig.flows[1].out.count + rig.flows[2].out.count;
        device->deepest = LP_MAX(device->deepest, depth);

        struct lp_flow *flow = oldest_out(&rig);
        now_ns = flow ? now_ns + device->service_ns[flow - rig.flows] : next_ns;
        if (flow) {
            answer_oldest(flow, now_ns);
            device->done[flow - rig.flows]++;
        }
    }
    lp_fair_queue_free(queue);
}

TEST(shares_divide_the_device_and_waste_none_of_it)
{
    struct device device = {.service_ns = {LP_MS, LP_MS}, .load = 1.0 / 4};
    compete("{jobs: [" READS("a", "parallelism: 32, shares: 300") ", " READS(
                "b", "parallelism: 32, shares: 100") "]}",
            &device);
    assert_near(device.done[0], 7500, 5);
    assert_int_equal(device.done[0] + device.done[1], 10000);
    assert_int_equal(device.deepest, 4);
}

TEST(it_is_time_that_is_divided)
{
    struct device device = {.service_ns = {LP_MS, 10 * LP_MS}, .load = 1.0 / 2};
    compete("{jobs: [" READS("a", "parallelism: 32, shares: 1") ", " READS(
                "b", "parallelism: 32, shares: 1") "]}",
            &device);
    assert_near(device.done[0], 5000, 15);
    assert_near(device.done[1], 500, 2);
}

TEST(what_a_class_leaves_goes_to_the_others)
{
    struct device device = {.service_ns = {LP_MS, LP_MS}, .load = 1.0 / 4};
    compete("{jobs: [" READS("a", "rate: 100, shares: 1000") ", " READS(
                "b", "parallelism: 32, shares: 1") "]}",
            &device);
    assert_near(device.done[0], 1000, 1);
    assert_near(device.done[1], 9000, 1);
}

TEST(a_class_that_is_alone_is_not_held_back)
{
    struct device device = {.service_ns = {LP_MS, LP_MS}, .load = 1.0 / 4};
    compete("{jobs: [" READS("a", "limit: 1, shares: 1000") ", " READS(
                "b", "parallelism: 32, shares: 1") "]}",
            &device);
    assert_int_equal(device.deepest, 32);
}

TEST(a_group_shares_its_part_among_its_members)
{
    struct device device = {.service_ns = {LP_MS, LP_MS, LP_MS}, .load = 1.0 / 2};
    compete(
        "{sched_groups: [{name: top, shares: 100}, {name: x, shares: 4, parent: top}, {name: y, "
        "shares: 1, parent: top}], jobs: [" READS("a", "parallelism: 8, class: x") ", " READS(
            "b", "parallelism: 8, class: y") ", " READS("c", "parallelism: 8, shares: 100") "]}",
        &device);
    assert_near(device.done[0], 4000, 5);
    assert_near(device.done[1], 1000, 5);
    assert_near(device.done[2], 5000, 5);
}

TEST(bandwidth_caps_a_whole_class)
{
    struct device device = {.service_ns = {LP_US, LP_US}};
    compete("{jobs: [" READS("a", "bandwidth: 400k") ", " READS("b", "class: a") "]}", &device);
    assert_near(device.done[0] + device.done[1], 1000, 1);
}

#define PROPERTIES                                                                                 \
    "io_properties: {read_iops: 1000, read_bandwidth: 10M, write_iops: 1, write_bandwidth: 1M}, "

TEST(a_simulated_disk_charges_by_count_or_by_size)
{
    struct device small = {.service_ns = {LP_US}, .simulated = true};
    compete("{" PROPERTIES "jobs: [" READS("a", "reqsize: 4k") "]}", &small);
    assert_near(small.done[0], 10000, 1);
    struct device large = {.service_ns = {LP_US}, .simulated = true};
    compete("{" PROPERTIES "jobs: [" READS("a", "reqsize: 1M") "]}", &large);
    assert_near(large.done[0], 100, 1);
}

TEST(properties_do_not_slow_a_lone_job_on_a_real_disk)
{
    struct device device = {.service_ns = {100 * LP_US}};
    compete("{" PROPERTIES "jobs: [" READS("a", "reqsize: 4k") "]}", &device);
    assert_int_equal(device.done[0], 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_divide_the_device_and_waste_none_of_it),
        cmocka_unit_test(it_is_time_that_is_divided),
        cmocka_unit_test(what_a_class_leaves_goes_to_the_others),
        cmocka_unit_test(a_class_that_is_alone_is_not_held_back),
        cmocka_unit_test(a_group_shares_its_part_among_its_members),
        cmocka_unit_test(bandwidth_caps_a_whole_class),
        cmocka_unit_test(a_simulated_disk_charges_by_count_or_by_size),
        cmocka_unit_test(properties_do_not_slow_a_lone_job_on_a_real_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
