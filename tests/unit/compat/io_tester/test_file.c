#include "compat/io_tester/file.h"
#include "compat/io_tester/translate.h"
#include "plan/plan.h"
#include "unit.h"
#include "workloads/disk/keys.h"

#define MIB (UINT64_C(1) << 20)

struct reading {
    struct lp_plan plan;
    struct lp_warnings warnings;
    struct lp_error err;
    int rc;
};

static void reading_done(struct reading *reading)
{
    lp_plan_done(&reading->plan);
    lp_warnings_done(&reading->warnings);
}

static struct lp_input input_of(const char *text)
{
    return (struct lp_input){.name = "c", .data = lp_strdup(text), .size = strlen(text)};
}

static struct reading try_on(uint32_t shards, const char *text)
{
    struct reading out = {0};
    LP_AUTO(lp_input_done) struct lp_input input = input_of(text);
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    out.rc = lp_io_tester_read(&input, &document, &out.warnings, &out.err);
    if (out.rc == 0)
        out.rc = lp_io_tester_resolve(document, shards, &out.warnings, &out.err);
    if (out.rc == 0)
        out.rc = lp_plan_read(document, shards, &out.plan, &out.err);
    return out;
}

static struct reading read_on(uint32_t shards, const char *text)
{
    struct reading reading = try_on(shards, text);
    if (reading.rc < 0)
        fail_msg("%s", reading.err.text);
    return reading;
}

#define READING LP_AUTO(reading_done) struct reading

static bool sniff(const char *text)
{
    LP_AUTO(lp_input_done) struct lp_input input = input_of(text);
    return lp_io_tester_sniff(&input);
}

TEST(only_a_list_of_maps_is_a_job_list)
{
    assert_true(sniff("# jobs\n---\n- name: a\n"));
    assert_true(sniff("[{name: a}]"));
    assert_false(sniff("jobs: [{name: a}]"));
    assert_false(sniff("[global]\n"));
    assert_false(sniff("[global]\nrw=read\n"));
    assert_false(sniff(""));
}

TEST(data_size_is_divided_by_all_shards_and_rounded_up)
{
    READING r = read_on(3, "- {name: a, type: seqread, shards: [0], data_size: 1GB}\n"
                           "- {name: b, type: append}\n"
                           "- {name: c, type: randread, data_size: 512KB}\n");
    assert_int_equal(lp_disk_keys(&r.plan.jobs[0])->data_bytes, 342 * MIB);
    assert_int_equal(lp_disk_keys(&r.plan.jobs[1])->data_bytes, 1024 * MIB);
    assert_int_equal(lp_disk_keys(&r.plan.jobs[2])->data_bytes, MIB);
    assert_true(lp_disk_keys(&r.plan.jobs[0])->file_per_shard);
    assert_false(lp_disk_keys(&r.plan.jobs[0])->fallocate);
}

TEST(each_shard_unlinks_its_own_files_of_whole_mebibytes)
{
    READING r = read_on(2, "- {name: a, type: unlink, data_size: 20MB, files_count: 4}");
    const struct lp_job *job = &r.plan.jobs[0];
    assert_int_equal(lp_job_total(job, "files_count", lp_disk_keys(job)->files_count), 8);
    assert_int_equal(lp_job_total(job, "data_size", lp_disk_keys(job)->data_bytes), 8 * (3 * MIB));
}

TEST(a_misspelt_parallelism_is_named_and_leaves_the_job_idle)
{
    READING r = read_on(1, "- name: a\n  type: cpu\n  shard_info:\n    paralelism: 1\n");
    assert_int_equal(r.plan.jobs[0].slots, 0);
    assert_int_equal(r.warnings.count, 2);
    assert_string_equal(r.warnings.items[0].code, "ignored");
    assert_string_equal(r.warnings.items[0].message,
                        "c:4:5: ignored the unknown key \"paralelism\"; did you mean "
                        "\"parallelism\"?");
    assert_contains(r.warnings.items[1].message, "\"a\" is idle");
}

TEST(a_key_that_cannot_act_is_dropped_with_its_reason)
{
    static const char *const cases[][2] = {
        {"dsync: true", "dsync, which belongs in the map options"},
        {"options: {reqsize: 8kB}", "reqsize, which belongs in the map shard_info"},
        {"shard_info: {type: cpu}", "type, which belongs beside the job's name"},
        {"files_count: 3", "files_count, which means nothing for the type seqread"},
        {"shard_info: {shares: 5, class: b}", "class, since the job has shares"},
        {"shard_info: {rps: 5, think_time: 1ms}", "think_time, since a job with rps"},
        {"shard_info: {think_time: 0, think_after: 1ms}", "think_after, since the job has no"},
        {"shard_info: {rps: 0, batch: 2}", "batch, since the job has no rps"},
        {"options: {pause_distribution: poisson}", "pause_distribution, since the job has no"},
        {"shard_info: {vectorized: no, iov_count: 2}", "iov_count, since the job is not"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_freep)
        char *text = lp_format("- {name: a, type: seqread, parallelism: 1, %s}", cases[i][0]);
        READING r = read_on(1, text);
        assert_int_equal(r.warnings.count, 1);
        assert_contains(r.warnings.items[0].message, cases[i][1]);
    }
}

TEST(an_unused_key_at_its_default_goes_without_a_word)
{
    READING r = read_on(2, "- {name: a, type: seqread, options: ,"
                           "   shard_info: {parallelism: 3, rps: 5, think_time: 0, iov_count: 1}}");
    assert_int_equal(r.warnings.count, 0);
    assert_near(r.plan.jobs[0].total_rate, 2 * 3 * 5, 0);
}

TEST(the_extent_hint_is_read_in_both_places_and_rounded_up)
{
    READING r =
        read_on(1, "- {name: a, type: append, extent_allocation_size_hint: 1kB}\n"
                   "- {name: b, type: append, options: {extent_allocation_size_hint: 2MB}}");
    assert_int_equal(lp_disk_keys(&r.plan.jobs[0])->extent_hint_bytes, MIB / 8);
    assert_int_equal(lp_disk_keys(&r.plan.jobs[1])->extent_hint_bytes, 2 * MIB);
}

TEST(shards_that_the_run_lacks_are_dropped)
{
    READING r = read_on(2, "- {name: a, type: cpu, shards: [5, 1, 1, 2], parallelism: 4}\n"
                           "- {name: gone, type: cpu, shards: [2], parallelism: 1}\n"
                           "- {name: lender, type: cpu, shards: [2], parallelism: 1, shares: 7}\n"
                           "- {name: b, type: cpu, shard_info: {parallelism: 1, class: lender}}");
    assert_int_equal(r.plan.jobs[0].shard_count, 1);
    assert_int_equal(r.plan.jobs[0].shard_ids[0], 1);
    assert_contains(r.warnings.items[0].message, "c:1:32: ignored the shards from 2 up");
    assert_null(lp_plan_find_job(&r.plan, "gone"));
    assert_int_equal(lp_plan_find_job(&r.plan, "lender")->slots, 0);
    assert_int_equal(r.plan.classes[lp_plan_find_job(&r.plan, "b")->class_index].shares, 7);
}

TEST(our_own_keys_pass_through)
{
    READING r = read_on(1, "- {name: a, type: randrw, rate: 50, offsets: zipf,"
                           "   shard_info: {reqsize: {uniform: [4k, 8k]}}}");
    assert_int_equal(r.warnings.count, 0);
    assert_true(r.plan.jobs[0].slots > 0);
    assert_int_equal(lp_disk_keys(&r.plan.jobs[0])->request_bytes.shape, LP_SHAPE_UNIFORM);
    assert_near(r.plan.jobs[0].limits.errors, 1, 0);
    assert_near(r.plan.jobs[0].limits.shortfall, 1, 0);
}

TEST(an_error_names_the_users_line)
{
    static const char *const cases[][2] = {
        {"- name: a\n  type: fstat\n", "c:2:9: type: \"fstat\" is not one of"},
        {"- name: a\n  type: seqread\n  data_size: big\n", "c:3:14: data_size:"},
        {"- name: a\n  type: unlink\n  files_count: 0\n", "c:3:16: files_count: 0 is below"},
        {"- name: a\n  type: cpu\n  shard_info: [1]\n", "c:3:15: shard_info: expected a map"},
        {"- name: a\n  type: cpu\n  shards: [1]\n", "c:3:11: shards: no job is on a shard"},
        {"- name: a\n  type: cpu\n  shards: [x]\n", "c:3:12: shards: expected a shard's"},
        {"- {name: a, type: cpu}\n- b\n", "c:2:3: a job is a map"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        READING r = try_on(1, cases[i][0]);
        assert_int_equal(r.rc, -EINVAL);
        assert_contains(r.err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_list_of_maps_is_a_job_list),
        cmocka_unit_test(data_size_is_divided_by_all_shards_and_rounded_up),
        cmocka_unit_test(each_shard_unlinks_its_own_files_of_whole_mebibytes),
        cmocka_unit_test(a_misspelt_parallelism_is_named_and_leaves_the_job_idle),
        cmocka_unit_test(a_key_that_cannot_act_is_dropped_with_its_reason),
        cmocka_unit_test(an_unused_key_at_its_default_goes_without_a_word),
        cmocka_unit_test(the_extent_hint_is_read_in_both_places_and_rounded_up),
        cmocka_unit_test(shards_that_the_run_lacks_are_dropped),
        cmocka_unit_test(our_own_keys_pass_through),
        cmocka_unit_test(an_error_names_the_users_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
