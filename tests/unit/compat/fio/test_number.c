#include "compat/fio/number.h"

#include "base/clock.h"
#include "unit.h"

static uint64_t number(const char *text, uint64_t kb_base)
{
    uint64_t value = 0;
    struct lp_error err;
    if (lp_fio_number_parse(text, kb_base, &value, &err) < 0)
        fail_msg("%s", err.text);
    return value;
}

static uint64_t time_ns(const char *text, uint64_t bare_ns)
{
    uint64_t value = 0;
    struct lp_error err;
    if (lp_fio_number_parse_time(text, bare_ns, &value, &err) < 0)
        fail_msg("%s", err.text);
    return value;
}

TEST(k_is_the_base_and_kib_is_the_other_one)
{
    assert_int_equal(number("4k", 1024), 4096);
    assert_int_equal(number("4KB", 1024), 4096);
    assert_int_equal(number("4KiB", 1024), 4000);
    assert_int_equal(number("2mib", 1024), 2000000);
    assert_int_equal(number("4k", 1000), 4000);
    assert_int_equal(number("1GiB", 1000), 1 << 30);
    assert_int_equal(number("1p", 1024), UINT64_C(1) << 50);
    assert_int_equal(number("512b", 1024), 512);
    assert_int_equal(number("0x1000", 1024), 4096);
    assert_int_equal(number("010", 1024), 10);
}

TEST(arithmetic_keeps_its_precedence)
{
    assert_int_equal(number("(1 + 2 * 4k)", 1024), 8193);
    assert_int_equal(number("((1+2)*4k)", 1024), 12288);
    assert_int_equal(number("(10-4-3)", 1024), 3);
    assert_int_equal(number("(3*2^4/5)", 1024), 9);
}

TEST(what_is_not_wholly_a_number_is_refused)
{
    const char *const texts[] = {"",      "k",       "1.5g",   "-1",   "4 k",
                                 "4kx",   "2*4k",    "(1",     "(1+)", "(1/0)",
                                 "(1-2)", "(2^999)", "99999p", "1e3",  "99999999999999999999"};
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        uint64_t value = 0;
        struct lp_error err;
        assert_int_equal(lp_fio_number_parse(texts[i], 1024, &value, &err), -EINVAL);
        assert_contains(err.text, texts[i]);
    }
}

TEST(a_bare_time_has_its_options_unit)
{
    assert_int_equal(time_ns("30", LP_S), 30 * LP_S);
    assert_int_equal(time_ns("30", LP_US), 30 * LP_US);
    assert_int_equal(time_ns("500MS", LP_S), 500 * LP_MS);
    assert_int_equal(time_ns("2m", LP_US), 120 * LP_S);
    assert_int_equal(time_ns("1d", LP_S), 86400 * LP_S);

    uint64_t value = 0;
    struct lp_error err;
    assert_int_equal(lp_fio_number_parse_time("0.5", LP_S, &value, &err), -EINVAL);
    assert_int_equal(lp_fio_number_parse_time("s", LP_S, &value, &err), -EINVAL);
    assert_int_equal(lp_fio_number_parse_time("999999999d", LP_S, &value, &err), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(k_is_the_base_and_kib_is_the_other_one),
        cmocka_unit_test(arithmetic_keeps_its_precedence),
        cmocka_unit_test(what_is_not_wholly_a_number_is_refused),
        cmocka_unit_test(a_bare_time_has_its_options_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
