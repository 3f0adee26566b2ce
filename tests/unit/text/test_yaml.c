#include "text/yaml.h"

#include "unit.h"

#define NODE LP_AUTO(lp_node_freep) struct lp_node

static int try_parse(const char *text, struct lp_node **out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {"f", lp_strdup(text), strlen(text)};
    return lp_yaml_parse(&input, out, err);
}

static struct lp_node *parse(const char *text)
{
    struct lp_node *node = NULL;
    struct lp_error err;
    if (try_parse(text, &node, &err) < 0)
        fail_msg("%s", err.text);
    return node;
}

static void assert_refused(const char *text, const char *cause)
{
    struct lp_node *node = NULL;
    struct lp_error err;
    assert_int_equal(try_parse(text, &node, &err), -EINVAL);
    assert_contains(err.text, cause);
    assert_null(node);
}

TEST(a_no_break_space_is_named_where_yaml_needs_a_space)
{
    assert_refused("a: 1\nb:\u00a02\nc: 3\n", "f:2:1: this line has a no-break space");
    assert_refused("a:\n\u00a0\u00a0b: 2\n", "f:2:1: this line has a no-break space");
    assert_refused("a:\n-\u00a0b: 2\n", "f:2:1: this line has a no-break space");
    assert_refused("{a:\u00a01}", "f:1:2: this line has a no-break space");
    NODE *root = parse("a: 5\u00a0km\n");
    assert_string_equal(lp_node_text(root, "a"), "5\u00a0km");
}

TEST(keys_and_values_know_their_place)
{
    NODE *root = parse("# A plan\nsteps:\n  values: [1, '4']\n");
    const struct lp_node *values = lp_node_get_path(root, "steps.values");
    assert_string_equal(values->key_location, "f:3:3");
    assert_string_equal(values->items[1]->location, "f:3:15");
    assert_false(values->items[0]->is_string);
    assert_true(values->items[1]->is_string);
}

TEST(only_an_unquoted_null_is_nothing)
{
    NODE *root = parse("a:\nb: null\nc: 'null'\n");
    assert_int_equal(lp_node_get(root, "a")->kind, LP_NODE_NULL);
    assert_int_equal(lp_node_get(root, "b")->kind, LP_NODE_NULL);
    assert_string_equal(lp_node_text(root, "c"), "null");
    NODE *closed = parse("a: 1\n---\n");
    assert_int_equal(closed->count, 1);
    NODE *empty = parse("# Nothing\n");
    assert_int_equal(empty->kind, LP_NODE_NULL);
}

TEST(own_keys_win_over_merged_ones_and_earlier_merges_over_later)
{
    NODE *root = parse("- &a {x: a, y: a}\n- &b {y: b, z: b}\n- {<<: [*a, *b], x: own}\n");
    const struct lp_node *merged = root->items[2];
    assert_int_equal(merged->count, 3);
    assert_string_equal(lp_node_text(merged, "x"), "own");
    assert_string_equal(lp_node_text(merged, "y"), "a");
    assert_string_equal(lp_node_text(merged, "z"), "b");
}

TEST(a_refusal_gives_the_place_and_the_cause)
{
    assert_refused("a: 1\na: 2\n", "f:2:1: the key \"a\" is given twice; first at f:1:1");
    assert_refused("a:\n\tb: 1\n", "f:2:1: YAML is indented with spaces, not tabs");
    assert_refused("a: [1,\n 2\n", "that starts on line 1");
    assert_refused("a: 1\nb: \xff\n", "f:2:4: invalid");
    assert_refused("a: &x [*x]\n", "f:1:8: this alias names no anchor");
    assert_refused("[a]: 1\n", "f:1:1: a key must be a name, not a list");
    assert_refused("<<: 1\n", "f:1:5: << merges maps, not a single value");
    assert_refused("a: \"x\\0y\"\n", "f:1:4: a value holds a NUL");
    assert_refused("a: 1\n---\nb: 2\n", "f:3:1: a second YAML document");
    assert_refused("a: 1\n---\n---\nb: 2\n", "f:4:1: a second YAML document");
}

TEST(a_tab_is_found_after_text_that_is_not_ascii)
{
    assert_refused("# 5 \xc2\xb5s\na:\n\tb: 1\n", "f:3:1: YAML is indented with spaces, not tabs");
}

TEST(depth_and_expansion_are_bounded)
{
    char deep[200] = {0};
    memset(deep, '[', sizeof deep - 1);
    assert_refused(deep, "nested more than 64 deep");

    LP_AUTO(lp_freep) char *doubling = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&doubling, &size);
    fprintf(out, "- &n0 %0100000d\n", 0);
    for (int i = 0; i < 40; i++)
        fprintf(out, "- &n%d [*n%d, *n%d]\n", i + 1, i, i);
    fclose(out);
    assert_refused(doubling, "expands to more than 64 MiB");
}

TEST(a_typed_value_is_yaml_only_in_brackets)
{
    NODE *text = NULL;
    NODE *list = NULL;
    NODE *none = NULL;
    struct lp_error err;
    assert_int_equal(lp_yaml_parse_value("a: b # c", "--set", &text, &err), 0);
    assert_string_equal(text->text, "a: b # c");
    assert_int_equal(lp_yaml_parse_value("[1, 2]", "--set", &list, &err), 0);
    assert_string_equal(list->items[1]->location, "--set");
    assert_int_equal(lp_yaml_parse_value("null", "--set", &none, &err), 0);
    assert_int_equal(none->kind, LP_NODE_NULL);
}

TEST(what_is_written_reads_back)
{
    const char *want = "name: \"null\"\nrate: null\nvalues: [1, 4]\njobs:\n- url: 'a: b'\n";
    NODE *root = parse(want);
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_yaml_write(out, root);
    fclose(out);
    assert_string_equal(text, want);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_no_break_space_is_named_where_yaml_needs_a_space),
        cmocka_unit_test(keys_and_values_know_their_place),
        cmocka_unit_test(only_an_unquoted_null_is_nothing),
        cmocka_unit_test(own_keys_win_over_merged_ones_and_earlier_merges_over_later),
        cmocka_unit_test(a_refusal_gives_the_place_and_the_cause),
        cmocka_unit_test(a_tab_is_found_after_text_that_is_not_ascii),
        cmocka_unit_test(depth_and_expansion_are_bounded),
        cmocka_unit_test(a_typed_value_is_yaml_only_in_brackets),
        cmocka_unit_test(what_is_written_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
