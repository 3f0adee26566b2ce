#include <stdlib.h>

#include "base/memory.h"
#include "stats/samples.h"

#define HISTOGRAM LP_AUTO(lp_histogram_done) struct lp_histogram

TEST(slots_tile_the_range_to_three_digits)
{
    uint64_t next = 0;
    for (uint32_t slot = 0; slot < LP_HISTOGRAM_SLOTS; slot++) {
        uint64_t low = lp_histogram_slot_low(slot);
        uint64_t high = lp_histogram_slot_high(slot);
        assert_int_equal(low, next);
        assert_int_equal(lp_histogram_slot(low), slot);
        assert_int_equal(lp_histogram_slot(high), slot);
        assert_true((high - low) * 1000 <= low);
        next = high + 1;
    }
    assert_int_equal(next - 1, LP_HISTOGRAM_HIGHEST_NS);
}

TEST(an_empty_histogram_has_no_mean)
{
    HISTOGRAM histogram = {0};
    lp_histogram_add(&histogram, 5, 0);
    assert_int_equal(histogram.bin_count, 0);
    assert_true(isnan(lp_histogram_mean(&histogram)));
    assert_int_equal(lp_histogram_percentile(&histogram, 99), 0);
    assert_int_equal(lp_histogram_beyond(&histogram, 99), 0);
}

TEST(totals_are_exact_and_percentiles_are_the_top_of_a_slot)
{
    HISTOGRAM histogram = {0};
    lp_histogram_add(&histogram, 1000000, 1);
    lp_histogram_add(&histogram, 1, 1);
    lp_histogram_add(&histogram, 1000, 300);
    lp_histogram_add(&histogram, 3, 2);
    assert_int_equal(histogram.count, 304);
    assert_int_equal(histogram.min_ns, 1);
    assert_int_equal(histogram.max_ns, 1000000);
    assert_near(lp_histogram_mean(&histogram), 1300007.0 / 304, 1e-9);
    assert_int_equal(lp_histogram_percentile(&histogram, 0), 1);
    assert_int_equal(lp_histogram_percentile(&histogram, 50), 1000);
    assert_int_equal(lp_histogram_percentile(&histogram, 99.9), 1000000);
    lp_histogram_add(&histogram, 2000000, 1);
    assert_int_equal(lp_histogram_percentile(&histogram, 99.5), 1000447);
}

TEST(the_rank_rounds_up_but_not_past_an_exact_one)
{
    HISTOGRAM histogram = {0};
    for (uint64_t value = 1; value <= 12; value++)
        lp_histogram_add(&histogram, value, 1);
    assert_int_equal(lp_histogram_percentile(&histogram, 50), 6);
    assert_int_equal(lp_histogram_percentile(&histogram, 95), 12);

    for (uint64_t value = 13; value <= 1000; value++)
        lp_histogram_add(&histogram, value, 1);
    assert_int_equal(lp_histogram_percentile(&histogram, 99.9), 999);
    assert_int_equal(lp_histogram_percentile(&histogram, 100), 1000);
    assert_int_equal(lp_histogram_beyond(&histogram, 99), 10);
}

static int rising(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

TEST(percentiles_agree_with_a_sorted_array)
{
    struct lp_random random = {1};
    for (int trial = 0; trial < 40; trial++) {
        uint64_t values[500];
        uint64_t count = 1 + lp_random_below(&random, LP_COUNT(values));
        HISTOGRAM histogram = {0};
        for (size_t i = 0; i < count; i++) {
            values[i] = any_latency(&random);
            lp_histogram_add(&histogram, values[i], 1);
        }
        qsort(values, count, sizeof values[0], rising);
        for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++) {
            double percent = lp_percentiles[i].percent;
            uint64_t rank = ((uint64_t)round(percent * 100) * count + 9999) / 10000;
            uint64_t want = values[rank - 1];
            assert_in_range(lp_histogram_percentile(&histogram, percent), want, want + want / 1000);
            assert_int_equal(lp_histogram_beyond(&histogram, percent), count - rank);
        }
    }
}

TEST(merging_in_either_order_equals_recording_together)
{
    struct lp_random random = {2};
    for (uint64_t round = 0; round < 40; round++) {
        struct lp_random again = random;
        uint64_t first = round % 5 * 60;
        uint64_t second = round % 8 * 40;
        HISTOGRAM a = any_histogram(&random, first);
        HISTOGRAM b = any_histogram(&random, second);
        HISTOGRAM together = any_histogram(&again, first + second);
        HISTOGRAM b_then_a = {0};
        lp_histogram_merge(&b_then_a, &b);
        lp_histogram_merge(&b_then_a, &a);
        lp_histogram_merge(&a, &b);
        assert_same_histogram(&a, &together);
        assert_same_histogram(&b_then_a, &together);
    }
}

TEST(subtracting_a_snapshot_leaves_what_came_after)
{
    struct lp_random random = {3};
    HISTOGRAM earlier = any_histogram(&random, 300);
    HISTOGRAM since = any_histogram(&random, 200);
    HISTOGRAM now = {0};
    lp_histogram_merge(&now, &earlier);
    lp_histogram_merge(&now, &since);
    lp_histogram_subtract(&now, &earlier);
    assert_same_bins(&now, &since);
}

TEST(the_sum_does_not_wrap_at_64_bits)
{
    HISTOGRAM histogram = {0};
    lp_histogram_add(&histogram, UINT64_C(1) << 40, UINT64_C(1) << 40);
    assert_true(histogram.sum_ns == (unsigned __int128)1 << 80);
    assert_near(lp_histogram_mean(&histogram), 0x1p40, 0);
}

TEST(a_value_past_the_range_is_a_lower_bound)
{
    HISTOGRAM histogram = {0};
    lp_histogram_add(&histogram, 10, 9);
    lp_histogram_add(&histogram, UINT64_C(1) << 60, 1);
    assert_int_equal(histogram.max_ns, UINT64_C(1) << 60);
    assert_int_equal(lp_histogram_percentile(&histogram, 99), LP_HISTOGRAM_HIGHEST_NS);
    assert_true(lp_histogram_is_at_least(&histogram, 99));
    assert_false(lp_histogram_is_at_least(&histogram, 90));
}

TEST(merging_keeps_the_smallest_lower_bound)
{
    HISTOGRAM all = {0};
    HISTOGRAM part = {0};
    lp_histogram_add(&part, 900, 1);
    const uint64_t bounds[][2] = {{0, 0}, {700, 700}, {0, 700}, {800, 700}, {600, 600}};
    for (size_t i = 0; i < LP_COUNT(bounds); i++) {
        part.at_least_ns = bounds[i][0];
        lp_histogram_merge(&all, &part);
        assert_int_equal(all.at_least_ns, bounds[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_tile_the_range_to_three_digits),
        cmocka_unit_test(an_empty_histogram_has_no_mean),
        cmocka_unit_test(totals_are_exact_and_percentiles_are_the_top_of_a_slot),
        cmocka_unit_test(the_rank_rounds_up_but_not_past_an_exact_one),
        cmocka_unit_test(percentiles_agree_with_a_sorted_array),
        cmocka_unit_test(merging_in_either_order_equals_recording_together),
        cmocka_unit_test(subtracting_a_snapshot_leaves_what_came_after),
        cmocka_unit_test(the_sum_does_not_wrap_at_64_bits),
        cmocka_unit_test(a_value_past_the_range_is_a_lower_bound),
        cmocka_unit_test(merging_keeps_the_smallest_lower_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
