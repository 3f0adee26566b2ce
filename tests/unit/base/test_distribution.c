#include "base/distribution.h"

#include "text/yaml.h"
#include "unit.h"

enum {
    DRAWS = 100000,
    LEAST = 512,
    MOST = 64 << 20,
};

static int read_text(const char *text, enum lp_unit unit, struct lp_distribution *out,
                     struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *node = NULL;
    int rc = lp_yaml_parse_value(text, "here", &node, err);
    return rc < 0 ? rc : lp_distribution_read(node, "x", unit, LEAST, MOST, out, err);
}

static struct lp_distribution of(const char *text, enum lp_unit unit)
{
    struct lp_distribution distribution = {0};
    struct lp_error err;
    if (read_text(text, unit, &distribution, &err) < 0)
        fail_msg("%s", err.text);
    return distribution;
}

struct sample {
    double mean, deviation;
    uint64_t least, most;
    uint64_t bits; /* Of every draw together. */
};

static struct sample sample_of(const char *text, enum lp_unit unit)
{
    const struct lp_distribution distribution = of(text, unit);
    struct lp_random random = {1};
    struct sample sample = {.least = UINT64_MAX};
    double squares = 0;
    for (int i = 0; i < DRAWS; i++) {
        uint64_t value = lp_distribution_draw(&distribution, &random);
        assert_in_range(value, distribution.lowest, distribution.highest);
        sample.mean += (double)value / DRAWS;
        squares += (double)value * (double)value / DRAWS;
        sample.least = LP_MIN(sample.least, value);
        sample.most = LP_MAX(sample.most, value);
        sample.bits |= value;
    }
    sample.deviation = sqrt(fmax(squares - sample.mean * sample.mean, 0));
    return sample;
}

/* The mean's standard error is deviation / 316, so 2% of the deviation is six of them. */
static void assert_moments(struct sample sample, double mean, double deviation)
{
    assert_near(sample.mean, mean, 0.02 * deviation);
    assert_near(sample.deviation, deviation, 0.02 * deviation);
}

TEST(a_single_value_is_always_drawn)
{
    const struct sample sample = sample_of("1000", LP_UNIT_BYTES);
    assert_true(sample.least == 1000 && sample.most == 1000);
}

TEST(uniform_sizes_are_whole_blocks_and_reach_both_ends)
{
    const struct sample blocks = sample_of("{uniform: [4k, 64k]}", LP_UNIT_BYTES);
    assert_moments(blocks, 8.5 * 4096, sqrt((16 * 16 - 1) / 12.0) * 4096);
    assert_true(blocks.least == 4096 && blocks.most == 65536 && blocks.bits % 4096 == 0);
    assert_int_equal(sample_of("{uniform: [512, 4k]}", LP_UNIT_BYTES).bits % 1024, 512);
}

TEST(an_exponential_deviates_by_its_mean)
{
    assert_moments(sample_of("{exponential: 2ms}", LP_UNIT_DURATION), 2e6, 2e6);
}

TEST(a_normal_has_the_given_moments)
{
    assert_moments(sample_of("{normal: [1ms, 200us]}", LP_UNIT_DURATION), 1e6, 2e5);
}

TEST(weights_need_not_add_up_to_anything)
{
    /* 4 KiB times 1 with a chance of 3/4, or times 5: the mean is 2 and the variance 3. */
    const struct sample sample = sample_of("{weighted: {4k: 6, 20k: 2, 1M: 0}}", LP_UNIT_BYTES);
    assert_moments(sample, 2 * 4096, sqrt(3) * 4096);
    assert_int_equal(sample.most, 5 * 4096);
}

TEST(tails_are_kept_inside_the_keys_range)
{
    const struct sample sample = sample_of("{normal: [32M, 32M]}", LP_UNIT_BYTES);
    assert_true(sample.least == 4096 && sample.most == MOST && sample.bits % 4096 == 0);
}

TEST(the_seed_decides_the_draws)
{
    const struct lp_distribution distribution = of("{exponential: 2ms}", LP_UNIT_DURATION);
    struct lp_random randoms[] = {{7}, {7}, {8}};
    for (int i = 0; i < 10; i++) {
        uint64_t value = lp_distribution_draw(&distribution, &randoms[0]);
        assert_int_equal(lp_distribution_draw(&distribution, &randoms[1]), value);
        assert_int_not_equal(lp_distribution_draw(&distribution, &randoms[2]), value);
    }
}

TEST(every_shape_reads_back_from_what_it_writes)
{
    const char *const texts[] = {"4k", "{uniform: [4k, 8k]}", "{exponential: 8k}",
                                 "{normal: [64k, 0]}", "{weighted: {4k: 0.5, 1M: 2000}}"};
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        const struct lp_distribution first = of(texts[i], LP_UNIT_BYTES);
        LP_AUTO(lp_node_freep)
        struct lp_node *node = lp_distribution_write(&first, LP_UNIT_BYTES, "here");
        struct lp_distribution second = {0};
        struct lp_error err;
        assert_int_equal(lp_distribution_read(node, "x", LP_UNIT_BYTES, LEAST, MOST, &second, &err),
                         0);
        assert_int_equal(second.shape, first.shape);
        assert_memory_equal(second.values, first.values, sizeof first.values);
        assert_memory_equal(second.weights, first.weights, sizeof first.weights);
    }
}

TEST(a_value_that_is_spelt_twice_is_written_with_both_weights)
{
    const struct lp_distribution twice = of("{weighted: {4k: 1, 64k: 2, 4096: 5}}", LP_UNIT_BYTES);
    LP_AUTO(lp_node_freep)
    struct lp_node *node = lp_distribution_write(&twice, LP_UNIT_BYTES, "here");
    assert_string_equal(lp_node_text(node->items[0], "4KiB"), "6");
    assert_string_equal(lp_node_text(node->items[0], "64KiB"), "2");
    assert_near(twice.total_weight, 8, 0);
}

TEST(a_bad_distribution_is_refused_with_its_cause)
{
    const char *const cases[][2] = {
        {"100", "here: x: 100 is below the minimum, 512"},
        {"{exponential: 1G}", "above the maximum, 64MiB"},
        {"{uniform: [8k, 4k]}", "4k is below the minimum, 8KiB"},
        {"{normal: 4k}", "normal takes [MEAN, DEVIATION]"},
        {"{weighted: {4k: 0}}", "every weight is 0"},
        {"{weighted: {4k: many}}", "the weight of 4k is not a number"},
        {"{zipf: 1}", "expected a value, {uniform"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        struct lp_distribution distribution;
        struct lp_error err;
        assert_int_equal(read_text(cases[i][0], LP_UNIT_BYTES, &distribution, &err), -EINVAL);
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_single_value_is_always_drawn),
        cmocka_unit_test(uniform_sizes_are_whole_blocks_and_reach_both_ends),
        cmocka_unit_test(an_exponential_deviates_by_its_mean),
        cmocka_unit_test(a_normal_has_the_given_moments),
        cmocka_unit_test(weights_need_not_add_up_to_anything),
        cmocka_unit_test(tails_are_kept_inside_the_keys_range),
        cmocka_unit_test(the_seed_decides_the_draws),
        cmocka_unit_test(every_shape_reads_back_from_what_it_writes),
        cmocka_unit_test(a_value_that_is_spelt_twice_is_written_with_both_weights),
        cmocka_unit_test(a_bad_distribution_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
