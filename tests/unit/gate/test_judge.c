/* Verdicts and intervals, worked out by hand with Student's t from a table. */
#include "unit.h"

#include "gate/gate.h"
#include "gate/judge.h"
#include "gate/sides.h"

#define T90_2 1.885618
#define T90_4 1.533206
#define T975_2 4.302653

static struct lp_metrics got, want;
static struct lp_bands bands;
static struct lp_judge_options options;
static struct lp_result result;

static int set_up(void **state __attribute__((unused)))
{
    got = want = (struct lp_metrics){0};
    options = (struct lp_judge_options){.bands = &bands};
    result = (struct lp_result){0};
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    lp_metrics_done(&got);
    lp_metrics_done(&want);
    lp_bands_done(&bands);
    lp_result_done(&result);
    return 0;
}

static void add_runs(struct lp_metrics *side, const char *job, const char *name,
                     const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        lp_metric_add_run(lp_metrics_job(side, job), name,
                          (struct lp_metric_run){.value = values[i]});
}

#define RUNS(side, name, ...)                                                                      \
    add_runs(&(side), "job", name, (const double[]){__VA_ARGS__},                                  \
             sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

static void mark(struct lp_metrics *side, const char *name, uint32_t marks)
{
    lp_metric_get(lp_metrics_job(side, "job"), name)->runs[0].marks = marks;
}

static const struct lp_gate *judge(void)
{
    lp_result_done(&result);
    result = (struct lp_result){0};
    lp_metrics_finalize(&got);
    lp_metrics_finalize(&want);
    lp_judge(&got, &want, &options, &result);
    return lp_gate_of(&result);
}

static enum lp_gate_verdict verdict(const char *name, double value, double baseline)
{
    lp_metrics_done(&got);
    lp_metrics_done(&want);
    got = want = (struct lp_metrics){0};
    RUNS(got, name, value);
    RUNS(want, name, baseline);
    return judge()->verdict;
}

TEST(the_edge_of_a_band_is_inside_it)
{
    assert_int_equal(verdict("read_iops", 2000, 1000), LP_GATE_OK);
    assert_int_equal(verdict("read_iops", 900, 1000), LP_GATE_OK);
    assert_int_equal(verdict("read_iops", 899.99, 1000), LP_GATE_WARN);
    assert_int_equal(verdict("read_iops", 750, 1000), LP_GATE_WARN);
    assert_int_equal(verdict("read_iops", 749.99, 1000), LP_GATE_FAIL);
    /* In binary, 1.1 - 1 is a little more than 0.1. */
    assert_int_equal(verdict("read_p50_ms", 1.1, 1), LP_GATE_OK);
    assert_int_equal(verdict("read_p50_ms", 1.1001, 1), LP_GATE_WARN);
    assert_int_equal(verdict("read_p50_ms", 1.25, 1), LP_GATE_WARN);
    assert_int_equal(verdict("read_p50_ms", 1.2501, 1), LP_GATE_FAIL);
}

TEST(a_zero_baseline_serves_only_an_absolute_rule)
{
    assert_int_equal(verdict("read_iops", 5, 0), LP_GATE_UNMEASURED);
    assert_int_equal(lp_gate_of(&result)->metrics->reason, LP_GATE_NO_BASELINE);
    assert_int_equal(verdict("read_errors", 0.001, 0), LP_GATE_OK);
    assert_int_equal(verdict("read_errors", 0.01, 0), LP_GATE_WARN);
    assert_int_equal(verdict("read_errors", 0.012, 0), LP_GATE_FAIL);
    assert_near(lp_gate_of(&result)->metrics->regression, 0.012, 1e-15);
}

TEST(a_rate_of_zero_fails_whatever_the_band)
{
    lp_bands_add(&bands, "read_iops", (struct lp_band){1, 2});
    assert_int_equal(verdict("read_iops", 1, 1000), LP_GATE_OK);
    assert_int_equal(verdict("read_iops", 0, 1000), LP_GATE_FAIL);
}

TEST(the_last_matching_band_wins_and_covers_a_jobs_steps)
{
    struct lp_error err;
    assert_int_equal(lp_bands_parse(&bands, "*_iops=5%,0.5", &err), 0);
    assert_int_equal(lp_bands_parse(&bands, "scan:*=off", &err), 0);
    assert_near(lp_bands_find(&bands, "job", "read_iops").warn, 0.05, 0);
    assert_near(lp_bands_find(&bands, "job", "read_iops").fail, 0.5, 0);
    assert_near(lp_bands_find(&bands, "job", "read_p50_ms").fail, 0.25, 0);
    assert_true(isnan(lp_bands_find(&bands, "scan @ parallelism=4", "read_iops").fail));
}

TEST(a_malformed_band_is_refused)
{
    const char *const texts[] = {"a",       "=1%,2%",   "a=1%",   "a=10,25",
                                 "a=2%,1%", "a=-1%,1%", "a=nan,1"};
    struct lp_error err;
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        assert_true(lp_bands_parse(&bands, texts[i], &err) < 0);
    assert_int_equal(bands.count, 0);
}

TEST(an_interval_across_the_fail_band_is_inconclusive)
{
    RUNS(got, "read_errors", 0.03, 0.01, 0.02);
    RUNS(want, "read_errors", 0);
    const struct lp_gate *gate = judge();
    const double error = 0.01 / sqrt(3);
    assert_int_equal(gate->verdict, LP_GATE_INCONCLUSIVE);
    assert_near(gate->metrics->low, 0.02 - 1.1 * T90_2 * error, 1e-7);
    assert_near(gate->metrics->high, 0.02 + 1.1 * T90_2 * error, 1e-7);
    assert_near(gate->metrics->resolution, 1.1 * T975_2 * error, 1e-7);
    /* With four runs the half-width is 1.1 x 1.638 x 0.005 = 0.009, which clears 0.01. */
    assert_int_equal(gate->metrics->repeats_needed, 1);
    assert_int_equal(gate->metrics->baseline_repeats_needed, 0);
}

TEST(ratios_are_estimated_on_logarithms)
{
    RUNS(got, "read_p50_ms", 50, 100, 200); /* Their standard deviation is one doubling. */
    RUNS(want, "read_p50_ms", 100);
    const struct lp_gate_metric *metric = judge()->metrics;
    assert_near(metric->regression, 0, 0);
    assert_near(metric->low, exp2(-1.1 * T90_2 / sqrt(3)) - 1, 1e-5);
    assert_near(metric->high, exp2(1.1 * T90_2 / sqrt(3)) - 1, 1e-5);
}

TEST(one_wild_run_in_five_is_winsorized)
{
    RUNS(got, "read_errors", 0.01, 0.02, 0.03, 0.04, 0.9);
    RUNS(want, "read_errors", 0);
    /* 0.02, 0.02, 0.03, 0.04 and 0.04 have a sum of squares of 0.0004, and three runs are kept. */
    const struct lp_gate *gate = judge();
    assert_near(gate->metrics->low, 0.03 - 1.1 * T90_2 * sqrt(0.0004 / (3 * 2)), 1e-7);
    assert_int_equal(gate->verdict, LP_GATE_FAIL);
}

TEST(the_baselines_spread_widens_the_interval)
{
    RUNS(got, "read_errors", 0.04, 0.05, 0.06);
    RUNS(want, "read_errors", 0.01, 0.02, 0.03);
    assert_near(judge()->metrics->low, 0.03 - 1.1 * T90_4 * 0.01 * sqrt(2.0 / 3), 1e-7);
}

TEST(pairs_cancel_a_drift_that_both_sides_share)
{
    RUNS(got, "read_p50_ms", 130, 260, 520);
    RUNS(want, "read_p50_ms", 100, 200, 400);
    assert_int_equal(judge()->verdict, LP_GATE_INCONCLUSIVE);
    options.paired = true;
    const struct lp_gate *gate = judge();
    assert_int_equal(gate->verdict, LP_GATE_FAIL);
    assert_near(gate->metrics->low, 0.3, 1e-9);
    assert_near(gate->metrics->high, 0.3, 1e-9);
}

TEST(a_paired_regression_is_the_median_change_of_whole_pairs)
{
    RUNS(got, "read_p50_ms", 105, 300, NAN, 306); /* +5%, +50% and +2%. */
    RUNS(want, "read_p50_ms", 100, 200, 1, 300);
    options.paired = options.arms = true;
    assert_near(judge()->metrics->regression, 0.05, 1e-12);
}

TEST(a_metric_that_an_earlier_pair_lacked_keeps_its_index)
{
    RUNS(want, "read_iops", 1);
    lp_metrics_finalize(&want);
    lp_sides_add_pair(&got, &want);
    RUNS(want, "write_iops", 7);
    lp_metrics_finalize(&want);
    lp_sides_add_pair(&got, &want);
    const struct lp_metric *metric = lp_metric_find(got.jobs, "write_iops");
    assert_int_equal(metric->run_count, 2);
    assert_true(isnan(metric->runs[0].value));
    assert_near(metric->runs[1].value, 7, 0);
}

TEST(an_inconclusive_tail_only_warns_unless_strict)
{
    RUNS(got, "read_p99_ms", 50, 100, 200);
    RUNS(want, "read_p99_ms", 100);
    assert_int_equal(judge()->verdict, LP_GATE_WARN);
    options.strict = true;
    assert_int_equal(judge()->verdict, LP_GATE_INCONCLUSIVE);
}

TEST(missing_metrics_and_jobs_are_gaps_and_not_failures)
{
    RUNS(got, "read_iops", 100);
    RUNS(want, "read_iops", 100);
    assert_false(lp_gate_has_gaps(judge()));
    RUNS(want, "read_p50_ms", 1);
    add_runs(&want, "other", "read_iops", (const double[]){100}, 1);
    const struct lp_gate *gate = judge();
    assert_int_equal(gate->verdict, LP_GATE_UNMEASURED);
    assert_true(lp_gate_is_incomplete(gate));
    assert_int_equal(gate->count, 3);
    assert_int_equal(gate->metrics[1].reason, LP_GATE_NOT_REPORTED);
    assert_int_equal(gate->metrics[2].reason, LP_GATE_MISSING_JOB);
    assert_string_equal(gate->missing_jobs[0], "other");
}

TEST(a_percentile_with_few_samples_is_not_judged)
{
    assert_int_equal(verdict("read_p99_ms", 9, 1), LP_GATE_FAIL);
    mark(&got, "read_p99_ms", LP_MARK_SCARCE);
    assert_int_equal(judge()->metrics->reason, LP_GATE_FEW_SAMPLES);
    assert_int_equal(judge()->verdict, LP_GATE_UNMEASURED);
}

TEST(a_latency_that_is_a_lower_bound_can_fail_but_not_pass)
{
    assert_int_equal(verdict("read_p99_ms", 1, 1), LP_GATE_OK);
    mark(&got, "read_p99_ms", LP_MARK_AT_LEAST);
    assert_int_equal(judge()->metrics->reason, LP_GATE_LOWER_BOUND);
    assert_int_equal(verdict("read_p99_ms", 2, 1), LP_GATE_FAIL);
    mark(&got, "read_p99_ms", LP_MARK_AT_LEAST);
    assert_int_equal(judge()->verdict, LP_GATE_FAIL);
}

TEST(a_slope_fails_only_if_its_whole_fit_is_beyond_the_band)
{
    assert_int_equal(verdict("slope_s", 1.5, 1), LP_GATE_FAIL);
    got.jobs->metrics->fit_error = 0.25; /* At best 1.5 / 1.25 = 1.2. */
    assert_int_equal(judge()->verdict, LP_GATE_INCONCLUSIVE);
    assert_int_equal(judge()->metrics->reason, LP_GATE_LOOSE_FIT);
    got.jobs->metrics->fit_error = 0.1; /* At best 1.36. */
    assert_int_equal(judge()->verdict, LP_GATE_FAIL);
}

TEST(a_loose_fit_only_warns_if_it_is_near_the_band_and_the_time_held)
{
    RUNS(got, "time_s", 1);
    RUNS(want, "time_s", 1);
    RUNS(got, "slope_s", 1.4);
    RUNS(want, "slope_s", 1);
    got.jobs->metrics[1].fit_error = 1;
    assert_int_equal(judge()->verdict, LP_GATE_WARN);
    got.jobs->metrics[1].runs->value = 2;
    assert_int_equal(judge()->verdict, LP_GATE_INCONCLUSIVE);
}

TEST(an_incomplete_run_is_not_judged)
{
    assert_int_equal(verdict("read_iops", 1, 100), LP_GATE_FAIL);
    got.fault = lp_strdup("it was interrupted");
    assert_int_equal(judge()->verdict, LP_GATE_UNMEASURED);
    assert_int_equal(result.status, LP_STATUS_INCOMPLETE);
}

TEST(a_comparison_fails_on_limits_only_if_most_runs_broke_them)
{
    assert_int_equal(verdict("read_iops", 100, 100), LP_GATE_OK);
    got.run_count = 4;
    got.unheld_count = 2;
    assert_int_equal(judge()->verdict, LP_GATE_FAIL);
    options.arms = true;
    assert_int_equal(judge()->verdict, LP_GATE_OK);
    got.unheld_count = 3;
    assert_int_equal(judge()->verdict, LP_GATE_FAIL);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_edge_of_a_band_is_inside_it),
        CASE(a_zero_baseline_serves_only_an_absolute_rule),
        CASE(a_rate_of_zero_fails_whatever_the_band),
        CASE(the_last_matching_band_wins_and_covers_a_jobs_steps),
        CASE(a_malformed_band_is_refused),
        CASE(an_interval_across_the_fail_band_is_inconclusive),
        CASE(ratios_are_estimated_on_logarithms),
        CASE(one_wild_run_in_five_is_winsorized),
        CASE(the_baselines_spread_widens_the_interval),
        CASE(pairs_cancel_a_drift_that_both_sides_share),
        CASE(a_paired_regression_is_the_median_change_of_whole_pairs),
        CASE(a_metric_that_an_earlier_pair_lacked_keeps_its_index),
        CASE(an_inconclusive_tail_only_warns_unless_strict),
        CASE(missing_metrics_and_jobs_are_gaps_and_not_failures),
        CASE(a_percentile_with_few_samples_is_not_judged),
        CASE(a_latency_that_is_a_lower_bound_can_fail_but_not_pass),
        CASE(a_slope_fails_only_if_its_whole_fit_is_beyond_the_band),
        CASE(a_loose_fit_only_warns_if_it_is_near_the_band_and_the_time_held),
        CASE(an_incomplete_run_is_not_judged),
        CASE(a_comparison_fails_on_limits_only_if_most_runs_broke_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
