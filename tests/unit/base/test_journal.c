#include "base/journal.h"

#include <sys/stat.h>

#include "scratch_folder.h"

#define JOURNAL(name) LP_AUTO(lp_journal_freep) struct lp_journal *(name) = NULL
#define PATH "state/run.journal"

static struct lp_error err;

/* Two entries, of which the first is amended and the second gone. */
static struct lp_journal *written(void)
{
    struct lp_journal *journal = NULL;
    setenv("LONGPOLE_STATE_DIR", "state", true);
    assert_int_equal(lp_journal_create("run", "local", &journal, &err), 0);
    assert_int_equal(lp_journal_add(journal, "a", LP_FIELDS("name", "x\n\"y"), NULL, &err), 0);
    assert_int_equal(lp_journal_add(journal, "b", LP_FIELDS("absent", NULL), NULL, &err), 0);
    assert_int_equal(lp_journal_amend(journal, 0, LP_FIELDS("id", "7"), &err), 0);
    lp_journal_gone(journal, 1);
    return journal;
}

TEST(a_journal_is_its_owners_until_it_lets_go)
{
    struct lp_journal *own = written();
    JOURNAL(found);
    assert_int_equal(lp_journal_adopt(PATH, &found, &err), -EBUSY);
    assert_int_equal(lp_journal_create("run", "local", &found, &err), -EEXIST);
    lp_journal_free(own);

    assert_int_equal(lp_journal_adopt(PATH, &found, &err), 0);
    assert_string_equal(found->owner, "local");
    assert_int_equal(found->count, 2);
    assert_string_equal(lp_node_text(found->entries[0].fields, "name"), "x\n\"y");
    assert_string_equal(lp_node_text(found->entries[0].fields, "id"), "7");
    assert_int_equal(found->entries[1].fields->count, 0);
    assert_true(!found->entries[0].gone && found->entries[1].gone);
}

/* Gives how many entries there are after one more is added. */
static size_t reopen_and_add(void)
{
    for (int round = 0;; round++) {
        JOURNAL(journal);
        assert_int_equal(lp_journal_adopt(PATH, &journal, &err), 0);
        if (round == 1)
            return journal->count;
        assert_int_equal(lp_journal_add(journal, "c", NULL, NULL, &err), 0);
    }
}

TEST(a_journal_cut_at_any_byte_keeps_its_whole_lines_and_takes_more)
{
    lp_journal_free(written());
    char text[1024] = "";
    FILE *file = fopen(PATH, "r");
    assert_non_null(file);
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    size_t lines = 0;
    for (size_t cut = 1; cut <= size; cut++) {
        lines += text[cut - 1] == '\n';
        LP_AUTO(lp_freep) char *part = lp_strndup(text, cut);
        scratch_write(PATH, part);
        if (lines > 0)
            assert_int_equal(reopen_and_add(), LP_MIN(lines - 1, 2) + 1);
    }
    assert_int_equal(lines, 5);
}

TEST(a_folder_that_others_can_write_is_refused)
{
    setenv("LONGPOLE_STATE_DIR", "state", true);
    assert_int_equal(mkdir("state", 0700) | chmod("state", 0777), 0);
    JOURNAL(journal);
    assert_int_equal(lp_journal_create("run", "local", &journal, &err), -EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_journal_is_its_owners_until_it_lets_go),
        scratch_test(a_journal_cut_at_any_byte_keeps_its_whole_lines_and_takes_more),
        scratch_test(a_folder_that_others_can_write_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
