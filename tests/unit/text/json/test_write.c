#include "text/json/write.h"

#include <stdlib.h>

#include "base/memory.h"
#include "unit.h"

static void assert_writes(void (*write)(struct lp_json_writer *), const char *want)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    struct lp_json_writer writer = {.out = lp_memory_stream(&text, &size)};
    lp_json_begin_object(&writer, NULL);
    write(&writer);
    lp_json_end_object(&writer);
    lp_json_finish(&writer);
    fclose(writer.out);
    assert_string_equal(text, want);
}

static void write_nested(struct lp_json_writer *writer)
{
    lp_json_begin_array(writer, "a");
    lp_json_begin_object(writer, NULL);
    lp_json_end_object(writer);
    lp_json_write_strings(writer, NULL, NULL, 0);
    lp_json_write_bool(writer, NULL, true);
    lp_json_end_array(writer);
    lp_json_write_null(writer, "b");
}

TEST(commas_and_indents_follow_the_nesting)
{
    assert_writes(write_nested,
                  "{\n  \"a\": [\n    {},\n    [],\n    true\n  ],\n  \"b\": null\n}\n");
}

static void write_texts(struct lp_json_writer *writer)
{
    lp_json_write_string(writer, "q\"\xff", "\\\t\x01\xc3\xa9\xc3");
    lp_json_write_string(writer, "none", NULL);
}

TEST(keys_and_strings_are_escaped_and_made_utf8)
{
    assert_writes(write_texts,
                  "{\n  \"q\\\"?\": \"\\\\\\t\\u0001\xc3\xa9?\",\n  \"none\": null\n}\n");
}

static void write_numbers(struct lp_json_writer *writer)
{
    lp_json_write_integer(writer, "a", INT64_MAX);
    lp_json_write_double(writer, "b", 2);
    lp_json_write_double(writer, "c", -1.0 / 3);
    lp_json_write_double(writer, "d", NAN);
    lp_json_write_double(writer, "e", -INFINITY);
}

TEST(a_real_has_a_point_and_15_digits_or_is_null)
{
    assert_writes(write_numbers,
                  "{\n  \"a\": 9223372036854775807,\n  \"b\": 2.0,\n"
                  "  \"c\": -0.333333333333333,\n  \"d\": null,\n  \"e\": null\n}\n");
}

static char long_text[20000];

static void write_long_text(struct lp_json_writer *writer)
{
    lp_json_write_string(writer, "a", long_text);
}

TEST(a_string_may_be_longer_than_the_buffer)
{
    memset(long_text, 'x', sizeof long_text - 1);
    LP_AUTO(lp_freep) char *want = lp_format("{\n  \"a\": \"%s\"\n}\n", long_text);
    assert_writes(write_long_text, want);
}

TEST(a_tree_gets_the_same_values_with_all_their_digits)
{
    json_auto_t *tree = json_object();
    struct lp_json_writer writer = {.tree = {tree}};
    write_nested(&writer);
    lp_json_write_double(&writer, "c", 1.0 / 3);
    json_auto_t *want = json_pack("{s:[{}[]b],s:n,s:f}", "a", 1, "b", "c", 1.0 / 3);
    assert_true(json_equal(tree, want));
}

TEST(a_write_error_is_left_in_the_stream)
{
    char room[4];
    struct lp_json_writer writer = {.out = fmemopen(room, sizeof room, "w")};
    assert_non_null(writer.out);
    setbuf(writer.out, NULL);
    lp_json_write_string(&writer, NULL, "more than four bytes");
    lp_json_finish(&writer);
    assert_true(ferror(writer.out));
    fclose(writer.out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_and_indents_follow_the_nesting),
        cmocka_unit_test(keys_and_strings_are_escaped_and_made_utf8),
        cmocka_unit_test(a_real_has_a_point_and_15_digits_or_is_null),
        cmocka_unit_test(a_string_may_be_longer_than_the_buffer),
        cmocka_unit_test(a_tree_gets_the_same_values_with_all_their_digits),
        cmocka_unit_test(a_write_error_is_left_in_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
