#include "text/json/cursor.h"

#include "unit.h"

struct document {
    struct lp_error err;
    struct lp_json_reading reading;
    json_t *root;
};

static struct lp_cursor load(struct document *document, const char *text)
{
    document->reading = (struct lp_json_reading){.err = &document->err};
    document->root = json_loads(text, JSON_DECODE_ANY, NULL);
    assert_non_null(document->root);
    return (struct lp_cursor){.value = document->root, .reading = &document->reading};
}

static void unload(struct document *document)
{
    json_decref(document->root);
}

#define DOCUMENT LP_AUTO(unload) struct document

TEST(whole_numbers_are_exact_however_they_are_spelt)
{
    DOCUMENT document = {0};
    struct lp_cursor list = load(&document, "[9223372036854775807, 1e3]");
    assert_int_equal(lp_cursor_integer(lp_cursor_item(list, 0), INT64_MAX), INT64_MAX);
    assert_int_equal(lp_cursor_integer(lp_cursor_item(list, 1), 1000), 1000);
    assert_false(lp_cursor_failed(list));
}

TEST(what_is_not_a_count_is_refused)
{
    static const char *const cases[][2] = {
        {"-1", "-1 is negative"},
        {"1.5", "1.5 is not a whole number"},
        {"1e300", "1e+300 is too large to be exact"},
        {"11", "11 is above the maximum, 10"},
        {"\"1\"", "expected a number, not a string"},
        {"null", "expected a number, not null"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        DOCUMENT document = {0};
        assert_in_range(lp_cursor_integer(load(&document, cases[i][0]), 10), 0, 10);
        assert_int_equal(document.reading.rc, -EINVAL);
        assert_string_equal(document.err.text, cases[i][1]);
    }
}

TEST(absent_and_null_take_the_fallback)
{
    DOCUMENT document = {0};
    struct lp_cursor null = lp_cursor_field(load(&document, "{\"a\": null}"), "a");
    struct lp_cursor absent = lp_cursor_field(null, "b");
    assert_int_equal(lp_cursor_integer_or(absent, 10, 7), 7);
    assert_true(isnan(lp_cursor_double_or_nan(null)));
    assert_false(lp_cursor_bool_or_false(absent));
    assert_null(lp_cursor_copy_or_null(null));
    assert_false(lp_cursor_failed(null));
}

TEST(the_first_error_sticks_and_ends_the_loops)
{
    DOCUMENT document = {0};
    struct lp_cursor list = lp_cursor_field(load(&document, "{\"steps\": [1, {}]}"), "steps");
    assert_int_equal(lp_cursor_length(list), 2);
    assert_string_equal(lp_cursor_text(lp_cursor_field(lp_cursor_item(list, 1), "name")), "");
    assert_false(lp_cursor_bool(lp_cursor_item(list, 0)));
    assert_int_equal(lp_cursor_length(list), 0);
    assert_string_equal(document.err.text, "steps[1].name: missing; expected a string");
}

TEST(an_unknown_choice_is_shown_safely_beside_the_known)
{
    static const char *const choices[] = {"up", "down", NULL};
    DOCUMENT document = {0};
    struct lp_cursor list = load(&document, "[\"down\", \"\\u001b[2J\"]");
    assert_int_equal(lp_cursor_choice(lp_cursor_item(list, 0), choices), 1);
    assert_int_equal(lp_cursor_choice(lp_cursor_item(list, 1), choices), 0);
    assert_string_equal(document.err.text, "[1]: \"?[2J\" is not one of up, down");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers_are_exact_however_they_are_spelt),
        cmocka_unit_test(what_is_not_a_count_is_refused),
        cmocka_unit_test(absent_and_null_take_the_fallback),
        cmocka_unit_test(the_first_error_sticks_and_ends_the_loops),
        cmocka_unit_test(an_unknown_choice_is_shown_safely_beside_the_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
