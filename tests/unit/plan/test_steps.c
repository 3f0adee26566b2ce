#include "plan/steps.h"

#include "plan/plans.h"

#define WITH(steps) "jobs: [{name: a, type: randread}]\nsteps: " steps
#define STEPS(name, text) LP_AUTO(steps_done) struct steps name = steps_of(WITH(text))

struct steps {
    struct lp_plan plan;
    struct lp_progression progression;
};

static void steps_done(struct steps *steps)
{
    lp_progression_done(&steps->progression);
    lp_plan_done(&steps->plan);
}

static struct steps steps_of(const char *text)
{
    struct steps steps = {.plan = plan_of(text)};
    struct lp_error err;
    assert_done(lp_progression_read(&steps.plan, &steps.progression, &err), err);
    return steps;
}

/* `want` is the settings with a space after each, and a slash between the keys of a grid. */
static void assert_settings(const char *text, const char *want)
{
    LP_AUTO(steps_done) struct steps steps = steps_of(text);
    LP_AUTO(lp_freep) char *got = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&got, &size);
    for (size_t setting = 0; setting < steps.progression.setting_count; setting++) {
        NODE *values = lp_progression_setting(&steps.progression, setting);
        for (size_t i = 0; i < values->count; i++)
            fprintf(out, "%s%c", values->items[i]->text, i + 1 < values->count ? '/' : ' ');
    }
    fclose(out);
    assert_string_equal(got, want);
}

static void assert_refused(const char *text, const char *part)
{
    LP_AUTO(steps_done) struct steps steps = {.plan = plan_of(text)};
    struct lp_error err;
    assert_int_equal(lp_progression_read(&steps.plan, &steps.progression, &err), -EINVAL);
    assert_contains(err.text, part);
}

TEST(no_steps_are_one_setting)
{
    LP_AUTO(steps_done) struct steps steps = steps_of("jobs: [{name: a, type: cpu}]");
    assert_int_equal(steps.progression.setting_count, 1);
    assert_int_equal(steps.progression.axis_count, 0);
}

TEST(values_keep_their_order)
{
    assert_settings(WITH("{vary: a.reqsize, values: [64k, 4096]}"), "64k 4096 ");
    assert_settings(WITH("{vary: a.type, values: [seqread, rw]}"), "seqread rw ");
}

TEST(a_range_includes_its_bound_only_if_it_lands_on_it)
{
    assert_settings(WITH("{vary: a.parallelism, from: 1, to: 7, by: 3}"), "1 4 7 ");
    assert_settings(WITH("{vary: a.parallelism, from: 1, to: 9, by: 3}"), "1 4 7 ");
    assert_settings(WITH("{vary: a.rate, from: 0.1, to: 0.3, by: 0.1}"), "0.1 0.2 0.3 ");
    assert_settings(WITH("{vary: a.reqsize, from: 4k, to: 64k, times: 4}"), "4KiB 16KiB 64KiB ");
}

TEST(a_whole_quantity_is_rounded_and_never_repeated)
{
    /* 1, 1.3, 1.69, 2.2, 2.86, 3.71, 4.83 */
    assert_settings(WITH("{vary: a.parallelism, from: 1, to: 5, times: 1.3}"), "1 2 3 4 5 ");
}

TEST(in_a_grid_the_second_key_varies_fastest)
{
    assert_settings(WITH("[{vary: shards, values: [1, 2]}, {vary: a.rate, values: [7, 8, 9]}]"),
                    "1/7 1/8 1/9 2/7 2/8 2/9 ");
}

TEST(a_setting_is_the_plan_with_those_values)
{
    STEPS(steps, "[{vary: shards, values: [1, 2]}, {vary: a.rate, values: [7, 8, 9]}]");
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    struct lp_error err;
    assert_done(lp_progression_plan(&steps.progression, &steps.plan, 4, &plan, &err), err);
    assert_int_equal(plan.shards, 2);
    assert_near(plan.jobs->total_rate, 8, 0);
    assert_null(plan.steps);
}

TEST(a_setting_need_not_be_one_that_the_plan_lists)
{
    STEPS(steps, "{vary: a.rate, values: [7, 9]}");
    NODE *setting = document_of("{a.rate: 8}");
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    struct lp_error err;
    assert_done(lp_setting_plan(setting, &steps.plan, &plan, &err), err);
    assert_near(plan.jobs->total_rate, 8, 0);
}

TEST(a_bad_value_is_refused_where_it_is_listed)
{
    STEPS(steps, "{vary: a.reqsize, values: [4k, 100]}");
    struct lp_plan plan = {0};
    struct lp_error err;
    assert_int_equal(lp_progression_plan(&steps.progression, &steps.plan, 1, &plan, &err), -EINVAL);
    assert_contains(err.text, "p:2:39: reqsize");
}

TEST(a_cell_is_beyond_another_if_it_is_no_lower_on_either_rising_key)
{
    STEPS(steps, "[{vary: shards, values: [1, 2, 3]}, {vary: a.rate, values: [7, 8, 9]}]");
    const bool beyond_centre[] = {false, false, false, false, true, true, false, true, true};
    for (size_t i = 0; i < LP_COUNT(beyond_centre); i++)
        assert_int_equal(lp_progression_is_beyond(&steps.progression, i, 4), beyond_centre[i]);
}

TEST(nothing_is_beyond_along_a_key_that_does_not_rise)
{
    STEPS(words, "[{vary: a.type, values: [seqread, rw]}, {vary: a.rate, values: [7, 8]}]");
    assert_true(lp_progression_is_beyond(&words.progression, 1, 0));
    assert_false(lp_progression_is_beyond(&words.progression, 3, 0));
    STEPS(falling, "{vary: a.rate, values: [9, 8]}");
    assert_false(lp_progression_is_beyond(&falling.progression, 1, 0));
}

TEST(steps_that_make_no_sense_are_refused)
{
    assert_refused(WITH("{vary: a.rate, from: 1, to: 5}"), "one of by, times and search");
    assert_refused(WITH("{vary: a.rate, from: 1, to: 5, by: 1, times: 2}"),
                   "one of by, times and search");
    assert_refused(WITH("{vary: a.rate, values: [1], from: 1}"), "not both");
    assert_refused(WITH("{vary: a.rate, from: 5, to: 1, by: 1}"), "to is below from");
    assert_refused(WITH("{vary: a.rate, from: 1, to: 5, by: 0}"), "never ends");
    assert_refused(WITH("{vary: a.rate, from: 0, to: 5, times: 2}"), "never ends");
    assert_refused(WITH("{vary: a.rate, from: 1, to: 1M, by: 1}"), "more than 10000");
    assert_refused(WITH("{vary: a.type, from: 1, to: 2, by: 1}"), "is not a number");
    assert_refused(WITH("{vary: a.rate, values: []}"), "expected a list");
    assert_refused(WITH("{vary: repeat, values: [1]}"), "p:2:15: vary: repeat is the same");
    assert_refused(WITH("[{vary: seed, values: [1]}, {vary: seed, values: [2]}]"), "varied twice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_steps_are_one_setting),
        cmocka_unit_test(values_keep_their_order),
        cmocka_unit_test(a_range_includes_its_bound_only_if_it_lands_on_it),
        cmocka_unit_test(a_whole_quantity_is_rounded_and_never_repeated),
        cmocka_unit_test(in_a_grid_the_second_key_varies_fastest),
        cmocka_unit_test(a_setting_is_the_plan_with_those_values),
        cmocka_unit_test(a_setting_need_not_be_one_that_the_plan_lists),
        cmocka_unit_test(a_bad_value_is_refused_where_it_is_listed),
        cmocka_unit_test(a_cell_is_beyond_another_if_it_is_no_lower_on_either_rising_key),
        cmocka_unit_test(nothing_is_beyond_along_a_key_that_does_not_rise),
        cmocka_unit_test(steps_that_make_no_sense_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
