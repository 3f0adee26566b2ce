#include "load/backlog.h"

#include "base/clock.h"
#include "base/random.h"
#include "unit.h"

/* How long the request that is due at `due_s` waits. */
typedef double server(double due_s, struct lp_random *random);

static struct lp_backlog run(server *wait_s, double rate, double duration_s, uint64_t seed)
{
    struct lp_backlog backlog = {0};
    struct lp_random random = {seed};
    for (int n = 0; n < rate * duration_s; n++)
        lp_backlog_add(&backlog, (uint64_t)(n / rate * LP_S),
                       (uint64_t)(wait_s(n / rate, &random) * LP_S));
    return backlog;
}

static double share_of(server *wait_s, double rate, double duration_s, uint64_t seed)
{
    const struct lp_backlog backlog = run(wait_s, rate, duration_s, seed);
    return lp_backlog_share(&backlog);
}

#define SERVER(name, wait_s)                                                                       \
    static double name(double t, struct lp_random *random)                                         \
    {                                                                                              \
        const double u = lp_random_fraction(random);                                               \
        return (wait_s) + 0 * (t + u);                                                             \
    }

/* Asked for 1400 a second, it finishes 730: request n ends at n / 730. */
SERVER(overloaded, 0.001 + t * (1400.0 / 730 - 1))
SERVER(overloaded_and_uneven, 0.3 - 0.2 * log(1 - u) + t)
SERVER(overloaded_from_two_seconds, 0.001 + fmax(t - 2, 0))
SERVER(overloaded_with_a_stall, 0.001 + t / 2 + (t > 2 && t < 2.4 ? 2.4 - t : 0))
/* Newest first, at twice its capacity: half wait for the end, and then for all that came later. */
SERVER(newest_first, u < 0.5 ? 0.001 : 2 * (3 - t))
SERVER(frozen_until_the_end, t > 1.5 ? 4 - t : 0.001)

SERVER(slow, 5)
SERVER(slow_and_uneven, -2 * log(1 - u))
SERVER(sometimes_very_slow, u < 0.2 ? 8 : 0.001)
SERVER(slow_to_start, 0.001 + fmax(2 - t, 0))
SERVER(stalls_and_recovers, t > 1.5 && t < 2.7 ? 2.7 - t : 0.001)
SERVER(slower_from_halfway, t > 1.5 ? 1 : 0.001)
SERVER(slower_at_the_very_end, t > 2.5 ? 1 : 0.001)
SERVER(answers_in_batches, 1 - fmod(t, 1))
SERVER(recovers_from_a_queue, 2 - t / 4)

TEST(the_share_is_that_of_the_load_which_the_target_could_not_finish)
{
    assert_near(share_of(overloaded, 1400, 3, 1), 1 - 730.0 / 1400, 0.005);
    assert_near(share_of(overloaded, 1400, 0.05, 1), 1 - 730.0 / 1400, 0.02);
    assert_near(share_of(overloaded, 4, 3, 1), 1 - 730.0 / 1400, 0.03);
    assert_near(share_of(overloaded_and_uneven, 500, 3, 1), 0.5, 0.02);
    assert_near(share_of(overloaded_from_two_seconds, 500, 3, 1), 0.25, 0.02);
    assert_near(share_of(overloaded_with_a_stall, 500, 3, 1), 1.0 / 3, 0.02);
    assert_near(share_of(newest_first, 1000, 3, 1), 0.5, 0.05);
    assert_near(share_of(frozen_until_the_end, 100, 3, 1), 1.0 / 3, 0.06);
}

TEST(a_target_that_keeps_up_has_no_backlog_however_slow_or_uneven)
{
    server *const servers[] = {
        slow,
        slow_and_uneven,
        sometimes_very_slow,
        slow_to_start,
        stalls_and_recovers,
        slower_from_halfway,
        slower_at_the_very_end,
        answers_in_batches,
        recovers_from_a_queue,
    };
    static const double rates[] = {2, 5, 30, 300};
    for (size_t i = 0; i < LP_COUNT(servers); i++) {
        for (size_t j = 0; j < LP_COUNT(rates); j++) {
            int broken = 0;
            for (uint64_t seed = 0; seed < 200; seed++)
                broken += share_of(servers[i], rates[j], 3, seed) > 0.1;
            if (broken > 1)
                fail_msg("server %zu at %g a second broke %d times", i, rates[j], broken);
        }
    }
}

TEST(parts_of_different_lengths_add_up_to_the_whole)
{
    struct lp_backlog whole = run(overloaded, 100, 3, 1);
    const struct lp_backlog early = run(overloaded, 100, 0.1, 1);
    struct lp_backlog sum = early;
    lp_backlog_merge(&sum, &whole);
    lp_backlog_merge(&whole, &early);
    assert_int_equal(sum.shift, whole.shift);
    double count = 0;
    for (size_t i = 0; i < LP_BACKLOG_SLICES; i++) {
        assert_near(sum.slices[i].sum_ns, whole.slices[i].sum_ns, 1);
        count += sum.slices[i].count;
    }
    assert_near(count, 310, 0);
    assert_true(isnan(lp_backlog_share(&(struct lp_backlog){0})));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_share_is_that_of_the_load_which_the_target_could_not_finish),
        cmocka_unit_test(a_target_that_keeps_up_has_no_backlog_however_slow_or_uneven),
        cmocka_unit_test(parts_of_different_lengths_add_up_to_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
