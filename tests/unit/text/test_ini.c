#include "text/ini.h"

#include "unit.h"

#define INPUT(name, text)                                                                          \
    LP_AUTO(lp_input_done) struct lp_input name = {"f", lp_strdup(text), strlen(text)}

static struct lp_node *parse(const char *text)
{
    INPUT(input, text);
    struct lp_node *lines = NULL;
    struct lp_error err;
    assert_int_equal(lp_ini_parse(&input, &lines, &err), 0);
    return lines;
}

static void assert_refused(const char *text, const char *message)
{
    INPUT(input, text);
    struct lp_node *lines = NULL;
    struct lp_error err;
    assert_int_equal(lp_ini_parse(&input, &lines, &err), -EINVAL);
    assert_string_equal(err.text, message);
}

static bool sniffs(const char *text)
{
    INPUT(input, text);
    return lp_ini_sniff(&input);
}

TEST(lines_are_sections_values_or_bare_names)
{
    LP_AUTO(lp_node_freep)
    struct lp_node *lines =
        parse("; first\n[a(x=1,y=2)] # why\n\n  bs = 4k=8 ; note\nflag\nempty=");
    assert_int_equal(lines->count, 4);
    assert_int_equal(lines->items[0]->kind, LP_NODE_MAP);
    assert_string_equal(lines->items[0]->key, "a(x=1,y=2)");
    assert_string_equal(lines->items[1]->key, "bs");
    assert_string_equal(lines->items[1]->text, "4k=8");
    assert_string_equal(lines->items[1]->key_location, "f:4:3");
    assert_string_equal(lines->items[1]->location, "f:4:8");
    assert_int_equal(lines->items[2]->kind, LP_NODE_NULL);
    assert_string_equal(lines->items[3]->text, "");
}

TEST(a_broken_line_is_refused_at_its_place)
{
    assert_refused("[a]\n [b\n", "f:2:2: a section's line ends with \"]\"");
    assert_refused("[", "f:1:1: a section's line ends with \"]\"");
    assert_refused("[ ]", "f:1:1: the name is missing");
    assert_refused("[a]\n=4", "f:2:1: the name is missing");
}

TEST(a_zero_byte_does_not_hide_the_rest_of_the_file)
{
    INPUT(input, "[a]\n?x=1");
    input.data[4] = '\0';
    struct lp_node *lines = NULL;
    struct lp_error err;
    assert_int_equal(lp_ini_parse(&input, &lines, &err), -EINVAL);
    assert_contains(err.text, "zero byte");
}

TEST(yaml_and_json_are_not_taken_for_it)
{
    assert_true(sniffs("# note\n\n [global] ; all\n"));
    assert_false(sniffs(""));
    assert_false(sniffs("[]"));
    assert_false(sniffs("[{name: a, type: cpu}]"));
    assert_false(sniffs("[\n{\"name\": \"a\"}]"));
    assert_false(sniffs("jobs: [a]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_sections_values_or_bare_names),
        cmocka_unit_test(a_broken_line_is_refused_at_its_place),
        cmocka_unit_test(a_zero_byte_does_not_hide_the_rest_of_the_file),
        cmocka_unit_test(yaml_and_json_are_not_taken_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
