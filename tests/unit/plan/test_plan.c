#include "base/clock.h"
#include "plan/plans.h"
#include "workloads/disk/keys.h"

#define CPU(name, keys) "- {name: " name ", type: cpu, " keys "}\n"

static char *resolved(const struct lp_plan *plan)
{
    NODE *document = lp_plan_write(plan);
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_yaml_write(out, document);
    fclose(out);
    return text;
}

TEST(a_plan_of_one_job_needs_nothing_else)
{
    PLAN(plan, "jobs: [{name: a, type: randread}]");
    assert_int_equal(plan.duration_ns, 10 * LP_S);
    assert_int_equal(plan.warmup_ns, 0);
    assert_int_equal(plan.shards, 4);
    assert_true(plan.seed == 1 && plan.repeat == 1 && plan.stage_count == 1);
    assert_false(plan.keep_files);
    assert_string_equal(lp_plan_storage(&plan, plan.jobs), ".");
}

TEST(a_jobs_storage_wins_over_the_plans)
{
    PLAN(plan, "storage: x\njobs: [{name: a, type: randread}, {name: b, type: rw, storage: y}]");
    assert_string_equal(lp_plan_storage(&plan, lp_plan_find_job(&plan, "a")), "x");
    assert_string_equal(lp_plan_storage(&plan, lp_plan_find_job(&plan, "b")), "y");
    assert_string_equal(lp_plan_storage_location(&plan, plan.jobs)->location, "p:1:10");
    assert_null(lp_plan_find_job(&plan, "c"));
}

TEST(a_stage_ends_only_where_all_later_jobs_wait_for_all_earlier_ones)
{
    /* d does not wait for e, so they are in one stage, and c and d wait inside it. */
    PLAN(plan, "jobs:\n" CPU("d", "after: [a, c]") CPU("c", "after: b") CPU("b", "after: a")
                   CPU("a", "") CPU("e", "after: a") CPU("f", "after: [d, e]"));
    const uint32_t stages[] = {1, 1, 1, 0, 1, 2};
    const bool waits[] = {true, true, false, false, false, false};
    for (size_t i = 0; i < LP_COUNT(stages); i++) {
        assert_int_equal(plan.jobs[i].stage, stages[i]);
        assert_int_equal(plan.jobs[i].waits, waits[i]);
    }
    assert_int_equal(plan.stage_count, 3);
}

TEST(one_schedule_on_a_service_runs_on_into_the_next)
{
    PLAN(plan, "jobs:\n"
               "- {name: a, type: http, rate: 5, duration: 2s, start_after: 1s}\n"
               "- {name: b, type: http, rate: 5, after: a, start_after: 500ms, limit: 3}\n"
               "- {name: c, type: http, rate: 5, after: b}\n");
    assert_true(plan.jobs[1].stage == 0 && !plan.jobs[1].waits);
    assert_int_equal(plan.jobs[1].start_ns, 3500 * LP_MS);
    assert_true(plan.jobs[2].stage == 1 && plan.jobs[2].start_ns == 0);
}

#define PHASES(list) "jobs:\n" CPU("a", "phases: [" list "]")
#define TWO_PHASES                                                                                 \
    PHASES("{name: up, duration: 2s, rate: {from: 0, to: 1k}}, {duration: 1s, rate: 5}")

TEST(phases_give_a_job_its_duration_and_rate)
{
    PLAN(plan, TWO_PHASES);
    assert_int_equal(plan.jobs->duration_ns, 3 * LP_S);
    assert_string_equal(plan.jobs->phases[1].name, "phase2");
    assert_near(lp_job_op_rate(plan.jobs, 0), 1005.0 / 3, 1e-9);
    LP_AUTO(lp_freep) char *text = resolved(&plan);
    PLAN(again, text);
    assert_int_equal(again.jobs->slots, plan.jobs->slots);
}

TEST(bad_phases_are_refused_at_their_place)
{
    assert_plan_refused(PHASES(""), "p:2:32: phases: expected a list");
    assert_plan_refused(PHASES("{rate: 5}"), "duration");
    assert_plan_refused(PHASES("{duration: 1s, rate: {from: 5}}"), "to");
    assert_plan_refused(PHASES("{duration: 1s, rate: -1}"), "p:2:54: rate");
    assert_plan_refused(PHASES("{duration: 1s, rate: 0}"), "nothing would be sent");
    assert_plan_refused(
        PHASES("{name: x, duration: 1s, rate: 1}, {name: x, duration: 1s, rate: 1}"),
        "two phases are called \"x\"");
    assert_plan_refused("jobs:\n" CPU("a", "rate: 5, phases: [{duration: 1s, rate: 1}]"),
                        "rate: the job's phases give its rate");
}

TEST(a_part_has_the_jobs_errors_and_its_own_limits)
{
    PLAN(plan, TWO_PHASES "limits: {a.up.p99.9: 3ms, a: {phase2: {max: 1s}, errors: 5%}, p50: 1ms,"
                          " a.cpu.p90: 2ms}");
    const struct lp_limits *job = &plan.jobs->limits;
    const struct lp_limits *up = lp_limits_of_part(job, LP_LIMIT_PHASE, "up");
    const struct lp_limits *op = lp_limits_of_part(job, LP_LIMIT_OP, "cpu");
    assert_true(up->percentile_ns[4] == 3 * LP_MS && up->percentile_ns[0] == 0);
    assert_near(up->errors, 0.05, 1e-12);
    assert_int_equal(lp_limits_of_part(job, LP_LIMIT_PHASE, "phase2")->max_ns, LP_S);
    assert_true(op->percentile_ns[0] == LP_MS && op->percentile_ns[1] == 2 * LP_MS);
    assert_int_equal(job->percentile_ns[1], 0);
    assert_plan_refused(TWO_PHASES "limits: {a.upp.p99: 1ms}",
                        "no request, phase or operation \"upp\"; did you mean \"up\"?");
    assert_plan_refused(TWO_PHASES "limits: {a.up.p98: 1ms}", "unknown key \"p98\"");
}

TEST(jobs_cannot_wait_in_a_circle_or_for_nobody)
{
    assert_plan_refused("jobs:\n" CPU("a", "after: a"), "circle");
    assert_plan_refused("jobs:\n" CPU("a", "after: b") CPU("b", "after: a") CPU("c", ""), "circle");
    assert_plan_refused("jobs:\n" CPU("a", "after: z"), "p:2:31: after: no job is called \"z\"");
}

TEST(a_message_starts_at_the_place_of_the_fault)
{
    assert_plan_refused("duration: 5\njobs:\n" CPU("a", ""), "p:1:11: duration");
    assert_plan_refused("durration: 5s\njobs:\n" CPU("a", ""), "p:1:1: ");
    assert_plan_refused("durration: 5s\njobs:\n" CPU("a", ""), "\"duration\"");
    assert_plan_refused("jobs: []", "p:1:7: jobs: expected a list");
    assert_plan_refused("jobs:\n" CPU("a", "") CPU("a", ""),
                        "p:3:10: name: the job at p:2:3 is called \"a\" too");
    assert_plan_refused("jobs:\n" CPU("a", "reqsize: 4k"), "does not apply to a job of type cpu");
}

TEST(the_resolved_plan_reads_back_as_itself)
{
    PLAN(plan,
         "warmup: 1500ms\nkeep_files: true\nlimits: {a.p99: 2ms}\n"
         "steps: {vary: seed, values: [1, 2]}\njobs:\n"
         "- {name: a, type: randrw, read_share: 0.7, rate: 2.5k, offsets: zipf,\n"
         "   reqsize: {weighted: {4k: 3, 64k: 1}}, sync_every: 8, options: {direct: no}}\n"
         "- {name: b, type: seqwrite, after: a, shards: [1], parallelism: 0}\n"
         "- {name: c, type: cpu, shard_info: {parallelism: 2, think_time: {exponential: 1ms}}}\n"
         "- {name: '7', type: http, url: 'http://127.0.0.1:1/', rps: 3}\n"
         "- {name: e, type: append}\n- {name: f, type: sync}\n- {name: g, type: create}\n");
    LP_AUTO(lp_freep) char *first = resolved(&plan);
    PLAN(again, first);
    LP_AUTO(lp_freep) char *second = resolved(&again);
    assert_string_equal(first, second);
    assert_contains(first, "duration: 10s");
    assert_contains(first, "shortfall: 20%");
    for (size_t i = 0; i < plan.job_count; i++) {
        assert_int_equal(again.jobs[i].slots, plan.jobs[i].slots);
        assert_int_equal(again.jobs[i].stage, plan.jobs[i].stage);
        if (plan.jobs[i].uses_storage)
            assert_int_equal(lp_disk_keys(&again.jobs[i])->direct,
                             lp_disk_keys(&plan.jobs[i])->direct);
        assert_near(again.jobs[i].total_rate, plan.jobs[i].total_rate, 0);
    }
}

TEST(a_file_for_each_shard_survives_the_resolved_plan)
{
    PLAN(plan, "jobs:\n- {name: a, type: randread, shard_info: {data_size: 1M}}\n"
               "- {name: b, type: randread, shard_info: {data_size: 1M}, file_per_shard: no}");
    LP_AUTO(lp_freep) char *text = resolved(&plan);
    PLAN(again, text);
    assert_true(lp_disk_keys(&again.jobs[0])->file_per_shard);
    assert_false(lp_disk_keys(&again.jobs[1])->file_per_shard);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_of_one_job_needs_nothing_else),
        cmocka_unit_test(a_jobs_storage_wins_over_the_plans),
        cmocka_unit_test(a_stage_ends_only_where_all_later_jobs_wait_for_all_earlier_ones),
        cmocka_unit_test(one_schedule_on_a_service_runs_on_into_the_next),
        cmocka_unit_test(phases_give_a_job_its_duration_and_rate),
        cmocka_unit_test(bad_phases_are_refused_at_their_place),
        cmocka_unit_test(a_part_has_the_jobs_errors_and_its_own_limits),
        cmocka_unit_test(jobs_cannot_wait_in_a_circle_or_for_nobody),
        cmocka_unit_test(a_message_starts_at_the_place_of_the_fault),
        cmocka_unit_test(the_resolved_plan_reads_back_as_itself),
        cmocka_unit_test(a_file_for_each_shard_survives_the_resolved_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
