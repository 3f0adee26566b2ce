#include "base/random.h"
#include "text/number.h"
#include "text/streams.h"

TEST(reals_are_rounded_as_strtod_rounds_them)
{
    struct lp_random random = {1};
    for (int i = 0; i < 200000; i++) {
        char text[80];
        double value = ldexp((double)lp_random_next(&random), i % 160 - 130), got = NAN;
        snprintf(text, sizeof text, i % 2 ? "%.*g" : "-%.*f", i % 23, value);
        assert_true(lp_number_parse(lp_slice_of(text), &got));
        if (got != strtod(text, NULL))
            fail_msg("%s gave %.17g", text, got);
    }
    double got;
    assert_true(lp_number_parse(lp_slice_of("9007199254740993"), &got)); /* A tie, to even. */
    assert_true(got == 9007199254740992.0);
}

TEST(what_is_no_finite_number_is_refused)
{
    const char *const texts[] = {"",     "-",   ".",   "e5",    "1e", "1e+",
                                 "0x10", "nan", "inf", "1e999", " 1", "1,5"};
    double value;
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        assert_false(lp_number_parse(lp_slice_of(texts[i]), &value));
    assert_int_equal(lp_number_scan(lp_slice_of("2.5em"), &value), 3);
}

TEST(whole_numbers_keep_all_64_bits)
{
    int64_t got;
    assert_true(lp_number_parse_integer(lp_slice_of("9223372036854775807"), &got) &&
                got == INT64_MAX);
    assert_true(lp_number_parse_integer(lp_slice_of("-9223372036854775808"), &got) &&
                got == INT64_MIN);
    assert_true(lp_number_parse_integer(lp_slice_of("1.50e2"), &got) && got == 150);
    assert_false(lp_number_parse_integer(lp_slice_of("9223372036854775808"), &got));
    assert_false(lp_number_parse_integer(lp_slice_of("1.5"), &got));
    assert_false(lp_number_parse_integer(lp_slice_of("1e-999999999999"), &got));
    assert_true(lp_number_parse_scaled(lp_slice_of("1700000000.1234567895"), 9, &got));
    assert_int_equal(got, 1700000000123456790);
    assert_true(lp_number_parse_scaled(lp_slice_of("-0.0000000014"), 9, &got) && got == -1);
}

TEST(peoples_numbers_are_respelled)
{
    const char *const cases[][3] = {
        /* As written; with a decimal point; with a decimal comma. */
        {"12", "12", "12"},          {"1,5", NULL, "1.5"},
        {"1,234", "1234", "1.234"},  {"0,123", NULL, "0.123"},
        {"1.234,5", NULL, "1234.5"}, {"1,234,567.5", "1234567.5", NULL},
        {"1 234", "1234", "1234"},   {"1\u202f234,5", NULL, "1234.5"},
        {"1'234.5", "1234.5", NULL}, {"1,234E-3", NULL, "1.234E-3"},
        {"\u22122", "-2", "-2"},     {"1,23,456", NULL, NULL},
        {"1.2.3", NULL, NULL},       {"1 23", NULL, NULL},
        {"ms", NULL, NULL},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        for (enum lp_decimal mark = LP_DECIMAL_POINT; mark <= LP_DECIMAL_COMMA; mark++) {
            struct lp_plain_number number;
            if (lp_number_respell(lp_slice_of(cases[i][0]), mark, &number) !=
                (cases[i][mark] != NULL))
                fail_msg("%s with a %s", cases[i][0], lp_decimal_names[mark]);
            if (cases[i][mark])
                assert_slice(((struct lp_slice){number.text, number.size}), cases[i][mark]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reals_are_rounded_as_strtod_rounds_them),
        cmocka_unit_test(what_is_no_finite_number_is_refused),
        cmocka_unit_test(whole_numbers_keep_all_64_bits),
        cmocka_unit_test(peoples_numbers_are_respelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
