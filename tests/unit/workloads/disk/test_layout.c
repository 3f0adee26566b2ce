#include "plan/plans.h"

#include "workloads/disk/layout.h"

#define M (UINT64_C(1) << 20)
#define TWO_SHARDS(keys) "{shards: 2, jobs: [{name: a, parallelism: 2, " keys "}]}"

static void assert_second_shard(const char *text, uint64_t start, uint64_t bytes, const char *name)
{
    LP_AUTO(lp_plan_done) struct lp_plan plan = plan_of(text);
    const struct lp_extent stretch = lp_layout_extent(&plan.jobs[0], 1, 0);
    assert_int_equal(stretch.start, start);
    assert_int_equal(stretch.bytes, bytes);
    LP_AUTO(lp_freep) char *got = lp_layout_name(&plan.jobs[0], 1, 0);
    assert_string_equal(got, name);
}

TEST(shards_share_or_divide_a_file)
{
    assert_second_shard(TWO_SHARDS("type: randread, data_size: 8M"), 0, 8 * M, "test-a");
    assert_second_shard(TWO_SHARDS("type: seqread, data_size: 8M, offset: 1M"), 5 * M, 4 * M,
                        "test-a");
    assert_second_shard(TWO_SHARDS("type: randread, shard_info: {data_size: 8M}"), 0, 8 * M,
                        "test-a-1");
    assert_second_shard(TWO_SHARDS("type: append, data_size: 8M, file: log"), 0, 4 * M, "log.1");
    assert_second_shard(TWO_SHARDS("type: seqread, file_per_shard: false, offset_increment: 16M, "
                                   "shard_info: {data_size: 8M}"),
                        16 * M, 8 * M, "test-a");
}

TEST(jobs_lie_one_after_another_on_a_device)
{
    LP_AUTO(lp_plan_done)
    struct lp_plan plan =
        plan_of("{shards: 2, jobs: ["
                "{name: a, type: randread, data_size: 1500k, file: x},"
                "{name: b, type: cpu},"
                "{name: c, type: seqwrite},"
                "{name: d, type: seqread, shard_info: {parallelism: 1, data_size: 4M}},"
                "{name: e, type: seqwrite, data_size: 3M, file: x},"
                "{name: f, type: randread}]}");
    /* x takes 3 MiB and d twice 4; c and f divide the other 20. */
    const struct {
        size_t job;
        uint32_t shard;
        uint64_t start_m, size_m;
    } want[] = {{0, 0, 0, 3},  {2, 0, 3, 10}, {3, 0, 13, 4},
                {3, 1, 17, 4}, {4, 0, 0, 3},  {5, 0, 21, 10}};
    for (size_t i = 0; i < LP_COUNT(want); i++) {
        const struct lp_extent area =
            lp_layout_device_extent(&plan, &plan.jobs[want[i].job], want[i].shard, 31 * M);
        assert_int_equal(area.start, want[i].start_m * M);
        assert_int_equal(area.bytes, want[i].size_m * M);
    }
}

TEST(a_sync_job_syncs_what_another_writes)
{
    LP_AUTO(lp_plan_done)
    struct lp_plan plan = plan_of(
        "{jobs: [{name: r, type: randread, file: x}, {name: w, type: append},"
        "{name: s, type: sync}, {name: t, type: sync, file: x}, {name: u, type: sync, file: y}]}");
    assert_string_equal(lp_layout_owner(&plan, &plan.jobs[2])->name, "w");
    assert_string_equal(lp_layout_owner(&plan, &plan.jobs[3])->name, "r");
    assert_string_equal(lp_layout_owner(&plan, &plan.jobs[4])->name, "u");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_share_or_divide_a_file),
        cmocka_unit_test(jobs_lie_one_after_another_on_a_device),
        cmocka_unit_test(a_sync_job_syncs_what_another_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
