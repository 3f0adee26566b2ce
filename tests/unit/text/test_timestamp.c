#include <time.h>

#include "text/streams.h"
#include "text/timestamp.h"

#define SECOND INT64_C(1000000000)
#define MOMENT (1710511629 * SECOND) /* date -ud '2024-03-15 14:07:09' +%s */

TEST(the_usual_spellings_are_one_moment)
{
    const char *const texts[] = {
        "2024-03-15T14:07:09Z",
        "2024-03-15t14:07:09z",
        "2024-03-15 14:07:09",
        "2024-03-15 14:07:09 UTC",
        "2024-03-15T15:07:09+01:00",
        "2024-03-15T08:37:09-0530",
        "2024-03-15 16:07:09+02",
        "2024-03-15 15:07:09.000 +0100 CET",
        "20240315T140709+0000",
        "2024/3/15 14:07:09",
        "15.03.2024 14:07:09",
        "15.03.24, 14:07:09",
        "15/03/2024 14:07:09",
        "3/15/24 2:07:09 PM",
        "3/15/2024, 2:07:09\u202fPM",
        "Fri, 15 Mar 2024 14:07:09 GMT",
        "15-Mar-24 14:07:09",
        "15/Mar/2024:07:07:09 -0700",
        "Friday, March 15th, 2024 at 2:07:09 pm",
        "Fri Mar 15 07:07:09 PDT 2024",
        "Fri Mar 15 14:07:09 2024",
        "Fri Mar 15 2024 15:07:09 GMT+0100",
    };
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        struct lp_timestamp stamp;
        if (!lp_timestamp_parse(lp_slice_of(texts[i]), LP_DATE_ORDER_AUTO, &stamp) ||
            stamp.ns != MOMENT || stamp.ambiguous)
            fail_msg("%s", texts[i]);
    }
}

TEST(the_calendar_agrees_with_libc)
{
    for (time_t at = -2000000000; at < 9000000000; at += 863999) {
        char text[64];
        struct tm parts;
        struct lp_timestamp stamp;
        strftime(text, sizeof text, "%FT%T,25Z", gmtime_r(&at, &parts));
        assert_true(lp_timestamp_parse(lp_slice_of(text), LP_DATE_ORDER_AUTO, &stamp));
        assert_int_equal(stamp.ns, at * SECOND + SECOND / 4);
        strftime(text, sizeof text, "%b %e, %Y %I:%M:%S %p", &parts);
        assert_true(lp_timestamp_parse(lp_slice_of(text), LP_DATE_ORDER_AUTO, &stamp));
        assert_int_equal(stamp.ns, at * SECOND);
    }
}

TEST(what_is_on_no_calendar_is_refused)
{
    const char *const texts[] = {"",
                                 "2023-02-29",
                                 "2100-02-29",
                                 "2024-13-01",
                                 "2024-04-31",
                                 "2024-03-15T25:00",
                                 "2024-03-15T14:60",
                                 "2024-03-15T",
                                 "13/13/2024",
                                 "3/15/24 13:00 PM",
                                 "20240315",
                                 "1.5",
                                 "1.2.3",
                                 "2024-03-15 14:07 CST",
                                 "2262-01-01",
                                 "2024-03-15T14:07:0Z",
                                 "2024-03-15T14:0x:09Z"};
    struct lp_timestamp stamp;
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        if (lp_timestamp_parse(lp_slice_of(texts[i]), LP_DATE_ORDER_AUTO, &stamp))
            fail_msg("%s", texts[i]);
}

TEST(day_or_month_first_is_never_guessed)
{
    struct lp_timestamp stamp;
    assert_true(lp_timestamp_parse(lp_slice_of("01/02/1970"), LP_DATE_ORDER_AUTO, &stamp) &&
                stamp.ambiguous);
    assert_true(lp_timestamp_parse(lp_slice_of("24-03-15"), LP_DATE_ORDER_AUTO, &stamp) &&
                stamp.ambiguous);
    assert_true(lp_timestamp_parse(lp_slice_of("02/02/1970"), LP_DATE_ORDER_AUTO, &stamp) &&
                !stamp.ambiguous);
    assert_true(lp_timestamp_parse(lp_slice_of("01/02/1970"), LP_DAY_FIRST, &stamp) &&
                !stamp.ambiguous);
    assert_int_equal(stamp.ns, SECOND * 31 * 86400);
    assert_true(lp_timestamp_parse(lp_slice_of("01/02/1970"), LP_MONTH_FIRST, &stamp));
    assert_int_equal(stamp.ns, SECOND * 86400);
}

TEST(a_logs_stamp_ends_before_its_neighbours)
{
    struct lp_timestamp stamp;
    assert_int_equal(lp_timestamp_scan(lp_slice_of("2024-03-15 14:07:09.123 2024 INFO"), 0, &stamp),
                     23);
    assert_int_equal(stamp.ns, MOMENT + 123000000);
    assert_int_equal(lp_timestamp_scan(lp_slice_of("2024-03-15 14:07:09,123 - main"), 0, &stamp),
                     23);
    assert_int_equal(
        lp_timestamp_scan(lp_slice_of("Feb 29 14:07:09.123456 utc unit[1]:"), 0, &stamp), 22);
    assert_false(stamp.has_year);
}

TEST(never_is_the_epoch_and_a_numbers_size_is_its_unit)
{
    struct lp_timestamp stamp;
    assert_true(lp_timestamp_parse(lp_slice_of("0001-01-01T00:00:00Z"), 0, &stamp) &&
                stamp.ns == 0);
    const char *const texts[] = {"1710511629", "1710511629000", "1710511629000000.0",
                                 "1.710511629e18"};
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        assert_true(lp_timestamp_parse_number(lp_slice_of(texts[i]), &stamp.ns) &&
                    stamp.ns == MOMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_spellings_are_one_moment),
        cmocka_unit_test(the_calendar_agrees_with_libc),
        cmocka_unit_test(what_is_on_no_calendar_is_refused),
        cmocka_unit_test(day_or_month_first_is_never_guessed),
        cmocka_unit_test(a_logs_stamp_ends_before_its_neighbours),
        cmocka_unit_test(never_is_the_epoch_and_a_numbers_size_is_its_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
