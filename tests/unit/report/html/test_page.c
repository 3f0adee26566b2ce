#include "load/view/sample_results.h"

#include "load/load.h"

#define HOSTILE "</title><img src=\"x\">&"

TEST(the_page_goes_from_the_finding_to_the_plan)
{
    static const char *const parts[] = {
        "<h1>nightly</h1>",
        "reads holds its limits",
        "<li>careful</li>",
        "<svg",
        "<table>",
        "Percentiles of reads",
        "<dd>box</dd>",
        "<pre>longpole run p\n",
        "<pre>duration: 1s\n",
    };
    RESULT(result);
    add_reads(&result, NULL, 1, 1000, LP_MS);
    lp_warnings_add(&result.warnings, "code", "careful");
    result.origin.host = lp_strdup("box");
    result.origin.command = lp_strdup("longpole run p");
    lp_load_of(&result)->name = lp_strdup("nightly");
    lp_load_of(&result)->plan = lp_node_new(LP_NODE_MAP, "");
    lp_node_put(lp_load_of(&result)->plan, "duration", lp_node_scalar("1s", ""));
    REPORT(page, &result, "html");
    const char *rest = page;
    for (size_t i = 0; i < LP_COUNT(parts); i++) {
        assert_contains(rest, parts[i]);
        rest = strstr(rest, parts[i]);
    }
}

TEST(users_text_stays_text)
{
    for (size_t axes = 1; axes <= 2; axes++) {
        RESULT(result);
        result.status = LP_STATUS_INCOMPLETE;
        result.error = lp_strdup(HOSTILE);
        result.origin.host = lp_strdup(HOSTILE);
        result.origin.command = lp_strdup(HOSTILE);
        lp_warnings_add(&result.warnings, "code", HOSTILE);
        for (size_t axis = 0; axis < axes; axis++)
            vary(&result, HOSTILE, false);
        for (size_t i = 0; i < 2; i++) {
            struct lp_step *step = add_step(&result, i ? HOSTILE : "a", 1);
            set_value(step, 1, HOSTILE);
            add_row(step, HOSTILE, HOSTILE, 1000, LP_MS);
            break_limit(step, HOSTILE);
        }
        REPORT(page, &result, "html");
        assert_lacks(page, "<img");
        assert_lacks(page, "src=\"");
        assert_contains(page, "<h1>&#60;/title&#62;&#60;img src=&#34;x&#34;&#62;&#38;</h1>");
    }
}

TEST(steps_that_measured_nothing_leave_no_bad_number)
{
    for (size_t axes = 1; axes <= 2; axes++) {
        RESULT(result);
        for (size_t axis = 0; axis < axes; axis++)
            vary(&result, "key", true);
        set_value(add_reads(&result, "0", 1, 0, 0), 1, "1");
        set_value(add_reads(&result, "1", 1, 0, 0), 1, "1");
        set_value(add_step(&result, "2", 1), 1, "1");
        REPORT(page, &result, "html");
        assert_contains(page, "reads: throughput");
        assert_lacks(page, "nan");
        assert_lacks(page, "inf");
    }
}

TEST(several_results_make_one_page)
{
    RESULT(empty);
    const struct lp_result results[2] = {empty, empty};
    LP_AUTO(lp_freep) char *page = report_of(results, 2, "html");
    assert_contains(page, "</article>\n<article id=\"result-2\">");
    assert_lacks(page + 1, "<!DOCTYPE");
}

TEST(the_overview_does_not_hide_bad_news_behind_good)
{
    struct lp_result results[2] = {empty_load(), empty_load()};
    struct lp_step *step = add_reads(&results[0], NULL, 1, 1000, LP_MS);
    add_row(step, "web", "http", 1000, LP_MS);
    break_limit(step, "web: slow");
    LP_AUTO(lp_freep) char *page = report_of(results, 2, "html");
    assert_contains(page, "result 1</a>: web breaks a limit");
    lp_result_done(&results[0]);
    lp_result_done(&results[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_page_goes_from_the_finding_to_the_plan),
        cmocka_unit_test(users_text_stays_text),
        cmocka_unit_test(steps_that_measured_nothing_leave_no_bad_number),
        cmocka_unit_test(several_results_make_one_page),
        cmocka_unit_test(the_overview_does_not_hide_bad_news_behind_good),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
