#include "text/json/pull.h"
#include "text/json/sniff.h"
#include "text/streams.h"

/* Takes every value, but those under a key "skip". */
static void echo(struct lp_pull *pull, FILE *out)
{
    struct lp_slice text;
    enum lp_pull_kind kind = lp_pull_peek(pull);
    if (kind == LP_PULL_ARRAY) {
        for (lp_pull_array(pull); lp_pull_item(pull);)
            echo(pull, out);
    } else if (kind == LP_PULL_OBJECT) {
        for (lp_pull_object(pull); lp_pull_key(pull, &text);)
            if (!lp_slice_is(text, "skip") && fprintf(out, "%.*s=", LP_SLICE_ARGUMENTS(text)))
                echo(pull, out);
    } else if (lp_pull_text(pull, &text)) {
        fprintf(out, "%.*s ", LP_SLICE_ARGUMENTS(text));
    }
}

static void assert_reads(const char *json, bool shell, const char *want)
{
    struct lp_error err;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = stream_of(json);
    LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(stream, &err);
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size;
    FILE *out = lp_memory_stream(&text, &size);
    pull.shell = shell;
    while (lp_pull_record(&pull)) {
        echo(&pull, out);
        fputc('|', out);
    }
    fclose(out);
    assert_string_equal(pull.rc < 0 ? err.text : text, want);
}

TEST(records_come_from_arrays_lines_and_pages_alike)
{
    assert_reads("[{\"a\":1},{\"a\":2}]", false, "a=1 |a=2 |");
    assert_reads("{\"a\":1}\n\n{\"a\":2}\n", false, "a=1 |a=2 |");
    assert_reads("[{\"a\":1}][][ {\"a\" : 2} ]", false, "a=1 |a=2 |");
    assert_reads(" ", false, "");
}

TEST(a_value_may_straddle_two_reads_anywhere)
{
    const char *json = "{\"k\\u00e9y\" : [-1.5e3, true, null, NaN, \"a\\n\\ud83d\\ude00\\ud83d\"], "
                       "\"skip\": {\"x\": [[], {}, \"\\\"\", 0]}, bare: 'it\\'s', "
                       "d: new Date(\"x\", 'y'), n: NumberLong(50), t: Timestamp({t: 1})}";
    for (size_t before = 0; before <= strlen(json); before++) {
        LP_AUTO(lp_freep) char *text = padded("", ' ', LP_STREAM_PEEK_BYTES - before, json);
        assert_reads(text, true, "kéy=-1.5e3 true NaN a\n😀\ufffd bare=it's d=x n=50 t=1 |");
    }
}

TEST(an_error_has_its_place_and_quotes_nothing)
{
    const char *const cases[][2] = {
        {"{\"a\":1}\n{\"a\": hunter2}", "f:2:7: expected a value"},
        {"{\"skip\":[1 2]}", "f:1:12: expected \",\" or \"]\""},
        {"{\"skip\":01}", "f:1:9: expected a value"},
        {"[1,]", "f:1:4: expected no comma before the closing bracket"},
        {"{a:1}", "f:1:2: expected a key in quotes"},
        {"{\"a\" 1}", "f:1:6: expected \":\""},
        {"[\"\\x41 more\"]", "f:1:3: this is not one of JSON's escapes"},
        {"{\"a\":\"b\n{\"a\":1}", "f:1:8: the line ends inside a string"},
        {"[{\"a\":1}\n", "f:2:1: the file is cut short: it ends where \",\" or \"]\" should be"},
        {"{\"a\":tr", "f:1:8: the file is cut short: it ends where a value should be"},
        {"{\"a\":\"b", "f:1:8: the file is cut short: it ends inside a string"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++)
        assert_reads(cases[i][0], false, cases[i][1]);
    LP_AUTO(lp_freep) char *deep = padded("{\"skip\":", '[', 5000, "");
    assert_reads(deep, false, "f:1:1008: nested deeper than the limit, 1000");
}

TEST(a_value_of_another_kind_is_skipped)
{
    struct lp_error err;
    LP_AUTO(lp_stream_closep)
    struct lp_stream *stream = stream_of(
        "[{\"a\":[1]}, \"1700000000000000001\", 1.5, \"false\", {\"a\":1,\"b\":2}, 0.25]");
    LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(stream, &err);
    int64_t whole = 0;
    bool truth = true;
    double real = 0;
    assert_true(lp_pull_record(&pull) && !lp_pull_integer(&pull, &whole));
    assert_true(lp_pull_record(&pull) && lp_pull_integer(&pull, &whole));
    assert_true(lp_pull_record(&pull) && !lp_pull_integer(&pull, &whole));
    assert_int_equal(whole, 1700000000000000001);
    assert_true(lp_pull_record(&pull) && lp_pull_bool(&pull, &truth) && !truth);
    assert_true(lp_pull_record(&pull) && lp_pull_object(&pull));
    lp_pull_leave(&pull);
    assert_true(lp_pull_item(&pull) && lp_pull_double(&pull, &real) && real == 0.25);
    assert_false(lp_pull_record(&pull));
    assert_int_equal(pull.rc, 0);
}

TEST(a_sniff_finds_keys_at_their_depth_in_a_cut_file)
{
    struct lp_slice head = lp_slice_of("{\"note\": \"id\", \"jobs\": [{}, {\"id\": 1, \"na");
    assert_true(lp_json_sniff_key(head, "builds|jobs/id"));
    assert_false(lp_json_sniff_key(head, "id"));
    assert_false(lp_json_sniff(lp_slice_of("[global]\n")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_from_arrays_lines_and_pages_alike),
        cmocka_unit_test(a_value_may_straddle_two_reads_anywhere),
        cmocka_unit_test(an_error_has_its_place_and_quotes_nothing),
        cmocka_unit_test(a_value_of_another_kind_is_skipped),
        cmocka_unit_test(a_sniff_finds_keys_at_their_depth_in_a_cut_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
