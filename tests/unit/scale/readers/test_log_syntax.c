/* What single lines of a log are taken to say. */
#include "unit.h"

#include "scale/readers/log_syntax.h"

static struct lp_log_event event_of(const char *line)
{
    LP_AUTO(lp_log_rules_done) struct lp_log_rules rules = {0};
    struct lp_log_event event;
    struct lp_error err;
    assert_int_equal(lp_log_rules_init(&rules, &(struct lp_timings_options){0}, false, &err), 0);
    assert_int_equal(lp_log_event_read(&rules, lp_slice_of(line), &event, &err), 0);
    return event;
}

static double seconds_of(const char *line, double bare_unit_s)
{
    const struct lp_log_event event = event_of(line);
    return lp_log_duration_of(&event, bare_unit_s);
}

TEST(a_tagged_line_gives_its_level_name_key_and_scale)
{
    const struct lp_log_event event = event_of("instrument2: enter apply rules key=r1 scale=40");
    assert_int_equal(event.kind, LP_LOG_ENTRY);
    assert_int_equal(event.level, 2);
    assert_true(lp_slice_is(event.name, "apply rules"));
    assert_true(lp_slice_is(event.key, "r1"));
    assert_true(lp_slice_is(event.scale, "40"));

    assert_int_equal(event_of("instrument: apply").kind, LP_LOG_MALFORMED);
    assert_int_equal(event_of("enter apply").kind, LP_LOG_NOTHING);
}

TEST(the_parts_of_a_duration_add_up)
{
    assert_near(seconds_of("instrument: a took 12ms", 0), 0.012, 1e-15);
    assert_near(seconds_of("instrument: a took 1m30s", 0), 90, 0);
    assert_near(seconds_of("instrument: a took 1 min 30 s", 0), 90, 0);
}

TEST(only_a_bare_number_takes_the_given_unit)
{
    assert_near(seconds_of("instrument: a took 3", 0), 3, 0);
    assert_near(seconds_of("instrument: a took 3", 1e-3), 0.003, 1e-15);
    assert_near(seconds_of("instrument: a took 3s", 1e-3), 3, 0);
    assert_true(isnan(seconds_of("instrument: a took 3 tries", 0)));
}

TEST(an_oslo_prefix_gives_the_time_process_and_request)
{
    const struct lp_log_prefix prefix = lp_log_prefix_read(
        lp_slice_of("2024-03-28 12:20:44.172 395 DEBUG neutron.agent [None req-67ae u p] text"),
        LP_DATE_ORDER_AUTO);
    assert_true(prefix.has_timestamp);
    /* date -u -d '2024-03-28 12:20:44' +%s */
    assert_int_equal(prefix.timestamp.ns, INT64_C(1711628444172000000));
    assert_true(lp_slice_is(prefix.process, "395"));
    assert_true(lp_slice_is(prefix.request, "req-67ae"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tagged_line_gives_its_level_name_key_and_scale),
        cmocka_unit_test(the_parts_of_a_duration_add_up),
        cmocka_unit_test(only_a_bare_number_takes_the_given_unit),
        cmocka_unit_test(an_oslo_prefix_gives_the_time_process_and_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
