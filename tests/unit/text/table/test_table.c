#include "text/streams.h"
#include "text/table/table.h"

/* Each row as "NAME=SIZE@WHEN ", then what was left out; or else the error. */
static char *rows_of(const char *text, struct lp_locale locale)
{
    struct lp_error err;
    LP_AUTO(lp_reasons_done) struct lp_reasons left_out = {0};
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = stream_of(text);
    LP_AUTO(lp_table_closep) struct lp_table_reader *table = NULL;
    struct lp_table_options options = {"name|job_size|when", locale, &left_out};
    if (lp_table_open(stream, &options, &table, &err) < 0)
        return lp_strdup(err.text);
    int name = lp_table_find(table, "name"), size = lp_table_find(table, "job_size");
    int when = lp_table_find_optional(table, "when"), rc;

    LP_AUTO(lp_freep) char *rows = NULL;
    size_t length;
    FILE *out = lp_memory_stream(&rows, &length);
    while ((rc = lp_table_next(table)) > 0) {
        double number;
        int64_t ns;
        struct lp_slice unit;
        fprintf(out, "%.*s", LP_SLICE_ARGUMENTS(lp_table_text(table, name)));
        if (lp_table_quantity(table, size, &number, &unit))
            fprintf(out, "=%g%.*s", number, LP_SLICE_ARGUMENTS(unit));
        if (lp_table_time(table, when, &ns))
            fprintf(out, "@%.10g", (double)ns / 1e9);
        fputc(' ', out);
    }
    fclose(out);
    LP_AUTO(lp_freep) char *reasons = lp_reasons_describe(&left_out);
    return rc < 0 ? lp_strdup(err.text) : lp_format("%s%s", rows, reasons);
}

static void assert_spelled(const char *text, struct lp_locale locale, const char *want)
{
    LP_AUTO(lp_freep) char *rows = rows_of(text, locale);
    if (strncmp(want, "f:", 2) == 0 ? strncmp(rows, want, strlen(want)) != 0
                                    : strcmp(rows, want) != 0)
        fail_msg("%.200s\ngave \"%s\", not \"%s\"", text, rows, want);
}

static void assert_rows(const char *text, const char *want)
{
    assert_spelled(text, (struct lp_locale){0}, want);
}

TEST(a_table_reads_the_same_however_it_was_saved)
{
    const char *const texts[] = {
        "name,job_size\né,1.5\nb,2000",
        "\xef\xbb\xbfNAME;Job Size\r\né;1,5\r\nb;2.000\r\n",
        "jobSize\tName\n\u00a01,5\té\u00a0\n2 000\tb\n",
        "sep=,\n\"name\", \"job-size (kB)\"\n \"é\" , 1.5 \nb,\"2,000\"\n",
        "Name, size and \"more\nMade on 1 May;\n,,\nname,job_size,\n\n,,\né,1.5,\n# a, "
        "b\nb,2e3,\n\n",
        "x|name|job_size\n1|é|1.5\n\"a\nb\"|b|2000\n",
        "{\"name\": \"é\", \"x\": {\"name\": 1}, \"Job Size\": 1.5}\n{\"job_size\": \"2000\", "
        "\"name\": \"b\"}",
        "[{\"name\": \"\\u00e9\", \"job_size\": 1.5, \"when\": null}, {\"name\": [\"b\"], "
        "\"job_size\": 2e3}]",
    };
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        assert_rows(texts[i], "é=1.5 b=2000 ");
}

TEST(a_row_may_straddle_two_reads_anywhere)
{
    const char *rows = "\n\"a \"\"b\"\",\nc\" ,12 ms\nd,3\n";
    for (size_t before = 0; before <= strlen(rows); before++) {
        LP_AUTO(lp_freep)
        char *text = padded("name,job_size\n", ' ', LP_STREAM_PEEK_BYTES - 14 - before, rows);
        assert_rows(text, "a \"b\",\nc=12ms d=3 ");
    }
}

TEST(rows_that_do_not_fit_are_counted_or_refused)
{
    assert_rows("name,job_size\na,1,5\nname,job_size\nb\n",
                "b 1 too many fields (at f:2), 1 repeated header (at f:3)");
    assert_rows("{\"name\": \"a\"}\n7\n", "a 1 not an object (at f:2)");
    assert_rows("name,job_size\n\"a\nb\",1\n\"c,2\nd,3\n",
                "f:4: a quote in this row is never closed");
    assert_rows("name,job_size\n\"a\"b,1\n", "f:2: text follows a closing quote");
    assert_rows("name,job_size,when\na,1,2\nb", "f:3: the file is cut short");
    assert_rows("name,Name,job_size\na,b,1\n", "f:1: columns 1 and 2 are both named \"name\"");
    assert_rows("name,job_size,when\na,1,2\nTotal,1,\n\n", "a=1@2 1 total row (at f:3)");
    assert_rows("name,job_size,when\ntotal,1,\ntotal,2,\n", "total=1 total=2 ");
    assert_rows(" \n", "f: the file is empty");
}

TEST(an_ambiguous_number_is_settled_by_evidence_or_a_flag)
{
    assert_rows("name;job_size\na;1,234\nb;0,5\n", "a=1.234 b=0.5 ");
    assert_rows("name;job_size\na;1.234\nb;0.5\n", "a=1.234 b=0.5 ");
    assert_rows("name,job_size\na,1.234\n", "a=1.234 ");
    assert_rows("name;job_size\na;1,234\n",
                "f:2: 1,234 could have a decimal mark or a thousands separator");
    assert_rows("name;job_size\na;1.234\n", "f:2: 1.234 could have");
    assert_rows("name,job_size\n\"1,2\",1.234\n", "f:2: 1.234 could have");
    assert_spelled("name;job_size\na;1,234\nb;0.5\n",
                   (struct lp_locale){.decimal = LP_DECIMAL_COMMA}, "a=1.234 b ");
    assert_spelled("name;job_size\na;1,234\n", (struct lp_locale){.decimal = LP_DECIMAL_POINT},
                   "a=1234 ");
}

TEST(an_ambiguous_date_is_settled_by_evidence_or_a_flag)
{
    assert_rows("name,when\na,01/02/1970\nb,01/13/1970\n", "a@86400 b@1036800 ");
    assert_rows("name,when\na,01/02/1970\nb,13/01/1970\n", "a@2678400 b@1036800 ");
    assert_rows(
        "name,when\na,01/02/1970\n",
        "f:2: 01/02/1970 could have the day or the month first; say which with --date-order");
    assert_rows("name,when\na,13/01/1970\nb,01/13/1970\n", "f:2: 13/01/1970 could have");
    struct lp_locale month_first = {.date_order = LP_MONTH_FIRST};
    assert_spelled("name,when\na,01/02/1970\n", month_first, "a@86400 ");
    assert_spelled("name,when\na,13/01/1970\n", month_first,
                   "f:2: 13/01/1970 is no date in the order mdy");
}

TEST(a_time_takes_its_unit_from_the_value_or_the_header)
{
    assert_rows("name;when (min)\na;1,5\nb;250 ms\nc;soon\nd;1:02:03,5\n",
                "a@90 b@0.25 c d@3723.5 ");
}

TEST(a_json_key_may_first_come_far_into_the_file)
{
    LP_AUTO(lp_freep)
    char *text = padded("{\"name\": \"a\"}", '\n', 3 * LP_STREAM_PEEK_BYTES,
                        "{\"name\": \"b\", \"When (ms)\": 500}");
    assert_rows(text, "a b@0.5 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_row_may_straddle_two_reads_anywhere),
        cmocka_unit_test(rows_that_do_not_fit_are_counted_or_refused),
        cmocka_unit_test(an_ambiguous_number_is_settled_by_evidence_or_a_flag),
        cmocka_unit_test(an_ambiguous_date_is_settled_by_evidence_or_a_flag),
        cmocka_unit_test(a_time_takes_its_unit_from_the_value_or_the_header),
        cmocka_unit_test(a_json_key_may_first_come_far_into_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
