#include "providers/retry.h"

#include "base/clock.h"
#include "unit.h"

TEST(the_pause_doubles_up_to_16_s_with_under_a_quarter_of_jitter)
{
    static const uint64_t least_ms[] = {250, 500, 1000, 2000, 4000, 8000, 16000, 16000, 16000};
    for (uint32_t retry = 0; retry < LP_COUNT(least_ms); retry++) {
        uint64_t least_ns = least_ms[retry] * LP_MS;
        assert_in_range(lp_retry_backoff_ns(retry, 0), least_ns, least_ns + least_ns / 4 - 1);
    }
    assert_in_range(lp_retry_backoff_ns(100, 0), 16 * LP_S, 20 * LP_S);
}

TEST(a_server_may_ask_for_a_longer_pause_up_to_a_minute)
{
    assert_int_equal(lp_retry_backoff_ns(0, 3 * LP_S), 3 * LP_S);
    assert_int_equal(lp_retry_backoff_ns(0, 3600 * LP_S), 60 * LP_S);
    assert_true(lp_retry_backoff_ns(3, LP_MS) >= 2 * LP_S);
}

TEST(cancelling_ends_a_pause_unless_it_is_for_teardown)
{
    struct lp_error err;
    struct lp_retry policy = {.cancelled = true};
    assert_int_equal(lp_retry_pause(&policy, 3600 * LP_S, &err), -ECANCELED);

    policy.uninterruptible = true;
    uint64_t start_ns = lp_now_ns();
    assert_int_equal(lp_retry_pause(&policy, 5 * LP_MS, &err), 0);
    assert_true(lp_now_ns() - start_ns >= 5 * LP_MS);
}

TEST(a_wait_that_is_older_than_its_timeout_is_given_up)
{
    struct lp_error err;
    const struct lp_retry policy = {0};
    assert_int_equal(lp_retry_poll(&policy, lp_now_ns() - 2 * LP_MS, LP_MS, &err), -ETIMEDOUT);
    assert_contains(err.text, "gave up after");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pause_doubles_up_to_16_s_with_under_a_quarter_of_jitter),
        cmocka_unit_test(a_server_may_ask_for_a_longer_pause_up_to_a_minute),
        cmocka_unit_test(cancelling_ends_a_pause_unless_it_is_for_teardown),
        cmocka_unit_test(a_wait_that_is_older_than_its_timeout_is_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
