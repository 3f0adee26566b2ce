#include "load/load.h"

#include "unit.h"

#define LOAD LP_AUTO(lp_load_done) struct lp_load

/* One setting, with a letter for each repeat: h held, b broke a limit, p broke one but is partial.
 */
static void add_setting(struct lp_load *load, const char *repeats)
{
    for (uint32_t i = 0; repeats[i]; i++) {
        struct lp_step *step = LP_APPEND(load->steps, load->step_count);
        step->repeat = i + 1;
        step->partial = repeats[i] == 'p';
        if (repeats[i] != 'h')
            *LP_APPEND(step->broken_limits, step->broken_count) = lp_strdup("errors");
    }
}

TEST(a_setting_is_broken_in_most_of_its_finished_repeats)
{
    static const struct {
        const char *repeats;
        enum lp_verdict verdict;
    } cases[] = {
        {"h", LP_VERDICT_HELD},    {"b", LP_VERDICT_BROKEN},   {"hb", LP_VERDICT_HELD},
        {"hbh", LP_VERDICT_HELD},  {"bhb", LP_VERDICT_BROKEN}, {"hbp", LP_VERDICT_HELD},
        {"bp", LP_VERDICT_BROKEN}, {"p", LP_VERDICT_UNJUDGED},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LOAD load = {0};
        add_setting(&load, cases[i].repeats);
        assert_int_equal(lp_steps_verdict(load.steps, load.step_count), cases[i].verdict);
    }
}

TEST(settings_are_judged_apart)
{
    LOAD load = {0};
    assert_false(lp_load_any_held(&load));
    add_setting(&load, "bbh");
    add_setting(&load, "b");
    add_setting(&load, "p");
    assert_false(lp_load_any_held(&load));
    add_setting(&load, "hh");
    assert_true(lp_load_any_held(&load));
    assert_int_equal(lp_load_repeats(&load, 0), 3);
    assert_int_equal(lp_load_repeats(&load, 3), 1);
    assert_int_equal(lp_load_repeats(&load, 5), 2);
}

static void assert_label(const struct lp_load *load, const char *want)
{
    const struct lp_value values[] = {{(char[]){"16"}, 16}, {(char[]){"2"}, 2}};
    LP_AUTO(lp_freep) char *label = lp_load_label(load, values);
    assert_string_equal(label, want);
}

TEST(a_label_names_the_job_unless_it_is_the_only_one)
{
    LOAD load = {.plan = lp_node_new(LP_NODE_MAP, "f")};
    assert_label(&load, "");
    load.varied[load.varied_count++].key = lp_strdup("reads.parallelism");
    struct lp_node *jobs = lp_node_put(load.plan, "jobs", lp_node_new(LP_NODE_LIST, "f"));
    lp_node_append(jobs, lp_node_new(LP_NODE_MAP, "f"));
    assert_label(&load, "parallelism 16");
    lp_node_append(jobs, lp_node_new(LP_NODE_MAP, "f"));
    load.varied[load.varied_count++].key = lp_strdup("shards");
    assert_label(&load, "reads.parallelism 16, shards 2");
}

TEST(a_row_is_found_by_job_and_operation)
{
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    *LP_APPEND(step.rows, step.row_count) =
        (struct lp_row){.name = lp_strdup("db"), .op = lp_strdup("read")};
    *LP_APPEND(step.rows, step.row_count) =
        (struct lp_row){.name = lp_strdup("db"), .op = lp_strdup("write")};
    assert_ptr_equal(lp_step_find_row(&step, "db", "write"), &step.rows[1]);
    assert_null(lp_step_find_row(&step, "web", "read"));
}

TEST(failures_add_up_by_cause)
{
    LP_AUTO(lp_row_done) struct lp_row row = {0};
    lp_row_add_cause(&row, "http_503", 2);
    lp_row_add_cause(&row, "refused", 1);
    lp_row_add_cause(&row, "http_503", 5);
    assert_int_equal(row.cause_count, 2);
    assert_int_equal(row.causes[0].count, 7);
}

TEST(shares_are_of_what_was_due_and_unknown_when_nothing_was)
{
    const struct lp_row row = {
        .due = 200, .ok = 150, .failed = 30, .timed_out = 15, .unsent = 5, .sent_in_window = 175};
    assert_near(lp_row_errors(&row), 0.25, 0);
    assert_near(lp_row_shortfall(&row), 0.125, 0);
    assert_true(isnan(lp_row_errors(&(struct lp_row){0})));
    assert_true(isnan(lp_row_shortfall(&(struct lp_row){0})));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_setting_is_broken_in_most_of_its_finished_repeats),
        cmocka_unit_test(settings_are_judged_apart),
        cmocka_unit_test(a_label_names_the_job_unless_it_is_the_only_one),
        cmocka_unit_test(a_row_is_found_by_job_and_operation),
        cmocka_unit_test(failures_add_up_by_cause),
        cmocka_unit_test(shares_are_of_what_was_due_and_unknown_when_nothing_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
