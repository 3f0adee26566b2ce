/* The order of operations and the choice of the long pole, on trees with given fits. */
#include "unit.h"

#include "scale/analysis/long_pole.h"

static struct lp_scale_operation *add(struct lp_scale_operation **operations, size_t *count,
                                      const char *name, enum lp_growth growth, double factor_s)
{
    struct lp_scale_operation *added = LP_APPEND(*operations, *count);
    *added = lp_scale_operation_unknown(lp_strdup(name));
    added->growth = growth;
    added->plausible = 1U << growth;
    added->max_scale = 100;
    added->slope_s = added->own_slope_s = added->robust_slope_s.value = factor_s;
    added->curve_factor_s = factor_s;
    added->projected_s.value = factor_s * lp_growth_term(growth, 1000);
    return added;
}

/* 1e-3 n and 1e-6 n^2 cross at n = 1000. */
static void assert_long_pole_at(double at, const char *name)
{
    LP_AUTO(lp_scale_done) struct lp_scale scale = {.at = at};
    add(&scale.operations, &scale.count, "flat", LP_GROWTH_FLAT, 1)->projected_s.value = 100;
    add(&scale.operations, &scale.count, "line", LP_GROWTH_LINEAR, 1e-3)->projected_s.value =
        1e-3 * at;
    add(&scale.operations, &scale.count, "square", LP_GROWTH_QUADRATIC, 1e-6)->projected_s.value =
        1e-6 * at * at;
    lp_scale_find_long_pole(&scale);
    assert_int_equal(scale.long_pole.count, 1);
    assert_string_equal(scale.long_pole.names[0], name);
}

TEST(the_long_pole_is_the_slowest_that_grows_at_the_target_scale)
{
    assert_long_pole_at(900, "line");
    assert_long_pole_at(1100, "square");
}

static size_t depth_with_child_slope(double slope_s)
{
    LP_AUTO(lp_scale_done) struct lp_scale scale = {.at = 1000};
    struct lp_scale_operation *parent =
        add(&scale.operations, &scale.count, "parent", LP_GROWTH_LINEAR, 1);
    add(&parent->children, &parent->child_count, "child", LP_GROWTH_LINEAR, slope_s);
    parent->own_slope_s = 1 - slope_s;
    lp_scale_find_long_pole(&scale);
    return scale.long_pole.count;
}

TEST(a_child_with_under_a_quarter_of_the_growth_is_not_named)
{
    assert_int_equal(depth_with_child_slope(0.24), 1);
    assert_int_equal(depth_with_child_slope(0.26), 2);
}

TEST(nearly_equal_slopes_go_by_their_doubling_scale)
{
    LP_AUTO(lp_scale_done) struct lp_scale scale = {0};
    add(&scale.operations, &scale.count, "third", LP_GROWTH_LINEAR, 0.99)->doubling_scale = 1;
    add(&scale.operations, &scale.count, "second", LP_GROWTH_LINEAR, 1)->doubling_scale = 50;
    add(&scale.operations, &scale.count, "first", LP_GROWTH_LINEAR, 0.9995)->doubling_scale = 10;
    lp_scale_sort_operations(scale.operations, scale.count);
    assert_string_equal(scale.operations[0].name, "first");
    assert_string_equal(scale.operations[1].name, "second");
    assert_string_equal(scale.operations[2].name, "third");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_long_pole_is_the_slowest_that_grows_at_the_target_scale),
        cmocka_unit_test(a_child_with_under_a_quarter_of_the_growth_is_not_named),
        cmocka_unit_test(nearly_equal_slopes_go_by_their_doubling_scale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
