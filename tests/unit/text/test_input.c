#include "text/input.h"

#include "scratch_folder.h"

TEST(a_file_is_read_whole_up_to_the_limit)
{
    LP_AUTO(lp_freep) char *text = lp_format("%200000d", 7);
    scratch_write("big", text);
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    struct lp_error err;
    assert_int_equal(lp_input_read("big", 199999, &input, &err), -EINVAL);
    assert_contains(err.text, "big: larger than the limit");
    assert_int_equal(lp_input_read("big", 200000, &input, &err), 0);
    assert_int_equal(input.size, 200000);
    assert_string_equal(input.data, text);
}

TEST(a_dash_is_standard_input)
{
    scratch_write("piped", "text");
    assert_non_null(freopen("piped", "r", stdin));
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    struct lp_error err;
    assert_int_equal(lp_input_read("-", 100, &input, &err), 0);
    assert_string_equal(input.name, "standard input");
    assert_string_equal(input.data, "text");
}

TEST(an_error_names_the_file)
{
    struct lp_input input = {0};
    struct lp_error err;
    assert_int_equal(lp_input_read("absent", 100, &input, &err), -ENOENT);
    assert_string_equal(err.text, "open absent: No such file or directory");
    assert_int_equal(lp_input_read(".", 100, &input, &err), -EISDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_is_read_whole_up_to_the_limit),
        scratch_test(a_dash_is_standard_input),
        scratch_test(an_error_names_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
