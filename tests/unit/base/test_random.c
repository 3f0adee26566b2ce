#include "base/random.h"

#include "unit.h"

TEST(the_sequence_is_splitmix64s)
{
    struct lp_random random = {0};
    assert_int_equal(lp_random_next(&random), UINT64_C(0xe220a8397b1dcdaf));
    assert_int_equal(lp_random_next(&random), UINT64_C(0x6e789e6aa1b965f4));
}

TEST(neighbouring_seeds_and_parts_get_different_streams)
{
    uint64_t seeds[64];
    for (uint64_t i = 0; i < 64; i++) {
        seeds[i] = lp_random_derive(i / 8, i % 8);
        for (uint64_t j = 0; j < i; j++)
            assert_int_not_equal(seeds[i], seeds[j]);
    }
}

TEST(draws_are_even)
{
    struct lp_random random = {7};
    int whole[10] = {0};
    int tenths[10] = {0};
    for (int i = 0; i < 100000; i++) {
        whole[lp_random_below(&random, 10)]++;
        tenths[(int)(lp_random_fraction(&random) * 10)]++;
    }
    for (int i = 0; i < 10; i++) { /* One standard deviation is 95. */
        assert_in_range(whole[i], 9600, 10400);
        assert_in_range(tenths[i], 9600, 10400);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sequence_is_splitmix64s),
        cmocka_unit_test(neighbouring_seeds_and_parts_get_different_streams),
        cmocka_unit_test(draws_are_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
