#include <stdlib.h>

#include "base/cpu_quota.h"
#include "base/process.h"
#include "unit.h"

/* `files` is a shell script that writes them, by `put PATH TEXT`. */
static struct lp_cpu_quota quota_with(const char *files)
{
    char root[] = "/tmp/longpole-cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    LP_AUTO(lp_freep)
    char *script = lp_format(
        "cd %s; put() { mkdir -p \"${1%%/*}\"; printf '%%b' \"$2\" >\"$1\"; }; %s", root, files);
    const char *const commands[][4] = {{"sh", "-c", script}, {"rm", "-r", root}};
    struct lp_cpu_quota quota = {0};
    for (size_t i = 0; i < LP_COUNT(commands); i++) {
        LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
        struct lp_error err;
        assert_int_equal(
            lp_process_run(&(struct lp_process_config){.argv = commands[i]}, &outcome, &err), 0);
        if (i == 0)
            quota = lp_cpu_quota_read(root);
    }
    return quota;
}

TEST(version_2_gives_the_tightest_group_above)
{
    const struct lp_cpu_quota quota =
        quota_with("put proc/self/cgroup '0::/a/b/c\\n'; g=sys/fs/cgroup;"
                   "put $g/a/cpu.max '400000 100000\\n'; put $g/a/b/cpu.max '75000 50000\\n';"
                   "put $g/a/b/cpu.stat 'usage_usec 9\\nnr_periods 32\\nnr_throttled 26\\n';"
                   "put $g/a/b/c/cpu.max 'max 100000\\n'");
    assert_true(quota.cpus == 1.5);
    assert_int_equal(quota.period_ns, 50000000);
    assert_int_equal(quota.periods, 32);
    assert_int_equal(quota.throttled_periods, 26);
}

TEST(version_1_is_found_where_the_group_is_mounted_as_the_root)
{
    const struct lp_cpu_quota quota = quota_with(
        "put proc/self/cgroup '5:cpuset:/x\\n4:cpu,cpuacct:/kubepods/pod1\\n0::/\\n';"
        "g=sys/fs/cgroup/cpu; put $g/cpu.cfs_quota_us 25000; put $g/cpu.cfs_period_us 100000;"
        "put $g/cpu.stat 'nr_periods 7\\nnr_throttled 3\\n'");
    assert_true(quota.cpus == 0.25);
    assert_int_equal(quota.throttled_periods, 3);
}

TEST(no_quota_is_zero)
{
    assert_true(
        quota_with("put proc/self/cgroup '4:cpu:/\\n'; put sys/fs/cgroup/cpu/cpu.cfs_quota_us -1")
            .cpus == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_gives_the_tightest_group_above),
        cmocka_unit_test(version_1_is_found_where_the_group_is_mounted_as_the_root),
        cmocka_unit_test(no_quota_is_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
