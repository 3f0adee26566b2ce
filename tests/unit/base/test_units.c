#include "base/units.h"

#include "base/random.h"
#include "unit.h"

struct quantity {
    enum lp_unit unit;
    const char *text;
    double value;
};

static double parse(const char *text, enum lp_unit unit)
{
    double value = NAN;
    struct lp_error err;
    if (lp_units_parse(text, unit, &value, &err) < 0)
        fail_msg("%s", err.text);
    return value;
}

static uint64_t parse_whole(const char *text, enum lp_unit unit)
{
    uint64_t value = 0;
    struct lp_error err;
    if (lp_units_parse_integer(text, unit, &value, &err) < 0)
        fail_msg("%s", err.text);
    return value;
}

TEST(the_usual_spellings_parse)
{
    static const struct quantity cases[] = {
        {LP_UNIT_BYTES, "512", 512},
        {LP_UNIT_BYTES, "4k", 4096},
        {LP_UNIT_BYTES, "4kB", 4096},
        {LP_UNIT_BYTES, "4KB", 4096},
        {LP_UNIT_BYTES, "4 KiB", 4096},
        {LP_UNIT_BYTES, "1.5G", 1610612736},
        {LP_UNIT_COUNT, "10k", 10000},
        {LP_UNIT_COUNT, "1e3", 1000},
        {LP_UNIT_DURATION, "0", 0},
        {LP_UNIT_DURATION, "250us", 250e3},
        {LP_UNIT_DURATION, "1\xc2\xb5s", 1e3},
        {LP_UNIT_DURATION, ".5s", 5e8},
        {LP_UNIT_DURATION, "2m", 120e9},
        {LP_UNIT_DURATION, "3 msec", 3e6},
        {LP_UNIT_DURATION, "2 Hours", 7200e9},
        {LP_UNIT_DURATION, "1h", 3600e9},
        {LP_UNIT_RATE, "0.5", 0.5},
        {LP_UNIT_RATE, "20k/s", 20000},
        {LP_UNIT_FRACTION, "1%", 0.01},
        {LP_UNIT_FRACTION, "0.2", 0.2},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++)
        assert_near(parse(cases[i].text, cases[i].unit), cases[i].value, 0);
}

TEST(a_refusal_gives_the_cause)
{
    static const struct {
        enum lp_unit unit;
        const char *text, *cause;
    } cases[] = {
        {LP_UNIT_DURATION, "10", "has no unit"},
        {LP_UNIT_DURATION, "2M", "wrong unit"},
        {LP_UNIT_DURATION, "2m s", "wrong unit"},
        {LP_UNIT_DURATION, "4kB", "wrong unit, \"kB\""},
        {LP_UNIT_BYTES, "10ms", "wrong unit"},
        {LP_UNIT_BYTES, "-1", "is negative"},
        {LP_UNIT_BYTES, "", "is not a size"},
        {LP_UNIT_BYTES, "16384P", "too large"},
        {LP_UNIT_COUNT, "1m", "wrong unit"},
        {LP_UNIT_COUNT, "0x10", "wrong unit"},
        {LP_UNIT_COUNT, "1.5", "not a whole number"},
        {LP_UNIT_COUNT, "1e99999", "too large"},
        {LP_UNIT_RATE, "inf", "is not a rate"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        uint64_t value = 7;
        struct lp_error err;
        assert_int_equal(lp_units_parse_integer(cases[i].text, cases[i].unit, &value, &err),
                         -EINVAL);
        assert_contains(err.text, cases[i].cause);
        assert_int_equal(value, 7);
    }
}

TEST(exact_text_uses_the_largest_unit_that_divides)
{
    static const struct quantity cases[] = {
        {LP_UNIT_BYTES, "4KiB", 4096},     {LP_UNIT_BYTES, "1025B", 1025},
        {LP_UNIT_BYTES, "0B", 0},          {LP_UNIT_DURATION, "1500ms", 1.5e9},
        {LP_UNIT_DURATION, "2min", 120e9}, {LP_UNIT_FRACTION, "7%", 0.07},
        {LP_UNIT_RATE, "0.1", 0.1},        {LP_UNIT_COUNT, "20000", 20000},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++)
        assert_string_equal(lp_units_exact(cases[i].value, cases[i].unit).text, cases[i].text);
}

TEST(the_largest_size_survives_being_a_double)
{
    double largest = parse("18446744073709551615", LP_UNIT_BYTES);
    assert_string_equal(lp_units_exact(largest, LP_UNIT_BYTES).text, "18446744073709551615B");
}

TEST(exact_text_parses_back)
{
    static const enum lp_unit units[] = {LP_UNIT_COUNT, LP_UNIT_BYTES, LP_UNIT_DURATION};
    struct lp_random random = {8};
    for (uint32_t i = 0; i < 3000; i++) {
        uint64_t whole = i < 3 ? UINT64_MAX : lp_random_next(&random) >> (i % 64) << (i % 41);
        enum lp_unit unit = units[i % 3];
        assert_int_equal(parse_whole(lp_units_exact_integer(whole, unit).text, unit), whole);

        double real = (double)lp_random_below(&random, 1000000) / 1e6;
        unit = i % 2 ? LP_UNIT_RATE : LP_UNIT_FRACTION;
        assert_near(parse(lp_units_exact(real, unit).text, unit), real, real * 0x1p-52);
    }
}

TEST(rounded_text_has_three_digits)
{
    static const struct quantity cases[] = {
        {LP_UNIT_COUNT, "41.2k", 41234},
        {LP_UNIT_COUNT, "0", 0},
        {LP_UNIT_COUNT, "100", 99.96},
        {LP_UNIT_COUNT, "10", 9.999},
        {LP_UNIT_COUNT, "-", NAN},
        {LP_UNIT_RATE, "0.5/s", 0.5},
        {LP_UNIT_RATE, "1M/s", 999999},
        {LP_UNIT_DURATION, "1.2 ms", 1.2e6},
        {LP_UNIT_DURATION, "1 ms", 999.7e3},
        {LP_UNIT_DURATION, "90 s", 90e9},
        {LP_UNIT_DURATION, "2.5 min", 150e9},
        {LP_UNIT_BYTES, "3.5 GiB", 3758096384},
        {LP_UNIT_FRACTION, "0.12%", 0.0012},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++)
        assert_string_equal(lp_units_round(cases[i].value, cases[i].unit).text, cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_spellings_parse),
        cmocka_unit_test(a_refusal_gives_the_cause),
        cmocka_unit_test(exact_text_uses_the_largest_unit_that_divides),
        cmocka_unit_test(the_largest_size_survives_being_a_double),
        cmocka_unit_test(exact_text_parses_back),
        cmocka_unit_test(rounded_text_has_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
