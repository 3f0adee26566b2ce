#include "compat/fio/options.h"

#include <stdlib.h>

#include "text/input.h"
#include "unit.h"

static void write_words(FILE *out, const char *list)
{
    fputc('`', out);
    for (; *list; list++)
        if (*list == ' ')
            fputs("`, `", out);
        else
            fputc(*list, out);
    fputc('`', out);
}

/* The rows of one of the manual's tables, between its header's rule and a blank line. */
static void write_rows(FILE *out, enum lp_fio_treatment treatment)
{
    fputs("-|\n", out);
    for (const struct lp_fio_option *option = lp_fio_options; option->names; option++) {
        if (option->treatment != treatment)
            continue;
        fputs("| ", out);
        write_words(out, option->names);
        if (option->values) {
            fputs(treatment == LP_FIO_TRANSLATED ? " (one of " : " (unless ", out);
            write_words(out, option->values);
            fputc(')', out);
        }
        fprintf(out, " | %s |\n", option->note);
    }
    fputc('\n', out);
}

TEST(the_manual_lists_exactly_the_table)
{
    LP_AUTO(lp_input_done) struct lp_input manual = {0};
    struct lp_error err;
    assert_int_equal(lp_input_read(FIO_MANUAL, 1 << 20, &manual, &err), 0);
    /* A blank line ends each table, and the last one ends the page. */
    LP_AUTO(lp_freep) char *text = lp_format("%s\n", manual.data);
    size_t stale = 0;
    for (enum lp_fio_treatment kind = LP_FIO_TRANSLATED; kind <= LP_FIO_REFUSED; kind++) {
        LP_AUTO(lp_freep) char *rows = NULL;
        size_t size = 0;
        FILE *out = lp_memory_stream(&rows, &size);
        write_rows(out, kind);
        fclose(out);
        if (!strstr(text, rows)) {
            fprintf(stderr, "docs/fio.md needs these rows:\n%s", strchr(rows, '\n') + 1);
            stale++;
        }
    }
    assert_int_equal(stale, 0);
}

TEST(no_name_is_hidden_by_an_earlier_row)
{
    for (const struct lp_fio_option *option = lp_fio_options; option->names; option++) {
        assert_int_equal(option->treatment == LP_FIO_TRANSLATED,
                         option - lp_fio_options < LP_FIO_ID_COUNT);
        LP_AUTO(lp_freep) char *names = lp_strdup(option->names);
        for (char *rest = names; rest;)
            assert_ptr_equal(lp_fio_options_find(strsep(&rest, " ")), option);
    }
}

TEST(a_word_matches_whole_or_up_to_a_star)
{
    assert_int_equal(lp_fio_options_index("rate rate_iops log_*", "rate_iops"), 1);
    assert_int_equal(lp_fio_options_index("rate rate_iops log_*", "log_offset"), 2);
    assert_int_equal(lp_fio_options_index("rate rate_iops log_*", "rat"), -1);
    assert_int_equal(lp_fio_options_index("rate rate_iops log_*", "rates"), -1);
    assert_int_equal(lp_fio_options_index(NULL, "rate"), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_lists_exactly_the_table),
        cmocka_unit_test(no_name_is_hidden_by_an_earlier_row),
        cmocka_unit_test(a_word_matches_whole_or_up_to_a_star),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
