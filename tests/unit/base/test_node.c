#include "base/node.h"

#include "unit.h"

#define NODE LP_AUTO(lp_node_freep) struct lp_node

static struct lp_node *map_of_abc(void)
{
    struct lp_node *map = lp_node_new(LP_NODE_MAP, "f:1:1");
    lp_node_put(map, "a", lp_node_scalar("1", "f:1:4"));
    lp_node_put(map, "b", lp_node_string("2", "f:2:4"));
    lp_node_put(map, "c", lp_node_scalar("3", "f:3:4"));
    return map;
}

TEST(putting_a_key_again_replaces_it_in_place)
{
    NODE *map = map_of_abc();
    lp_node_put(map, "a", lp_node_scalar("9", "--set"));
    assert_int_equal(map->count, 3);
    assert_string_equal(map->items[0]->text, "9");
    assert_string_equal(map->items[0]->location, "--set");
}

TEST(removing_keeps_the_order_of_the_rest)
{
    NODE *map = map_of_abc();
    lp_node_remove(map, "a");
    lp_node_remove(map, "absent");
    assert_int_equal(map->count, 2);
    assert_string_equal(map->items[0]->key, "b");
    assert_string_equal(map->items[1]->key, "c");
}

TEST(a_path_makes_the_maps_on_its_way)
{
    NODE *map = map_of_abc();
    lp_node_put_path(map, "a.x.y", lp_node_scalar("deep", "--set"));
    lp_node_put_path(map, "a.z", lp_node_scalar("beside", "--set"));
    assert_string_equal(lp_node_get_path(map, "a.x.y")->text, "deep");
    assert_string_equal(lp_node_text(lp_node_get(map, "a"), "z"), "beside");
    assert_null(lp_node_get_path(map, "b.x"));
    assert_null(lp_node_text(map, "a"));
    assert_null(lp_node_get(NULL, "a"));
}

TEST(a_copy_outlives_its_original)
{
    struct lp_node *map = map_of_abc();
    NODE *copy = lp_node_copy(map);
    lp_node_free(map);
    const struct lp_node *entry = lp_node_get(copy, "b");
    assert_true(entry->is_string);
    assert_string_equal(entry->text, "2");
    assert_string_equal(entry->key_location, "f:2:4");
}

TEST(an_error_starts_with_the_place)
{
    NODE *map = map_of_abc();
    struct lp_error err;
    assert_int_equal(lp_node_invalid(map, &err, "not %s", lp_node_describe(map)), -EINVAL);
    assert_string_equal(err.text, "f:1:1: not a map");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(putting_a_key_again_replaces_it_in_place),
        cmocka_unit_test(removing_keeps_the_order_of_the_rest),
        cmocka_unit_test(a_path_makes_the_maps_on_its_way),
        cmocka_unit_test(a_copy_outlives_its_original),
        cmocka_unit_test(an_error_starts_with_the_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
