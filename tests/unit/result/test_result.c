#include "result/result.h"

#include "load/load.h"
#include "unit.h"

TEST(the_same_warning_is_kept_once)
{
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    lp_warnings_add(&result.warnings, "rate_missed", "job %s", "a");
    lp_warnings_add(&result.warnings, "rate_missed", "job %s", "b");
    lp_warnings_add(&result.warnings, "rate_missed", "job a");
    lp_warnings_add(&result.warnings, "cached", "job a");
    assert_int_equal(result.warnings.count, 3);
    assert_string_equal(result.warnings.items[1].message, "job b");
    assert_string_equal(result.warnings.items[2].code, "cached");
}

TEST(a_released_result_is_empty)
{
    struct lp_result result = {.run_id = lp_strdup("id")};
    lp_result_set_kind(&result, &lp_load_kind);
    lp_load_of(&result)->name = lp_strdup("plan");
    lp_warnings_add(&result.warnings, "code", "message");
    lp_result_done(&result);
    assert_null(result.run_id);
    assert_null(result.body);
    assert_int_equal(result.warnings.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_warning_is_kept_once),
        cmocka_unit_test(a_released_result_is_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
