#include "providers/undo.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int lp_undo_create(struct lp_journal **out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *folder = getcwd(NULL, 0);
    if (!folder)
        return lp_error_errno(err, errno, "find the working folder");
    LP_AUTO(lp_journal_freep) struct lp_journal *journal = NULL;
    int rc = lp_journal_create(NULL, LP_JOURNAL_UNDO, &journal, err);
    if (rc < 0)
        return rc;
    rc = lp_journal_add(journal, "place", LP_FIELDS("folder", folder, "path", getenv("PATH")), NULL,
                        err);
    if (rc < 0)
        lp_journal_delete(journal);
    else
        *out = LP_TAKE(journal);
    return rc;
}

/* A list is the fields PREFIX0, PREFIX1 and so on. */
static void add_list(char ***fields, size_t *count, const char *prefix, const char *const *list)
{
    for (size_t i = 0; list && list[i]; i++) {
        *LP_APPEND(*fields, *count) = lp_format("%s%zu", prefix, i);
        *LP_APPEND(*fields, *count) = lp_strdup(list[i]);
    }
}

/* A new array of borrowed strings that ends with NULL. */
static const char **read_list(const struct lp_node *fields, const char *prefix)
{
    const char **list = NULL;
    for (size_t count = 0; count == 0 || list[count - 1];) {
        LP_AUTO(lp_freep) char *key = lp_format("%s%zu", prefix, count);
        *LP_APPEND(list, count) = lp_node_text(fields, key);
    }
    return list;
}

int lp_undo_add(struct lp_journal *journal, const struct lp_undo *undo, size_t *out_index,
                struct lp_error *err)
{
    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {
        {"item", undo->item}, {"order", undo->order}, {"timeout_ns", undo->process.timeout_ns}};
    char **fields = NULL;
    size_t count = 0;
    *LP_APPEND(fields, count) = lp_strdup("name");
    *LP_APPEND(fields, count) = lp_strdup(undo->name);
    for (size_t i = 0; i < LP_COUNT(numbers); i++) {
        *LP_APPEND(fields, count) = lp_strdup(numbers[i].key);
        *LP_APPEND(fields, count) = lp_format("%" PRIu64, numbers[i].value);
    }
    add_list(&fields, &count, "argument", undo->process.argv);
    add_list(&fields, &count, "variable", undo->process.environment);
    *LP_APPEND(fields, count) = NULL;
    int rc =
        lp_journal_add_unflushed(journal, "command", (const char *const *)fields, out_index, err);
    lp_free_texts(fields, count);
    return rc;
}

static uint64_t number_of(const struct lp_journal_entry *entry, const char *key)
{
    const char *text = lp_node_text(entry->fields, key);
    return text ? strtoull(text, NULL, 10) : 0;
}

static int in_undoing_order(const void *left, const void *right, void *entries)
{
    const struct lp_journal_entry *a = (struct lp_journal_entry *)entries + *(const size_t *)left;
    const struct lp_journal_entry *b = (struct lp_journal_entry *)entries + *(const size_t *)right;
    if (number_of(a, "item") != number_of(b, "item"))
        return number_of(a, "item") > number_of(b, "item") ? -1 : 1;
    return (number_of(a, "order") > number_of(b, "order")) -
           (number_of(a, "order") < number_of(b, "order"));
}

static int run_command(const struct lp_journal_entry *entry, struct lp_error *err)
{
    LP_AUTO(lp_freep) const char **argv = read_list(entry->fields, "argument");
    LP_AUTO(lp_freep) const char **environment = read_list(entry->fields, "variable");
    if (!argv[0])
        return lp_error_invalid(err, "the journal has no command for it");
    const struct lp_process_config config = {argv, environment,
                                             .timeout_ns = number_of(entry, "timeout_ns")};
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    int rc = lp_process_run(&config, &outcome, err);
    LP_AUTO(lp_freep) char *failure = rc < 0 ? NULL : lp_process_failure(&outcome);
    return failure ? lp_error_set(err, -ECHILD, "%s %s", argv[0], failure) : rc;
}

/* The run was killed while it added or removed its last item, so some of that item may not be
 * there. A command that fails for it is reported, but is not kept. */
static int run_commands(struct lp_cleanup *cleanup, struct lp_journal *journal, const size_t *order,
                        size_t count, struct lp_error *err)
{
    int rc = 0;
    struct lp_error why, ignored;
    const uint64_t last_item = number_of(&journal->entries[order[0]], "item");
    for (size_t i = 0; i < count; i++) {
        const struct lp_journal_entry *entry = &journal->entries[order[i]];
        const uint64_t item = number_of(entry, "item");
        const char *name = lp_node_text(entry->fields, "name");
        LP_AUTO(lp_freep)
        char *label = item ? lp_format("%" PRIu64 ": %s", item, name ? name : "")
                           : lp_strdup(name ? name : "");
        const int failed = cleanup->dry_run ? 0 : run_command(entry, &why);
        const bool doubtful =
            failed == -ECHILD && item == last_item && !lp_node_get(entry->fields, "failed");
        if (failed && !doubtful) {
            lp_journal_amend(journal, order[i], LP_FIELDS("failed", "true"), &ignored);
            if (rc == 0)
                rc = lp_error_set(err, -EIO, "%s%s: %s; to give up, delete %s", item ? "item " : "",
                                  label, why.text, journal->path);
            continue;
        }
        LP_AUTO(lp_freep)
        char *shown = doubtful
                          ? lp_format("%s (only half there, and may be left: %s)", label, why.text)
                          : lp_strdup(label);
        cleanup->found(cleanup, item ? "item" : "teardown", shown);
        if (!cleanup->dry_run)
            lp_journal_gone(journal, order[i]);
    }
    return rc;
}

int lp_undo_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err)
{
    LP_AUTO(lp_freep) size_t *order = NULL;
    size_t count = 0;
    for (size_t i = 1; i < journal->count; i++)
        if (!journal->entries[i].gone)
            *LP_APPEND(order, count) = i;
    if (count == 0)
        return 0;
    qsort_r(order, count, sizeof(*order), in_undoing_order, journal->entries);

    const char *folder = lp_node_text(journal->entries[0].fields, "folder");
    const char *path = lp_node_text(journal->entries[0].fields, "path");
    LP_AUTO(lp_closep) int here = open(".", O_PATH | O_CLOEXEC);
    if (!folder || !path || here < 0 || chdir(folder) < 0)
        return lp_error_errno(err, folder && path ? errno : EINVAL,
                              "enter %s, where the run's commands ran (to give up, delete %s)",
                              folder ? folder : "the folder", journal->path);
    LP_AUTO(lp_freep) char *own_path = lp_strdup(getenv("PATH"));
    setenv("PATH", path, true);
    int rc = run_commands(cleanup, journal, order, count, err);
    setenv("PATH", own_path ? own_path : path, true);
    return fchdir(here) < 0 ? lp_error_errno(err, errno, "return from %s", folder) : rc;
}
