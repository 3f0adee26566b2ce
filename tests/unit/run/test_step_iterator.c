#include "run/step_iterator.h"

#include "plan/plans.h"

/* Each letter of `outcomes` is one step's: it held, broke a limit, or was cut short. `want` has
 * NUMBER:VALUES for each step that the iterator chose. */
static void assert_steps(const char *text, const char *outcomes, const char *want, size_t skipped)
{
    LP_AUTO(lp_freep) char *yaml = lp_format("jobs: [{name: a, type: randread}]\n%s", text);
    PLAN(plan, yaml);
    LP_AUTO(lp_progression_done) struct lp_progression progression = {0};
    struct lp_error err;
    assert_done(lp_progression_read(&plan, &progression, &err), err);
    LP_AUTO(lp_load_done) struct lp_load load = {0};
    lp_progression_describe(&progression, &load);
    LP_AUTO(lp_step_iterator_done)
    struct lp_step_iterator next = {.progression = &progression, .repeats = plan.repeat};
    LP_AUTO(lp_freep) char *got = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&got, &size);
    for (; lp_step_iterator_next(&next, &load); outcomes++) {
        assert_true(*outcomes);
        struct lp_step *step = LP_APPEND(load.steps, load.step_count);
        *step = (struct lp_step){.repeat = next.repeat, .partial = *outcomes == 'c'};
        lp_progression_values(&progression, next.setting, step->values);
        if (*outcomes == 'b')
            *LP_APPEND(step->broken_limits, step->broken_count) = lp_strdup("a: p99 2 ms > 1 ms");
        fprintf(out, "%zu", next.number);
        for (size_t i = 0; i < progression.axis_count; i++)
            fprintf(out, ":%s", step->values[i].text);
        fputc(' ', out);
    }
    fclose(out);
    assert_string_equal(got, want);
    assert_false(lp_step_iterator_next(&next, &load));
    assert_int_equal(next.skipped, skipped);
}

TEST(a_plan_without_steps_runs_once_for_each_repeat)
{
    assert_steps("repeat: 2", "bb", "1 2 ", 0);
}

TEST(the_steps_so_far_decide_the_next)
{
    const char *sizes = "steps: {vary: a.reqsize, values: [4096, 8k, 64k]}";
    assert_steps(sizes, "hhh", "1:4KiB 2:8KiB 3:64KiB ", 0);
    assert_steps(sizes, "hb", "1:4KiB 2:8KiB ", 1);
    assert_steps(sizes, "hch", "1:4KiB 2:8KiB 3:64KiB ", 0);
}

TEST(a_setting_is_judged_by_most_of_its_repeats)
{
    assert_steps("repeat: 3\nsteps: {vary: a.rate, values: [7, 8, 9]}", "bhhbbh",
                 "1:7 2:7 3:7 4:8 5:8 6:8 ", 1);
}

TEST(a_step_keeps_its_number_when_cells_of_a_grid_are_skipped)
{
    assert_steps("steps: [{vary: shards, values: [1, 2]}, {vary: a.rate, values: [7, 8, 9]}]",
                 "hbh", "1:1:7 2:1:8 4:2:7 ", 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_without_steps_runs_once_for_each_repeat),
        cmocka_unit_test(the_steps_so_far_decide_the_next),
        cmocka_unit_test(a_setting_is_judged_by_most_of_its_repeats),
        cmocka_unit_test(a_step_keeps_its_number_when_cells_of_a_grid_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
