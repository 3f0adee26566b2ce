#include "base/error.h"

#include "unit.h"

TEST(each_layer_puts_its_context_in_front)
{
    struct lp_error err;
    int rc = lp_error_errno(&err, EACCES, "open %s", "/mnt/t/0");
    assert_int_equal(lp_error_wrap(&err, rc, "job \"%s\"", "db"), -EACCES);
    assert_string_equal(err.text, "job \"db\": open /mnt/t/0: Permission denied");
}

TEST(a_failure_with_no_errno_is_still_a_failure)
{
    struct lp_error err;
    assert_int_equal(lp_error_errno(&err, 0, "read"), -EIO);
    assert_string_equal(err.text, "read");
}

TEST(a_long_message_is_cut)
{
    struct lp_error err;
    assert_int_equal(lp_error_invalid(&err, "%2000d", 1), -EINVAL);
    lp_error_prefix(&err, "plan");
    assert_int_equal(strlen(err.text), sizeof err.text - 1);
    assert_memory_equal(err.text, "plan: ", 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layer_puts_its_context_in_front),
        cmocka_unit_test(a_failure_with_no_errno_is_still_a_failure),
        cmocka_unit_test(a_long_message_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
