#include "run/search.h"

#include "plan/plans.h"
#include "run/step_iterator.h"

/* The target holds up to `capacity`. Each letter of `noise` overrules that for one step: it held,
 * broke a limit, was paused, or was more than longpole could send; a dot leaves it alone. */
static void assert_search(const char *range, double capacity, const char *noise, const char *want,
                          const char *answer)
{
    LP_AUTO(lp_freep)
    char *yaml =
        lp_format("jobs: [{name: a, type: randread, rate: 1}]\nsteps: {vary: a.rate, %s}", range);
    PLAN(plan, yaml);
    LP_AUTO(lp_progression_done) struct lp_progression progression = {0};
    struct lp_error err;
    assert_done(lp_progression_read(&plan, &progression, &err), err);
    LP_AUTO(lp_load_done) struct lp_load load = {0};
    lp_progression_describe(&progression, &load);
    LP_AUTO(lp_step_iterator_done)
    struct lp_step_iterator next = {.progression = &progression, .repeats = 1};
    LP_AUTO(lp_freep) char *got = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&got, &size);
    for (; lp_step_iterator_next(&next, &load); noise += *noise != 0) {
        struct lp_step step = {.repeat = next.repeat};
        lp_progression_values(&progression, next.setting, step.values);
        if (*noise == 'p' || *noise == 'o')
            step.disturbed = lp_strdup(*noise == 'p' ? "longpole was paused"
                                                     : "longpole was the limit, not the target");
        else if (*noise == 'b' || (*noise != 'h' && step.values[0].number > capacity))
            *LP_APPEND(step.broken_limits, step.broken_count) = lp_strdup("a: p99 is above 1 ms");
        fprintf(out, "%g ", step.values[0].number);
        *LP_APPEND(load.steps, load.step_count) = step;
        for (size_t i = load.step_count - 1; i > next.position; i--)
            load.steps[i] = load.steps[i - 1];
        load.steps[next.position] = step;
    }
    fclose(out);
    assert_string_equal(got, want);
    lp_search_conclude(&progression.axes[0], 1, &load);
    assert_non_null(strstr(load.search.answer, answer));
}

#define RANGE "from: 100, to: 1000, search: 25%"

TEST(it_doubles_then_bisects_and_confirms_both_ends)
{
    /* sqrt(200 * 400) is 283, and sqrt(280 * 400) is 335. */
    assert_search(RANGE, 300, "", "100 200 400 400 280 330 330 280 ",
                  "is 280, confirmed by a repeat. At 330, a: p99");
}

TEST(one_unlucky_or_lucky_step_does_not_decide)
{
    assert_search(RANGE, 300, ".b", "100 200 200 200 400 400 280 330 330 280 ", "is 280");
    assert_search(RANGE, 300, ".....h", "100 200 400 400 280 330 330 330 280 ", "is 280");
    assert_search(RANGE, 300, ".p", "100 200 200 400 400 280 330 330 280 ", "is 280");
}

TEST(one_break_can_be_enough)
{
    assert_search(RANGE ", breaks: 1", 300, "", "100 200 400 280 330 280 ",
                  "is 280, confirmed by a repeat. At 330, a: p99");
}

TEST(it_says_when_the_bounds_do_not_bracket_the_answer)
{
    assert_search(RANGE, 50, "", "100 100 ", "already break at the search's lower bound");
    assert_search(RANGE, 5000, "", "100 200 400 800 1000 1000 ",
                  "still hold at the search's upper");
}

TEST(it_says_when_longpole_was_the_limit)
{
    assert_search("from: 100, to: 1000, search: 100%", 5000, ".oo", "100 200 200 100 ",
                  "since at 200 longpole was the limit");
    assert_search(RANGE, 5000, "ppp", "100 100 100 ", "found nothing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_doubles_then_bisects_and_confirms_both_ends),
        cmocka_unit_test(one_unlucky_or_lucky_step_does_not_decide),
        cmocka_unit_test(one_break_can_be_enough),
        cmocka_unit_test(it_says_when_the_bounds_do_not_bracket_the_answer),
        cmocka_unit_test(it_says_when_longpole_was_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
