#include "plan/path.h"

#include "base/clock.h"
#include "plan/plans.h"
#include "workloads/disk/keys.h"

static const char *const jobs = "steps: {vary: seed, from: 1, to: 3, by: 1}\njobs:\n"
                                "- {name: db, type: randread, rate: 5}\n"
                                "- {name: db.log, type: seqwrite, shard_info: {parallelism: 2}}\n";

static int set(struct lp_node *document, const char *path, const char *text, struct lp_error *err)
{
    NODE *value = document_of(text);
    return lp_plan_path_set(document, path, value, err);
}

static struct lp_plan changed(const char *path, const char *text)
{
    NODE *document = document_of(jobs);
    struct lp_error err;
    assert_done(set(document, path, text, &err), err);
    return plan_from(document);
}

#define CHANGED(name, path, text) LP_AUTO(lp_plan_done) struct lp_plan name = changed(path, text)

static void assert_no_such_path(const char *path, const char *part)
{
    NODE *document = document_of(jobs);
    struct lp_error err;
    assert_int_equal(set(document, path, "1", &err), -EINVAL);
    assert_contains(err.text, part);
}

TEST(a_path_names_a_key_of_the_plan_or_of_a_job)
{
    CHANGED(plan, "duration", "2s");
    assert_int_equal(plan.duration_ns, 2 * LP_S);
    CHANGED(job, "db.reqsize", "8k");
    assert_int_equal(lp_disk_keys(&job.jobs[0])->request_bytes.highest, 8192);
    assert_int_equal(lp_disk_keys(&job.jobs[1])->request_bytes.highest, 4096);
}

TEST(an_option_is_found_with_or_without_its_map)
{
    CHANGED(full, "db.options.direct", "false");
    CHANGED(brief, "db.direct", "false");
    assert_false(lp_disk_keys(&full.jobs[0])->direct || lp_disk_keys(&brief.jobs[0])->direct);
}

TEST(the_longest_job_name_wins_and_its_count_stays_per_shard)
{
    CHANGED(plan, "db.log.parallelism", "3");
    assert_int_equal(plan.jobs[1].slots, 4 * 3);
    CHANGED(asked, "db.shard_info.parallelism", "2");
    assert_int_equal(asked.jobs[0].slots, 4 * 2);
}

TEST(null_removes_a_key)
{
    CHANGED(plan, "db.rate", "null");
    assert_near(plan.jobs[0].total_rate, 0, 0);
}

TEST(a_limit_is_set_for_one_job)
{
    CHANGED(plan, "limits.db.log.p99", "3ms");
    assert_int_equal(plan.jobs[0].limits.percentile_ns[3], 0);
    assert_int_equal(plan.jobs[1].limits.percentile_ns[3], 3 * LP_MS);
}

TEST(values_replace_a_range)
{
    CHANGED(plan, "steps.values", "[5, 6]");
    assert_null(lp_node_get(plan.steps, "from"));
    assert_int_equal(lp_node_get(plan.steps, "values")->count, 2);
}

TEST(a_wrong_path_gets_the_nearest_right_one)
{
    assert_no_such_path("bd.rate", "no job is called \"bd\"; did you mean \"db\"?");
    assert_no_such_path("rate", "did you mean \"db.rate\"?");
    assert_no_such_path("db.rat", "\"rate\"");
    assert_no_such_path("db.log", "is a job; name one of its keys");
    assert_no_such_path("warmpu", "\"warmup\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_names_a_key_of_the_plan_or_of_a_job),
        cmocka_unit_test(an_option_is_found_with_or_without_its_map),
        cmocka_unit_test(the_longest_job_name_wins_and_its_count_stays_per_shard),
        cmocka_unit_test(null_removes_a_key),
        cmocka_unit_test(a_limit_is_set_for_one_job),
        cmocka_unit_test(values_replace_a_range),
        cmocka_unit_test(a_wrong_path_gets_the_nearest_right_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
