#include "text/json/parse.h"

#include "base/memory.h"
#include "unit.h"

static const char sample[] =
    " {\"a\": [0, -0, 7, -12.5e-3, 1E+2, 0.1, 123456789012345678, 9223372036854775807, 1e308],\n"
    "\"a long key that fills a vector\": {\"t\": true, \"f\": false, \"n\": null, \"\": []},\r\n"
    "\t\"k\\u00e9\": \"\\\"\xc3\xa9\\ud83d\\ude00\\n\", \"b\": \"plain, and long enough\", \"c\": "
    "{}} ";

/* The copy has no byte to spare, so that a sanitizer sees any read past the end. */
static void assert_as_jansson(const char *text, size_t size, size_t flags)
{
    LP_AUTO(lp_freep) char *copy = memcpy(lp_alloc(size), text, size);
    json_error_t ours, theirs;
    json_auto_t *got = lp_json_load((struct lp_slice){copy, size}, flags, &ours);
    json_auto_t *want = json_loadb(copy, size, flags, &theirs);
    LP_AUTO(lp_freep) char *got_text = got ? json_dumps(got, JSON_ENCODE_ANY) : NULL;
    LP_AUTO(lp_freep) char *want_text = want ? json_dumps(want, JSON_ENCODE_ANY) : NULL;
    assert_string_equal(got ? got_text : ours.text, want ? want_text : theirs.text);
    assert_int_equal(ours.position, theirs.position);
}

static void assert_as_jansson_with_any_flags(const char *text, size_t size)
{
    static const size_t flags[] = {0, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES,
                                   JSON_DISABLE_EOF_CHECK,
                                   JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL};
    for (size_t i = 0; i < LP_COUNT(flags); i++)
        assert_as_jansson(text, size, flags[i]);
}

TEST(edge_cases_are_read_as_jansson_reads_them)
{
    static const char *const cases[] = {
        "[01]",
        "[1.]",
        "[.5]",
        "[-]",
        "[1e]",
        "[1e+]",
        "[+1]",
        "[1e999]",
        "[1e-999]",
        "[1,]",
        "[,1]",
        "[truex]",
        "[1] x",
        "7",
        "[-0.0]",
        "{\"a\"}",
        "[\"\\u0000\"]",
        "[\"\xff\"]",
        "[\"\\ud800\"]",
        "{\"\\u0000\":1}",
        "[9223372036854775808]",
        "[-9223372036854775808]",
        "{\"a\":1,\"a\":2}",
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++)
        assert_as_jansson_with_any_flags(cases[i], strlen(cases[i]));
    char deep[600];
    memset(deep, '[', 300);
    memset(deep + 300, ']', 300);
    assert_as_jansson_with_any_flags(deep, sizeof deep);
}

TEST(a_cut_or_damaged_text_is_read_as_jansson_reads_it)
{
    static const char bytes[] = "{}[]\",:\\ \n-+.019eEatu\x01\x7f\xc3";
    for (size_t size = 0; size < sizeof sample; size++)
        assert_as_jansson_with_any_flags(sample, size);
    for (size_t at = 0; at + 1 < sizeof sample; at++) {
        for (size_t i = 0; i < sizeof bytes; i++) {
            char text[sizeof sample];
            memcpy(text, sample, sizeof sample);
            text[at] = bytes[i];
            assert_as_jansson_with_any_flags(text, sizeof sample - 1);
        }
    }
}

TEST(only_the_lists_at_the_unwanted_path_are_emptied)
{
    static const char *const path[] = {"a", "b", NULL};
    json_auto_t *value = lp_json_load_without(
        lp_slice_of("{\"a\":[{\"b\":[1,{\"c\":2}],\"c\":{\"b\":[3]}}],\"b\":[4]}"), path, 0, NULL);
    LP_AUTO(lp_freep) char *text = json_dumps(value, JSON_COMPACT);
    assert_string_equal(text, "{\"a\":[{\"b\":[],\"c\":{\"b\":[3]}}],\"b\":[4]}");
    assert_null(lp_json_load_without(lp_slice_of("{\"a\":{\"b\":[1 2]}}"), path, 0, NULL));
}

TEST(a_deferred_value_is_its_text)
{
    static const char *const path[] = {"a|b|c", NULL};
    json_auto_t *value = lp_json_load_deferring(
        lp_slice_of("{\"a\": [1, {\"x\": -2.5}] , \"b\":{},\"c\":\"seventeen letters\"}"), path, 0,
        NULL);
    struct lp_slice text;
    assert_true(lp_json_is_deferred(json_object_get(value, "a"), &text));
    assert_true(lp_slice_is(text, "[1, {\"x\": -2.5}]"));
    assert_true(lp_json_is_deferred(json_object_get(value, "b"), &text));
    assert_true(lp_slice_is(text, "{}"));
    assert_false(lp_json_is_deferred(json_object_get(value, "c"), &text));
    assert_false(lp_json_is_deferred(NULL, &text));
}

TEST(what_is_skipped_is_refused_where_jansson_refuses_it)
{
    static const char *const path[] = {"a", NULL};
    static const char sound[] =
        "{\"a\":[{\"1\":0,\"2\":-10,\"12\":[1.5e2,true,null],\"0\":\"\\n\"},[],{}]}";
    for (size_t at = 0; at < sizeof sound - 1; at++) {
        for (const char *byte = "012-e.,:\"\\[]{} \x80"; *byte; byte++) {
            char text[sizeof sound];
            memcpy(text, sound, sizeof sound);
            text[at] = *byte;
            json_auto_t *theirs = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
            json_auto_t *ours =
                lp_json_load_deferring(lp_slice_of(text), path, JSON_REJECT_DUPLICATES, NULL);
            assert_int_equal(ours != NULL, theirs != NULL);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edge_cases_are_read_as_jansson_reads_them),
        cmocka_unit_test(a_cut_or_damaged_text_is_read_as_jansson_reads_it),
        cmocka_unit_test(only_the_lists_at_the_unwanted_path_are_emptied),
        cmocka_unit_test(a_deferred_value_is_its_text),
        cmocka_unit_test(what_is_skipped_is_refused_where_jansson_refuses_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
