#include "unit.h"

#include "base/clock.h"
#include "base/memory.h"
#include "run/warnings.h"

#define SAMPLES 200000 /* Twenty lie beyond p99.99. */
#define RUN                                                                                        \
    LP_AUTO(lp_result_done) struct lp_result run = {0};                                            \
    lp_result_set_kind(&run, &lp_load_kind)

static struct lp_step *add_step(struct lp_result *run, const char *type, uint32_t repeat)
{
    struct lp_load *load = lp_load_of(run);
    if (load->varied_count == 0)
        load->varied[load->varied_count++].key = lp_strdup("job.type");
    struct lp_step *step = LP_APPEND(load->steps, load->step_count);
    *step = (struct lp_step){
        .values = {{lp_strdup(type), NAN}}, .repeat = repeat, .window_s = 10, .busy = 0.5};
    return step;
}

/* A closed loop in which every request took 10 ms. */
static struct lp_row *add_row(struct lp_step *step, const char *op)
{
    struct lp_row *row = LP_APPEND(step->rows, step->row_count);
    *row = (struct lp_row){.name = lp_strdup("job"),
                           .op = lp_strdup(op),
                           .due = SAMPLES,
                           .ok = SAMPLES,
                           .sent_in_window = SAMPLES,
                           .rate = NAN,
                           .parallelism = 8};
    lp_histogram_add(&row->latency, 10 * LP_MS, SAMPLES);
    return row;
}

/* Gives how many warnings there are. */
static size_t check(struct lp_result *run)
{
    lp_warnings_done(&run->warnings);
    lp_run_add_warnings(lp_load_of(run), &run->warnings);
    return run->warnings.count;
}

static const char *only_warning(struct lp_result *run, const char *code)
{
    assert_int_equal(check(run), 1);
    assert_string_equal(run->warnings.items[0].code, code);
    return run->warnings.items[0].message;
}

TEST(a_sound_step_gets_no_warning)
{
    RUN;
    add_row(add_step(&run, "randread", 1), "read");
    assert_int_equal(check(&run), 0);
}

TEST(saturation_is_found_in_a_step_whose_operations_all_ran_before)
{
    RUN;
    struct lp_step *step = add_step(&run, "randrw", 1);
    add_row(step, "read");
    add_row(step, "write");
    step = add_step(&run, "randwrite", 1);
    add_row(step, "write");
    step->busy = 0.95;
    assert_contains(only_warning(&run, "generator_limit"), "randwrite: a shard was busy 95%");
}

TEST(a_symptom_is_told_once_with_its_worst_setting)
{
    RUN;
    const char *const ops[] = {"read", "read", "write"};
    const double busy[] = {0.92, 0.91, 0.97};
    for (uint32_t i = 0; i < LP_COUNT(ops); i++) {
        struct lp_step *step = add_step(&run, ops[i], i == 1 ? 2 : 1);
        add_row(step, ops[i]);
        step->busy = busy[i];
    }
    assert_contains(only_warning(&run, "generator_limit"),
                    "write (the worst of 2 settings): a shard was busy 97%");
}

TEST(lateness_is_blamed_only_for_a_tail_that_it_made)
{
    RUN;
    struct lp_row *row = add_row(add_step(&run, "randread", 1), "read");
    lp_histogram_add(&row->lateness, 4 * LP_MS, SAMPLES);
    assert_int_equal(check(&run), 0);

    lp_histogram_add(&row->lateness, 6 * LP_MS, SAMPLES);
    assert_contains(only_warning(&run, "generator_limit"), "is this machine busy, or");

    lp_histogram_done(&row->latency);
    row->failed = LP_MOVE(row->ok);
    assert_int_equal(check(&run), 0);
}

TEST(lateness_beside_a_cpu_job_is_not_put_down_to_the_machine)
{
    RUN;
    struct lp_step *step = add_step(&run, "randread", 1);
    lp_histogram_add(&add_row(step, "read")->lateness, 6 * LP_MS, SAMPLES);
    add_row(step, "cpu");
    assert_contains(only_warning(&run, "generator_limit"), "a cpu job may have held its shard");
}

TEST(a_rate_is_missed_by_more_than_a_hundredth)
{
    RUN;
    struct lp_row *row = add_row(add_step(&run, "randread", 1), "read");
    row->rate = SAMPLES / 10.0;
    row->sent_in_window = SAMPLES - SAMPLES / 100;
    assert_int_equal(check(&run), 0);
    row->sent_in_window--;
    assert_contains(only_warning(&run, "rate_missed"), "waited for answers, at parallelism 8");
}

TEST(a_job_that_ends_by_count_can_miss_its_rate_inside_the_window)
{
    RUN;
    struct lp_row *row = add_row(add_step(&run, "randread", 1), "read");
    lp_histogram_add(&row->service, 10 * LP_MS, SAMPLES);
    row->rate = SAMPLES / 2.0;
    row->active_s = 4; /* Twice as long as was asked, but no request waited to be sent. */
    assert_int_equal(check(&run), 0);

    lp_histogram_done(&row->latency);
    lp_histogram_add(&row->latency, LP_S, SAMPLES);
    assert_contains(only_warning(&run, "rate_missed"), "waited for answers, at parallelism 8");

    row->active_s = 2.1; /* It caught up. */
    assert_int_equal(check(&run), 0);
}

TEST(repeats_pool_their_samples)
{
    RUN;
    for (uint32_t repeat = 1; repeat <= 2; repeat++) {
        struct lp_row *row = add_row(add_step(&run, "randread", repeat), "read");
        lp_histogram_done(&row->latency);
        lp_histogram_add(&row->latency, LP_MS, 6000);
        assert_contains(only_warning(&run, "few_samples"),
                        repeat == 1 ? "p99.9 and above have" : "p99.99 has");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_step_gets_no_warning),
        cmocka_unit_test(saturation_is_found_in_a_step_whose_operations_all_ran_before),
        cmocka_unit_test(a_symptom_is_told_once_with_its_worst_setting),
        cmocka_unit_test(lateness_is_blamed_only_for_a_tail_that_it_made),
        cmocka_unit_test(lateness_beside_a_cpu_job_is_not_put_down_to_the_machine),
        cmocka_unit_test(a_rate_is_missed_by_more_than_a_hundredth),
        cmocka_unit_test(a_job_that_ends_by_count_can_miss_its_rate_inside_the_window),
        cmocka_unit_test(repeats_pool_their_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
