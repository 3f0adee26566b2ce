#include "base/memory.h"
#include "base/random.h"
#include "stats/histogram_sum.h"
#include "unit.h"

static struct lp_histogram draw(struct lp_random *random, uint64_t *expected)
{
    struct lp_histogram part = {0};
    const uint64_t widest = UINT64_C(1) << (8 + lp_random_below(random, 12));
    for (uint64_t i = lp_random_below(random, 300); i > 0; i--) {
        const uint64_t value_ns = lp_random_below(random, widest);
        const uint64_t count = lp_random_below(random, 50) ? 1 : UINT32_MAX - 1;
        lp_histogram_add(&part, value_ns, count);
        expected[lp_histogram_slot(value_ns)] += count;
    }
    return part;
}

static void check_counts(const struct lp_histogram *histogram, const uint64_t *expected)
{
    size_t next = 0;
    for (uint32_t slot = 0; slot < LP_HISTOGRAM_SLOTS; slot++) {
        if (expected[slot] == 0)
            continue;
        assert_true(next < histogram->bin_count);
        assert_int_equal(histogram->bins[next].slot, slot);
        assert_int_equal(histogram->bins[next++].count, expected[slot]);
    }
    assert_int_equal(next, histogram->bin_count);
}

TEST(sums_and_merges_agree_with_a_plain_array)
{
    static uint64_t expected[LP_HISTOGRAM_SLOTS];
    struct lp_random random = {1};
    struct lp_histogram_sum sum = {0};
    LP_AUTO(lp_histogram_done) struct lp_histogram merged = {0};
    for (int i = 0; i < 400; i++) {
        LP_AUTO(lp_histogram_done) struct lp_histogram part = draw(&random, expected);
        lp_histogram_sum_add(&sum, &part);
        lp_histogram_merge(&merged, &part);
    }
    LP_AUTO(lp_histogram_done) struct lp_histogram taken = lp_histogram_sum_take(&sum);
    check_counts(&merged, expected);
    check_counts(&taken, expected);
    assert_true(taken.count == merged.count && taken.sum_ns == merged.sum_ns);
    assert_true(taken.min_ns == merged.min_ns && taken.max_ns == merged.max_ns);
}

TEST(rounding_moves_no_sample_across_the_exact_slot)
{
    LP_AUTO(lp_histogram_done) struct lp_histogram histogram = {0};
    for (uint64_t slot = 1600; slot < 1624; slot++) /* Below 2048 a slot is its value. */
        lp_histogram_add(&histogram, slot, 1);
    lp_histogram_round(&histogram, 8, 1610);
    static uint64_t expected[LP_HISTOGRAM_SLOTS] = {
        [1600] = 1, [1604] = 7, [1609] = 2, [1610] = 1, [1612] = 5, [1620] = 7, [1623] = 1};
    check_counts(&histogram, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_and_merges_agree_with_a_plain_array),
        cmocka_unit_test(rounding_moves_no_sample_across_the_exact_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
