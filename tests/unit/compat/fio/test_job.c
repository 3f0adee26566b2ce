#include "compat/fio/job.h"
#include "workloads/disk/keys.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "plan/plan.h"
#include "scratch_folder.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define TRANSLATED(name, text) LP_AUTO(translation_done) struct translation name = translated(text)

struct translation {
    struct lp_plan plan;
    struct lp_warnings warnings;
    const struct lp_job *job; /* The first. */
};

static void translation_done(struct translation *translation)
{
    lp_plan_done(&translation->plan);
    lp_warnings_done(&translation->warnings);
}

static int translate(const char *text, struct translation *out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {"jobs/f", lp_strdup(text), strlen(text)};
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    int rc = lp_fio_job_read(&input, &document, &out->warnings, err);
    return rc < 0 ? rc : lp_plan_read(document, 64, &out->plan, err);
}

static struct translation translated(const char *text)
{
    struct translation result = {0};
    struct lp_error err;
    if (translate(text, &result, &err) < 0) {
        fail_msg("%s", err.text);
        abort();
    }
    result.job = result.plan.jobs;
    return result;
}

static void assert_refused(const char *text, const char *part)
{
    LP_AUTO(translation_done) struct translation result = {0};
    struct lp_error err;
    assert_int_equal(translate(text, &result, &err), -EINVAL);
    assert_contains(err.text, part);
}

static void assert_warned(const struct translation *result, const char *code, const char *part)
{
    assert_int_equal(result->warnings.count, 1);
    assert_string_equal(result->warnings.items[0].code, code);
    assert_contains(result->warnings.items[0].message, part);
}

static void make_file(const char *path, uint64_t bytes)
{
    scratch_write(path, "");
    assert_int_equal(truncate(path, (off_t)bytes), 0);
}

TEST(the_defaults_are_fios)
{
    TRANSLATED(t, "[a]\nsize=1m");
    assert_int_equal(t.job->type, LP_JOB_SEQREAD);
    assert_int_equal(lp_disk_keys(t.job)->request_bytes.highest, 4 * KIB);
    assert_int_equal(t.job->slots, 1);
    assert_int_equal(t.job->limit_bytes, MIB);
    assert_false(lp_disk_keys(t.job)->direct);
    assert_true(lp_disk_keys(t.job)->invalidate);
    assert_null(lp_disk_keys(t.job)->file);
    assert_int_equal(t.plan.shards, 1);
    assert_true(t.job->limits.errors == 1 && t.job->limits.shortfall == 1);
    assert_int_equal(t.warnings.count, 0);
}

TEST(a_section_inherits_the_globals_above_it_and_the_last_spelling_wins)
{
    TRANSLATED(t, "[global]\nname=all\nsize=1m\ndirect=1\nrw=rw\nrwmixread=10\nbs=8k\n"
                  "[a]\nbuffered=1\nrwmixwrite=25\nbs=,16k\n"
                  "[global]\nblocksize=32k\n[b]\nname=renamed");
    assert_string_equal(t.plan.name, "all");
    assert_string_equal(t.job[0].name, "a");
    assert_false(lp_disk_keys(&t.job[0])->direct);
    assert_near(lp_disk_keys(&t.job[0])->read_share, 0.75, 1e-12);
    assert_int_equal(lp_disk_keys(&t.job[0])->request_bytes.highest, 8 * KIB);
    assert_int_equal(lp_disk_keys(&t.job[0])->write_bytes.highest, 16 * KIB);
    assert_string_equal(t.job[1].name, "renamed");
    assert_true(lp_disk_keys(&t.job[1])->direct);
    assert_int_equal(lp_disk_keys(&t.job[1])->request_bytes.highest, 32 * KIB);
}

TEST(kb_base_holds_for_its_whole_section_and_not_for_what_it_inherits)
{
    TRANSLATED(t, "[global]\nbs=1k\n[a]\nsize=1MiB\nkb_base=1000");
    assert_int_equal(lp_disk_keys(t.job)->data_bytes, MIB);
    assert_int_equal(lp_disk_keys(t.job)->request_bytes.highest, KIB);
}

TEST(a_synchronous_engine_has_depth_one)
{
    TRANSLATED(t, "[global]\nsize=1m\niodepth=8\n[a]\n[b]\nioengine=libaio");
    assert_int_equal(t.job[0].slots, 1);
    assert_int_equal(t.job[1].slots, 8);
    assert_warned(&t, "ignored", "jobs/f:3:1: iodepth");
}

TEST(every_clone_has_a_shard_and_a_stonewall_frees_them)
{
    TRANSLATED(t, "[global]\nsize=1m\nioengine=libaio\niodepth=4\n"
                  "[a]\nnumjobs=2\nrate_iops=50\n[a]\n[c]\nstonewall\n[d]");
    assert_int_equal(t.plan.shards, 3);
    assert_int_equal(t.job[0].slots, 8);
    assert_near(t.job[0].total_rate, 100, 0);
    assert_true(lp_disk_keys(&t.job[0])->file_per_shard);
    assert_string_equal(t.job[1].name, "a-2");
    const uint32_t shards[] = {0, 2, 0, 1};
    for (size_t i = 0; i < LP_COUNT(shards); i++) {
        assert_int_equal(t.job[i].shard_ids[0], shards[i]);
        assert_int_equal(t.job[i].stage, i / 2);
    }
}

TEST(runtime_is_a_ceiling_unless_time_based)
{
    TRANSLATED(t, "[global]\nsize=1m\nruntime=3\nramp_time=2\n[a]\nloops=3\nnumber_ios=5\n"
                  "[b]\ntime_based\n[c]\ntime_based\nruntime=0\nio_size=50%");
    assert_int_equal(t.plan.warmup_ns, 2 * LP_S);
    assert_int_equal(t.job[0].duration_ns, 3 * LP_S);
    assert_int_equal(t.job[0].limit_bytes, 3 * MIB);
    assert_int_equal(t.job[0].limit, 15);
    assert_int_equal(t.job[1].limit_bytes, 0);
    assert_int_equal(t.job[2].limit_bytes, MIB / 2);
    assert_true(t.job[2].duration_ns > 86400 * LP_S);
}

TEST(what_all_sections_agree_on_is_a_key_of_the_plan)
{
    TRANSLATED(t, "[global]\nsize=1m\nruntime=3\ndirectory=d\nrandseed=7\n[a]\n[b]");
    assert_int_equal(t.plan.duration_ns, 3 * LP_S);
    assert_string_equal(t.plan.storage, "d");
    assert_int_equal(t.plan.seed, 7);
    assert_false(lp_job_given(&t.job[1], "duration") || lp_job_given(&t.job[1], "storage"));
}

TEST(only_randrepeat_off_changes_the_seed)
{
    TRANSLATED(fixed, "[a]\nsize=1m");
    TRANSLATED(first, "[a]\nsize=1m\nrandrepeat=0");
    TRANSLATED(second, "[a]\nsize=1m\nrandrepeat=0");
    assert_int_equal(fixed.plan.seed, 1);
    assert_int_not_equal(first.plan.seed, second.plan.seed);
}

TEST(the_longest_ramp_is_everyones)
{
    TRANSLATED(t, "[global]\nsize=1m\n[a]\n[b]\nramp_time=2");
    assert_int_equal(t.plan.warmup_ns, 2 * LP_S);
    assert_warned(&t, "approximated", "jobs/f:5:11: ramp_time");
}

TEST(rates_hold_for_each_direction_and_so_set_the_mix)
{
    TRANSLATED(t, "[a]\nsize=1m\nrw=randrw\nbs=4k,8k\nrate=1200k,800k\nrwmixread=50\n"
                  "rate_process=poisson");
    assert_near(t.job->total_rate, 300 + 100, 1e-9);
    assert_near(lp_disk_keys(t.job)->cap_read_share, 0.75, 1e-12);
    assert_int_equal(t.job->arrivals, LP_ARRIVALS_POISSON);
    assert_warned(&t, "ignored", "75% reads");
    assert_refused("[a]\nsize=1m\nrw=rw\nrate=,1m", "4:6: rate: a mixed job needs");
    assert_refused("[a]\nsize=1m\nrate=1m\nrate_iops=5", "one or the other");
}

TEST(a_mix_of_all_or_nothing_is_a_plain_job)
{
    TRANSLATED(t, "[global]\nsize=1m\nrw=randrw\nbs=4k,8k\n[a]\nrwmixread=100\n[b]\nrwmixread=0");
    assert_int_equal(t.job[0].type, LP_JOB_RANDREAD);
    assert_int_equal(t.job[1].type, LP_JOB_RANDWRITE);
    assert_int_equal(lp_disk_keys(&t.job[1])->request_bytes.highest, 8 * KIB);
}

TEST(blank_shares_of_a_split_divide_the_rest)
{
    TRANSLATED(t, "[a]\nsize=1m\nbssplit=4k/50:8k/:16k\nrate=800k");
    const struct lp_distribution *sizes = &lp_disk_keys(t.job)->request_bytes;
    assert_int_equal(sizes->count, 3);
    assert_true(sizes->weights[0] == 50 && sizes->weights[1] == 25 && sizes->weights[2] == 25);
    assert_near(t.job->total_rate, 800 / (2.0 + 2 + 4), 1e-9);
    TRANSLATED(counted, "[a]\nsize=1m\nbssplit=4k/50:8k/:16k\nrate_iops=60");
    assert_near(counted.job->total_rate, 60 * 4 / (2.0 + 2 + 4), 1e-9);
    assert_refused("[a]\nsize=1m\nbssplit=4k/60:8k/60", "more than 100");
}

TEST(a_range_draws_multiples_of_its_lower_size)
{
    TRANSLATED(t, "[a]\nsize=1m\nrw=rw\nbsrange=4k-64k,16k:50k");
    assert_int_equal(lp_disk_keys(t.job)->request_bytes.shape, LP_SHAPE_UNIFORM);
    assert_int_equal(lp_disk_keys(t.job)->request_bytes.highest, 64 * KIB);
    assert_int_equal(lp_disk_keys(t.job)->write_bytes.count, 3);
    assert_int_equal(lp_disk_keys(t.job)->write_bytes.highest, 48 * KIB);
}

TEST(random_jobs_visit_each_block_once_unless_told_otherwise)
{
    TRANSLATED(t, "[global]\nsize=1m\nrw=randread\n[a]\n[b]\nnorandommap\n"
                  "[c]\nrandom_distribution=zipf:1.2");
    assert_int_equal(lp_disk_keys(&t.job[0])->offsets, LP_OFFSETS_SHUFFLED);
    assert_int_equal(lp_disk_keys(&t.job[1])->offsets, LP_OFFSETS_UNIFORM);
    assert_int_equal(lp_disk_keys(&t.job[2])->offsets, LP_OFFSETS_ZIPF);
    assert_near(lp_disk_keys(&t.job[2])->zipf_exponent, 1.2, 0);
}

TEST(syncs_and_pauses_apply_where_fio_applies_them)
{
    TRANSLATED(t, "[global]\nsize=1m\nfdatasync=4\n[a]\nthinktime=250\n[b]\nrw=write\nsync=dsync");
    assert_int_equal(lp_disk_keys(&t.job[0])->sync_every, 0);
    assert_int_equal(lp_disk_keys(&t.job[0])->pause_ns, 250 * LP_US);
    assert_int_equal(lp_disk_keys(&t.job[1])->sync_every, 4);
    assert_int_equal(lp_disk_keys(&t.job[1])->sync_type, LP_SYNC_FDATASYNC);
    assert_true(lp_disk_keys(&t.job[1])->dsync && !lp_disk_keys(&t.job[1])->sync);
}

TEST(a_file_is_filled_only_if_it_is_short_and_the_job_wants_data)
{
    make_file("old", MIB);
    TRANSLATED(t, "[global]\nsize=1m\nrw=write\n[new]\n[a]\noverwrite=1\n[b]\nrw=randrw\n"
                  "[c]\nfilename=old\nrw=read\n[d]\nfilename=x\n[e]\nfilename=x\nrw=read");
    const bool fills[] = {false, true, true, false, false, false};
    for (size_t i = 0; i < LP_COUNT(fills); i++)
        assert_int_equal(lp_disk_keys(&t.job[i])->fill, fills[i]);
}

TEST(clones_share_a_named_file_and_percentages_are_of_its_size)
{
    assert_int_equal(mkdir("d", 0700), 0);
    make_file("d/a:b", 4 * MIB);
    TRANSLATED(t, "[a]\ndirectory=d\nfilename=a\\:b\nnumjobs=3\nsize=25%\noffset=1m\n"
                  "offset_increment=25%");
    assert_int_equal(t.plan.job_count, 1);
    assert_string_equal(t.plan.storage, "d");
    assert_string_equal(lp_disk_keys(t.job)->file, "a:b");
    assert_false(lp_disk_keys(t.job)->file_per_shard);
    assert_true(lp_disk_keys(t.job)->data_bytes == MIB && lp_disk_keys(t.job)->offset == MIB &&
                lp_disk_keys(t.job)->offset_increment == MIB);
}

TEST(clones_that_differ_become_a_job_each)
{
    make_file("x.0", MIB);
    make_file("x.1", 2 * MIB);
    TRANSLATED(t, "[a]\nnumjobs=2\nfilename_format=x.$jobnum\n[b]\nnumjobs=2\nsize=1m\n"
                  "directory=p:q");
    assert_int_equal(t.plan.job_count, 4);
    assert_string_equal(lp_disk_keys(&t.job[1])->file, "x.1");
    assert_int_equal(lp_disk_keys(&t.job[1])->data_bytes, 2 * MIB);
    assert_string_equal(t.job[3].storage, "q");
    assert_int_equal(t.job[3].shard_ids[0], 3);
}

TEST(a_later_section_knows_the_size_of_a_file_that_an_earlier_one_makes)
{
    TRANSLATED(t, "[global]\nfilename=x\n[a]\nrw=write\nfilesize=2m\nsize=1m\n[b]\nstonewall");
    assert_int_equal(t.job[0].limit_bytes, MIB);
    assert_int_equal(t.job[1].limit_bytes, 2 * MIB);
    assert_refused("[a]\nfilename=x", "x does not exist, so the job needs a size");
}

TEST(a_list_of_files_divides_the_size_the_depth_and_the_rate)
{
    TRANSLATED(t, "[a]\nfilename=x:y\nsize=2m\nioengine=libaio\niodepth=5\nrate_iops=100");
    assert_true(t.job[0].slots == 3 && t.job[1].slots == 2);
    assert_string_equal(lp_disk_keys(&t.job[1])->file, "y");
    assert_int_equal(t.job[1].limit_bytes, MIB);
    assert_near(t.job[1].total_rate, 50, 0);
    assert_true(t.plan.shards == 1 && t.plan.stage_count == 1);
}

TEST(files_beyond_the_depth_take_turns)
{
    TRANSLATED(t, "[a]\nfilename=x:y\nsize=2m\nruntime=4");
    assert_int_equal(t.plan.stage_count, 2);
    assert_int_equal(t.plan.duration_ns, 2 * LP_S);
    assert_warned(&t, "approximated", "one after another");
    assert_refused("[global]\nsize=2m\n[a]\nfilename=x:y\n[b]", "a section that runs alone");
}

TEST(a_missing_device_is_not_made_as_a_file)
{
    assert_refused("[a]\nsize=1m\nfilename=/dev/longpole-none", "3:10: there is no device");
}

TEST(includes_are_found_beside_the_file_and_keep_their_own_places)
{
    assert_int_equal(mkdir("jobs", 0700), 0);
    scratch_write("jobs/outer", "size=1m\ninclude inner\n");
    scratch_write("jobs/inner", "\nbs=8k\n");
    TRANSLATED(t, "[a]\ninclude outer");
    assert_string_equal(lp_job_location(t.job, "reqsize")->location, "jobs/inner:2:4");

    scratch_write("jobs/inner", "include outer\n");
    assert_refused("[a]\ninclude outer", "include itself");
    scratch_write("jobs/inner", "[b]\n");
    assert_refused("[a]\ninclude outer", "jobs/inner:1:1: an included file cannot start");
    assert_refused("[a]\ninclude none", "jobs/f:2:1: include: open jobs/none");
}

TEST(variables_and_keywords_are_filled_in)
{
    assert_int_equal(setenv("LP_TEST_SIZE", "3", 1), 0);
    TRANSLATED(t, "[a]\nsize=${LP_TEST_SIZE}m\nbs=2*$pagesize\ndirectory=d${LP_TEST_UNSET}");
    assert_int_equal(lp_disk_keys(t.job)->data_bytes, 3 * MIB);
    assert_int_equal(lp_disk_keys(t.job)->request_bytes.highest, 2 * sysconf(_SC_PAGESIZE));
    assert_warned(&t, "unset_variable", "${LP_TEST_UNSET}");
    assert_refused("[a]\nsize=1m\nfilename=${LP_TEST_UNSET}", "is empty or not set");
}

TEST(what_would_change_the_workload_is_refused_by_name)
{
    const char *const lines[] = {
        "create_only=1", "rw=trimread",      "rw=randread:4", "ioengine=mmap",
        "prioclass=4",   "end_syncfs",       "wait_for=none", "zonemode=zbd",
        "exec_prerun=x", "thinktime_spin=4", "iodpeth=4",     "numjobs=0",
        "bs=0",          "size=101%",        "rwmixread=101", "random_distribution=pareto:0.9",
    };
    for (size_t i = 0; i < LP_COUNT(lines); i++) {
        LP_AUTO(lp_freep) char *text = lp_format("[a]\nsize=1m\nrw=randread\n%s", lines[i]);
        LP_AUTO(lp_freep) char *name = lp_strndup(lines[i], strcspn(lines[i], "="));
        assert_refused(text, "jobs/f:4:");
        assert_refused(text, name);
    }
}

TEST(what_would_not_passes_or_warns)
{
    TRANSLATED(quiet, "[a]\nsize=1m\nverify=0\nthread\nnrfiles=1\nverify_fatal=1\nrefill_buffers");
    assert_int_equal(quiet.warnings.count, 0);
    TRANSLATED(log, "[a]\nsize=1m\nlog_max_value=1");
    assert_warned(&log, "ignored", "jobs/f:3:1: log_max_value");
    TRANSLATED(empty, "[a]\nsize=1m\nfilename=");
    assert_warned(&empty, "ignored", "its value is empty");
    TRANSLATED(unknown, "[a]\nsize=1m\nfrobnicate=1");
    assert_warned(&unknown, "ignored", "unknown option \"frobnicate\"");
}

TEST(the_plans_own_checks_point_into_the_job_file)
{
    assert_refused("[a]\nsize=1m\ndirect=1\nbs=4KiB", "jobs/f:4:4: reqsize: O_DIRECT");
    assert_refused("size=1m\n[a]", "jobs/f:1:1: size stands before the first [section]");
    assert_refused("[global]\nsize=1m", "there is no job");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_defaults_are_fios),
        scratch_test(a_section_inherits_the_globals_above_it_and_the_last_spelling_wins),
        scratch_test(kb_base_holds_for_its_whole_section_and_not_for_what_it_inherits),
        scratch_test(a_synchronous_engine_has_depth_one),
        scratch_test(every_clone_has_a_shard_and_a_stonewall_frees_them),
        scratch_test(runtime_is_a_ceiling_unless_time_based),
        scratch_test(what_all_sections_agree_on_is_a_key_of_the_plan),
        scratch_test(only_randrepeat_off_changes_the_seed),
        scratch_test(the_longest_ramp_is_everyones),
        scratch_test(rates_hold_for_each_direction_and_so_set_the_mix),
        scratch_test(a_mix_of_all_or_nothing_is_a_plain_job),
        scratch_test(blank_shares_of_a_split_divide_the_rest),
        scratch_test(a_range_draws_multiples_of_its_lower_size),
        scratch_test(random_jobs_visit_each_block_once_unless_told_otherwise),
        scratch_test(syncs_and_pauses_apply_where_fio_applies_them),
        scratch_test(a_file_is_filled_only_if_it_is_short_and_the_job_wants_data),
        scratch_test(clones_share_a_named_file_and_percentages_are_of_its_size),
        scratch_test(clones_that_differ_become_a_job_each),
        scratch_test(a_later_section_knows_the_size_of_a_file_that_an_earlier_one_makes),
        scratch_test(a_list_of_files_divides_the_size_the_depth_and_the_rate),
        scratch_test(files_beyond_the_depth_take_turns),
        scratch_test(a_missing_device_is_not_made_as_a_file),
        scratch_test(includes_are_found_beside_the_file_and_keep_their_own_places),
        scratch_test(variables_and_keywords_are_filled_in),
        scratch_test(what_would_change_the_workload_is_refused_by_name),
        scratch_test(what_would_not_passes_or_warns),
        scratch_test(the_plans_own_checks_point_into_the_job_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
