#include "unit.h"

#include "base/clock.h"
#include "engine/pacer.h"

static struct lp_pacer pacer_for(double rate, uint32_t slots, uint32_t shard, uint32_t shards,
                                 uint64_t end_ns)
{
    struct lp_pacer pacer = {.schedule = {.per_second = rate},
                             .batch = 1,
                             .slots = slots,
                             .shard = shard,
                             .shard_count = shards};
    lp_pacer_start(&pacer, 0, end_ns);
    return pacer;
}

static uint64_t take_all(struct lp_pacer *pacer)
{
    uint64_t count = 0;
    for (; pacer->next_ns != LP_NEVER; count++)
        lp_pacer_take(pacer);
    return count;
}

TEST(shards_take_turns_in_proportion_to_their_slots)
{
    /* Three slots over two shards: the first has slots 0 and 2, the second slot 1. */
    struct lp_pacer first = pacer_for(1000, 3, 0, 2, LP_S);
    struct lp_pacer second = pacer_for(1000, 3, 1, 2, LP_S);
    const uint64_t first_ms[] = {0, 2, 3, 5, 6};
    const uint64_t second_ms[] = {1, 4, 7, 10, 13};
    for (size_t i = 0; i < 5; i++) {
        assert_int_equal(lp_pacer_take(&first), first_ms[i] * LP_MS);
        assert_int_equal(lp_pacer_take(&second), second_ms[i] * LP_MS);
    }
}

TEST(together_they_owe_exactly_rate_times_time)
{
    const double rates[] = {3, 7, 333, 12345, 99999};
    for (size_t i = 0; i < 5; i++) {
        uint64_t total = 0;
        for (uint32_t shard = 0; shard < 3; shard++) {
            struct lp_pacer pacer = pacer_for(rates[i], 10, shard, 3, 7 * LP_S);
            total += take_all(&pacer);
        }
        assert_int_equal(total, (uint64_t)rates[i] * 7);
    }
}

TEST(a_batch_falls_due_together)
{
    struct lp_pacer pacer = pacer_for(100, 1, 0, 1, 20 * LP_MS);
    pacer.batch = 3;
    for (uint64_t i = 0; i < 6; i++)
        assert_int_equal(lp_pacer_take(&pacer), i / 3 * 10 * LP_MS);
    assert_int_equal(pacer.next_ns, LP_NEVER);
}

TEST(dropping_the_rest_counts_what_taking_it_would)
{
    struct lp_random random = {1};
    for (int trial = 0; trial < 300; trial++) {
        uint32_t slots = 2 + (uint32_t)lp_random_below(&random, 9);
        struct lp_pacer pacer =
            pacer_for(1 + 5000 * lp_random_fraction(&random), slots, 1, 2, LP_S);
        pacer.batch = 1 + (uint32_t)lp_random_below(&random, 3);
        for (uint64_t i = lp_random_below(&random, 5); i > 0 && pacer.next_ns != LP_NEVER; i--)
            lp_pacer_take(&pacer);
        struct lp_pacer twin = pacer;
        assert_int_equal(lp_pacer_drop_rest(&pacer), take_all(&twin));
    }
}

TEST(poisson_gaps_are_exponential)
{
    struct lp_pacer pacer = {.schedule = {.per_second = 1000},
                             .batch = 1,
                             .slots = 1,
                             .shard_count = 1,
                             .poisson = true};
    lp_pacer_start(&pacer, 0, 100 * LP_S);
    double count = 0;
    double long_gaps = 0;
    for (uint64_t last_ns = 0; pacer.next_ns != LP_NEVER;) {
        count++;
        long_gaps += pacer.next_ns - last_ns > 2 * LP_MS;
        last_ns = lp_pacer_take(&pacer);
    }
    assert_near(count, 100000, 1300); /* Four standard deviations. */
    assert_near(long_gaps / count, exp(-2), 0.005);
}

TEST(a_schedule_and_its_inverse_agree_with_a_hand_calculation)
{
    const struct lp_schedule schedule = {.per_second = 250};
    assert_near(lp_schedule_count(&schedule, 10e6), 2.5, 1e-12);
    assert_near(lp_schedule_time_ns(&schedule, 2.5), 10e6, 1e-6);
    assert_near(lp_schedule_time_ns(&schedule, 250 * 86400.0), 86400e9, 0.5);
}

TEST(what_is_given_back_brings_the_rest_forward)
{
    struct lp_pacer pacer = {
        .schedule = {.per_second = 1000}, .batch = 1, .slots = 2, .shard_count = 2};
    lp_pacer_start(&pacer, 0, 100000000);
    assert_int_equal(lp_pacer_take(&pacer), 0);
    lp_pacer_give_back(&pacer, 0.25); /* Of this shard's gap, which is 2 ms. */
    assert_int_equal(lp_pacer_take(&pacer), 1500000);
    assert_int_equal(lp_pacer_take(&pacer), 3500000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_given_back_brings_the_rest_forward),
        cmocka_unit_test(shards_take_turns_in_proportion_to_their_slots),
        cmocka_unit_test(together_they_owe_exactly_rate_times_time),
        cmocka_unit_test(a_batch_falls_due_together),
        cmocka_unit_test(dropping_the_rest_counts_what_taking_it_would),
        cmocka_unit_test(a_schedule_and_its_inverse_agree_with_a_hand_calculation),
        cmocka_unit_test(poisson_gaps_are_exponential),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
