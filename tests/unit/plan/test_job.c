#include "base/clock.h"
#include "plan/plans.h"
#include "workloads/disk/keys.h"

#define READS(keys) "jobs: [{name: a, type: randread, " keys "}]"

TEST(a_job_has_defaults_by_its_type)
{
    PLAN(plan, "jobs: [{name: a, type: randread}, {name: b, type: http}, {name: c, type: create}]");
    const struct lp_job *disk = &plan.jobs[0];
    assert_int_equal(lp_disk_keys(disk)->request_bytes.highest, 4096);
    assert_int_equal(disk->timeout_ns, 30 * LP_S);
    assert_true(lp_disk_keys(disk)->direct);
    assert_true(disk->slots == 1 && disk->shard_count == 1 && disk->total_rate == 0);
    assert_int_equal(plan.jobs[1].timeout_ns, 5 * LP_S);
    assert_int_equal(lp_disk_keys(&plan.jobs[2])->files_count, 100000);
}

TEST(a_count_is_dealt_with_the_remainder_to_the_first_shards)
{
    PLAN(plan, READS("parallelism: 10"));
    const uint64_t parts[] = {3, 3, 2, 2};
    for (uint32_t i = 0; i < LP_COUNT(parts); i++)
        assert_int_equal(lp_job_shard_part(plan.jobs, plan.jobs->slots, i), parts[i]);
}

TEST(a_shard_dealt_nothing_is_left_out_and_the_rate_stays_whole)
{
    PLAN(plan, READS("shards: [3, 1, 2], parallelism: 2, rate: 90"));
    assert_int_equal(plan.jobs->shard_count, 2);
    assert_true(plan.jobs->shard_ids[0] == 3 && plan.jobs->shard_ids[1] == 1);
    assert_near(plan.jobs->total_rate, 90, 0);

    PLAN(idle, READS("parallelism: 0"));
    assert_int_equal(idle.jobs->shard_count, 0);
}

TEST(a_count_in_shard_info_is_for_each_shard)
{
    PLAN(plan, READS("limit: 7, shard_info: {parallelism: 3, rate: 10, data_size: 1M}"));
    assert_int_equal(plan.jobs->slots, 12);
    assert_near(plan.jobs->total_rate, 40, 0);
    assert_int_equal(lp_job_total(plan.jobs, "data_size", 5), 20);
    assert_int_equal(lp_job_total(plan.jobs, "limit", 7), 7);
    assert_true(lp_disk_keys(plan.jobs)->file_per_shard);

    PLAN(shared, READS("file_per_shard: false, shard_info: {data_size: 1M}"));
    assert_false(lp_disk_keys(shared.jobs)->file_per_shard);
}

TEST(rps_is_batches_for_each_loop)
{
    PLAN(plan, READS("shard_info: {parallelism: 2, rps: 5, batch: 3}"));
    assert_near(plan.jobs->total_rate, 4 * 2 * 5 * 3, 0);
    assert_int_equal(plan.jobs->slots, 4 * 2 * 3);
}

TEST(a_rate_alone_gets_the_slots_that_one_timeout_can_fill)
{
    PLAN(plan, READS("rate: 100, timeout: 2s"));
    assert_int_equal(plan.jobs->slots, 201);
    PLAN(large, READS("rate: 100, reqsize: 16M"));
    assert_int_equal(large.jobs->slots, 256 / 16); /* The buffers are held to 256 MiB. */
}

TEST(shard_info_takes_only_its_own_keys_and_none_twice)
{
    assert_plan_refused("jobs:\n- name: a\n  type: randread\n  rate: 5\n  shard_info: {rate: 6}",
                        "p:5:16: rate is given in shard_info and on the job, at p:4:3");
    assert_plan_refused(READS("shard_info: {timeout: 1s}"), "timeout belongs on the job");
    assert_plan_refused(READS("shard_info: {read_share: 1}"), "does not apply to a job of type");
    assert_plan_refused(READS("shard_info: {paralelism: 1}"), "\"parallelism\"");
    assert_plan_refused(READS("shard_info: 3"), "expected a map");
}

TEST(shards_are_numbers_that_the_plan_has)
{
    assert_plan_refused(READS("shards: [4]"), "there is no shard 4; the plan has 0 to 3");
    assert_plan_refused(READS("shards: [1, 1]"), "1 is listed twice");
    assert_plan_refused(READS("shards: 2"), "the number of shards is a key of the plan");
}

TEST(keys_that_contradict_each_other_are_refused)
{
    assert_plan_refused(READS("rate: 1, rps: 1"), "rps: the job has a rate too");
    assert_plan_refused(READS("arrivals: poisson"), "arrivals: a closed loop");
    assert_plan_refused(READS("batch: 2"), "batch: a closed loop");
    assert_plan_refused(READS("rate: 1, think_time: 1ms"), "think_time: a job with a rate");
    assert_plan_refused(READS("think_after: 1s"), "think_after: it takes a think_time");
    assert_plan_refused(READS("zipf_exponent: 2"), "zipf_exponent: it takes offsets: zipf");
    assert_plan_refused(READS("iov_count: 2"), "iov_count: it takes vectorized");
    assert_plan_refused(READS("reqsize: 8k, data_size: 4k"), "smaller than one request");
    assert_plan_refused(READS("shard_info: {parallelism: 1M}"), "at most 1M requests out");
    assert_plan_refused("jobs: [{name: a, type: unlink}]", "\"files_count\"");
}

TEST(only_direct_io_needs_whole_sectors)
{
    assert_plan_refused(READS("reqsize: 1000"), "reqsize: O_DIRECT needs a multiple of 512");
    assert_plan_refused(READS("offset: 100"), "offset: O_DIRECT");
    PLAN(plan, READS("reqsize: {weighted: {1000: 1, 1500: 1}}, options: {direct: false}"));
    assert_int_equal(plan.jobs->block_bytes, 500);
    assert_int_equal(lp_job_largest_request(plan.jobs), 1500);
}

TEST(a_file_is_a_name_and_never_a_path)
{
    assert_plan_refused(READS("file: ../x"), "not a path");
    assert_plan_refused(READS("file: .."), "not a path");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_has_defaults_by_its_type),
        cmocka_unit_test(a_count_is_dealt_with_the_remainder_to_the_first_shards),
        cmocka_unit_test(a_shard_dealt_nothing_is_left_out_and_the_rate_stays_whole),
        cmocka_unit_test(a_count_in_shard_info_is_for_each_shard),
        cmocka_unit_test(rps_is_batches_for_each_loop),
        cmocka_unit_test(a_rate_alone_gets_the_slots_that_one_timeout_can_fill),
        cmocka_unit_test(shard_info_takes_only_its_own_keys_and_none_twice),
        cmocka_unit_test(shards_are_numbers_that_the_plan_has),
        cmocka_unit_test(keys_that_contradict_each_other_are_refused),
        cmocka_unit_test(only_direct_io_needs_whole_sectors),
        cmocka_unit_test(a_file_is_a_name_and_never_a_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
