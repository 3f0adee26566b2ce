#include "base/memory.h"
#include "base/reasons.h"
#include "unit.h"

TEST(each_reason_keeps_its_count_and_its_first_place)
{
    LP_AUTO(lp_reasons_done) struct lp_reasons all = {0};
    LP_AUTO(lp_reasons_done) struct lp_reasons more = {0};
    lp_reasons_count(&all, "duplicate", "a.csv", 9);
    lp_reasons_count(&more, "duplicate", "b.csv", 2);
    lp_reasons_count(&more, "no_id", NULL, 0);
    lp_reasons_add(&more, "none", 0, NULL);
    lp_reasons_merge(&all, &more);
    assert_int_equal(lp_reasons_get(&all, "duplicate"), 2);
    assert_int_equal(lp_reasons_total(&all), 3);
    LP_AUTO(lp_freep) char *text = lp_reasons_describe(&all);
    assert_string_equal(text, "2 duplicate (first at a.csv:9), 1 no id");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_reason_keeps_its_count_and_its_first_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
