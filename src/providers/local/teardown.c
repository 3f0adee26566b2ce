#include "providers/local/teardown.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/temp_folder.h"
#include "providers/local/process.h"

/* An agent removes its files before it exits. */
#define GRACE_NS (10 * LP_S)
#define POLL_NS (2 * LP_MS)

struct sweep {
    struct lp_journal *journal;
    struct lp_cleanup *cleanup;
    struct lp_staging_timer *timer;
    size_t last_record; /* The last to finish so far; SIZE_MAX at first. */
};

/* Neighbouring entries of one kind, which go at the same time. */
struct group {
    size_t first, end;
    size_t first_record; /* That of entry end - 1; the others follow it. */
};

static const char *name_of(const struct lp_journal_entry *entry)
{
    const char *name = lp_node_text(entry->fields, lp_process_is_entry(entry) ? "name" : "path");
    return name ? name : "";
}

static bool is_folder(const struct lp_journal_entry *entry)
{
    return strcmp(entry->kind, LP_TEMP_FOLDER_KIND) == 0;
}

static void report_found(const struct sweep *sweep, const struct lp_journal_entry *entry)
{
    if (!sweep->cleanup || entry->gone)
        return;
    if (is_folder(entry) && lp_temp_folder_exists(name_of(entry))) {
        sweep->cleanup->found(sweep->cleanup, entry->kind, name_of(entry));
    } else if (lp_process_runs(entry)) {
        LP_AUTO(lp_freep)
        char *name =
            lp_format("%s (process %s)", name_of(entry), lp_node_text(entry->fields, "pid"));
        sweep->cleanup->found(sweep->cleanup, entry->kind, name);
    }
}

static void begin_records(const struct sweep *sweep, struct group *group)
{
    group->first_record = sweep->timer->staging.count;
    for (size_t i = group->end; i-- > group->first;) {
        const struct lp_journal_entry *entry = &sweep->journal->entries[i];
        /* A process that failed to start may have been tried again under its name. */
        LP_AUTO(lp_freep)
        char *id = entry->gone ? lp_format("%s.stop-%zu", name_of(entry), i)
                               : lp_format("%s.stop", name_of(entry));
        LP_AUTO(lp_freep) char *operation = lp_format("%s_stop", entry->kind);
        size_t record = lp_staging_timer_begin(sweep->timer, id, operation, i - group->first + 1);
        if (sweep->last_record != SIZE_MAX)
            lp_staging_timer_depend(sweep->timer, record, sweep->last_record);
        if (entry->gone)
            lp_staging_timer_finish(sweep->timer, record, false);
    }
}

/* Gives how many still run. */
static size_t mark_ended(struct sweep *sweep, const struct group *group)
{
    size_t running = 0;
    for (size_t i = group->end; i-- > group->first;) {
        const struct lp_journal_entry *entry = &sweep->journal->entries[i];
        if (entry->gone)
            continue;
        if (lp_process_runs(entry)) {
            running++;
            continue;
        }
        lp_process_reap(entry);
        lp_journal_gone(sweep->journal, i);
        if (sweep->timer) {
            sweep->last_record = group->first_record + (group->end - 1 - i);
            lp_staging_timer_finish(sweep->timer, sweep->last_record, false);
        }
    }
    return running;
}

static size_t end_with(struct sweep *sweep, const struct group *group, int number)
{
    for (size_t i = group->end; i-- > group->first;) {
        const struct lp_journal_entry *entry = &sweep->journal->entries[i];
        lp_process_signal(entry, number);
        lp_process_signal(entry, SIGCONT); /* A stopped process acts on no SIGTERM. */
    }
    uint64_t deadline_ns = lp_now_ns() + GRACE_NS;
    size_t running = 0;
    const struct timespec pause = lp_timespec(POLL_NS);
    while ((running = mark_ended(sweep, group)) > 0 && lp_now_ns() < deadline_ns)
        nanosleep(&pause, NULL);
    return running;
}

static int stop_processes(struct sweep *sweep, struct group *group, struct lp_error *err)
{
    if (sweep->timer)
        begin_records(sweep, group);
    size_t running = end_with(sweep, group, SIGTERM) ? end_with(sweep, group, SIGKILL) : 0;
    if (running)
        return lp_error_set(err, -EBUSY, "%zu of the %s processes outlived SIGKILL", running,
                            sweep->journal->entries[group->first].kind);
    return 0;
}

static int remove_folder(const struct sweep *sweep, size_t index, struct lp_error *err)
{
    const struct lp_journal_entry *entry = &sweep->journal->entries[index];
    int rc = entry->gone ? 0 : lp_temp_folder_remove(name_of(entry), err);
    if (rc == 0)
        lp_journal_gone(sweep->journal, index);
    return rc;
}

static struct group group_before(const struct lp_journal *journal, size_t end)
{
    struct group group = {.first = end - 1, .end = end};
    const struct lp_journal_entry *last = &journal->entries[end - 1];
    while (!is_folder(last) && group.first > 0 &&
           strcmp(journal->entries[group.first - 1].kind, last->kind) == 0)
        group.first--;
    return group;
}

static int remove_group(struct sweep *sweep, struct group *group, struct lp_error *err)
{
    const struct lp_journal_entry *entry = &sweep->journal->entries[group->first];
    if (!is_folder(entry) && !lp_process_is_entry(entry))
        return lp_error_set(err, -ENOTSUP, "this longpole does not know how to remove a \"%s\"",
                            entry->kind);
    for (size_t i = group->end; i-- > group->first;)
        report_found(sweep, &sweep->journal->entries[i]);
    if (sweep->cleanup && sweep->cleanup->dry_run)
        return 0;
    return is_folder(entry) ? remove_folder(sweep, group->first, err)
                            : stop_processes(sweep, group, err);
}

int lp_sweep(struct lp_journal *journal, struct lp_cleanup *cleanup, struct lp_staging_timer *timer,
             struct lp_error *err)
{
    struct sweep sweep = {journal, cleanup, timer, .last_record = SIZE_MAX};
    int first_rc = 0;
    for (size_t end = journal->count; end > 0;) {
        struct group group = group_before(journal, end);
        struct lp_error later; /* One failure is no reason to leave the rest. */
        int rc = remove_group(&sweep, &group, first_rc < 0 ? &later : err);
        first_rc = first_rc < 0 ? first_rc : rc;
        end = group.first;
    }
    return first_rc;
}

int lp_sweep_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err)
{
    return journal ? lp_sweep(journal, cleanup, NULL, err) : 0;
}

int lp_sweep_disk_jobs(const char *run_id, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *paths = NULL;
    int rc = lp_journal_list(&paths, err);
    for (size_t i = 0; rc == 0 && i < paths->count; i++) {
        LP_AUTO(lp_freep) char *run = lp_journal_run_of(paths->items[i]->text);
        LP_AUTO(lp_journal_freep) struct lp_journal *journal = NULL;
        if (strcmp(run, run_id) != 0 ||
            lp_journal_adopt(paths->items[i]->text, &journal, err) < 0 ||
            strcmp(journal->owner, LP_JOURNAL_DISK) != 0)
            continue;
        rc = lp_sweep(journal, NULL, NULL, err);
        if (rc == 0)
            lp_journal_delete(journal);
    }
    return rc;
}
