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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edge_cases_are_read_as_jansson_reads_them),
        cmocka_unit_test(a_cut_or_damaged_text_is_read_as_jansson_reads_it),
        cmocka_unit_test(only_the_lists_at_the_unwanted_path_are_emptied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
