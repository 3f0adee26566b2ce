#include "base/sanitize.h"

#include "base/memory.h"
#include "unit.h"

TEST(each_byte_that_is_not_utf8_becomes_a_question_mark)
{
    static const char *const cases[][2] = {
        {"\xc2\xb5s \xe2\x82\xac\n\xf0\x9f\x90\xa2", "\xc2\xb5s \xe2\x82\xac\n\xf0\x9f\x90\xa2"},
        {"a\xffz\x80", "a?z?"},
        {"cut \xe2\x82", "cut ??"},
        {"\xc0\xaf", "??"},           /* An overlong slash. */
        {"\xed\xa0\x80", "???"},      /* A surrogate. */
        {"\xf4\x90\x80\x80", "????"}, /* Past U+10FFFF. */
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_freep) char *plain = lp_sanitize_utf8(cases[i][0]);
        assert_string_equal(plain, cases[i][1]);
    }
}

TEST(a_line_has_no_control_characters)
{
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line("a\x1b[2J\n\x7f\xc2\x9b\xc2\xb5");
    assert_string_equal(plain, "a?[2J???\xc2\xb5");
}

TEST(a_line_cannot_be_parted_or_turned_round)
{
    /* U+2027 and U+202F, on either side of the first range, are harmless. */
    LP_AUTO(lp_freep)
    char *text = lp_format("\xe2\x80%c\xe2\x80%c\xe2\x80%c\xe2\x80%c\xe2\x81%c\xe2\x81%c", 0xa7,
                           0xa8, 0xae, 0xaf, 0xa6, 0xa9);
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(text);
    assert_string_equal(plain, "\u2027??\u202f??");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_byte_that_is_not_utf8_becomes_a_question_mark),
        cmocka_unit_test(a_line_has_no_control_characters),
        cmocka_unit_test(a_line_cannot_be_parted_or_turned_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
