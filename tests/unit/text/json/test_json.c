#include "text/json/json.h"

#include <math.h>

#include "base/random.h"
#include "unit.h"

#define NODE LP_AUTO(lp_node_freep) struct lp_node

static int try_parse(const char *text, json_t **out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {"f", lp_strdup(text), strlen(text)};
    return lp_json_parse(&input, out, err);
}

/* Takes ownership of `value`. */
static void assert_written_as(json_t *value, const char *want)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_json_write(out, value);
    fclose(out);
    json_decref(value);
    LP_AUTO(lp_freep) char *line = lp_format("%s\n", want);
    assert_string_equal(text, line);
}

TEST(a_refusal_gives_the_place_and_quotes_nothing)
{
    static const char *const cases[][2] = {
        {"", "f: the file is empty"},
        {"{\n \"a\": [1,", "f:2:9: the JSON ends early; the file may be truncated"},
        {"{\"a\": \"secr", "f:1:11: the JSON ends early; the file may be truncated"},
        {"{\"a\": secret}", "f:1:12: not valid JSON: invalid token"},
        {"{\"a\": 1, \"a\": 2}", "f:1:12: not valid JSON: duplicate object key"},
        {"{\"a\": 1,\n}", "f:2:1: not valid JSON: expected no comma before the closing bracket"},
        {"[NaN]", "f:1:4: not valid JSON: NaN and Infinity are not numbers in JSON; write null"},
        {"{\n// why\n}", "f:2:1: not valid JSON: JSON has no comments"},
        {"```json\n{}\n```", "f:1:1: not valid JSON: other text stands before the JSON; remove it"},
        {"[\"\\u0000\"]", "f:1:9: not valid JSON: a string holds \\u0000"},
        {"{} {}", "f:1:4: not valid JSON: end of file expected"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        json_t *value = NULL;
        struct lp_error err;
        assert_int_equal(try_parse(cases[i][0], &value, &err), -EINVAL);
        assert_string_equal(err.text, cases[i][1]);
    }
}

TEST(what_json_cannot_hold_is_null_or_a_question_mark)
{
    assert_written_as(lp_json_double(NAN), "null");
    assert_written_as(lp_json_double(INFINITY), "null");
    assert_written_as(lp_json_string(NULL), "null");
    assert_written_as(lp_json_from_node(NULL), "null");
    json_t *object = json_object();
    lp_json_put(object, "k\xff", lp_json_string("v\xff\n"));
    assert_written_as(object, "{\n  \"k?\": \"v?\\n\"\n}");
}

TEST(values_are_written_as_jansson_writes_them)
{
    json_t *all =
        json_loads("[{}, [], {\"a\\n\": [true, false, null], \"b\": {\"c\": \"\\u00e9/\"}},"
                   "\"\\\"\", \"\\\\\", \"\", 0, -9223372036854775808, 9223372036854775807,"
                   "0.0, -0.0, 0.001, 1e-4, 1e-5, 999999999.9999999, 1e12, 1e15]",
                   0, NULL);
    assert_non_null(all);
    struct lp_random random = {1};
    for (int i = 0; i < 20000; i++) {
        uint64_t digits = lp_random_below(&random, (uint64_t)pow(10, 1 + i % 17));
        double value = (double)digits / pow(10, (double)lp_random_below(&random, 10));
        for (int step = 0; step < i % 5; step++)
            value = nextafter(value, i % 2 ? 0 : INFINITY);
        json_array_append_new(all, json_real(i % 3 ? value : -value));
    }
    LP_AUTO(lp_freep) char *want = json_dumps(all, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    assert_written_as(all, want);
}

TEST(a_scalar_is_typed_only_when_nothing_is_lost)
{
    static const char *const cases[][2] = {
        {"16", "16"},
        {"0.1", "0.1"},
        {"true", "true"},
        {"9223372036854775807", "9223372036854775807"},
        {"18446744073709551615", "\"18446744073709551615\""},
        {"0.12345678901234567", "\"0.12345678901234567\""},
        {"007", "\"007\""},
        {" 1", "\" 1\""},
        {"4KiB", "\"4KiB\""},
        {"null", "\"null\""},
        {"[1]", "\"[1]\""},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        NODE *node = lp_node_scalar(cases[i][0], "f");
        assert_written_as(lp_json_from_node(node), cases[i][1]);
    }
    NODE *string = lp_node_string("16", "f");
    assert_written_as(lp_json_from_node(string), "\"16\"");
}

TEST(a_document_survives_being_a_node)
{
    json_auto_t *value = NULL;
    struct lp_error err;
    const char *text = "{\"z\": [1, \"1\", 0.1, 2.0, false, null, []], \"a\": {\"b\": {}}}";
    assert_int_equal(try_parse(text, &value, &err), 0);
    NODE *node = lp_json_to_node(value, "saved");
    assert_string_equal(node->items[0]->items[2]->text, "0.1");
    assert_string_equal(lp_node_get_path(node, "a.b")->key_location, "saved");
    json_auto_t *back = lp_json_from_node(node);
    assert_true(json_equal(back, value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_gives_the_place_and_quotes_nothing),
        cmocka_unit_test(what_json_cannot_hold_is_null_or_a_question_mark),
        cmocka_unit_test(values_are_written_as_jansson_writes_them),
        cmocka_unit_test(a_scalar_is_typed_only_when_nothing_is_lost),
        cmocka_unit_test(a_document_survives_being_a_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
